//! Reads jobs from `squeue`.

use nom::Parser;
use nom::combinator::all_consuming;

use super::frame::{ReplyColumn, ReplyLayout, ReplyRow};
use super::reasons::ReasonKind;
use super::{Version, dependency, gres, values};
use crate::model::backlog::Backlog;
use crate::model::detail::{Detail, LogPatterns};
use crate::model::id::{JobId, Part};
use crate::model::identity::tag_in;
use crate::model::interned::Interner;
use crate::model::job::{Job, Resources};
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::model::state::{JobState, Phase};
use crate::model::tasks::TaskSet;
use crate::model::units::Bytes;

#[rustfmt::skip]
const ROSTER: &[&str] = &[
    "JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "HetJobOffset", "UserID", "UserName",
    "Partition", "State", "Reason", "TimeLimit", "TimeUsed", "NumNodes", "tres-alloc", "NodeList",
    "BatchFlag",
];
pub const GPU_REQUESTS: &[&str] =
    &["NumTasks", "Sockets", "tres-per-job", "tres-per-node", "tres-per-task", "tres-per-socket"];
const BRIEF: &[&str] =
    &["QOS", "SubmitTime", "StartTime", "EndTime", "exit_code", "PriorityLong", "HetJobIDSet"];
const FULL: &[&str] = &[
    "EligibleTime",
    "RestartCnt",
    "Dependency",
    "cpus-per-task",
    "MinTime",
    "MinMemory",
    "mem-per-tres",
];
/// Columns of free text. The account is one, since without accounting nothing checks what a user
/// names.
const TEXT: &[&str] = &["Account", "Command", "Name", "Comment"];
const DETAIL_TEXT: &[&str] =
    &["Feature", "ReqNodes", "Reservation", "Licenses", "WorkDir", "StdOut", "StdErr"];

/// The fewest columns that say who runs what where, and any `more`.
pub fn roster_layout(more: &[&str], nonce: &str) -> ReplyLayout {
    ReplyLayout::new(&[ROSTER, more].concat(), &["Command", "Name", "Comment"], nonce)
}

/// The columns of a list of jobs.
pub fn brief_layout(nonce: &str) -> ReplyLayout {
    ReplyLayout::new(&[ROSTER, GPU_REQUESTS, BRIEF].concat(), TEXT, nonce)
}

/// The columns of a list of jobs and of the backlog, without any path, command or comment.
pub fn public_layout(nonce: &str) -> ReplyLayout {
    let plain = [ROSTER, GPU_REQUESTS, BRIEF, &["SchedNodes"]].concat();
    ReplyLayout::new(&plain, &["Account", "Name"], nonce)
}

/// The columns of a list of jobs, and those of each job's `Detail`.
pub fn full_layout(version: Option<Version>, nonce: &str) -> ReplyLayout {
    // Up to 25.11, a job that wants whole nodes is one whose `OverSubscribe` is `NO`.
    let exclusive: &[&str] = match version {
        Some(version) if version >= Version(26, 5) => &["Exclusive"],
        Some(_) => &["OverSubscribe"],
        None => &[],
    };
    let sluid: &[&str] = if version >= Some(Version(25, 11)) { &["SLUID"] } else { &[] };
    let plain = [ROSTER, GPU_REQUESTS, BRIEF, FULL, exclusive, sluid].concat();
    ReplyLayout::new(&plain, &[TEXT, DETAIL_TEXT].concat(), nonce)
}

/// The columns that place a waiting job in line.
pub fn backlog_layout(nonce: &str) -> ReplyLayout {
    ReplyLayout::new(
        &[
            "ArrayJobID",
            "State",
            "ArrayTaskID",
            "PriorityLong",
            "Reason",
            "StartTime",
            "SchedNodes",
        ],
        &["Partition"],
        nonce,
    )
}

/// A cluster of a federation lists a job under this id for a moment, after it has given its copy up.
const NO_ID: &str = "4294967294";

const SHELLS: &[&str] = &["sh", "bash", "zsh", "fish", "csh", "tcsh", "ksh", "dash"];

columns! {
    raw_id "JobID", array_id "ArrayJobID", tasks "ArrayTaskID", het_id "HetJobID",
    het_offset "HetJobOffset", uid "UserID", user "UserName", qos "QOS", partition "Partition",
    state "State", reason "Reason", submit "SubmitTime", start "StartTime", end "EndTime",
    limit "TimeLimit", used "TimeUsed", nodes "NumNodes", task_count "NumTasks", sockets "Sockets",
    tres "tres-alloc", per_job "tres-per-job", per_node "tres-per-node", per_task "tres-per-task",
    per_socket "tres-per-socket", node_list "NodeList", exit "exit_code", batch "BatchFlag",
    account "Account", command "Command", name "Name", priority "PriorityLong",
    components "HetJobIDSet", eligible "EligibleTime", restarts "RestartCnt",
    dependency "Dependency", constraint "Feature", reservation "Reservation", work_dir "WorkDir",
    stdout "StdOut", stderr "StdErr", comment "Comment", cpus_per_task "cpus-per-task",
    least_time "MinTime", exclusive "Exclusive", oversubscribe "OverSubscribe", licenses "Licenses",
    least_memory "MinMemory", gpu_memory "mem-per-tres", planned "SchedNodes", sluid "SLUID",
    named_nodes "ReqNodes",
}

/// Reads the jobs of a reply, which is freed as it is read.
pub fn jobs(layout: &ReplyLayout, stdout: Vec<u8>) -> Listing<Job> {
    let columns = Columns::of(layout);
    let mut interner = Interner::default();
    // A row without an id is not broken, so it is read as job 0 and then dropped.
    let mut jobs = layout.drain_rows(stdout, |row| match row.get(columns.raw_id) {
        NO_ID => Some(Job::unknown(JobId::whole(0))),
        _ => columns.job(row, &mut interner),
    });
    jobs.rows.retain(|job| job.raw_id != 0);
    jobs
}

/// Counts the waiting jobs. It gives `None` if a row cannot be read, since the counts would then be
/// too low.
pub fn backlog(layout: &ReplyLayout, stdout: &[u8]) -> Option<Backlog> {
    let columns = Columns::of(layout);
    let mut backlog =
        if columns.planned.is_present() { Backlog::with_plans() } else { Backlog::default() };
    let mut interner = Interner::default();
    let listing = layout.rows(stdout, |row| {
        let base = values::count(row.get(columns.array_id)).unwrap_or(0);
        let state = JobState::read(row.get(columns.state));
        let start = values::instant(row.get(columns.start));
        if let Some(nodes) = values::optional(row.bytes(columns.planned))
            && let (Phase::Waiting, Some(start), Ok(nodes)) = (state.phase(), start, nodes.parse())
        {
            backlog.plan(base, &nodes, start);
        }
        backlog.add(&Job {
            state,
            partition: interner.share(&row.text(columns.partition)),
            priority: row.get(columns.priority).parse().ok(),
            reason: Reason::among(row.get(columns.reason), &mut interner),
            expected_start: start,
            ..Job::unknown(JobId { base, part: array_part(row.get(columns.tasks))? })
        });
        Some(())
    });
    if super::readable(listing)?.broken_rows > 0 {
        return None;
    }
    Some(backlog.sorted())
}

/// Reads `ArrayTaskID`: `N/A`, one index, or a set of them.
fn array_part(field: &str) -> Option<Part> {
    if field == "N/A" {
        return Some(Part::Whole);
    }
    if let Ok(index) = field.parse() {
        return Some(Part::Task(index));
    }
    let (_, tasks) = all_consuming(TaskSet::parse).parse(field).ok()?;
    Some(Part::Tasks(Box::new(tasks)))
}

impl Columns {
    fn job(&self, row: &ReplyRow<'_>, interner: &mut Interner) -> Option<Job> {
        let raw_id = values::count(row.get(self.raw_id))?;
        let state = match row.get(self.state) {
            "" => return None,
            word => JobState::read(word),
        };
        let waiting = state.phase() == Phase::Waiting;
        let finished = state.phase().is_finished();
        let is_batch = row.get(self.batch) != "0";
        let start = values::instant(row.get(self.start));
        let end = values::instant(row.get(self.end));
        // The cluster that a job came from gives its limit as its end, until it hears that it is over.
        let is_over_elsewhere = state == JobState::Revoked && end.is_some() && end <= start;
        let node_list = values::optional(row.bytes(self.node_list));
        // A job cancelled while it waited is given a start time, but never ran.
        let ran = !waiting && (!finished || node_list.is_some());
        let job = Job {
            id: self.id(row, raw_id)?,
            raw_id,
            name: values::text(row.bytes(self.name)),
            comment: values::comment(row.bytes(self.comment), interner),
            uid: Some(row.get(self.uid).parse().ok()?),
            user: interner.share(&row.text(self.user)),
            account: values::shared_word(row.bytes(self.account), interner),
            qos: values::shared_word(row.bytes(self.qos), interner),
            partition: interner.share(&row.text(self.partition)),
            state,
            reason: Reason::among(&row.text(self.reason), interner),
            resources: self.resources(row, interner),
            node_list,
            submitted: values::instant(row.get(self.submit)),
            started: if ran { start } else { None },
            expected_start: if waiting { start } else { None },
            ended: if finished || is_over_elsewhere { end } else { None },
            elapsed: values::duration(row.get(self.used)),
            time_limit: values::limit(row.get(self.limit)),
            exit: if finished && ran { values::exit(row.get(self.exit)) } else { None },
            interactive: !is_batch && is_shell(row.get(self.command)),
            batch: Some(is_batch),
            priority: row.get(self.priority).parse().ok(),
            components: values::count_in_ranges(row.get(self.components)),
            cancelled_by: None,
            skipped: None,
            host: None,
            detail: self.detail(row, raw_id),
            usage: None,
        };
        Some(Job { skipped: was_skipped(&job, row.get(self.comment)), ..job })
    }

    /// Reads the job's detail, if the reply was asked for it.
    fn detail(&self, row: &ReplyRow<'_>, raw_id: u32) -> Option<Box<Detail>> {
        if !self.work_dir.is_present() {
            return None;
        }
        let text = |column: ReplyColumn| values::word(row.bytes(column));
        let work_dir = values::path(row.bytes(self.work_dir)).unwrap_or_default();
        let stdout = values::path(row.bytes(self.stdout));
        let stderr = values::path(row.bytes(self.stderr));
        // Up to 23.11, squeue makes this name up when none was given, and it is wrong for array tasks.
        let invented = work_dir.join(format!("slurm-{raw_id}.out"));
        Some(Box::new(Detail {
            logs: Some(Box::new(LogPatterns {
                stderr: stderr.filter(|stderr| Some(stderr) != stdout.as_ref()),
                stdout: stdout.filter(|stdout| *stdout != invented),
            })),
            work_dir,
            sluid: text(self.sluid),
            command: text(self.command),
            request: self.request(row).map(Into::into),
            comment: text(self.comment),
            asked_cpus: self.asked_cpus(row),
            cpus_per_task: values::count(row.get(self.cpus_per_task))
                .filter(|count| (1..0xfffe).contains(count)),
            submit_line: None,
            dependencies: dependency::read(row.get(self.dependency)).map(Box::new),
            constraint: text(self.constraint),
            named_nodes: text(self.named_nodes),
            reservation: text(self.reservation),
            licenses: text(self.licenses),
            least_time: values::duration(row.get(self.least_time)).filter(|time| !time.is_zero()),
            memory_unit: values::memory(row.get(self.least_memory)),
            memory_per_gpu: gres::requested(row.get(self.gpu_memory))
                .map(|each| Bytes(u64::from(each.count) << 20)),
            is_exclusive: row.get(self.exclusive) == "NODE" || row.get(self.oversubscribe) == "NO",
            eligible: values::instant(row.get(self.eligible)),
            restarts: values::count(row.get(self.restarts)),
            submitted_within: None,
            earlier_records: Vec::new(),
            time_needed: None,
        }))
    }

    fn asked_cpus(&self, row: &ReplyRow<'_>) -> Option<u32> {
        // Slurm writes "no value" in several ways, all of them zero, no number or a huge one.
        let count =
            |column| values::count(row.get(column)).filter(|count| (1..1 << 31).contains(count));
        let tasks = count(self.task_count).or(count(self.nodes))?;
        tasks.checked_mul(count(self.cpus_per_task).unwrap_or(1))
    }

    /// Describes what the job asked for, as in `tasks 4, per node gpu:2`.
    fn request(&self, row: &ReplyRow<'_>) -> Option<String> {
        let parts = [
            (self.task_count, "tasks"),
            (self.cpus_per_task, "CPUs per task"),
            (self.per_job, "per job"),
            (self.per_node, "per node"),
            (self.per_task, "per task"),
            (self.per_socket, "per socket"),
        ];
        let mut given = Vec::new();
        for (column, label) in parts {
            // 4294967294 is Slurm's "no value".
            if let Some(value) = values::optional(row.bytes(column))
                && !matches!(value.as_str(), "0" | "4294967294")
            {
                let value = value.trim_start_matches("gres:").trim_start_matches("gres/");
                given.push(format!("{label} {value}"));
            }
        }
        if given.is_empty() { None } else { Some(given.join(", ")) }
    }

    fn id(&self, row: &ReplyRow<'_>, raw_id: u32) -> Option<JobId> {
        let number = |column: ReplyColumn| values::count(row.get(column));
        Some(match (array_part(row.get(self.tasks))?, number(self.het_id)) {
            (Part::Whole, Some(base @ 1..)) => {
                JobId { base, part: Part::Component(number(self.het_offset)?) }
            }
            (Part::Whole, _) => JobId::whole(raw_id),
            (part, _) => JobId { base: number(self.array_id)?, part },
        })
    }

    fn resources(&self, row: &ReplyRow<'_>, interner: &mut Interner) -> Resources {
        let mut resources = gres::totals(row.get(self.tres), interner);
        // NumNodes is the better estimate while a job waits, but it shrinks during clean-up.
        resources.nodes = resources.nodes.max(values::count(row.get(self.nodes)));
        if resources.gpus.is_none() || resources.gpu_type.is_none() {
            self.add_requested_gpus(row, &mut resources, interner);
        }
        resources
    }

    /// Fills in GPUs from the request, for sites that do not account for them or for their type.
    fn add_requested_gpus(
        &self,
        row: &ReplyRow<'_>,
        resources: &mut Resources,
        interner: &mut Interner,
    ) {
        let number = |column: ReplyColumn| values::count(row.get(column));
        let sockets =
            resources.nodes.map(|nodes| nodes.saturating_mul(number(self.sockets).unwrap_or(1)));
        // Each way to ask, with the number of times that the job gets what it names.
        let requests = [
            (self.per_job, Some(1)),
            (self.per_node, resources.nodes),
            (self.per_task, number(self.task_count)),
            (self.per_socket, sockets),
        ];
        for (column, times) in requests {
            if let Some(each) = gres::requested(row.get(column)) {
                let total = times.map(|times| each.count.saturating_mul(times));
                resources.gpus = resources.gpus.or(total);
                resources.gpu_type = each.kind.map(|kind| interner.share(kind));
                return;
            }
        }
        resources.gpus = resources.gpus.or(Some(0));
    }
}

/// A run's job is removed as soon as its dependency fails. Any other may wait on with that reason,
/// and keep it when a person cancels it.
fn was_skipped(job: &Job, comment: &str) -> Option<bool> {
    if job.state != JobState::Cancelled || job.has_run() || tag_in(comment).is_none() {
        return None;
    }
    Some(job.reason.as_ref().map(Reason::kind) == Some(ReasonKind::DependencyFailed))
}

/// Whether a job's command is taken for a shell. In older releases `salloc` reports no command,
/// whatever it runs. `srun --pty bash` reports the shell.
pub fn is_shell(command: &str) -> bool {
    let program = command.split(' ').next().and_then(|path| path.rsplit('/').next());
    command == "(null)" || program.is_some_and(|program| SHELLS.contains(&program))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::job::Exit;

    /// Parses a generated row: a waiting job, changed by `fields`.
    fn row(fields: &[(&str, &str)]) -> Job {
        let layout = full_layout(None, "TOKEN");
        let base = [
            ("JobID", "90"),
            ("ArrayJobID", "80"),
            ("ArrayTaskID", "N/A"),
            ("UserID", "7"),
            ("State", "PENDING"),
            ("NumNodes", "2"),
            ("NumTasks", "6"),
        ];
        jobs(&layout, layout.print(&[&base, fields].concat())).rows.remove(0)
    }

    #[test]
    fn ids_are_those_that_users_write() {
        assert_eq!(row(&[]).id.to_string(), "90");
        assert_eq!(row(&[("ArrayTaskID", "4")]).id.to_string(), "80_4");
        assert_eq!(row(&[("ArrayTaskID", "7-77%3")]).id.to_string(), "80_[7-77%3]");
        assert_eq!(row(&[("HetJobID", "89"), ("HetJobOffset", "1")]).id.to_string(), "89+1");
    }

    #[test]
    fn gpus_come_from_the_request_where_the_site_does_not_account_for_them() {
        let gpus = |fields: &[(&str, &str)]| row(fields).resources.gpus;
        assert_eq!(gpus(&[]), Some(0));
        assert_eq!(
            gpus(&[("tres-per-job", "gres/gpu:5"), ("tres-per-node", "gres/gpu:4")]),
            Some(5)
        );
        assert_eq!(gpus(&[("tres-per-node", "gres:gpu:4")]), Some(8));
        assert_eq!(gpus(&[("tres-per-task", "cpu=2,gres/gpu=2")]), Some(12));
        assert_eq!(gpus(&[("tres-per-socket", "gpu:1"), ("Sockets", "2")]), Some(4));
        assert_eq!(gpus(&[("tres-per-task", "gpu:1"), ("NumTasks", "4294967294")]), None);
    }

    #[test]
    fn the_allocation_wins_over_the_request() {
        let exclusive =
            row(&[("tres-alloc", "cpu=80,node=2,gres/gpu=16"), ("tres-per-node", "gres/gpu:1")]);
        assert_eq!(exclusive.resources.gpus, Some(16));
    }

    #[test]
    fn estimates_and_deadlines_are_not_events() {
        let times = [("StartTime", "1000"), ("EndTime", "2000"), ("exit_code", "256")];
        let with =
            |state, nodes| row(&[&times[..], &[("State", state), ("NodeList", nodes)]].concat());
        let (waiting, running) = (with("PENDING", ""), with("RUNNING", "n1"));
        assert!(waiting.started.is_none() && waiting.expected_start.is_some());
        assert!(running.started.is_some() && running.ended.is_none() && running.exit.is_none());
        assert_eq!(with("CANCELLED", "").started, None);
        assert_eq!(with("FAILED", "n1").exit, Some(Exit::Code(1)));
    }

    #[test]
    fn the_log_name_that_old_releases_make_up_is_taken_for_the_default() {
        let logs = |path| {
            row(&[("WorkDir", "/w"), ("StdOut", path), ("StdErr", path)])
                .detail
                .unwrap()
                .logs
                .unwrap()
        };
        assert_eq!(*logs("/w/slurm-90.out"), LogPatterns::default());
        assert_eq!(
            *logs("/w/slurm-%j.out"),
            LogPatterns { stdout: Some("/w/slurm-%j.out".into()), stderr: None }
        );
    }

    #[test]
    fn only_shells_are_interactive() {
        let interactive =
            |batch, command| row(&[("BatchFlag", batch), ("Command", command)]).interactive;
        assert!(interactive("0", "/bin/bash") && interactive("0", "(null)"));
        assert!(!interactive("0", "python") && !interactive("1", "(null)"));
    }

    #[test]
    fn the_backlog_counts_tasks_in_each_partition_asked_for() {
        let layout = ReplyLayout::new(&["State", "ArrayTaskID"], &["Partition"], "TOKEN");
        let reply = b"PENDING\x1f1-10%2\x1fa~TOKEN\nREQUEUE_HOLD\x1fN/A\x1fa,b~TOKEN\nRUNNING\x1f3\x1fb~TOKEN\n";
        let backlog = backlog(&layout, reply).unwrap();
        assert_eq!((backlog.waiting_in("a"), backlog.waiting_in("b")), (11, 1));
    }
}
