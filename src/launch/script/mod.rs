//! Writes the batch script for some of a plan's jobs. It must be readable, and work when given to
//! `sbatch` by hand.

pub mod array_extent;
mod program;
mod ranks;
mod time_limit;

use std::path::{Path, PathBuf};

use self::program::Program;
use self::time_limit::TimeLimit;
use super::bash::quote;
use super::dask;
use super::own_script::as_sent;
use crate::plan::batch::Batch;
use crate::plan::layout::TaskLayout;
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Spec, Work};
use crate::scheduler::slurm::directives;
use crate::text::is_unsafe;

/// A name is cut once it has this many bytes, so that two of them fit in the name of a file.
const LONGEST_NAME: usize = 120;

/// A line that defines `module` in a shell that has not inherited it.
pub const FIND_MODULE: &str = r#"type module &>/dev/null || for init in /etc/profile.d/{lmod,z00_lmod,modules}.sh; do [[ -r $init ]] && . "$init" && break; done"#;

const RENDEZVOUS: &str = r#"# Where the ranks meet. A node's name need not resolve, but its address does.
MASTER_ADDR=127.0.0.1
if ((SLURM_JOB_NUM_NODES > 1)); then
  MASTER_ADDR=$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p' | head -n 1)
fi
MASTER_PORT=$((20000 + SLURM_JOB_ID % 12000))
while grep -qs ":$(printf %04X "$MASTER_PORT") " /proc/net/tcp /proc/net/tcp6; do ((MASTER_PORT += 97)); done
export MASTER_ADDR=${MASTER_ADDR:-$SLURMD_NODENAME} MASTER_PORT"#;

/// Under `MaxMemPerCPU`, Slurm raises one of these variables and not the other.
const AGREE_ON_CPUS: &str = r#"# srun refuses to start if Slurm's two counts of a task's CPUs differ.
if [[ -n $SLURM_CPUS_PER_TASK && $SLURM_TRES_PER_TASK =~ (.*cpu[=:])[0-9]+(.*) ]]; then
  SLURM_TRES_PER_TASK=${BASH_REMATCH[1]}$SLURM_CPUS_PER_TASK${BASH_REMATCH[2]}
fi"#;

/// slurmtop passes a path as the script's argument. A folder at that path means that a retry has
/// replaced this job, which then must not run.
const START_MARK: &str = r#"# Note that the job has started, so that it is never sent twice. A retry can bar the way.
if [[ -n $1 && -d ${1%/*} ]]; then
  echo "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}" >"$1${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}" || {
    echo "slurmtop: this job has been replaced by a retry, or its start cannot be noted" >&2
    exit 1
  }
fi
set --"#;

/// Where and when the script is written.
pub struct ScriptContext<'a> {
    /// It holds `slurm/`.
    pub folder: &'a Path,
    /// The user's own folder for scripts, within `folder`.
    pub scripts: &'a Path,
    /// The usual folder for logs, within `folder`.
    pub logs: &'a Path,
    pub work_dir: &'a Path,
    /// Local time, as it goes in log names.
    pub datetime: &'a str,
    /// Lines that restore the environment of the first attempt.
    pub restore: &'a [String],
    /// On this Slurm, an `srun` inside a step would wait for ever.
    pub steps_cannot_nest: bool,
}

/// A batch script, with all else that one call of `sbatch` needs.
pub struct Script {
    /// Without an extension.
    pub file_stem: String,
    pub text: ScriptText,
    /// They repeat the directives, and add what a directive cannot hold.
    pub options: Vec<String>,
    pub args: Vec<String>,
    /// The pattern of the log's path, without `.out` or `.err`.
    pub log: Option<String>,
}

pub fn write(plan: &Plan, batch: &Batch, context: &ScriptContext<'_>) -> Script {
    let spec = &plan.specs[batch.spec];
    let work = plan.work_of(batch.spec);
    let file_stem =
        format!("{}@{}_{}", file_safe(&spec.name), file_safe(&plan.log_name), context.datetime);
    let mut options = vec![format!("--job-name={}", spec.name)];
    if let Some(tasks) = &batch.tasks {
        let throttle = plan.throttle(batch.spec).map(|most| format!("%{most}")).unwrap_or_default();
        options.push(format!("--array={tasks}{throttle}"));
    }
    let Some(layout) = spec.layout else {
        let (text, args) = ready_made(work, spec, batch);
        // A name that is not UTF-8 is left to the script's own directive, which has its bytes.
        if spec.name.contains(char::REPLACEMENT_CHARACTER) {
            options.remove(0);
        }
        options.extend_from_slice(&spec.options);
        return Script { file_stem, text, options, args, log: None };
    };

    let file_stem = format!("{file_stem}_{}tasks_{}nodes", layout.tasks_per_node, layout.nodes);
    let job = GeneratedJob { work, settings: plan.settings_of(batch.spec), spec, layout, batch };
    let log = job.log_pattern(context, &file_stem);
    options.push(format!("--output={log}.out"));
    options.push(format!("--error={log}.err"));
    // Any job may be requeued, and Slurm would then empty its logs.
    options.push("--open-mode=append".into());
    options.push(format!("--chdir={}", context.work_dir.display()));
    options.extend_from_slice(&spec.options);
    let text = job.text(&options, context);
    Script { file_stem, text: text.into(), options, args: Vec::new(), log: Some(log) }
}

/// Returns the text and the arguments of a script that the plan already holds.
fn ready_made(work: &Work, spec: &Spec, batch: &Batch) -> (ScriptText, Vec<String>) {
    match work {
        Work::Script { text, args, .. } => {
            let text = as_sent(text, &spec.options).into_owned();
            (array_extent::restored(text, spec, batch), args.clone())
        }
        Work::Dask(cluster) => {
            (cluster.script.replace(dask::NUMBER, &batch.offset.to_string()).into(), Vec::new())
        }
        _ => (ScriptText::default(), Vec::new()),
    }
}

fn file_safe(name: &str) -> String {
    let mut safe = String::new();
    for c in name.chars() {
        if safe.len() >= LONGEST_NAME {
            break;
        }
        safe.push(if is_unsafe(c) || c == '/' || c == '\\' { '_' } else { c });
    }
    safe
}

/// Keeps Slurm from taking a `%` in the path of a log for a pattern.
fn literal(text: &str) -> String {
    text.replace('%', "%%")
}

/// A job or an array whose script slurmtop writes.
struct GeneratedJob<'a> {
    work: &'a Work,
    settings: &'a LaunchSettings,
    spec: &'a Spec,
    layout: TaskLayout,
    batch: &'a Batch,
}

impl GeneratedJob<'_> {
    fn log_pattern(&self, context: &ScriptContext<'_>, file_stem: &str) -> String {
        let folder = PathBuf::from(literal(&context.folder.to_string_lossy()));
        let id = if self.batch.tasks.is_some() { "%A_%a" } else { "%j" };
        let log = match self.work {
            Work::Line { logs: Some(logs) } => {
                folder.join(logs).join(format!("{id}_{}", literal(&file_safe(&self.spec.name))))
            }
            _ => folder.join(context.logs).join(format!("{}_{id}", literal(file_stem))),
        };
        log.components().collect::<PathBuf>().display().to_string()
    }

    /// Puts the script together, with a blank line between its sections.
    fn text(&self, options: &[String], context: &ScriptContext<'_>) -> String {
        let Self { work, settings, spec, layout, .. } = *self;
        let tally =
            context.folder.join(context.scripts).join(format!(".limits_{}_", context.datetime));
        let time_limit = TimeLimit::of(settings, tally);
        let time_limit = time_limit.as_ref();
        let steps_cannot_nest = context.steps_cannot_nest;
        let mut head = vec!["#!/bin/bash".to_owned()];
        head.extend(options.iter().filter_map(|option| directives::directive(option)));
        let sections = [
            head,
            vec![START_MARK.to_owned()],
            time_limit.map(TimeLimit::preamble).unwrap_or_default(),
            self.environment(context.restore),
            self.parameters(),
            self.rendezvous(),
            Program { work, settings, spec, layout, time_limit, steps_cannot_nest }.lines(),
        ];
        let sections = sections.iter().filter(|lines| !lines.is_empty());
        sections.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
    }

    fn environment(&self, restore: &[String]) -> Vec<String> {
        let mut lines = restore.to_vec();
        if self.layout.cpus_per_task.is_some() {
            lines.push(AGREE_ON_CPUS.into());
        }
        if self.settings.verbose {
            lines.push("export NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL".into());
        }
        if !self.spec.modules.is_empty() {
            lines.push(FIND_MODULE.into());
        }
        if self.spec.purge_modules {
            lines.push("module purge".into());
        }
        for module in &self.spec.modules {
            lines.push(format!("module load {} || exit 1", quote(module)));
        }
        for setup in &self.settings.setup {
            if !setup.trim().is_empty() {
                lines.push(format!("{{\n{}\n}} || exit", setup.replace("\r\n", "\n")));
            }
        }
        lines
    }

    /// Exports each parameter's value at the task's point of the grid.
    fn parameters(&self) -> Vec<String> {
        let params = &self.settings.params;
        if params.is_empty() {
            return Vec::new();
        }
        if self.settings.paired {
            return self.paired_parameters();
        }
        let mut lines = vec![format!("point=$((SLURM_ARRAY_TASK_ID + {}))", self.batch.offset)];
        for (index, param) in params.iter().enumerate() {
            let later = &params[index + 1..];
            let stride: usize = later.iter().map(|param| param.values.len()).product();
            let values: Vec<String> = param.values.iter().map(quote).collect();
            lines.push(format!("values=({})", values.join(" ")));
            lines.push(format!(
                "export {}=\"${{values[point / {stride} % {}]}}\"",
                param.variable(),
                values.len()
            ));
        }
        lines
    }

    /// The same for a table, of which the script holds only the rows of its own tasks.
    fn paired_parameters(&self) -> Vec<String> {
        let jobs = self.batch.jobs();
        let mut lines = Vec::new();
        for param in &self.settings.params {
            let entry = |&(point, task): &(u32, u32)| {
                Some(format!("[{task}]={}", quote(param.values.get(point as usize)?)))
            };
            let entries: Vec<String> = jobs.iter().flatten().filter_map(entry).collect();
            lines.push(format!("values=({})", entries.join(" ")));
            lines.push(format!("export {}=\"${{values[SLURM_ARRAY_TASK_ID]}}\"", param.variable()));
        }
        lines
    }

    fn rendezvous(&self) -> Vec<String> {
        let mut lines = vec![RENDEZVOUS.to_owned()];
        if self.spec.own_ranks {
            let ranks = self.layout.gpus_per_node.max(1);
            lines.push("# torchrun takes its options from PET_ variables.".into());
            lines.push(format!("export NNODES=$SLURM_JOB_NUM_NODES NPROC_PER_NODE={ranks} WORLD_SIZE=$((SLURM_JOB_NUM_NODES * {ranks}))"));
            lines.push("export PET_NNODES=$NNODES PET_NPROC_PER_NODE=$NPROC_PER_NODE PET_MASTER_ADDR=$MASTER_ADDR PET_MASTER_PORT=$MASTER_PORT".into());
        }
        lines
    }
}
