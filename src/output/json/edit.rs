//! The JSON of `edit`.

use serde::Serialize;

use crate::insight::edit::{EditPlan, Entry};
use crate::model::job::Job;
use crate::session::act::ActionOutcome;
use crate::session::edit::EditReport;

/// The answer of `edit`, with or without `--dry-run`.
#[derive(Serialize)]
pub struct Edit<'a> {
    jobs: Vec<Edited<'a>>,
    warnings: Vec<&'a str>,
    unchecked: &'a [String],
}

#[derive(Serialize)]
struct Edited<'a> {
    id: String,
    name: &'a str,
    job_count: u32,
    result: &'static str,
    message: Option<&'a str>,
    changes: Vec<Field<'a>>,
}

#[derive(Serialize)]
struct Field<'a> {
    field: &'static str,
    before: &'a str,
    asked: Option<&'a str>,
    after: Option<&'a str>,
}

impl<'a> Edit<'a> {
    pub fn planned(plan: &'a EditPlan) -> Self {
        let mut jobs: Vec<Edited<'_>> =
            plan.entries.iter().map(|entry| Edited::of(entry, "not_run", None)).collect();
        for job in &mut jobs {
            job.changes.retain(|field| field.asked.is_some());
        }
        jobs.extend(plan.left_out.iter().map(Edited::left_out));
        Self {
            jobs,
            warnings: plan.notes.iter().map(String::as_str).collect(),
            unchecked: &plan.unchecked,
        }
    }

    pub fn done(plan: &'a EditPlan, report: &'a EditReport) -> Self {
        let edited = |(entry, outcome): &'a (Entry, ActionOutcome)| match outcome {
            ActionOutcome::Refused(words) => Edited::of(entry, "refused", Some(words)),
            ActionOutcome::NotRun => Edited::of(entry, "not_run", None),
            _ if entry.is_as_asked() => Edited::of(entry, "changed", None),
            _ => Edited::of(entry, "not_as_asked", None),
        };
        let jobs =
            report.results.iter().map(edited).chain(report.left_out.iter().map(Edited::left_out));
        let warnings = plan.notes.iter().chain(&report.troubles).map(String::as_str).collect();
        Self { jobs: jobs.collect(), warnings, unchecked: &plan.unchecked }
    }
}

impl<'a> Edited<'a> {
    fn of(entry: &'a Entry, result: &'static str, message: Option<&'a str>) -> Self {
        let changes = entry.fields.iter().map(|field| Field {
            field: field.option,
            before: &field.before,
            asked: field.asked.as_deref(),
            after: field.after.as_deref(),
        });
        Self { changes: changes.collect(), ..Self::bare(&entry.job, result, message) }
    }

    fn left_out((job, why): &'a (Job, String)) -> Self {
        Self::bare(job, "left_out", Some(why))
    }

    fn bare(job: &'a Job, result: &'static str, message: Option<&'a str>) -> Self {
        let id = job.id.to_string();
        Self {
            id,
            name: &job.name,
            job_count: job.id.job_count(),
            result,
            message,
            changes: Vec::new(),
        }
    }
}
