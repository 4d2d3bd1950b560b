//! What an edit would do to waiting jobs, and what it then did.

mod checks;
mod notes;
mod parents;
mod record;
mod rows;

pub use self::notes::prices;
pub use self::record::PastRuns;
use self::rows::Alike;
use crate::insight::fit::seems_to_have_asked_for_no_memory;
use crate::model::edit::Change;
use crate::model::error::BadRequest;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::Failure;
use crate::query::readings::Readings;

/// The limits are tried on this many different jobs of an edit.
const MOST_CHECKED: usize = 50;

/// An edit as it is shown to the user, before they confirm it.
#[derive(Debug, Clone, PartialEq)]
pub struct EditPlan {
    pub changes: Vec<Change>,
    /// The tasks of an array that are alike make one entry.
    pub entries: Vec<Entry>,
    /// The jobs that it cannot be made to, each with the reason.
    pub left_out: Vec<(Job, String)>,
    /// What it costs, what cannot be undone, and how the jobs would then fare.
    pub notes: Vec<String>,
    /// Why a job that can run now would then never run.
    pub objection: Option<BadRequest>,
    pub unchecked: Vec<String>,
}

/// A job, with the fields that differ between two states of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub job: Job,
    pub fields: Vec<FieldChange>,
}

/// One field of a job, with its values as they are typed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldChange {
    pub option: &'static str,
    pub before: String,
    /// `None` for a field that the edit does not name.
    pub asked: Option<String>,
    /// `None` until the job has been read back, and where the queue does not show it.
    pub after: Option<String>,
}

impl FieldChange {
    /// Whether Slurm has left it as it was asked for, as far as that shows.
    pub fn is_as_asked(&self) -> bool {
        let (Some(asked), Some(after)) = (&self.asked, &self.after) else {
            return self.asked.is_some();
        };
        match self.option {
            // Slurm writes them in its own way, and drops those that are met.
            "dependency" => asked != "none" || after == "none",
            // It puts them in its own order, and a job that has started shows only its own.
            "partition" => after.split(',').all(|name| asked.split(',').any(|own| own == name)),
            _ => asked == after,
        }
    }
}

/// Reads the chosen jobs afresh, and works out what the changes mean for them.
pub fn plan(
    chosen: &[Job],
    changes: &[Change],
    readings: &Readings<'_>,
) -> Result<EditPlan, Failure> {
    Ok(reviewed(still_waiting(chosen, changes, readings)?, readings))
}

/// Reads the chosen jobs afresh, and gives a plan without the notes and the checks.
pub fn still_waiting(
    chosen: &[Job],
    changes: &[Change],
    readings: &Readings<'_>,
) -> Result<EditPlan, Failure> {
    let (rows, gone) = rows::read(chosen, changes, readings)?;
    let mut plan = sorted(rows, changes, readings);
    plan.left_out.extend(gone.into_iter().map(|job| (job, "it has left the queue".to_owned())));
    Ok(plan)
}

/// Plans an edit of jobs as they were last seen, which is all that a replay has.
pub fn rehearse(chosen: &[Job], changes: &[Change], readings: &Readings<'_>) -> EditPlan {
    let rows = rows::alike(chosen.to_vec(), &[], changes, readings);
    reviewed(sorted(rows, changes, readings), readings)
}

/// Sorts jobs into those that the changes can be made to and the others.
fn sorted(rows: Vec<Alike>, changes: &[Change], readings: &Readings<'_>) -> EditPlan {
    let mut plan = EditPlan {
        changes: changes.to_vec(),
        entries: Vec::new(),
        left_out: Vec::new(),
        notes: Vec::new(),
        objection: None,
        unchecked: Vec::new(),
    };
    for Alike { job, fields } in rows {
        match checks::obstacle(&job, changes, readings) {
            Some(why) => plan.left_out.push((job, why)),
            None => plan.entries.push(Entry { job, fields }),
        }
    }
    plan
}

/// Adds the notes, the first objection, and what could not be checked.
fn reviewed(mut plan: EditPlan, readings: &Readings<'_>) -> EditPlan {
    let changes = &plan.changes;
    let jobs: Vec<&Job> = plan.entries.iter().map(|entry| &entry.job).take(MOST_CHECKED).collect();
    if plan.entries.len() > MOST_CHECKED && changes.iter().any(Change::is_of_request) {
        readings.note_gap(
            "the limits of later jobs",
            &format!("only the first {MOST_CHECKED} are tried"),
        );
    }
    if !jobs.is_empty() {
        plan.objection = parents::check(changes, readings).err();
    }
    for job in &jobs {
        let mut notes = notes::about(job, changes, readings);
        match checks::try_out(job, changes, readings) {
            Ok(outlook) if jobs.len() == 1 => notes.extend(outlook),
            Err(problem) if plan.objection.is_none() => plan.objection = Some(problem),
            Ok(_) | Err(_) => {}
        }
        for note in notes {
            if !plan.notes.contains(&note) {
                plan.notes.push(note);
            }
        }
    }
    plan.unchecked = readings.gaps();
    plan
}

/// Reads the jobs of a plan back, and gives each with the fields that were asked for or have changed.
pub fn read_back(plan: &EditPlan, readings: &Readings<'_>) -> Result<Vec<Entry>, Failure> {
    let chosen: Vec<Job> = plan.entries.iter().map(|entry| entry.job.clone()).collect();
    let (rows, _) = rows::read(&chosen, &plan.changes, readings)?;
    let mut entries = Vec::new();
    for entry in &plan.entries {
        let mut unseen = Some(entry.job.id.clone());
        for row in rows.iter().filter(|row| row.job.id.base == entry.job.id.base) {
            let Some(id) = entry.job.id.retain(|single| row.job.id.includes(single)) else {
                continue;
            };
            unseen = unseen.and_then(|rest| rest.retain(|single| !id.includes(single)));
            let mut fields: Vec<FieldChange> =
                entry.fields.iter().filter_map(|field| field_after(field, row)).collect();
            // Slurm shows one default or another as it tries a job, and the plan tells of a new one.
            if [&entry.job, &row.job]
                .iter()
                .all(|job| seems_to_have_asked_for_no_memory(job, readings))
            {
                fields.retain(|field| field.asked.is_some() || field.option != "mem");
            }
            entries.push(Entry { job: Job { id, ..row.job.clone() }, fields });
        }
        if let Some(id) = unseen {
            entries.push(entry.as_asked(id));
        }
    }
    Ok(entries)
}

impl Entry {
    pub fn is_as_asked(&self) -> bool {
        self.fields.iter().all(FieldChange::is_as_asked)
    }

    /// Some of its jobs, with only the fields that the edit names.
    pub fn as_asked(&self, id: JobId) -> Self {
        let fields = self.fields.iter().filter(|field| field.asked.is_some()).cloned().collect();
        Self { job: Job { id, ..self.job.clone() }, fields }
    }
}

fn field_after(field: &FieldChange, row: &Alike) -> Option<FieldChange> {
    let now = &row.fields.iter().find(|now| now.option == field.option)?.before;
    // Slurm rewrites much of a job that starts.
    let is_unasked_change = *now != field.before && row.job.phase() == Phase::Waiting;
    if field.asked.is_none() && !is_unasked_change {
        return None;
    }
    let is_hidden = now == rows::NOT_SHOWN;
    Some(FieldChange { after: if is_hidden { None } else { Some(now.clone()) }, ..field.clone() })
}
