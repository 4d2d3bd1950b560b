//! The options with which a job goes in again: those of its command line, and over them whatever its
//! record says otherwise, as it does after an edit or with an `SBATCH_` variable.

use std::cmp::Ordering;
use std::path::Path;

use super::recovery::{Remarks, Traces};
use crate::launch::bash::quote;
use crate::model::demand::{Demand, Memory};
use crate::model::detail::{Condition, Detail};
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::Part;
use crate::model::identity::without_tag;
use crate::model::job::Job;
use crate::model::policy::DefaultMemory;
use crate::model::state::Phase;
use crate::model::tasks::TaskSet;
use crate::model::units::Bytes;
use crate::plan::script_text::ScriptText;
use crate::scheduler::slurm::directives::submit_line::{SbatchOption, with_last_directives};
use crate::scheduler::slurm::directives::{self, Directives, MEMORY_OPTIONS};
use crate::scheduler::slurm::job_request::{self, JobRequest};

/// Options that were about one submission, and not about the work.
const FOR_ONCE: [&str; 11] = [
    "hold",
    "begin",
    "deadline",
    "dependency",
    "parsable",
    "wait",
    "quiet",
    "verbose",
    "test-only",
    "clusters",
    "job-name",
];
const GPU_OPTIONS: [&str; 5] =
    ["gres", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"];
/// With any of these, Slurm works out the number of tasks itself.
const IMPLY_TASKS: [&str; 3] = ["ntasks-per-node", "ntasks-per-gpu", "ntasks-per-socket"];
/// With any of these, a job's CPUs are not simply its tasks times the CPUs of each.
const SHAPE_CPUS: [&str; 9] = [
    "cpus-per-gpu",
    "ntasks-per-gpu",
    "gpus-per-task",
    "mincpus",
    "exclusive",
    "overcommit",
    "hint",
    "threads-per-core",
    "ntasks-per-core",
];

/// The options to lay over a script's own directives.
pub struct Options {
    own: Directives,
    added: Vec<SbatchOption>,
    /// The script's directives that are taken out.
    removed: Vec<&'static str>,
    /// It stays out of the script, since it holds only until the job has run once.
    dependency: Option<String>,
}

impl Options {
    pub fn of(
        traces: &Traces<'_>,
        detail: &Detail,
        script: &ScriptText,
        typed: Vec<SbatchOption>,
        remarks: &mut Remarks,
    ) -> Result<Self, BadRequest> {
        let own = Directives::of(&script.to_text());
        let mut options = Self { own, added: typed, removed: Vec::new(), dependency: None };
        let asked = options.asked();
        // The script's own name stays: it has the bytes of one that is not UTF-8.
        options.removed.extend(FOR_ONCE.iter().filter(|name| **name != "job-name"));
        options.added.retain(|option| !FOR_ONCE.contains(&option.name.as_str()));
        for option in options.added.iter_mut().filter(|option| option.name == "comment") {
            option.value = option.value.as_deref().map(|comment| without_tag(comment).into());
        }
        options.take_dependency(traces.job, detail, &asked, remarks);
        if matches!(traces.job.id.part, Part::Component(_)) {
            return options.of_components(traces, remarks);
        }
        if let Some(memory) = options.added.iter().rfind(|option| is_memory(option)).cloned() {
            options.set(memory);
        }
        if asked.has("chdir") {
            options.set(SbatchOption::new("chdir", detail.work_dir.display()));
            remarks
                .notes
                .push("it had --chdir, and SLURM_SUBMIT_DIR is now that folder too".into());
        }
        options.take_array(traces, &asked)?;
        options.take_placement(traces, detail, &asked);
        if traces.job.batch.is_some() {
            options.take_from_queue(traces, detail, &asked);
        }
        match &traces.request {
            Some(request) => options.take_request(request, traces, &asked),
            None => options.take_totals(traces, detail, &asked),
        }
        if traces.submit_line.is_none() {
            remarks.notes.push(
                "Slurm does not have its command line, so an option that the queue does not show, such as --export or --signal, is lost"
                    .into(),
            );
        }
        Ok(options)
    }

    /// All that is said so far.
    fn asked(&self) -> Directives {
        let words: Vec<String> = self.added.iter().map(SbatchOption::word).collect();
        self.own.clone().with(&words)
    }

    fn set(&mut self, option: SbatchOption) {
        if is_memory(&option) {
            self.added.retain(|earlier| !is_memory(earlier));
            self.removed.extend(MEMORY_OPTIONS);
        }
        self.added.retain(|earlier| earlier.name != option.name);
        self.added.push(option);
    }

    fn set_unless_asked(&mut self, asked: &Directives, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value.map(|value| value.to_string())
            && asked.get(name) != Some(&value)
        {
            self.set(SbatchOption::new(name, value));
        }
    }

    /// An added directive would reach only the last component, so the script has to say it all.
    fn of_components(self, traces: &Traces<'_>, remarks: &mut Remarks) -> Result<Self, BadRequest> {
        if self.own.components().len() < 2 || !self.added.is_empty() {
            return Err(
                "it is heterogeneous, and had options on the command line, which slurmtop \
                        cannot repeat; write them in its script"
                    .into(),
            );
        }
        if traces.submit_line.is_none() {
            let guess = "it is heterogeneous, so it gets only what its script asks for";
            remarks.guesses.push(guess.into());
        }
        Ok(self)
    }

    fn take_dependency(
        &mut self,
        job: &Job,
        detail: &Detail,
        asked: &Directives,
        remarks: &mut Remarks,
    ) {
        let text = asked.get("dependency").unwrap_or_default();
        if text.contains("singleton") {
            self.set(SbatchOption::new("dependency", "singleton"));
        }
        let lost = if job.phase() == Phase::Waiting {
            let Some(dependencies) = &detail.dependencies else { return };
            self.dependency = job_request::open_conditions(dependencies);
            let failed = dependencies.conditions.iter().filter(|condition| condition.failed);
            let named = |condition: &Condition| {
                Some(format!("{}:{}", condition.kind, condition.parent.as_ref()?))
            };
            failed.filter_map(named).collect::<Vec<_>>().join(",")
        } else if job.has_run() {
            return;
        } else {
            detail.dependencies.as_ref().map_or(text, |known| &known.text).to_owned()
        };
        if lost.contains(':') {
            remarks.guesses.push(format!(
                "it never started, and the new job does not wait for {lost}; --after names a job to wait for"
            ));
        }
    }

    fn take_array(&mut self, traces: &Traces<'_>, asked: &Directives) -> Result<(), BadRequest> {
        let seen = traces.rows.iter().flat_map(|row| {
            row.id.tasks().into_iter().flat_map(TaskSet::iter).chain(row.id.task_index())
        });
        let seen = TaskSet::of(seen);
        let written = asked.get("array").and_then(|text| Some(TaskSet::parse(text).ok()?.1));
        let is_array = traces.request.as_ref().is_some_and(|request| request.is_array);
        let tasks = match (&written, seen) {
            (Some(written), Some(seen)) if !seen.iter().all(|task| written.contains(task)) => seen,
            (Some(written), _) => written.clone(),
            (None, Some(seen)) => seen,
            (None, None) if is_array => {
                return Err("it is an array, and Slurm no longer says which tasks it had".into());
            }
            (None, None) => return Ok(()),
        };
        let most_running = match &traces.request {
            Some(request) => request.most_running,
            None => written.as_ref().and_then(TaskSet::throttle),
        };
        let list = tasks.to_string();
        let list = list.split('%').next().unwrap_or_default();
        let throttle = most_running.map(|most| format!("%{most}")).unwrap_or_default();
        self.set_unless_asked(asked, "array", Some(format!("{list}{throttle}")));
        Ok(())
    }

    /// Takes where the job runs, on whose account, and for how long.
    fn take_placement(&mut self, traces: &Traces<'_>, detail: &Detail, asked: &Directives) {
        let job = traces.job;
        let demand = demand_of(asked);
        // A job that has started shows only the partition that it got.
        let is_asked = job.partitions().all(|name| demand.partitions.iter().any(|own| own == name));
        if !job.partition.is_empty() && (!is_asked || job.phase() == Phase::Waiting) {
            self.set_unless_asked(asked, "partition", Some(&job.partition));
        }
        self.set_unless_asked(asked, "account", job.account.as_deref());
        self.set_unless_asked(asked, "qos", job.qos.as_deref());
        if traces.has_reservation {
            self.set_unless_asked(asked, "reservation", detail.reservation.as_deref());
        }
        let wanted = demand.time.and_then(|time| time.duration());
        let may_be_cut = demand.least_time.is_some() && job.has_run();
        if let Some(limit) = job.time_limit.duration()
            && (if demand.time.is_some() { wanted } else { traces.default_time }) != Some(limit)
            && !(may_be_cut && wanted > Some(limit))
        {
            self.set(SbatchOption::new("time", limit.as_secs().div_ceil(60).max(1)));
        }
    }

    /// Takes what only the queue shows.
    fn take_from_queue(&mut self, traces: &Traces<'_>, detail: &Detail, asked: &Directives) {
        if detail.least_time != demand_of(asked).least_time {
            let minutes = detail.least_time.map(|time| time.as_secs().div_ceil(60));
            self.set_unless_asked(asked, "time-min", minutes);
        }
        self.set_unless_asked(asked, "constraint", detail.constraint.as_deref());
        self.set_unless_asked(asked, "licenses", detail.licenses.as_deref());
        let comment = detail.comment.as_deref().map(without_tag);
        self.set_unless_asked(asked, "comment", comment.filter(|comment| !comment.is_empty()));
        if traces.job.phase() == Phase::Waiting
            && let Some(begin) = detail.eligible.filter(|time| *time > traces.now)
        {
            self.set(SbatchOption::new("begin", format!("uts{}", begin.timestamp())));
        }
        if traces.submit_line.is_some() {
            return;
        }
        if detail.is_exclusive && !asked.has("exclusive") {
            self.set(SbatchOption::flag("exclusive"));
        }
        if let Some(logs) = &detail.logs {
            for (name, path) in [("output", &logs.stdout), ("error", &logs.stderr)] {
                let is_asked = |path: &&Path| {
                    asked
                        .get(name)
                        .is_some_and(|own| detail.work_dir.join(own) == detail.work_dir.join(path))
                };
                let path = path.as_deref().filter(|path| !is_asked(path));
                self.set_unless_asked(asked, name, path.map(|path| path.display()));
            }
        }
    }

    /// Takes the controller's account of the request. Where the command line is known, that is left to
    /// say what the controller may have derived or filled in.
    fn take_request(&mut self, request: &JobRequest, traces: &Traces<'_>, asked: &Directives) {
        let has_line = traces.submit_line.is_some();
        let demand = demand_of(asked);
        let words: Vec<String> = request.options.iter().map(SbatchOption::word).collect();
        let recorded = Directives::default().with(&words);
        let record = demand_of(&recorded);
        let has_other_gpus = demand.gpus != record.gpus
            && !record.gpus.is_empty()
            && (demand.gpus.is_empty() || !has_line);
        if has_other_gpus {
            self.removed.extend(GPU_OPTIONS);
            self.added.retain(|option| !GPU_OPTIONS.contains(&option.name.as_str()));
        }
        let implies_tasks =
            [asked, &recorded].iter().any(|said| said.last_of(&IMPLY_TASKS).is_some());
        for option in &request.options {
            let name = option.name.as_str();
            let differs = asked.get(name) != option.value.as_deref() || !asked.has(name);
            let is_wanted = match name {
                _ if is_memory(option) => {
                    demand.memory != record.memory
                        && (demand.memory.is_some()
                            || !is_default(record.memory, traces.default_memory))
                }
                _ if GPU_OPTIONS.contains(&name) => {
                    has_other_gpus || (!has_line && !asked.has(name) && demand.gpus.is_empty())
                }
                "cpus-per-task" => {
                    record.cpus_per_task != demand.cpus_per_task.or(Some(1))
                        && !asked.has("cpus-per-gpu")
                        && !recorded.has("cpus-per-gpu")
                }
                "ntasks" if demand.tasks.is_some() => differs,
                "ntasks" => !has_line && !implies_tasks && record.tasks > record.least_nodes,
                "nodes" => {
                    let least = demand.least_nodes.unwrap_or(1);
                    let most = demand.most_nodes.unwrap_or(1);
                    let fits =
                        record.least_nodes.is_none_or(|count| (least..=most).contains(&count));
                    !fits && (!has_line || asked.has("nodes"))
                }
                "exclude" | "nice" => differs,
                _ => differs && !has_line,
            };
            if is_wanted {
                self.set(option.clone());
            }
        }
    }

    /// Takes the totals that accounting has, where the options do not come to them.
    fn take_totals(&mut self, traces: &Traces<'_>, detail: &Detail, asked: &Directives) {
        let demand = demand_of(asked);
        let totals = job_request::totals(traces.job, detail);
        let nodes = totals.nodes.unwrap_or(1).max(1);
        if nodes > 1 && !asked.has("nodes") && traces.submit_line.is_none() {
            self.set(SbatchOption::new("nodes", nodes));
        }
        if let Some(gpus @ 1..) = totals.gpus
            && demand.gpus.is_empty()
            && !asked.has("exclusive")
        {
            let kind =
                totals.gpu_type.as_deref().map(|kind| format!("{kind}:")).unwrap_or_default();
            self.set(SbatchOption::new("gpus", format!("{kind}{gpus}")));
        }
        let tasks =
            demand.tasks.unwrap_or(nodes.saturating_mul(demand.tasks_per_node.unwrap_or(1)));
        let Some(cpus @ 1..) = totals.cpus else { return };
        if asked.last_of(&SHAPE_CPUS).is_none()
            && cpus.is_multiple_of(tasks)
            && cpus / tasks != demand.cpus_per_task.unwrap_or(1)
        {
            self.set(SbatchOption::new("cpus-per-task", cpus / tasks));
        }
        let Some(Bytes(memory @ 1..)) = totals.memory else { return };
        let per_cpu = Bytes(memory / u64::from(cpus));
        let per_node = Bytes(memory / u64::from(nodes));
        let mebibytes = |size: Bytes| format!("{}M", size.0.div_ceil(1 << 20));
        // Some sites refuse `--mem`, so it is added only where the default cannot explain the record.
        let may_be_default = match traces.default_memory {
            _ if traces.has_default_per_gpu && totals.gpus > Some(0) => true,
            DefaultMemory::PerCpu(size) => size == per_cpu,
            DefaultMemory::PerNode(size) => size == per_node,
            DefaultMemory::Unset => true,
        };
        match demand.memory {
            Some(Memory::PerCpu(size)) if size != per_cpu => {
                self.set(SbatchOption::new("mem-per-cpu", mebibytes(per_cpu)));
            }
            Some(Memory::PerNode(size)) if size != per_node => {
                self.set(SbatchOption::new("mem", mebibytes(per_node)));
            }
            None if !may_be_default => {
                self.set(SbatchOption::new("mem", mebibytes(per_node)));
            }
            _ => {}
        }
    }

    /// Gives the script with the options as its last directives, and the options that have to go on the
    /// command line.
    pub fn written_into(
        self,
        script: &ScriptText,
        remarks: &mut Remarks,
    ) -> Result<(ScriptText, Vec<String>), BadRequest> {
        let mut lines = String::new();
        for option in &self.added {
            let word = option.word();
            match directives::directive(&word) {
                Some(line) if !word.contains(char::REPLACEMENT_CHARACTER) => {
                    lines += &format!("{line}\n")
                }
                _ if option.name == "comment" => {
                    remarks.notes.push("its comment is left out".into())
                }
                _ => return Err(bad_request!("its option {word:?} cannot be repeated exactly")),
            }
        }
        let own = directives::script_without(script.as_bytes(), &self.removed);
        let text: ScriptText = with_last_directives(&own, &lines).into();
        // `#PBS` and `#BSUB` lines override any directive.
        let all = Directives::of(&text.to_text());
        let is_last =
            |option: &&SbatchOption| self.asked().get(&option.name) == option.value.as_deref();
        let overridden = self.added.iter().filter(is_last).filter(|option| {
            option.name != "comment" && all.get(&option.name) != option.value.as_deref()
        });
        let mut words: Vec<String> = overridden.map(SbatchOption::word).collect();
        words.extend(self.dependency.iter().map(|conditions| format!("--dependency={conditions}")));
        let shown = self.added.iter().map(SbatchOption::word).chain(words.iter().cloned());
        let shown: Vec<String> = shown.map(quote).collect();
        if !shown.is_empty() {
            remarks
                .notes
                .push(format!("besides its script's directives it had: {}", shown.join(" ")));
        }
        Ok((text, words.iter().map(quote).collect()))
    }
}

fn is_memory(option: &SbatchOption) -> bool {
    MEMORY_OPTIONS.contains(&option.name.as_str())
}

fn is_default(memory: Option<Memory>, default: DefaultMemory) -> bool {
    match (memory, default) {
        (Some(Memory::PerCpu(size)), DefaultMemory::PerCpu(usual))
        | (Some(Memory::PerNode(size)), DefaultMemory::PerNode(usual)) => size == usual,
        (Some(Memory::Whole), DefaultMemory::Unset) | (None, _) => true,
        _ => false,
    }
}

/// What cannot be read counts as not asked for, so the record decides.
fn demand_of(said: &Directives) -> Demand {
    said.first().demand().unwrap_or_default()
}

/// Whether a job's record agrees with an option. `None` if it does not show.
pub fn bears_out(job: &Job, option: &SbatchOption) -> Option<bool> {
    let value = option.value.as_deref()?;
    let is = |known: Option<&str>| Some(known?.eq_ignore_ascii_case(value));
    let Ok(demand) = Directives::default().with(&[option.word()]).first().demand() else {
        return Some(false);
    };
    let fits = |count: Option<u32>, total: Option<u32>| match count?.cmp(&total?) {
        Ordering::Greater => Some(false),
        Ordering::Equal if count > Some(1) => Some(true),
        _ => None,
    };
    match option.name.as_str() {
        "job-name" => is(Some(&job.name)),
        "account" => is(job.account.as_deref()),
        "qos" => is(job.qos.as_deref()),
        "partition" => Some(job.partitions().all(|name| value.split(',').any(|own| own == name))),
        "time" => Some(demand.time == Some(job.time_limit)),
        "array" => Some(job.id.is_array()),
        "nodes" => fits(demand.least_nodes, job.resources.nodes),
        "ntasks" => fits(demand.tasks, job.resources.cpus),
        "cpus-per-task" => fits(demand.cpus_per_task, job.resources.cpus),
        "mem" => Some(
            demand.memory
                == Some(Memory::PerNode(Bytes(
                    job.resources.memory?.0 / u64::from(job.resources.nodes?.max(1)),
                ))),
        ),
        _ if !demand.gpus.is_empty() => Some(job.resources.gpus? > 0),
        _ => None,
    }
}
