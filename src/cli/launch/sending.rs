//! Sends a launch's jobs, and prints them as they go in. A reader that has gone away does not stop a
//! launch half-way.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};

use crate::cli::options::WatchArgs;
use crate::host::debug_log::OrLog;
use crate::host::relayed;
use crate::output::json::runs::Launch;
use crate::output::runs as words;
use crate::output::{json, note, print};
use crate::submit::{Sending, Submission};
use crate::text::plural;

/// Fewer calls of `sbatch` than this need no progress bar.
const WORTH_A_BAR: usize = 10;
const BAR_WIDTH: usize = 30;

/// Sends every job. At a submit limit, it waits for room only if it is to wait for the jobs anyway.
pub async fn send(submission: Submission, watch: &WatchArgs, json: bool) -> Result<()> {
    let mut sender = Sender { submission, json, is_announced: false };
    let sent = sender.send_all(watch).await;
    draw_bar("");
    let announced = sender.announce();
    let run = sender.submission.run();
    let total = plural(sender.submission.prepared.job_count(), "job");
    sent.with_context(|| match sender.submission.jobs_sent() {
        0 => format!(
            "no job is known to have gone in, and `slurmtop retry {run}` checks before it tries \
             again"
        ),
        count => format!("{count} of {total} went in, and `slurmtop retry {run}` sends the rest"),
    })?;
    note(&format!("run {run}: {total} submitted; follow it with `slurmtop runs {run}`"));
    Ok(announced?)
}

struct Sender {
    submission: Submission,
    json: bool,
    /// Whether the launch object has been printed.
    is_announced: bool,
}

impl Sender {
    async fn send_all(&mut self, watch: &WatchArgs) -> Result<()> {
        let mut has_warned = false;
        loop {
            match self.submission.step().await? {
                Sending::Finished => return Ok(()),
                Sending::Sent => self.show_sent(),
                Sending::AtLimit(words) if !watch.until_empty => {
                    bail!(
                        "a submit limit is reached ({words}); with --until-empty, jobs are fed in \
                         as room appears"
                    )
                }
                Sending::AtLimit(words) => {
                    if !has_warned {
                        self.warn_of_limit(&words);
                        has_warned = true;
                    }
                    tokio::select! {
                        room = self.submission.await_room() => room?,
                        // That could take days, and nothing is to be left running on a login node.
                        () = relayed::until_abandoned() => bail!("the link was lost"),
                    }
                }
            }
        }
    }

    fn warn_of_limit(&mut self, words: &str) {
        draw_bar("");
        self.announce().or_log("print the launch");
        note(&format!(
            "a submit limit is reached ({words}). The other jobs of run {} are fed in as room \
             appears, so slurmtop must stay running",
            self.submission.run()
        ));
    }

    fn show_sent(&self) {
        let Submission { prepared, sent, .. } = &self.submission;
        draw_bar("");
        if !self.json {
            print(&words::sent_lines(&prepared.plan, sent)).or_log("print a job's id");
        }
        if prepared.batches.len() >= WORTH_A_BAR && io::stderr().is_terminal() {
            let count = self.submission.jobs_sent();
            let total = prepared.job_count();
            let filled = "#".repeat(count as usize * BAR_WIDTH / total as usize);
            draw_bar(&format!("[{filled:<BAR_WIDTH$}] {count}/{total}"));
        }
    }

    /// Prints the launch object, once.
    fn announce(&mut self) -> io::Result<()> {
        if !self.json || self.is_announced {
            return Ok(());
        }
        self.is_announced = true;
        let submission = &self.submission;
        json::print(&Launch::new(Some(submission.run()), &submission.prepared, &submission.sent))
    }
}

/// Says something in the middle of a launch. The bar comes back with the next job.
pub fn note_above_bar(message: &str) {
    draw_bar("");
    note(message);
}

/// Replaces the last line of a terminal.
fn draw_bar(bar: &str) {
    if io::stderr().is_terminal() {
        write!(io::stderr(), "\r\x1b[K{bar}").or_log("draw the progress bar");
    }
}
