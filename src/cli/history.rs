//! `slurmtop history`

use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{Local, NaiveDate, NaiveDateTime, NaiveTime};
use clap::Args;

use super::context::{Context, noted};
use super::filter::FilterArgs;
use crate::model::error::{BadRequest, bad_request};
use crate::model::exit_status::ExitStatus;
use crate::model::units::{MINUTE, Timestamp, parse_time};
use crate::monitor::history::DEFAULT_SPAN;
use crate::output::json::answers;
use crate::output::{Abilities, describe, print, table, tables};

/// The options of `history`.
#[derive(Debug, Args)]
pub struct HistoryArgs {
    /// How far back: a time such as 36h or 30d, or a date such as 2026-03-01 [default: 7d]
    #[arg(long, value_name = "T", value_parser = parse_since)]
    since: Option<Since>,
    #[command(flatten)]
    pub filter: FilterArgs,
}

#[derive(Debug, Clone, Copy)]
enum Since {
    Ago(Duration),
    Instant(Timestamp),
}

fn parse_since(text: &str) -> Result<Since, BadRequest> {
    let date = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN));
    let local = text
        .parse::<NaiveDateTime>()
        .ok()
        .or(NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M").ok())
        .or_else(date);
    let instant =
        local.and_then(|time| time.and_local_timezone(Local).earliest()).map(|time| time.to_utc());
    match instant.or(text.parse().ok()) {
        Some(instant) => Ok(Since::Instant(instant)),
        None if text.parse::<f64>().is_ok() => {
            Err(bad_request!("give {text} a unit, such as {text}h or {text}d"))
        }
        None => parse_time(text, MINUTE)
            .map(Since::Ago)
            .map_err(|problem| bad_request!("{problem}, or as a date, 2026-03-01")),
    }
}

pub async fn run(context: &Context, args: &HistoryArgs) -> Result<ExitStatus> {
    let session = &context.session;
    let filter = context.filter(&args.filter).await?;
    let now = session.now();
    let since = match args.since.unwrap_or(Since::Ago(DEFAULT_SPAN)) {
        Since::Ago(span) => now - span,
        Since::Instant(instant) if instant > now => {
            bail!(bad_request!("--since is in the future").of_option("since"))
        }
        Since::Instant(instant) => instant,
    };
    let history = noted(session.history(filter.scope(), since).await?);
    let filter = filter.among(history.finished(|_| true), session.user());
    let mut jobs = history.finished(|job| filter.matches(job, session.user()));
    let causes = noted(session.past_causes(&jobs).await);
    // On a terminal the newest belongs at the bottom, beside the prompt.
    jobs.reverse();
    if context.json {
        context.print_json(&answers::History::new(
            &jobs,
            &causes,
            history.since,
            history.unreadable,
        ))?;
    } else {
        let (columns, row) = tables::history_layout(&jobs, &causes, session.zone(), now);
        table::print_in_pieces(columns, &jobs, row, Abilities::detect())?;
        print(&format!("{}\n", describe::history_total(&jobs)))?;
    }
    Ok(if history.shortened { ExitStatus::Trouble } else { ExitStatus::Done })
}
