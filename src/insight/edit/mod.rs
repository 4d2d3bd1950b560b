//! What an edit would do to waiting jobs, and what it then did.

mod notes;
mod parents;
mod record;
mod rows;

pub use self::notes::prices;
pub use self::record::PastRuns;
use self::rows::Alike;
use crate::insight::fit::{Amended, demand_of};
use crate::model::demand::Memory;
use crate::model::edit::{self, Change};
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::{JobId, Part};
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::Failure;
use crate::query::readings::Readings;

/// The limits are tried on this many different jobs of an edit.
const MOST_CHECKED: usize = 50;

/// An edit as it is shown for a yes.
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

/// The same, without the notes and the checks.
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

/// The same for jobs as they were last seen, which is all that a replay has.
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
        match obstacle(&job, changes, readings) {
            Some(why) => plan.left_out.push((job, why)),
            None => plan.entries.push(Entry { job, fields }),
        }
    }
    plan
}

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
        match check(job, changes, readings) {
            Ok(outlook) if jobs.len() == 1 => notes.extend(outlook),
            Ok(_) => {}
            Err(problem) => _ = plan.objection.get_or_insert(problem),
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

/// Says why the changes cannot be made to a job, if that is so.
fn obstacle(job: &Job, changes: &[Change], readings: &Readings<'_>) -> Option<String> {
    let has = |wanted: fn(&Change) -> bool| changes.iter().any(wanted);
    let of_request: Vec<Change> =
        changes.iter().filter(|change| change.is_of_request()).cloned().collect();
    let retry =
        |again: &str| format!("`slurmtop retry {}{again} {}`", job.id, edit::options(&of_request));
    if job.is_finished() {
        return Some(match job.phase() {
            _ if of_request.is_empty() => "it has ended".to_owned(),
            Phase::Completed => format!("it has ended; {} runs it again", retry(" --again")),
            _ => format!("it has ended; {} runs it again", retry("")),
        });
    }
    if job.phase() != Phase::Waiting {
        let is_longer = |change: &Change| matches!(change, Change::Time(time) if job.time_limit.duration().is_some_and(|own| own < *time));
        if changes.iter().any(is_longer) {
            return Some(format!(
                "it has started, and Slurm then lets only an administrator give it more time; once it has ended, {} runs it again",
                retry(" --again")
            ));
        }
        return Some("it has started".to_owned());
    }
    if has(|change| matches!(change, Change::MostRunning(_))) && !job.id.is_array() {
        return Some("it is no array, so --max-running does not apply".to_owned());
    }
    if matches!(job.id.part, Part::Component(_)) && !of_request.is_empty() {
        return Some("it is part of a heterogeneous job, whose parts are not edited".to_owned());
    }
    // Slurm would keep both, and give the job its memory for each GPU.
    if has(|change| matches!(change, Change::MemoryPerNode(_) | Change::MemoryPerCpu(_)))
        && matches!(demand_of(job, readings).memory, Some(Memory::PerGpu(_)))
    {
        return Some(format!(
            "its memory is set for each GPU, which Slurm cannot take back; {} submits it anew",
            retry(" --again")
        ));
    }
    None
}

/// Tries the changed job against the rules, and says how it would fare.
fn check(
    job: &Job,
    changes: &[Change],
    readings: &Readings<'_>,
) -> Result<Option<String>, BadRequest> {
    check_times(job, changes)?;
    if !changes.iter().any(Change::is_of_request) {
        return Ok(None);
    }
    if !readings.is_mine(job) {
        readings.note_gap("the limits", "they are only worked out for your own jobs");
        return Ok(None);
    }
    notes::check_script(job, changes, readings)?;
    let Some(amended) = Amended::new(job, readings) else { return Ok(None) };
    let (Some(before), Some(after)) = (amended.with(&[]), amended.with(changes)) else {
        return Ok(None);
    };
    if let Some(problem) = after.objection {
        // One of several faults may be mended at a time.
        if before.objection.is_some_and(|old| old.message == problem.message) {
            return Ok(Some(format!("It can still never start: {}.", problem.message)));
        }
        let message = format!("job {} would never start: {}", job.id, problem.message);
        return Err(BadRequest { message, ..problem });
    }
    Ok(notes::outlook(job, changes, &after, readings))
}

fn check_times(job: &Job, changes: &[Change]) -> Result<(), BadRequest> {
    let mut time = job.time_limit.duration();
    let mut least = job.detail.as_ref().and_then(|detail| detail.least_time);
    for change in changes {
        match change {
            Change::Time(new) => time = Some(*new),
            Change::LeastTime(new) => least = Some(*new),
            _ => {}
        }
    }
    if let (Some(time), Some(least)) = (time, least)
        && least > time
    {
        let time = Change::Time(time).value();
        let least = Change::Time(least).value();
        let problem = bad_request!(
            "job {} would have a limit of {time}, below its least time of {least}; give both --time and --time-min",
            job.id
        );
        return Err(problem.of_option("time-min"));
    }
    Ok(())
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
            let fields = entry.fields.iter().filter_map(|field| field_after(field, row)).collect();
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
