//! Reads jobs from accounting, each with what its steps used.

use std::time::Duration;

use super::Version;
use super::frame::{ReplyLayout, ReplyRow};
use super::usage::gpu_load;
use super::values::entry;
use super::{directives, gres, jobstats, values};
use crate::model::detail::{Detail, LogPatterns, Usage};
use crate::model::id::JobId;
use crate::model::identity::tag_of;
use crate::model::interned::{Interned, Interner};
use crate::model::job::{Exit, Job, Resources};
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::steps::{StepKind, StepRecord};
use crate::model::{restarts, steps};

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
    "TRESUsageInMax",
    "TRESUsageInMin",
    "Reservation",
    "AdminComment",
    "Comment",
    "WorkDir",
    "JobName",
];
/// Columns that came with later releases. Unlike `squeue`, `sacct` fails on a field that it does
/// not know.
const NEWER_COLUMNS: [(Version, &str); 3] =
    [(Version(21, 8), "SubmitLine"), (Version(24, 5), "StdOut"), (Version(24, 5), "StdErr")];
/// The first release whose `ExitCode` is whole. Earlier ones take 128 off a code of 128 or more.
const WHOLE_EXIT_CODES: Version = Version(25, 11);

columns! {
    id "JobID", raw_id "JobIDRaw", state "State", exit "ExitCode", submit "Submit",
    eligible "Eligible", start "Start", end "End", elapsed "ElapsedRaw", limit "Timelimit",
    allocated "AllocTRES", requested "ReqTRES", node_list "NodeList", partition "Partition",
    account "Account", qos "QOS", uid "UID", user "User", tasks "NTasks", cpu_time "TotalCPU",
    max_rss "MaxRSS", usage "TRESUsageInTot", work_dir "WorkDir", name "JobName",
    submit_line "SubmitLine", stdout "StdOut", stderr "StdErr", most "TRESUsageInMax",
    least "TRESUsageInMin", reservation "Reservation", step_exit "DerivedExitCode", sluid "SLUID",
    original_sluid "OriginalSLUID", admin_comment "AdminComment", comment "Comment",
}

/// The columns to ask this release for. An unknown release is asked only for those that all have.
pub fn layout(version: Option<Version>, nonce: &str) -> ReplyLayout {
    let mut columns = COLUMNS.to_vec();
    for (since, name) in NEWER_COLUMNS {
        if version.is_some_and(|version| version >= since) {
            columns.push(name);
        }
    }
    // Logs are named for the SLUID from 25.11. A change of size gives the record a new one.
    if version >= Some(Version(25, 11)) {
        columns.push(if version >= Some(Version(26, 5)) { "OriginalSLUID" } else { "SLUID" });
    }
    // This column is never cut. Only a reply whose codes are cut has it, so it also says that they are.
    if version.is_none_or(|version| version < WHOLE_EXIT_CODES) {
        columns.push("DerivedExitCode");
    }
    ReplyLayout::new(&[], &columns, nonce)
}

/// Reads the jobs of a reply, which is freed as it is read. The rows of steps only add to their job's usage.
pub fn jobs(layout: &ReplyLayout, stdout: Vec<u8>) -> Listing<Job> {
    let columns = Columns::of(layout);
    let mut interner = Interner::default();
    let mut jobs: Vec<Job> = Vec::new();
    let mut steps_of_last = Vec::new();
    let Listing { broken_rows, stray_lines, .. } = layout.drain_rows(stdout, |row| {
        let Some((owner, step)) = row.get(columns.id).split_once('.') else {
            finish_last(&mut jobs, &mut steps_of_last);
            jobs.push(columns.job(row, &mut interner)?);
            return Some(());
        };
        // The steps of a job follow its own row.
        if let Some(job) = jobs.last()
            && owner.parse::<JobId>().is_ok_and(|owner| owner == job.id)
        {
            steps_of_last.push(columns.step(step, row, &mut interner));
        }
        Some(())
    });
    finish_last(&mut jobs, &mut steps_of_last);
    // A federation keeps such a record on each cluster that did not run the job.
    jobs.retain(|job| job.state != JobState::Revoked);
    Listing { rows: restarts::join_all(jobs), broken_rows, stray_lines }
}

/// Hands the steps that have been read to the job that they follow.
fn finish_last(jobs: &mut [Job], records: &mut Vec<StepRecord>) {
    if let Some(job) = jobs.last_mut() {
        steps::add_to(job, records);
    }
    records.clear();
}

impl Columns {
    fn job(&self, row: &ReplyRow<'_>, interner: &mut Interner) -> Option<Job> {
        let state = JobState::read(row.get(self.state));
        let node_list = values::optional(row.bytes(self.node_list));
        let ran = node_list.is_some();
        let exit = if ran && state.phase().is_finished() { self.exit(row, &state) } else { None };
        let cancelled_by = row.get(self.state).strip_prefix("CANCELLED by ");
        let resources = self.resources(row, interner);
        let job = Job {
            raw_id: values::count(row.get(self.raw_id))?,
            name: values::text(row.bytes(self.name)),
            comment: self.comment(row, interner),
            uid: row.get(self.uid).parse().ok(),
            user: interner.share(&row.text(self.user)),
            account: values::shared_word(row.bytes(self.account), interner),
            qos: values::shared_word(row.bytes(self.qos), interner),
            partition: interner.share(&row.text(self.partition)),
            state,
            usage: self.usage(row, resources.gpus.unwrap_or(0)),
            resources,
            node_list,
            submitted: values::instant(row.get(self.submit)),
            started: if ran { values::instant(row.get(self.start)) } else { None },
            ended: values::instant(row.get(self.end)),
            elapsed: self.elapsed(row),
            time_limit: values::limit(row.get(self.limit)),
            exit,
            cancelled_by: cancelled_by.and_then(|uid| uid.parse().ok()),
            detail: Some(Box::new(self.detail(row, interner))),
            ..Job::unknown(row.get(self.id).parse().ok()?)
        };
        Some(Job { skipped: was_skipped(&job), ..job })
    }

    /// Accounting keeps a comment only where the site asks it to, and a command line everywhere.
    fn comment(&self, row: &ReplyRow<'_>, interner: &mut Interner) -> Option<Interned> {
        if !values::is_missing(row.bytes(self.comment)) {
            return values::comment(row.bytes(self.comment), interner);
        }
        let line = row.text(self.submit_line);
        values::comment(directives::comment_in_submit_line(&line)?.as_bytes(), interner)
    }

    /// What the job's own row says that it used.
    fn usage(&self, row: &ReplyRow<'_>, gpus: u32) -> Option<Box<Usage>> {
        let usage = Usage {
            cpu_time: values::cpu_time(row.get(self.cpu_time)),
            gpu_summary: jobstats::summary(row.get(self.admin_comment), gpus),
            ..Usage::default()
        };
        if usage == Usage::default() { None } else { Some(Box::new(usage)) }
    }

    fn elapsed(&self, row: &ReplyRow<'_>) -> Option<Duration> {
        values::count(row.get(self.elapsed)).map(|seconds| Duration::from_secs(seconds.into()))
    }

    /// A script commonly ends as its worst step did, which then settles a code that may be cut.
    fn exit(&self, row: &ReplyRow<'_>, state: &JobState) -> Option<Exit> {
        let exit = values::exit(row.get(self.exit))?;
        let Exit::Code(code @ ..128) = exit else { return Some(exit) };
        if !self.step_exit.is_present() || (code == 0 && *state != JobState::Failed) {
            return Some(exit);
        }
        let cut = Exit::CutCode(code);
        Some(match values::exit(row.get(self.step_exit)) {
            Some(Exit::Code(code @ 1..)) => cut.settled_by(code),
            Some(Exit::Signal(signal)) => cut.settled_by(128 + signal),
            _ => cut,
        })
    }

    /// What the job was allocated, or what it asked for if it never started.
    fn resources(&self, row: &ReplyRow<'_>, interner: &mut Interner) -> Resources {
        let tres = match row.get(self.allocated) {
            "" => row.get(self.requested),
            allocated => allocated,
        };
        let mut resources = gres::totals(tres, interner);
        resources.gpus = resources.gpus.or(Some(0));
        resources
    }

    fn detail(&self, row: &ReplyRow<'_>, interner: &mut Interner) -> Detail {
        let path = |column| values::path(row.bytes(column));
        let mut shared = |column| values::shared_word(row.bytes(column), interner);
        Detail {
            work_dir: path(self.work_dir).unwrap_or_default(),
            logs: path(self.stdout).map(|stdout| {
                Box::new(LogPatterns { stdout: Some(stdout), stderr: path(self.stderr) })
            }),
            sluid: [self.original_sluid, self.sluid]
                .into_iter()
                .find_map(|column| values::word(row.bytes(column))),
            request: shared(self.requested),
            submit_line: shared(self.submit_line),
            asked_cpus: entry(row.get(self.requested), "cpu").and_then(values::count),
            reservation: shared(self.reservation),
            eligible: values::instant(row.get(self.eligible)),
            ..Detail::default()
        }
    }

    fn step(&self, name: &str, row: &ReplyRow<'_>, interner: &mut Interner) -> StepRecord {
        let cpu_time = |column| entry(row.get(column), "cpu").and_then(values::cpu_time);
        let memory = |column| entry(row.get(column), "mem").and_then(measured_bytes);
        StepRecord {
            kind: match name {
                "batch" | "interactive" => StepKind::Script,
                "extern" => StepKind::External,
                _ => StepKind::Srun,
            },
            node_list: values::text(row.bytes(self.node_list)),
            tasks: values::count(row.get(self.tasks)),
            held: gres::totals(row.get(self.allocated), interner),
            started: values::instant(row.get(self.start)),
            ended: values::instant(row.get(self.end)),
            elapsed: self.elapsed(row),
            ran_out_of_memory: JobState::read(row.get(self.state)) == JobState::OutOfMemory,
            cpu_time: values::cpu_time(row.get(self.cpu_time)).max(cpu_time(self.usage)),
            most_cpu_time: cpu_time(self.most),
            memory: memory(self.usage),
            most_memory: measured_bytes(row.get(self.max_rss)),
            least_memory: memory(self.least),
            gpus: gpu_load(row.get(self.usage)),
        }
    }
}

/// Accounting keeps no reason. A run's job that was to follow another, and that nobody cancelled
/// before it could start, was removed by Slurm.
fn was_skipped(job: &Job) -> Option<bool> {
    if job.state != JobState::Cancelled || job.has_run() || tag_of(job).is_none() {
        return None;
    }
    let detail = job.detail.as_deref()?;
    let was_to_follow = detail.submit_line.as_ref()?.contains(" --kill-on-invalid-dep=yes");
    Some(was_to_follow && job.cancelled_by.is_none() && detail.eligible.is_none())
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
    use crate::model::units::{Bytes, Limit};

    /// Parses generated rows.
    fn parse(rows: &[&[(&str, &str)]]) -> Vec<Job> {
        let layout = layout(Some(Version(22, 5)), "TOKEN");
        jobs(&layout, rows.iter().flat_map(|fields| layout.print(fields)).collect::<Vec<u8>>()).rows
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
            Some(&Usage { tasks: Some(1), ..Usage::default() })
        );
    }

    #[test]
    fn steps_are_added_up_only_where_they_share_a_node_and_a_time() {
        let peak = |node, start| {
            let step = |id, node, start, end| {
                [
                    ("JobID", id),
                    ("NodeList", node),
                    ("Start", start),
                    ("End", end),
                    ("NTasks", "1"),
                    ("MaxRSS", "1G"),
                ]
            };
            let rows = [step("7.0", "n1", "100", "200"), step("7.1", node, start, "300")];
            parse(&[JOB, &rows[0], &rows[1]]).remove(0).usage.unwrap().peak_node_memory.unwrap().0
                >> 30
        };
        assert_eq!([peak("n1", "150"), peak("n1", "200"), peak("n2", "150")], [2, 1, 1]);
    }

    #[test]
    fn tasks_that_are_spread_unevenly_may_nearly_all_be_on_one_node() {
        let peak = |first_node| {
            let job = [("JobID", "7"), ("JobIDRaw", "7"), ("AllocTRES", "cpu=8,node=2")];
            let script = [("JobID", "7.batch"), ("AllocTRES", first_node)];
            let step =
                [("JobID", "7.0"), ("NodeList", "n[1-2]"), ("NTasks", "8"), ("MaxRSS", "1G")];
            parse(&[&job, &script, &step]).remove(0).usage.unwrap().peak_node_memory.unwrap().0
                >> 30
        };
        assert_eq!([peak("cpu=4"), peak("cpu=1")], [4, 7]);
    }

    #[test]
    fn only_the_releases_that_cut_exit_codes_leave_them_in_doubt() {
        let exit = |version| {
            let layout = layout(version, "TOKEN");
            let failed = [("State", "FAILED"), ("NodeList", "n1"), ("ExitCode", "127:0")];
            jobs(&layout, layout.print(&[JOB, &failed].concat())).rows[0].exit.unwrap()
        };
        assert_eq!(
            [None, Some(Version(25, 5)), Some(Version(25, 11))].map(exit),
            [Exit::CutCode(127), Exit::CutCode(127), Exit::Code(127)]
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
