//! `slurmtop why JOB`

use anyhow::Result;

use super::context::Context;
use super::runs::Subject;
use crate::insight::failures::Member;
use crate::insight::why::{explain, most_telling};
use crate::model::exit_status::ExitStatus;
use crate::model::job::Tally;
use crate::output::json::{self, answers};
use crate::output::{Abilities, describe, print, runs};
use crate::query::store::Store;
use crate::text;
use crate::text::{printable, wrap};

pub async fn run(context: &Context, subject: &Subject) -> Result<ExitStatus> {
    let mut store = Store::default();
    let status = match subject {
        Subject::Run(id) => Some(context.source.run_status(id).await?)
            .filter(|status| status.jobs().next().is_some()),
        Subject::Job(_) => None,
    };
    let rows = match &status {
        Some(status) => status.jobs().cloned().collect(),
        None => subject.rows(context, &mut store).await?,
    };
    let members =
        status.as_ref().map_or_else(|| rows.iter().map(Member::of_job).collect(), Member::of_run);
    let failures = context.source.failures(&members).await;
    let run = status.as_ref().map(|status| status.run.id.as_str());
    let Some(job) = most_telling(&rows) else {
        return Ok(ExitStatus::Trouble);
    };
    let (why, unchecked) = context
        .source
        .answer(&mut store, |readings| (explain(job, readings), readings.gaps()))
        .await;
    let tally: Tally = rows.iter().collect();
    let counts: Vec<String> =
        describe::counts(&tally).map(|(_, count, word)| format!("{count} {word}")).collect();
    let overview = (rows.len() > 1).then(|| {
        format!("Of the {} parts of {}: {}.", tally.total(), subject.describe(), counts.join(", "))
    });
    let opening: Vec<String> = overview
        .into_iter()
        .chain(runs::by_cause(&failures, run))
        .chain([why.sentence(job)])
        .collect();
    let tracker = context
        .source
        .look_over(
            &Vec::from_iter((!job.is_finished()).then_some(job)),
            context.config.stall_after,
            false,
        )
        .await;
    let alerts = tracker.health(job).into_iter().flat_map(|health| &health.alerts);
    let closing: Vec<String> = why
        .advice
        .clone()
        .into_iter()
        .chain(alerts.map(|alert| format!("{} {}", alert.evidence, alert.advice)))
        .chain(text::unchecked(&unchecked))
        .collect();
    if context.json {
        let log = (!why.evidence.is_empty())
            .then(|| format!("The log says: {}", why.evidence.join("\n")));
        json::print(&answers::Why {
            outlook: why.outlook,
            summary: opening.into_iter().chain(closing).chain(log).collect::<Vec<_>>().join(" "),
            cause: why.cause.as_deref(),
            advice: why.advice.as_deref(),
            evidence: &why.evidence,
            unchecked: &unchecked,
            failures: &failures,
            job: job.into(),
        })?;
    } else {
        // The advice holds commands, which must stay on one line to be copied.
        let opening = wrap(&opening.join(" "), Abilities::detect().width.unwrap_or(usize::MAX));
        let evidence = why.evidence.iter().map(|line| format!("  | {}", printable(line)));
        let lines = opening
            .into_iter()
            .chain(evidence)
            .chain(closing.iter().map(|line| printable(line).into_owned()));
        print(&lines.map(|line| line + "\n").collect::<String>())?;
    }
    Ok(ExitStatus::Done)
}
