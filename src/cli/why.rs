//! `slurmtop why JOB`

use anyhow::Result;

use super::context::Context;
use super::runs::Subject;
use crate::insight::why::{explain, most_telling};
use crate::model::job::Tally;
use crate::output::json::{self, answers};
use crate::output::status::Status;
use crate::output::{Abilities, describe, print};
use crate::store::Store;
use crate::text::{printable, wrap};

pub async fn run(context: &Context, subject: &Subject) -> Result<Status> {
    let mut store = Store::default();
    let rows = subject.rows(context, &mut store).await?;
    let Some(job) = most_telling(&rows) else {
        return Ok(Status::Trouble);
    };
    let (why, unchecked) =
        context.source.answer(&mut store, |facts| (explain(job, facts), facts.gaps())).await;
    let tally: Tally = rows.iter().collect();
    let counts: Vec<String> =
        describe::counts(&tally).map(|(_, count, word)| format!("{count} {word}")).collect();
    let overview = (rows.len() > 1).then(|| {
        format!("Of the {} parts of {}: {}.", tally.total(), subject.describe(), counts.join(", "))
    });
    let opening: Vec<String> = overview.into_iter().chain([why.sentence(job)]).collect();
    let closing: Vec<String> =
        why.advice.clone().into_iter().chain(describe::unchecked(&unchecked)).collect();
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
    Ok(Status::Done)
}
