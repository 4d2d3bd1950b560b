//! Whether an edit can be made to a job, and whether the job could still run afterwards.

use super::notes;
use crate::insight::fit::{Amended, demand_of};
use crate::model::demand::Memory;
use crate::model::edit::{self, Change};
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::Part;
use crate::model::job::Job;
use crate::model::state::Phase;
use crate::query::readings::Readings;

/// Says why the changes cannot be made to a job, if that is so.
pub fn obstacle(job: &Job, changes: &[Change], readings: &Readings<'_>) -> Option<String> {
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
        let own = job.time_limit.duration();
        let is_longer = |change: &Change| match change {
            Change::Time(time) => own.is_some_and(|own| own < *time),
            _ => false,
        };
        if changes.iter().any(is_longer) {
            return Some(format!(
                "it has started, and Slurm then lets only an administrator give it more time; once \
                 it has ended, {} runs it again",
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
pub fn try_out(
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
            "job {} would have a limit of {time}, below its least time of {least}; give both \
             --time and --time-min",
            job.id
        );
        return Err(problem.of_option("time-min"));
    }
    Ok(())
}
