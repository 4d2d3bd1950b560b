//! The commands that ask one question, and print the answer as a table or as JSON.

use std::slice;

use anyhow::{Context as _, Result};

use super::context::{Context, noted};
use super::done_or_trouble;
use super::filter::FilterArgs;
use crate::insight::doctor::DoctorVerdict;
use crate::insight::questions::{self, ChosenJobs, ChosenPartitions, Fields};
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::output::json::{self, Snapshot, answers};
use crate::output::limits::Extent;
use crate::output::{self, Abilities, describe, health, note, print, section, table, tables};
use crate::request::resources::ResourceArgs;
use crate::session::questions::{LatestOf, Why};
use crate::text::printable;

pub async fn jobs(context: &Context, args: &FilterArgs) -> Result<ExitStatus> {
    let filter = context.filter(args).await?;
    let fields = if context.json { Fields::All } else { Fields::OfTable };
    let jobs =
        noted(context.session.ask(|readings| questions::jobs(&filter, fields, readings)).await?);
    if context.json {
        context.print_json(&Snapshot::of_jobs(&jobs))?;
    } else {
        print(&jobs_table(&jobs))?;
        note_jobs_that_left(&filter, &jobs);
    }
    Ok(ExitStatus::Done)
}

/// Points to where a job can still be found, once the queue has nothing of it.
fn note_jobs_that_left(filter: &Filter, jobs: &ChosenJobs) {
    let queue = jobs.listing();
    if filter.run.is_some() || queue.broken_rows > 0 {
        return;
    }
    for id in &filter.ids {
        if queue.rows.iter().all(|job| job.named_by(slice::from_ref(id)).is_none()) {
            note(&format!("job {id} is not in the queue; `slurmtop why {id}` asks accounting"));
        }
    }
}

pub async fn progress(context: &Context, args: &FilterArgs) -> Result<ExitStatus> {
    let progress = noted(context.session.progress(&context.filter(args).await?).await?);
    if context.json {
        context.print_json(&json::health::Progress::new(&progress, context.session.now()))?;
    } else {
        let jobs: Vec<_> =
            progress.jobs.iter().map(|job| (job, progress.health.health(job))).collect();
        let (table, alerts) = health::table(&jobs);
        print(&(table.render(Abilities::detect()) + &alerts))?;
    }
    Ok(ExitStatus::Done)
}

pub async fn partitions(context: &Context, args: &FilterArgs) -> Result<ExitStatus> {
    let filter = context.filter(args).await?;
    let partitions =
        noted(context.session.ask(|readings| questions::partitions(&filter, readings)).await?);
    if context.json {
        context.print_json(&Snapshot::of_partitions(&partitions))?;
    } else {
        print(&partitions_table(&partitions))?;
    }
    Ok(ExitStatus::Done)
}

/// What the dashboard would show, once.
pub async fn overview(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let overview =
        noted(context.session.ask(|readings| questions::overview(filter, readings)).await?);
    if context.json {
        context.print_json(&Snapshot::of_overview(&overview))?;
        return Ok(ExitStatus::Done);
    }
    if let Some(partitions) = &overview.partitions {
        print(&(partitions_table(partitions) + "\n"))?;
    }
    print(&jobs_table(&overview.jobs))?;
    Ok(ExitStatus::Done)
}

pub async fn nodes(context: &Context, args: &FilterArgs) -> Result<ExitStatus> {
    let filter = context.filter(args).await?;
    let list = noted(context.session.ask(|readings| questions::nodes(&filter, readings)).await?);
    if context.json {
        context.print_json(&answers::Nodes::new(&list))?;
    } else {
        print(
            &tables::nodes(&list.nodes.rows(), list.jobs_by_node().as_ref())
                .render(Abilities::detect()),
        )?;
    }
    Ok(ExitStatus::Done)
}

pub async fn users(context: &Context, args: &FilterArgs) -> Result<ExitStatus> {
    let filter = context.filter(args).await?;
    let holdings =
        noted(context.session.ask(|readings| questions::users(&filter, readings)).await?);
    if context.json {
        context.print_json(&answers::Users::new(&holdings))?;
        return Ok(ExitStatus::Done);
    }
    let me = &context.session.user().name;
    let users =
        tables::holders(tables::USERS, &holdings.by_user(), Some(me)).render(Abilities::detect());
    let accounts =
        tables::holders(tables::ACCOUNTS, &holdings.by_account(), None).render(Abilities::detect());
    print(&format!(
        "{users}\n{accounts}\n{}\n",
        printable(&describe::fair_share(&holdings.fair_share))
    ))?;
    Ok(ExitStatus::Done)
}

pub async fn free(context: &Context, resources: &ResourceArgs) -> Result<ExitStatus> {
    let request = resources.to_request()?;
    let room = context.session.ask(|readings| questions::free_at_once(&request, readings)).await;
    let room = noted(room.context("cannot tell where there is room")?);
    if context.json {
        context.print_json(&answers::Free::new(&room))?;
        return Ok(ExitStatus::Done);
    }
    if let Some(line) = describe::free_gpus(&room.survey.gpus) {
        print(&format!("{}\n\n", printable(&line)))?;
    }
    print(&tables::fits(&room.survey).render(Abilities::detect()))?;
    Ok(ExitStatus::Done)
}

pub async fn limits(context: &Context, all: bool) -> Result<ExitStatus> {
    let session = &context.session;
    let answer = noted(session.ask(questions::limits).await.context("cannot read the limits")?);
    if context.json {
        context.print_json(&json::limits::Limits::new(&answer))?;
        return Ok(ExitStatus::Done);
    }
    let extent = if all { Extent::All } else { Extent::Glance };
    let abilities = Abilities::detect();
    print(&output::limits::page(&answer, extent, session.zone(), session.now(), abilities))?;
    Ok(ExitStatus::Done)
}

pub async fn why(context: &Context, word: Option<&str>) -> Result<ExitStatus> {
    let subject = context.subject(word, LatestOf::All).await?;
    let why = aimed(context.session.why(&subject).await?);
    if context.json {
        context.print_json(&answers::Why::new(&why))?;
    } else {
        print(&output::why::text(&why, Abilities::detect()))?;
    }
    Ok(ExitStatus::Done)
}

/// Makes the commands that an explanation advises go to its own cluster.
pub fn aimed(mut why: Why) -> Why {
    let explanation = &mut why.explanation;
    explanation.advice = explanation.advice.as_deref().map(section::aim);
    for fix in &mut explanation.fixes {
        fix.command = section::aim_command(&fix.command);
    }
    for alert in &mut why.alerts {
        alert.advice = section::aim(&alert.advice);
    }
    why
}

pub async fn doctor(context: &Context) -> Result<ExitStatus> {
    let checks = context.session.doctor().await;
    if context.json {
        json::print(&answers::Doctor::new(&checks))?;
    } else {
        print(&output::doctor::text(&checks, Abilities::detect()))?;
    }
    let works = checks.iter().all(|check| check.verdict != DoctorVerdict::Failed);
    Ok(done_or_trouble(works))
}

fn jobs_table(jobs: &ChosenJobs) -> String {
    let rows = jobs.rows();
    let columns = tables::columns_for(rows.iter().copied(), tables::JOBS);
    table::render(columns, rows.into_iter().map(tables::job_row), Abilities::detect())
}

fn partitions_table(list: &ChosenPartitions) -> String {
    let mut text =
        tables::partitions(&list.loads, list.backlog.as_deref()).render(Abilities::detect());
    let free = describe::free_in_total(&list.totals);
    if !free.is_empty() {
        text += &format!("Free, counting each node once: {}\n", free.join(", "));
    }
    text
}
