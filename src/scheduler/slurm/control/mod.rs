//! The commands that act on jobs, and the reading of their complaints.

mod shell;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::shell::{shell_allocation, shell_inside};
use super::command::{SlurmCommand, Target, Tool};
use crate::model::action::Verb;
use crate::model::detail::{Condition, Dependencies};
use crate::model::edit::Change;
use crate::model::id::{JobId, Part};
use crate::model::job::Job;
use crate::model::tasks::TaskSet;
use crate::model::units::Bytes;
use crate::scheduler::{CommandExit, Complaint, Output};

const IDS_PER_CALL: usize = 200;
/// They are all in one argument.
const IDS_PER_UPDATE: usize = 20;
/// Keeps one argument far below the length that Slurm and the kernel accept.
const TASKS_PER_ID: usize = 500;

/// The fewest ids that name exactly these jobs. Tasks are always named by index: the bare id of an
/// array, which is also the raw id of one of its tasks, would take all of them.
pub fn exact_ids(jobs: &[Job]) -> Vec<JobId> {
    let mut arrays: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    let mut ids = Vec::new();
    for job in jobs {
        match &job.id.part {
            Part::Task(index) => arrays.entry(job.id.base).or_default().push(*index),
            Part::Tasks(tasks) => arrays.entry(job.id.base).or_default().extend(tasks.iter()),
            // Slurm refuses to act on single components of a job that waits.
            Part::Component(0) if is_whole(job, jobs) => ids.push(JobId::whole(job.id.base)),
            Part::Component(_) if is_whole(job, jobs) => {}
            Part::Component(_) | Part::Whole => ids.push(job.id.clone()),
        }
    }
    for (base, mut indices) in arrays {
        indices.sort_unstable();
        ids.extend(indices.chunks(TASKS_PER_ID).filter_map(|chunk| match chunk {
            [only] => Some(JobId::task(base, *only)),
            _ => Some(JobId {
                base,
                part: Part::Tasks(Box::new(TaskSet::of(chunk.iter().copied())?)),
            }),
        }));
    }
    ids
}

fn is_whole(component: &Job, jobs: &[Job]) -> bool {
    let chosen = jobs.iter().filter(|job| job.id.base == component.id.base).count();
    component.components.is_some_and(|components| components as usize == chosen)
}

/// The calls that carry out `verb`, each with the ids that it is given.
pub fn batches<'a>(
    verb: Verb,
    ids: &'a [JobId],
    target: &Target,
) -> Vec<(SlurmCommand, &'a [JobId])> {
    let command = |ids: &[JobId]| {
        let words = ids.iter().map(ToString::to_string);
        match verb {
            // Without --verbose, scancel says nothing of a job that is unknown or already over.
            Verb::Cancel => {
                SlurmCommand::new(Tool::Scancel, target).with(["--verbose"]).with(words)
            }
            // A plain `hold` by an operator is one that the job's owner could not release.
            Verb::Hold => SlurmCommand::new(Tool::Scontrol, target).with(["uhold"]).with(words),
            Verb::Release | Verb::Requeue => {
                SlurmCommand::new(Tool::Scontrol, target).with([verb.name()]).with(words)
            }
        }
    };
    ids.chunks(IDS_PER_CALL).map(|ids| (command(ids), ids)).collect()
}

/// The calls that make changes to jobs with this many tasks each, and the ids that each is given.
pub fn updates<'a>(
    changes: &[Change],
    tasks: u32,
    ids: &'a [JobId],
    target: &Target,
) -> Vec<(SlurmCommand, &'a [JobId])> {
    let command = |ids: &[JobId]| {
        let ids: Vec<String> = ids.iter().map(ToString::to_string).collect();
        SlurmCommand::new(Tool::Scontrol, target)
            .with(["update".to_owned(), format!("jobid={}", ids.join(","))])
            .with(changes.iter().flat_map(|change| settings(change, tasks)))
    };
    ids.chunks(IDS_PER_UPDATE).map(|ids| (command(ids), ids)).collect()
}

fn settings(change: &Change, tasks: u32) -> Vec<String> {
    let minutes = |time: &Duration| time.as_secs().div_ceil(60);
    let mebibytes = |size: &Bytes| size.0.div_ceil(1 << 20);
    vec![match change {
        Change::Time(time) => format!("timelimit={}", minutes(time)),
        Change::LeastTime(time) => format!("timemin={}", minutes(time)),
        Change::Partitions(names) => format!("partition={names}"),
        Change::Qos(name) => format!("qos={name}"),
        Change::Account(name) => format!("account={name}"),
        Change::Reservation(name) => format!("reservationname={name}"),
        Change::MemoryPerNode(size) => format!("minmemorynode={}", mebibytes(size)),
        Change::MemoryPerCpu(size) => format!("minmemorycpu={}", mebibytes(size)),
        Change::Name(name) => format!("jobname={name}"),
        Change::Dependency(text) => format!("dependency={text}"),
        Change::MostRunning(count) => format!("arraytaskthrottle={count}"),
        // Slurm keeps three counts, and does not work out one from another after submission.
        Change::CpusPerTask(cpus) => {
            let in_all = cpus.saturating_mul(tasks);
            return vec![
                format!("cpuspertask={cpus}"),
                format!("mincpusnode={cpus}"),
                format!("numcpus={in_all}"),
            ];
        }
    }]
}

/// The call that lets a job of a federation run only on one cluster.
pub fn keeping_on(cluster: &str, id: u32, target: &Target) -> SlurmCommand {
    SlurmCommand::new(Tool::Scontrol, target).with([
        "update".into(),
        format!("jobid={id}"),
        format!("clusters={cluster}"),
    ])
}

/// The call that makes a task wait for its own task of each array that it is paired with, by name. It is `None`
/// if the task is paired with none, or has a condition that cannot be written again as it was.
pub fn pairing(task: &JobId, dependencies: &Dependencies, target: &Target) -> Option<SlurmCommand> {
    let conditions = &dependencies.conditions;
    if dependencies.any || conditions.iter().all(|condition| condition.kind != "aftercorr") {
        return None;
    }
    let mut words = Vec::new();
    for Condition { kind, parent, .. } in conditions {
        let parent = parent.as_ref()?;
        words.push(match kind.as_str() {
            "aftercorr" => format!("afterok:{}", JobId::task(parent.base, task.task_index()?)),
            "afterok" | "afterany" => format!("{kind}:{parent}"),
            _ => return None,
        });
    }
    let arguments =
        ["update".into(), format!("jobid={task}"), format!("dependency={}", words.join(","))];
    Some(SlurmCommand::new(Tool::Scontrol, target).with(arguments))
}

/// What Slurm said against `verb`, for each job that it did not act on.
pub fn complaints(verb: Verb, output: &Output, ids: &[JobId]) -> Vec<(JobId, Complaint)> {
    let read = |(id, words): (JobId, String)| {
        let is_over = words.contains("already complet") || words.contains("Invalid job id");
        if verb == Verb::Cancel && is_over {
            return (id, Complaint::AlreadyEnded);
        }
        (id, Complaint::Refused(words))
    };
    refusals(output, ids).into_iter().map(read).collect()
}

/// Whether `scontrol` refused only because the job has ended, so that asking again is of no use.
pub fn says_finished(refusal: &str) -> bool {
    refusal.contains("already finished")
}

/// The jobs that Slurm refused, each with its words. A failure that names no job is put on all of `ids`.
pub fn refusals(output: &Output, ids: &[JobId]) -> Vec<(JobId, String)> {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let complaints: Vec<(JobId, &str)> =
        output.stderr.lines().chain(stdout.lines()).filter_map(complaint).collect();
    if complaints.is_empty() && output.ending != CommandExit::Exited(0) {
        let words = output
            .stderr
            .lines()
            .rfind(|line| !line.contains("Terminating job"))
            .unwrap_or("the command failed with no message");
        return ids.iter().map(|id| (id.clone(), words.to_owned())).collect();
    }
    // For an array with mixed results, scontrol lists the tasks that succeeded too.
    let refused =
        complaints.into_iter().filter(|(_, words)| !matches!(*words, "No error" | "Success"));
    refused.map(|(id, words)| (id, words.to_owned())).collect()
}

fn complaint(line: &str) -> Option<(JobId, &str)> {
    let id = |text: &str| {
        let bracketed = || {
            text.split_once('_').and_then(|(base, tasks)| format!("{base}_[{tasks}]").parse().ok())
        };
        text.parse::<JobId>().ok().or_else(bracketed)
    };
    let id_first = line.split_once("on job id ").map_or(line, |(_, rest)| rest).split_once(": ");
    let id_last = line.rsplit_once(" for job ").map(|(words, id)| (id, words));
    [id_first, id_last]
        .into_iter()
        .flatten()
        .find_map(|(text, words)| Some((id(text.trim())?, words.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::job;

    fn ids(jobs: &[Job]) -> Vec<String> {
        exact_ids(jobs).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn tasks_are_named_by_index_without_step_or_throttle() {
        assert_eq!(ids(&[job("5_9", "R")]), ["5_9"]);
        assert_eq!(
            ids(&[job("5_[2-6:2%1]", "PD"), job("5_1", "R"), job("7", "R")]),
            ["7", "5_[1-2,4,6]"]
        );
    }

    #[test]
    fn a_heterogeneous_job_is_named_whole_only_if_all_of_it_was_chosen() {
        let component = |id| Job { components: Some(2), ..job(id, "PD") };
        assert_eq!(ids(&[component("8+0"), component("8+1")]), ["8"]);
        assert_eq!(ids(&[component("8+0")]), ["8+0"]);
    }

    #[test]
    fn ids_go_in_batches() {
        let many: Vec<JobId> = (1..=450).map(JobId::whole).collect();
        assert_eq!(batches(Verb::Cancel, &many, &Target::default()).len(), 3);
    }

    fn refused(stderr: &str) -> Vec<String> {
        let output =
            Output { ending: CommandExit::Exited(1), stdout: Vec::new(), stderr: stderr.into() };
        refusals(&output, &[JobId::whole(1), JobId::whole(2)])
            .iter()
            .map(|(id, words)| format!("{id}: {words}"))
            .collect()
    }

    #[test]
    fn each_complaint_finds_its_job() {
        let stderr = "scancel: Terminating job 1\nscancel: error: Kill job error on job id 2: Access/permission denied\n\
                      Job has already finished for job 3\n4_8-9: Invalid user id\n4_1: No error\nslurm_suspend error: No error";
        assert_eq!(
            refused(stderr),
            [
                "2: Access/permission denied",
                "3: Job has already finished",
                "4_[8-9]: Invalid user id"
            ]
        );
    }

    #[test]
    fn a_failure_that_names_no_job_is_put_on_all() {
        assert_eq!(
            refused("no reply within 1m"),
            ["1: no reply within 1m", "2: no reply within 1m"]
        );
    }
}
