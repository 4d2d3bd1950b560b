//! Explains a job by the jobs that it depends on.

use super::{Explanation, Outlook, explain_within, most_telling};
use crate::insight::arrays;
use crate::model::detail::{Condition, Dependencies};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::readings::{Lookup, Readings};
use crate::scheduler::slurm::reasons::Awaited;

/// How many dependencies in a row are followed.
pub const LONGEST_CHAIN: u32 = 8;
/// A job may depend on thousands. Only the first few are looked into.
const PARENTS_EXAMINED: usize = 5;

/// A job that another depends on, with its own explanation.
struct Parent {
    job: Job,
    why: Explanation,
}

impl Parent {
    /// Finds and explains the job that a condition names, unless there are no `links` left.
    fn find(condition: &Condition, readings: &Readings<'_>, links: u32) -> Option<Self> {
        let links_left = links.checked_sub(1)?;
        let id = condition.parent.as_ref()?;
        let Lookup::Found(mut rows) = readings.find(id) else {
            return None;
        };
        if condition.failed {
            rows = arrays::whole(id, rows, readings).rows;
        }
        let culprit = rows.iter().find(|job| condition.failed && job.phase() == Phase::Failed);
        let job = culprit.or_else(|| most_telling(&rows))?;
        Some(Self { job: job.clone(), why: explain_within(job, readings, links_left) })
    }
}

fn dependencies_of<'a>(job: &'a Job, readings: &Readings<'a>) -> Option<&'a Dependencies> {
    readings.detail(job)?.dependencies.as_deref()
}

/// Gives the verb for what the parent has to do.
fn wanted(condition: &Condition) -> &'static str {
    match Awaited::by(condition) {
        Awaited::Start => "start",
        Awaited::Success => "succeed",
        Awaited::Failure => "fail",
        Awaited::End => "end",
    }
}

/// Explains a job whose dependency Slurm has found to have failed.
pub fn failed(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    let condition = dependencies_of(job, readings)
        .and_then(|all| all.conditions.iter().find(|condition| condition.failed));
    let Some(condition @ Condition { parent: Some(id), .. }) = condition else {
        return never(job, "a job that it depends on ended the wrong way")
            .short("never: dependency");
    };
    let needs = format!("it needs job {id} to {}", wanted(condition));
    let explanation = match Parent::find(condition, readings, links) {
        Some(Parent { job: parent, why }) => {
            never(job, &format!("{needs}, and job {} {}", parent.id, why.predicate))
                .evidence(why.evidence)
        }
        None => never(job, &format!("{needs}, which it did not")),
    };
    explanation.short(format!("never: needs {id}"))
}

fn never(job: &Job, why: &str) -> Explanation {
    Explanation::new(Outlook::Never, format!("can never start: {why}")).advice(format!(
        "Cancel it with `slurmtop cancel {0}`, or let it run anyway with \
         `slurmtop edit {0} --dependency none`.",
        job.id.base
    ))
}

/// Explains a job whose dependencies are still open. It inherits the outlook of a stuck parent.
pub fn open(job: &Job, readings: &Readings<'_>, links: u32) -> Explanation {
    let Some(dependencies) = dependencies_of(job, readings) else {
        return Explanation::new(Outlook::WillStart, "waits for the jobs that it depends on");
    };
    let open: Vec<&Condition> =
        dependencies.conditions.iter().filter(|condition| !condition.failed).collect();
    let parents = examine(&open, readings, links);
    for outlook in [Outlook::Never, Outlook::NeedsAction] {
        let stuck: Vec<&Parent> =
            parents.iter().filter(|parent| parent.why.outlook == outlook).collect();
        // Where one condition is enough, the job is stuck only if every parent is.
        let has_other_way = dependencies.any && stuck.len() < open.len();
        if !has_other_way && let Some(parent) = stuck.first() {
            return stuck_behind(parent);
        }
    }
    waits_for(dependencies, &open, parents.first())
}

/// Explains the first few parents. Following one deep and the others shallow keeps a wide graph
/// cheap.
fn examine(open: &[&Condition], readings: &Readings<'_>, links: u32) -> Vec<Parent> {
    let mut parents = Vec::new();
    for (index, condition) in open.iter().take(PARENTS_EXAMINED).enumerate() {
        let links = if index == 0 { links } else { links.min(1) };
        if let Some(parent) = Parent::find(condition, readings, links) {
            parents.push(parent);
        }
    }
    parents
}

fn stuck_behind(Parent { job, why }: &Parent) -> Explanation {
    let (opening, short) = match why.outlook {
        Outlook::Never => ("can never start as things stand", "never"),
        _ => ("is stuck", "stuck"),
    };
    let predicate = format!("{opening}: it depends on job {}, which {}", job.id, why.predicate);
    Explanation { predicate, ..why.clone() }.short(format!("{short}: needs {}", job.id))
}

/// Lists the `open` conditions, and says where the first parent stands.
fn waits_for(
    dependencies: &Dependencies,
    open: &[&Condition],
    first: Option<&Parent>,
) -> Explanation {
    let mut list: Vec<String> =
        open.iter().take(PARENTS_EXAMINED).map(|condition| describe(condition)).collect();
    if open.len() > PARENTS_EXAMINED {
        list.push(format!("{} more", open.len() - PARENTS_EXAMINED));
    }
    let list = list.join(if dependencies.any { " or " } else { " and " });
    let predicate = match first {
        Some(Parent { job, why }) => format!("waits for {list}; job {} {}", job.id, why.predicate),
        None => format!("waits for {list}"),
    };
    let waits = Explanation::new(Outlook::WillStart, predicate);
    let Some(Condition { parent: Some(id), .. }) = open.first() else {
        return waits;
    };
    let others = if open.len() > 1 { " and others" } else { "" };
    waits.short(format!("after {id}{others}"))
}

fn describe(condition: &Condition) -> String {
    match &condition.parent {
        Some(id) => format!("job {id} to {}", wanted(condition)),
        None => "earlier jobs of the same name to end".to_owned(),
    }
}
