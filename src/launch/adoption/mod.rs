//! Makes a run of a job that slurmtop did not launch. The job's own submission becomes the run's
//! first attempt, so that every rule of a retry holds from then on.

mod command_line;
mod options;
pub mod recovery;

use super::own_script::script_spec;
use crate::model::error::BadRequest;
use crate::model::identity::{submit_times, tag};
use crate::model::job::Job;
use crate::model::units::Timestamp;
use crate::plan::batch::Batch;
use crate::plan::run::JournalEvent;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};
use crate::scheduler::slurm::GpuOption;

/// How many jobs that had one id can each have a run.
const GENERATIONS: u32 = 8;

/// The ids that a job's run may have, in the order in which they are taken. They follow from the job's
/// id alone, so two retries at once claim the same file, and only one goes ahead.
pub fn run_ids(cluster: &str, job: u32) -> Vec<String> {
    const FIRST: &[u8] = b"abcdefghjkmnpqrstuvwxyz";
    const LATER: &[u8] = b"23456789bcdfghjkmnpqrstvwxz";
    let id = |generation: u32| {
        // FNV-1a, which is the same in every version.
        let text = format!("{generation} {job} {cluster}");
        let mut hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        // It is longer than a launch's id, so that the two never meet.
        let letters = [FIRST].into_iter().chain([LATER; 6]).map(|choices| {
            let letter = choices[(hash % choices.len() as u64) as usize];
            hash /= choices.len() as u64;
            char::from(letter)
        });
        letters.collect()
    };
    (0..GENERATIONS).map(id).collect()
}

/// The plan of the job as it was submitted. Nothing is checked against the cluster: it is in the past.
pub fn plan(work: Work, settings: LaunchSettings, cluster: &str) -> Result<Plan, BadRequest> {
    let Work::Script { file_name, text, .. } = &work else {
        return Err("only a batch script can be made a run".into());
    };
    let spec = script_spec(file_name, text, &settings, &settings, GpuOption::default())?;
    Ok(Plan {
        work,
        settings,
        cluster: cluster.into(),
        log_name: cluster.into(),
        specs: vec![spec],
    })
}

/// The events of the first attempt of the run `id`, which stand for the submission of these rows.
pub fn events(id: &str, plan: &Plan, rows: &[Job], now: Timestamp) -> Vec<JournalEvent> {
    let times = || rows.iter().filter_map(submit_times);
    let first = times().map(|(first, _)| first).min().unwrap_or(now);
    let last = times().map(|(_, last)| last).max().unwrap_or(now);
    let tag = tag(id, 1, 1);
    let mut events = vec![JournalEvent::Intent {
        tag: tag.clone(),
        time: first,
        batch: Batch::whole(0, &plan.specs[0]),
        // Other jobs may run the user's own file, so its path must not count as a sign of this one.
        script: format!("(adopted by {id})").into(),
        log: None,
        held: false,
        mark: None,
    }];
    if let Some(job) = rows.first() {
        events.push(JournalEvent::Submitted {
            tag: tag.clone(),
            id: job.id.base,
            time: Some(last),
        });
        let logs = job.detail.as_ref().and_then(|detail| detail.logs.as_deref().cloned());
        events.push(JournalEvent::Adopted { tag, logs });
    }
    events.push(JournalEvent::Closed);
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_of_a_job_s_run_never_change() {
        assert_eq!(run_ids("lab", 88)[..2], ["pjj4ngv", "c38nfdf"]);
        assert_ne!(run_ids("lab", 88)[0], run_ids("other", 88)[0]);
    }
}
