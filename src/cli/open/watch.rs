//! Follows a server's job: until it has an address, and then to its end.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::OpenArgs;
use super::forward::{Forward, USUAL_PORT};
use crate::cli::context::Context;
use crate::cli::{answers, interruptible};
use crate::host::journal;
use crate::launch::bash::quote;
use crate::launch::jupyter::{self, Address};
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Scope;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::model::state::{JobState, Phase};
use crate::model::units::brief;
use crate::output::json::{self, server::Server};
use crate::output::{self, note, notify, print, section};
use crate::query::schedule::{Pace, Want};
use crate::query::store::Update;
use crate::query::{Answer, Local, Query};
use crate::session::follow::{Flow, Follower, NO_DEADLINE};
use crate::session::questions::Subject;
use crate::text::printable;

/// How long before the time limit it warns.
const WARNINGS: [Duration; 2] = [Duration::from_secs(600), Duration::from_secs(120)];
const BETWEEN_POLLS: Duration = Duration::from_secs(30);

/// Prints the address of a run's server once it is up, and follows it while the user stays.
pub async fn attend(context: &Context, args: &OpenArgs, run: &str) -> Result<ExitStatus> {
    let mut server = None;
    let mut forward = None;
    let status = interruptible(async {
        let status = context.session.await_run_status(run).await?;
        let job = status.jobs().next().with_context(|| format!("run {run} has no job"))?.clone();
        let folder = jupyter::folder_of(&status.run.header.plan)
            .with_context(|| format!("run {run} is no server"))?;
        let server = server.insert(WatchedServer { context, job, folder, address: None });
        server.serve(args, run, &mut forward).await
    })
    .await;
    if let Some(forward) = forward {
        forward.close().await;
    }
    if let Some(WatchedServer { job, .. }) = server
        && !job.is_finished()
    {
        note(&format!(
            "the server stays; the same command finds it again, and `slurmtop cancel {}` ends it",
            job.id
        ));
    }
    status
}

/// A server, as it was last seen.
struct WatchedServer<'a> {
    context: &'a Context,
    job: Job,
    folder: PathBuf,
    address: Option<Address>,
}

impl WatchedServer<'_> {
    async fn serve(
        &mut self,
        args: &OpenArgs,
        run: &str,
        forward: &mut Option<Forward>,
    ) -> Result<ExitStatus> {
        let Some(address) = self.await_address().await? else {
            note(&self.why().await);
            return Ok(ExitStatus::JobFailed);
        };
        let Some(link) = self.context.session.link() else {
            let port = args.port.unwrap_or(USUAL_PORT);
            self.announce(run, &address, port, Some(self.ssh_line(&address, port)))?;
            // A script has what it came for, and there is nobody to warn.
            if self.context.json || !output::is_terminal() {
                return Ok(ExitStatus::Done);
            }
            return self.await_end().await;
        };
        let forward = forward.insert(Forward::open(link, &address, args.port).await?);
        forward.check().await?;
        self.announce(run, &address, forward.port, None)?;
        tokio::select! {
            status = self.await_end() => status,
            error = forward.keep() => Err(error),
        }
    }

    /// Says why the job waits, whenever that changes. It gives `None` if the job ends first.
    async fn await_address(&mut self) -> Result<Option<Address>> {
        let mut told = None;
        loop {
            let stage = |job: &Job| {
                (job.phase(), job.reason.as_ref().map(|reason| reason.code().to_owned()))
            };
            self.follow(Pace::Always, |server| {
                server.address.is_some() || told != Some(stage(&server.job))
            })
            .await?;
            told = Some(stage(&self.job));
            match self.job.phase() {
                _ if self.job.is_finished() => return Ok(None),
                _ if self.address.is_some() => return Ok(self.address.clone()),
                Phase::Waiting if self.job.reason.is_some() => note(&self.why().await),
                Phase::Running => {
                    note(&format!("job {} has started; waiting for Jupyter", self.job.id))
                }
                _ => {}
            }
        }
    }

    async fn await_end(&mut self) -> Result<ExitStatus> {
        note("this stays to warn you before the time limit; Ctrl-C leaves the server running");
        let mut warnings = WARNINGS.to_vec();
        loop {
            let is_due = |job: &Job| {
                time_left(job).zip(warnings.first()).is_some_and(|(left, warning)| left <= *warning)
            };
            let has_stopped = |job: &Job| job.is_finished() || job.phase() == Phase::Waiting;
            self.follow(Pace::Resting(BETWEEN_POLLS), |server| {
                has_stopped(&server.job) || is_due(&server.job)
            })
            .await?;
            if has_stopped(&self.job) {
                note(&self.why().await);
                let is_usual = matches!(
                    self.job.state,
                    JobState::Completed | JobState::Cancelled | JobState::Timeout
                );
                return Ok(if is_usual { ExitStatus::Done } else { ExitStatus::JobFailed });
            }
            let left = time_left(&self.job).unwrap_or_default();
            warnings.retain(|warning| *warning < left);
            let warning =
                format!("the server reaches its time limit in {}; save your work", brief(left));
            note(&warning);
            notify::call_for_attention(&self.context.config.notify, &warning);
        }
    }

    async fn follow(&mut self, pace: Pace, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        let session = &self.context.session;
        let mut follower = ServerFollower { server: self, pace, is_done, has_read: false };
        session.follow(&mut follower, NO_DEADLINE).await?;
        Ok(())
    }

    async fn why(&self) -> String {
        let Job { id, .. } = &self.job;
        match self.context.session.why(&Subject::Job(id.clone())).await {
            Ok(why) => output::why::summary(&answers::aimed(why)).replace('\n', " "),
            Err(error) => format!("job {id} is {}; {error}", self.job.word()),
        }
    }

    fn ssh_line(&self, address: &Address, port: u16) -> String {
        let login = format!("{}@{}", self.context.session.user().name, journal::host());
        format!("ssh -N -L {} {}", quote(address.forward(port)), quote(login))
    }

    fn announce(
        &self,
        run: &str,
        address: &Address,
        port: u16,
        ssh_command: Option<String>,
    ) -> Result<()> {
        let session = &self.context.session;
        let url = address.url(port);
        if self.context.json {
            return Ok(json::print(&Server::new(&self.job, run, address, port, ssh_command))?);
        }
        let until = time_left(&self.job).map(|left| {
            format!(", until {}", session.zone().brief(session.now() + left, session.now()))
        });
        let node = printable(self.job.node_list.as_deref().unwrap_or(&address.node));
        let mut text = format!(
            "Jupyter runs on {node} as job {}{}.\n",
            self.job.id,
            until.unwrap_or_default()
        );
        match ssh_command {
            Some(line) => {
                text += &format!(
                    "On your own machine, with the name by which you reach this one, run\n  \
                     {line}\nand open\n"
                )
            }
            None => text += "Open\n",
        }
        text += &section::aim(&format!("  {url}\n`slurmtop cancel {}` ends it.\n", self.job.id));
        Ok(print(&text)?)
    }
}

fn time_left(job: &Job) -> Option<Duration> {
    Some(job.time_limit.duration()?.saturating_sub(job.elapsed?))
}

struct ServerFollower<'a, 'c, F> {
    server: &'a mut WatchedServer<'c>,
    pace: Pace,
    is_done: F,
    has_read: bool,
}

impl<'c, F: Fn(&WatchedServer<'c>) -> bool> Follower for ServerFollower<'_, 'c, F> {
    fn wants(&self) -> Vec<Want> {
        let WatchedServer { job, folder, address, .. } = &*self.server;
        let mut wants = Vec::from_iter(self.vital().map(|query| Want(query, self.pace)));
        if address.is_none() && job.state == JobState::Running {
            wants.push(Want(Query::Local(Local::Server(folder.clone())), Pace::Following));
        }
        wants
    }

    fn vital(&self) -> Option<Query> {
        Some(Query::Jobs(Scope::Jobs(vec![self.server.job.id.clone()])))
    }

    fn receive(&mut self, update: Update, _: Duration) -> Result<Flow> {
        let WatchedServer { job, address, .. } = &mut *self.server;
        match update.answered.result {
            Ok(Answer::Names(words)) => {
                *address = Address::read(&words).filter(|address| address.job == job.raw_id)
            }
            Ok(Answer::Jobs(queue)) if queue.broken_rows == 0 => {
                let row = queue.rows.iter().find(|row| is_same(job, row));
                *job = row.cloned().unwrap_or_else(|| job.clone().departed());
                self.has_read = true;
            }
            _ => {}
        }
        Ok(Flow::done_if(self.has_read && (self.is_done)(self.server)))
    }
}
