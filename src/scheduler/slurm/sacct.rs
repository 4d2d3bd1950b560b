//! Reads jobs from accounting, each with what its steps used.

use std::collections::HashMap;
use std::time::Duration;

use super::Version;
use super::frame::{ReplyLayout, Row};
use super::{gres, values};
use crate::model::detail::{Detail, LogPatterns, Usage};
use crate::model::id::JobId;
use crate::model::identity::submit_times;
use crate::model::interned::Interner;
use crate::model::job::{Job, Resources};
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::units::{Bytes, between};

const LONGEST_CLEAN_UP: Duration = Duration::from_secs(3600);

const COLUMNS: &[&str] = &[
    "JobID",
    "JobIDRaw",
    "State",
    "ExitCode",
    "Submit",
    "Eligible",
    "Start",
    "End",
    "ElapsedRaw",
    "Timelimit",
    "AllocTRES",
    "ReqTRES",
    "NodeList",
    "Partition",
    "Account",
    "QOS",
    "UID",
    "User",
    "NTasks",
    "TotalCPU",
    "MaxRSS",
    "TRESUsageInTot",
    "WorkDir",
    "JobName",
];
/// Columns that came with later releases. Unlike `squeue`, `sacct` fails on a field that it does
/// not know.
const NEWER_COLUMNS: [(Version, &str); 3] =
    [(Version(21, 8), "SubmitLine"), (Version(24, 5), "StdOut"), (Version(24, 5), "StdErr")];

columns! {
    id "JobID", raw_id "JobIDRaw", state "State", exit "ExitCode", submit "Submit", eligible "Eligible", start "Start", end "End",
    elapsed "ElapsedRaw", limit "Timelimit", allocated "AllocTRES", requested "ReqTRES", node_list "NodeList",
    partition "Partition", account "Account", qos "QOS", uid "UID", user "User", tasks "NTasks", cpu_time "TotalCPU",
    max_rss "MaxRSS", usage "TRESUsageInTot", work_dir "WorkDir", name "JobName", submit_line "SubmitLine", stdout "StdOut", stderr "StdErr",
}

/// The columns to ask this release for. An unknown release is asked only for those that all have.
pub fn layout(version: Option<Version>, nonce: &str) -> ReplyLayout {
    let mut columns = COLUMNS.to_vec();
    for (since, name) in NEWER_COLUMNS {
        if version.is_some_and(|version| version >= since) {
            columns.push(name);
        }
    }
    ReplyLayout::new(&[], &columns, nonce)
}

/// Reads the jobs of a reply. The rows of steps only add to their job's usage.
pub fn jobs(layout: &ReplyLayout, stdout: &[u8]) -> Listing<Job> {
    let columns = Columns::of(layout);
    let mut interner = Interner::default();
    let mut jobs: Vec<Job> = Vec::new();
    let mut step_time = Duration::ZERO;
    let Listing { broken_rows, stray_lines, .. } = layout.rows(stdout, |row| {
        let Some((owner, _step)) = row.get(columns.id).split_once('.') else {
            jobs.push(columns.job(row, &mut interner)?);
            step_time = Duration::ZERO;
            return Some(());
        };
        // The steps of a job follow its own row.
        if let Some(job) = jobs.last_mut()
            && owner.parse::<JobId>().is_ok_and(|owner| owner == job.id)
        {
            columns.add_step(row, job.usage.get_or_insert_default(), &mut step_time);
        }
        Some(())
    });
    // A federation keeps such a record on each cluster that did not run the job.
    jobs.retain(|job| job.state != JobState::Revoked);
    Listing { rows: join_restarts(jobs), broken_rows, stray_lines }
}

/// Accounting has a record for each time that a job was requeued or resized, in order. Only the last
/// is kept, which notes when the first was submitted.
fn join_restarts(records: Vec<Job>) -> Vec<Job> {
    use JobState::{BootFail, NodeFail, Preempted, Requeued, Resizing, Timeout};
    let mut jobs: Vec<Job> = Vec::with_capacity(records.len());
    let mut interrupted: HashMap<JobId, usize> = HashMap::new();
    for mut record in records {
        let may_go_on =
            matches!(record.state, Requeued | Resizing | NodeFail | Preempted | BootFail | Timeout);
        let id = record.id.clone();
        let mut place = jobs.len();
        if let Some(earlier) = interrupted.remove(&id)
            && goes_on_from(&jobs[earlier], &record)
        {
            let first = submit_times(&jobs[earlier]).map(|(first, _)| first);
            record.detail.get_or_insert_default().submitted_within = first.zip(record.submitted);
            jobs[earlier] = record;
            place = earlier;
        } else {
            jobs.push(record);
        }
        if may_go_on {
            interrupted.insert(id, place);
        }
    }
    jobs
}

/// A job is submitted anew as soon as its nodes have cleaned up after it.
fn goes_on_from(earlier: &Job, record: &Job) -> bool {
    let line = |job: &Job| job.detail.as_ref().and_then(|detail| detail.submit_line.clone());
    let (Some(ended), Some(submitted)) = (earlier.ended, record.submitted) else { return false };
    let is_certain = matches!(earlier.state, JobState::Requeued | JobState::Resizing);
    earlier.uid == record.uid
        && line(earlier) == line(record)
        && (is_certain
            || (earlier.name == record.name && between(ended, submitted) < LONGEST_CLEAN_UP))
}

impl Columns {
    fn job(&self, row: &Row<'_>, interner: &mut Interner) -> Option<Job> {
        let state = JobState::read(row.get(self.state));
        let node_list = values::optional(row.bytes(self.node_list));
        let ran = node_list.is_some();
        let has_exited = ran && state.phase().is_finished();
        let elapsed = values::count(row.get(self.elapsed));
        let cancelled_by = row.get(self.state).strip_prefix("CANCELLED by ");
        let cpu_time = values::cpu_time(row.get(self.cpu_time));
        Some(Job {
            raw_id: values::count(row.get(self.raw_id))?,
            name: values::text(row.bytes(self.name)),
            uid: row.get(self.uid).parse().ok(),
            user: interner.share(&row.text(self.user)),
            account: values::shared_word(row.bytes(self.account), interner),
            qos: values::shared_word(row.bytes(self.qos), interner),
            partition: interner.share(&row.text(self.partition)),
            state,
            resources: self.resources(row, interner),
            node_list,
            submitted: values::instant(row.get(self.submit)),
            started: if ran { values::instant(row.get(self.start)) } else { None },
            ended: values::instant(row.get(self.end)),
            elapsed: elapsed.map(|seconds| Duration::from_secs(seconds.into())),
            time_limit: values::limit(row.get(self.limit)),
            exit: if has_exited { values::exit(row.get(self.exit)) } else { None },
            cancelled_by: cancelled_by.and_then(|uid| uid.parse().ok()),
            detail: Some(Box::new(self.detail(row))),
            usage: cpu_time
                .map(|time| Box::new(Usage { cpu_time: Some(time), ..Usage::default() })),
            ..Job::unknown(row.get(self.id).parse().ok()?)
        })
    }

    /// What the job was allocated, or what it asked for if it never started.
    fn resources(&self, row: &Row<'_>, interner: &mut Interner) -> Resources {
        let tres = match row.get(self.allocated) {
            "" => row.get(self.requested),
            allocated => allocated,
        };
        let mut resources = gres::totals(tres, interner);
        resources.gpus = resources.gpus.or(Some(0));
        resources
    }

    fn detail(&self, row: &Row<'_>) -> Detail {
        let path = |column| values::path(row.bytes(column));
        Detail {
            work_dir: path(self.work_dir).unwrap_or_default(),
            logs: path(self.stdout)
                .map(|stdout| LogPatterns { stdout: Some(stdout), stderr: path(self.stderr) }),
            request: values::optional(row.bytes(self.requested)).map(Into::into),
            submit_line: values::optional(row.bytes(self.submit_line)).map(Into::into),
            eligible: values::instant(row.get(self.eligible)),
            ..Detail::default()
        }
    }

    /// Adds a step's row to its job's usage. `step_time` is the CPU time of the job's steps so far.
    fn add_step(&self, row: &Row<'_>, usage: &mut Usage, step_time: &mut Duration) {
        usage.peak_memory = usage.peak_memory.max(self.step_memory(row).map(Bytes));
        // Some releases leave TotalCPU at zero.
        if let Some(time) = self.step_total(row, "cpu").and_then(values::cpu_time) {
            *step_time += time;
            usage.cpu_time = usage.cpu_time.max(Some(*step_time));
        }
        if JobState::read(row.get(self.state)) == JobState::OutOfMemory {
            usage.step_ran_out_of_memory = true;
        }
    }

    /// The bytes of memory that all the tasks of a step used.
    fn step_memory(&self, row: &Row<'_>) -> Option<u64> {
        if let Some(total) = self.step_total(row, "mem").and_then(measured_bytes) {
            return Some(total);
        }
        // MaxRSS is the largest single task, so it bounds the step's total only when multiplied.
        let tasks = values::count(row.get(self.tasks))?;
        measured_bytes(row.get(self.max_rss))?.checked_mul(tasks.into())
    }

    /// One value of a step's totals, which read like `cpu=00:02:00,mem=2048`.
    fn step_total<'a>(&self, row: &Row<'a>, name: &str) -> Option<&'a str> {
        row.get(self.usage).split(',').find_map(|item| item.strip_prefix(name)?.strip_prefix('='))
    }
}

/// Reads a number of bytes. Zero means that nothing was measured, and gives `None`.
fn measured_bytes(field: &str) -> Option<u64> {
    match values::scaled(field, 1) {
        Ok((_, bytes)) if bytes > 0 => Some(bytes),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::Limit;

    /// Parses generated rows.
    fn parse(rows: &[&[(&str, &str)]]) -> Vec<Job> {
        let layout = layout(Some(Version(22, 5)), "TOKEN");
        jobs(&layout, &rows.iter().flat_map(|fields| layout.print(fields)).collect::<Vec<u8>>())
            .rows
    }

    #[test]
    fn a_job_cancelled_before_it_started_has_no_start_nodes_or_exit_code() {
        let fields = [
            ("JobID", "15_[1-20]"),
            ("JobIDRaw", "15"),
            ("State", "CANCELLED by 1001"),
            ("ExitCode", "0:0"),
            ("Start", "None"),
            ("End", "1800000000"),
            ("Timelimit", "Partition_Limit"),
            ("NodeList", "None assigned"),
            ("ReqTRES", "cpu=1,gres/gpu=2"),
            ("JobName", "a|b\nc"),
        ];
        let job = &parse(&[&fields, &fields])[1];
        assert_eq!(
            (&job.state, job.id.job_count(), job.name.as_str()),
            (&JobState::Cancelled, 20, "a|b\nc")
        );
        assert_eq!((job.started, &job.node_list, job.exit), (None, &None, None));
        assert_eq!(
            (job.time_limit, job.resources.gpus, job.cancelled_by),
            (Limit::Unknown, Some(2), Some(1001))
        );
    }

    const JOB: &[(&str, &str)] =
        &[("JobID", "7"), ("JobIDRaw", "7"), ("State", "COMPLETED"), ("TotalCPU", "00:00:00")];

    #[test]
    fn memory_is_the_peak_over_steps_of_all_their_tasks() {
        let step = |id, tasks, rss| [("JobID", id), ("NTasks", tasks), ("MaxRSS", rss)];
        let jobs = parse(&[
            JOB,
            &step("7.batch", "1", "6M"),
            &step("7.0", "4", "1G"),
            &step("7.1", "1", "3G"),
            &step("8.0", "1", "9G"),
        ]);
        assert_eq!(jobs[0].usage.as_ref().unwrap().peak_memory, Some(Bytes(4 << 30)));
    }

    #[test]
    fn zero_cpu_time_falls_back_on_the_steps_or_is_unknown() {
        let step = |id| [("JobID", id), ("TRESUsageInTot", "cpu=00:02:00,mem=2048")];
        let usage = parse(&[JOB, &step("7.0"), &step("7.1")]).remove(0).usage.unwrap();
        assert_eq!(
            (usage.cpu_time, usage.peak_memory),
            (Some(Duration::from_secs(240)), Some(Bytes(2048)))
        );
        assert_eq!(
            parse(&[JOB, &[("JobID", "7.0"), ("MaxRSS", "0")]])[0].usage.as_deref(),
            Some(&Usage::default())
        );
    }

    #[test]
    fn no_release_is_asked_for_a_field_it_lacks() {
        let has =
            |version, name: &str| layout(version, "x").columns.iter().any(|column| column == name);
        assert!(
            !has(None, "SubmitLine")
                && !has(Some(Version(23, 11)), "StdOut")
                && has(Some(Version(24, 5)), "StdOut")
        );
    }
}
