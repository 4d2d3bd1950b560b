//! Explains a job by the jobs that it depends on.

use super::{Explanation, Outlook, explain_within, most_telling};
use crate::model::detail::Condition;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::readings::{Lookup, Readings};

pub const LONGEST_CHAIN: u32 = 8;
/// A job may depend on thousands. Only the first few are looked into.
const PARENTS_EXAMINED: usize = 5;

fn wanted(condition: &Condition) -> &'static str {
    match condition.kind.as_str() {
        "afterok" | "aftercorr" => "succeed",
        "afternotok" => "fail",
        "after" => "start",
        _ => "end",
    }
}

fn parent(
    condition: &Condition,
    readings: &Readings<'_>,
    links: u32,
) -> Option<(Job, Explanation)> {
    let Lookup::Found(rows) = readings.find(condition.parent.as_ref().filter(|_| links > 0)?)
    else {
        return None;
    };
    let culprit = rows.iter().find(|job| condition.failed && job.phase() == Phase::Failed);
    let job = culprit.or_else(|| most_telling(&rows))?;
    Some((job.clone(), explain_within(job, readings, links - 1)))
}

fn way_out(job: &Job) -> String {
    format!(
        "Cancel it with `slurmtop cancel {0}`, or let it run anyway with `scontrol update job={0} dependency=`.",
        job.id.base
    )
}

/// For a job whose dependency Slurm has found to have failed.
pub fn failed(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    let dependencies = readings.detail(job).and_then(|detail| detail.dependencies.as_ref());
    let condition =
        dependencies.and_then(|all| all.conditions.iter().find(|condition| condition.failed));
    let never = |why: String| {
        Explanation::new(Outlook::Never, format!("can never start: {why}")).advice(way_out(job))
    };
    let Some((condition, id)) =
        condition.and_then(|condition| Some((condition, condition.parent.as_ref()?)))
    else {
        return never("a job that it depends on ended the wrong way".into())
            .short("never: dependency");
    };
    let needs = format!("it needs job {id} to {}", wanted(condition));
    let short = format!("never: needs {id}");
    match parent(condition, readings, links) {
        Some((parent, why)) => Explanation {
            evidence: why.evidence,
            ..never(format!("{needs}, and job {} {}", parent.id, why.predicate))
        }
        .short(short),
        None => never(format!("{needs}, which it did not")).short(short),
    }
}

/// For a job whose dependencies are still open. It inherits the outlook of a parent that is stuck.
pub fn open(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    let Some(dependencies) = readings.detail(job).and_then(|detail| detail.dependencies.as_ref())
    else {
        return Explanation::new(Outlook::WillStart, "waits for the jobs that it depends on");
    };
    let open: Vec<&Condition> =
        dependencies.conditions.iter().filter(|condition| !condition.failed).collect();
    let mut parents = Vec::new();
    // Following one parent deep and the others shallow keeps a wide graph cheap.
    for (index, condition) in open.iter().take(PARENTS_EXAMINED).enumerate() {
        parents.extend(parent(condition, readings, if index == 0 { links } else { links.min(1) }));
    }
    for outlook in [Outlook::Never, Outlook::NeedsAction] {
        let stuck: Vec<&(Job, Explanation)> =
            parents.iter().filter(|(_, why)| why.outlook == outlook).collect();
        if let Some((parent, why)) =
            stuck.first().filter(|_| !dependencies.any || stuck.len() == open.len())
        {
            let (opening, short) = if outlook == Outlook::Never {
                ("can never start as things stand", "never")
            } else {
                ("is stuck", "stuck")
            };
            let predicate =
                format!("{opening}: it depends on job {}, which {}", parent.id, why.predicate);
            return Explanation { predicate, ..why.clone() }
                .short(format!("{short}: needs {}", parent.id));
        }
    }
    let named = |condition: &&Condition| match &condition.parent {
        Some(id) => format!("job {id} to {}", wanted(condition)),
        None => "earlier jobs of the same name to end".to_owned(),
    };
    let mut list: Vec<String> = open.iter().take(PARENTS_EXAMINED).map(named).collect();
    list.extend(
        (open.len() > PARENTS_EXAMINED).then(|| format!("{} more", open.len() - PARENTS_EXAMINED)),
    );
    let state = parents
        .first()
        .map(|(parent, why)| format!("; job {} {}", parent.id, why.predicate))
        .unwrap_or_default();
    let waits = Explanation::new(
        Outlook::WillStart,
        format!("waits for {}{state}", list.join(if dependencies.any { " or " } else { " and " })),
    );
    match open.first().and_then(|condition| condition.parent.as_ref()) {
        Some(id) => {
            waits.short(format!("after {id}{}", if open.len() > 1 { " and others" } else { "" }))
        }
        None => waits,
    }
}
