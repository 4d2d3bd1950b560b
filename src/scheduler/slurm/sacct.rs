//! Reads jobs from accounting, each with what its steps used.

use std::time::Duration;

use super::Version;
use super::frame::{ReplyLayout, Row};
use super::{gres, values};
use crate::model::detail::{Detail, LogPatterns, Usage};
use crate::model::interned::Interner;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;
use crate::model::units::Bytes;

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
/// Unlike `squeue`, `sacct` fails on a field that it does not know.
const NEWER_COLUMNS: [(Version, &str); 3] =
    [(Version(21, 8), "SubmitLine"), (Version(24, 5), "StdOut"), (Version(24, 5), "StdErr")];

columns! {
    id "JobID", raw_id "JobIDRaw", state "State", exit "ExitCode", submit "Submit", eligible "Eligible", start "Start", end "End",
    elapsed "ElapsedRaw", limit "Timelimit", allocated "AllocTRES", requested "ReqTRES", node_list "NodeList",
    partition "Partition", account "Account", qos "QOS", uid "UID", user "User", tasks "NTasks", cpu_time "TotalCPU",
    max_rss "MaxRSS", usage "TRESUsageInTot", work_dir "WorkDir", name "JobName", submit_line "SubmitLine", stdout "StdOut", stderr "StdErr",
}

pub fn layout(version: Option<Version>, nonce: &str) -> ReplyLayout {
    let newer =
        NEWER_COLUMNS.iter().filter(|(since, _)| version >= Some(*since)).map(|(_, name)| *name);
    ReplyLayout::new(&[], &COLUMNS.iter().copied().chain(newer).collect::<Vec<_>>(), nonce)
}

pub fn jobs(layout: &ReplyLayout, stdout: &[u8]) -> Listing<Job> {
    let (columns, mut words) = (Columns::of(layout), Interner::default());
    let mut jobs: Vec<Job> = Vec::new();
    let mut step_time = Duration::ZERO;
    let Listing { broken_rows, stray_lines, .. } = layout.rows(stdout, |row| {
        match row.get(columns.id).split_once('.') {
            None => {
                jobs.push(columns.job(row, &mut words)?);
                step_time = Duration::ZERO;
            }
            // The steps of a job follow its own row.
            Some((owner, _)) => {
                if let Some(job) =
                    jobs.last_mut().filter(|job| owner.parse().as_ref() == Ok(&job.id))
                {
                    columns.add_step(row, job.usage.get_or_insert_default(), &mut step_time);
                }
            }
        }
        Some(())
    });
    Listing { rows: jobs, broken_rows, stray_lines }
}

impl Columns {
    fn job(&self, row: &Row<'_>, words: &mut Interner) -> Option<Job> {
        let state = JobState::read(row.get(self.state));
        let node_list = values::optional(row.bytes(self.node_list));
        let ran = node_list.is_some();
        let tres = Some(row.get(self.allocated)).filter(|tres| !tres.is_empty());
        let mut resources = gres::totals(tres.unwrap_or(row.get(self.requested)), words);
        resources.gpus = resources.gpus.or(Some(0));
        let cpu_time = values::cpu_time(row.get(self.cpu_time));
        let stdout = values::path(row.bytes(self.stdout));
        Some(Job {
            raw_id: values::count(row.get(self.raw_id))?,
            name: values::text(row.bytes(self.name)),
            uid: row.get(self.uid).parse().ok(),
            user: words.share(&row.text(self.user)),
            account: values::optional(row.bytes(self.account)).map(|text| words.share(&text)),
            qos: values::optional(row.bytes(self.qos)).map(|text| words.share(&text)),
            partition: words.share(&row.text(self.partition)),
            resources,
            node_list,
            submitted: values::instant(row.get(self.submit)),
            started: values::instant(row.get(self.start)).filter(|_| ran),
            ended: values::instant(row.get(self.end)),
            elapsed: values::count(row.get(self.elapsed))
                .map(|seconds| Duration::from_secs(seconds.into())),
            time_limit: values::limit(row.get(self.limit)),
            exit: values::exit(row.get(self.exit)).filter(|_| ran && state.phase().is_finished()),
            cancelled_by: row
                .get(self.state)
                .strip_prefix("CANCELLED by ")
                .and_then(|uid| uid.parse().ok()),
            state,
            detail: Some(Box::new(Detail {
                work_dir: values::path(row.bytes(self.work_dir)).unwrap_or_default(),
                logs: stdout.map(|stdout| LogPatterns {
                    stdout: Some(stdout),
                    stderr: values::path(row.bytes(self.stderr)),
                }),
                request: values::optional(row.bytes(self.requested)).map(Into::into),
                submit_line: values::optional(row.bytes(self.submit_line)).map(Into::into),
                eligible: values::instant(row.get(self.eligible)),
                ..Detail::default()
            })),
            usage: cpu_time
                .map(|time| Box::new(Usage { cpu_time: Some(time), ..Usage::default() })),
            ..Job::unknown(row.get(self.id).parse().ok()?)
        })
    }

    fn add_step(&self, row: &Row<'_>, usage: &mut Usage, step_time: &mut Duration) {
        let total = |name: &str| {
            row.get(self.usage)
                .split(',')
                .find_map(|item| item.strip_prefix(name)?.strip_prefix('='))
        };
        let bytes = |field: &str| {
            values::scaled(field, 1).ok().map(|(_, bytes)| bytes).filter(|&bytes| bytes > 0)
        };
        // MaxRSS is the largest single task, so it bounds the step's total only when multiplied.
        let from_largest_task = || {
            bytes(row.get(self.max_rss))?.checked_mul(values::count(row.get(self.tasks))?.into())
        };
        usage.peak_memory = usage
            .peak_memory
            .max(total("mem").and_then(bytes).or_else(from_largest_task).map(Bytes));
        // Some releases leave TotalCPU at zero.
        *step_time += total("cpu").and_then(values::cpu_time).unwrap_or_default();
        usage.cpu_time = usage.cpu_time.max(Some(*step_time).filter(|time| !time.is_zero()));
        usage.step_ran_out_of_memory |=
            JobState::read(row.get(self.state)) == JobState::OutOfMemory;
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
