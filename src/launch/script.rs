//! Writes the batch script for some of a plan's jobs. It must be readable, and work when given to
//! `sbatch` by hand.

use std::path::{Path, PathBuf};

use super::bash;
use super::bash::quote;
use super::dask;
use crate::plan::batch::Batch;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Spec, Work};
use crate::scheduler::slurm::sbatch;

/// Where and when the script is written.
pub struct ScriptContext<'a> {
    /// It holds `slurm/`.
    pub folder: &'a Path,
    pub work_dir: &'a Path,
    /// Local time, as it goes in log names.
    pub datetime: &'a str,
    /// Lines that restore the environment of the first attempt.
    pub restore: &'a [String],
}

pub struct Script {
    /// Without an extension.
    pub file_stem: String,
    pub text: String,
    /// They repeat the directives, and add what a directive cannot hold.
    pub options: Vec<String>,
    pub args: Vec<String>,
    /// The pattern of the log's path, without `.out` or `.err`.
    pub log: Option<String>,
}

fn file_safe(name: &str) -> String {
    let safe =
        name.chars().map(|c| if crate::text::is_unsafe(c) || "/\\".contains(c) { '_' } else { c });
    safe.scan(0, |bytes, c| Some(c).filter(|_| *bytes < 120).inspect(|_| *bytes += c.len_utf8()))
        .collect()
}

pub fn write(plan: &Plan, batch: &Batch, place: &ScriptContext<'_>) -> Script {
    let spec = &plan.specs[batch.spec];
    let (work, settings) = (plan.work_of(batch.spec), plan.settings_of(batch.spec));
    let mut options = vec![format!("--job-name={}", spec.name)];
    let throttle = plan.throttle(batch.spec).map(|most| format!("%{most}")).unwrap_or_default();
    options.extend(batch.tasks.as_ref().map(|tasks| format!("--array={tasks}{throttle}")));
    let file_stem =
        format!("{}@{}_{}", file_safe(&spec.name), file_safe(&plan.log_name), place.datetime);
    let Some(layout) = spec.layout else {
        let (text, args) = match work {
            Work::Script { text, args, .. } => (text.clone(), args.clone()),
            Work::Dask(cluster) => {
                (cluster.script.replace(dask::NUMBER, &batch.offset.to_string()), Vec::new())
            }
            _ => Default::default(),
        };
        return Script {
            file_stem,
            text,
            options: [options, spec.options.clone()].concat(),
            args,
            log: None,
        };
    };
    let file_stem = format!("{file_stem}_{}tasks_{}nodes", layout.tasks_per_node, layout.nodes);
    let literal = |text: &str| text.replace('%', "%%");
    let folder = PathBuf::from(literal(&place.folder.to_string_lossy()));
    let id = if batch.tasks.is_some() { "%A_%a" } else { "%j" };
    let log = match work {
        Work::Line { logs: Some(logs) } => {
            folder.join(logs).join(format!("{id}_{}", literal(&file_safe(&spec.name))))
        }
        _ => folder.join(format!("slurm/log/{}_{id}", literal(&file_stem))),
    };
    let log = log.components().collect::<PathBuf>().display().to_string();
    options.extend([
        format!("--output={log}.out"),
        format!("--error={log}.err"),
        format!("--chdir={}", place.work_dir.display()),
    ]);
    options.extend(spec.options.clone());
    let directives = options.iter().filter_map(|option| sbatch::directive(option));
    let sections = [
        std::iter::once("#!/bin/bash".to_owned()).chain(directives).collect(),
        environment(settings, spec, place.restore),
        parameters(settings, batch),
        rendezvous(spec, layout.gpus_per_node),
        run(work, settings, spec, layout.cpus_per_task),
    ];
    let text = sections
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n") + "\n")
        .collect::<Vec<_>>()
        .join("\n");
    Script { file_stem, text, options, args: Vec::new(), log: Some(log) }
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

pub const FIND_MODULE: &str = r#"type module &>/dev/null || for init in /etc/profile.d/{lmod,z00_lmod,modules}.sh; do [[ -r $init ]] && . "$init" && break; done"#;

fn environment(settings: &LaunchSettings, spec: &Spec, restore: &[String]) -> Vec<String> {
    let mut lines = restore.to_vec();
    lines.extend(
        settings.verbose.then(|| "export NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL".to_owned()),
    );
    lines.extend((!spec.modules.is_empty()).then(|| FIND_MODULE.to_owned()));
    lines.extend(spec.purge_modules.then(|| "module purge".to_owned()));
    lines.extend(
        spec.modules.iter().map(|module| format!("module load {} || exit 1", quote(module))),
    );
    lines.extend(
        settings
            .setup
            .iter()
            .filter(|setup| !setup.trim().is_empty())
            .map(|setup| format!("{{\n{}\n}} || exit", setup.replace("\r\n", "\n"))),
    );
    lines
}

fn parameters(settings: &LaunchSettings, batch: &Batch) -> Vec<String> {
    let params = &settings.params;
    let mut lines = Vec::from_iter(
        (!params.is_empty()).then(|| format!("point=$((SLURM_ARRAY_TASK_ID + {}))", batch.offset)),
    );
    for (index, param) in params.iter().enumerate() {
        let stride: usize = params[index + 1..].iter().map(|later| later.values.len()).product();
        lines.push(format!(
            "values=({})",
            param.values.iter().map(quote).collect::<Vec<_>>().join(" ")
        ));
        lines.push(format!(
            "export {}=\"${{values[point / {stride} % {}]}}\"",
            bash::variable(param),
            param.values.len()
        ));
    }
    lines
}

fn rendezvous(spec: &Spec, gpus_per_node: u32) -> Vec<String> {
    let mut lines = lines(
        r#"# Where the ranks meet. A node's name need not resolve, but its address does.
MASTER_ADDR=127.0.0.1
if ((SLURM_JOB_NUM_NODES > 1)); then
  MASTER_ADDR=$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p' | head -n 1)
fi
MASTER_PORT=$((20000 + SLURM_JOB_ID % 12000))
while grep -qs ":$(printf %04X "$MASTER_PORT") " /proc/net/tcp /proc/net/tcp6; do ((MASTER_PORT += 97)); done
export MASTER_ADDR=${MASTER_ADDR:-$SLURMD_NODENAME} MASTER_PORT"#,
    );
    if spec.own_ranks {
        let ranks = gpus_per_node.max(1);
        lines.push("# torchrun takes its options from PET_ variables.".into());
        lines.push(format!("export NNODES=$SLURM_JOB_NUM_NODES NPROC_PER_NODE={ranks} WORLD_SIZE=$((SLURM_JOB_NUM_NODES * {ranks}))"));
        lines.push("export PET_NNODES=$NNODES PET_NPROC_PER_NODE=$NPROC_PER_NODE PET_MASTER_ADDR=$MASTER_ADDR PET_MASTER_PORT=$MASTER_PORT".into());
    }
    lines
}

fn run(
    work: &Work,
    settings: &LaunchSettings,
    spec: &Spec,
    cpus_per_task: Option<u32>,
) -> Vec<String> {
    let ranks = match spec.own_ranks {
        true => "NODE_RANK=$SLURM_NODEID PET_NODE_RANK=$SLURM_NODEID",
        false => "RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS",
    };
    let warning = settings.signal.or(settings.requeue.map(|_| Default::default()));
    let is_python =
        shlex::Shlex::new(&spec.command).next().is_some_and(|first| first.ends_with(".py"));
    let python = match settings.image {
        _ if !is_python => "",
        Some(_) => "python -u ",
        // Outside an environment, many systems have no `python`.
        None => "\"$(command -v python || echo python3)\" -u ",
    };
    let program = match work {
        Work::Sweep | Work::Line { .. } => {
            // The shell must outlive the signal, or the step would end before the program has saved.
            let trap =
                warning.map(|warning| format!("trap : {}; ", warning.signal)).unwrap_or_default();
            format!(
                "bash -o pipefail -c {}",
                quote(format!("{trap}{python}{}", bash::fill(&spec.command, &settings.params).0))
            )
        }
        _ => format!("{python}{}", spec.command),
    };
    let container = settings
        .image
        .as_ref()
        .map(|image| {
            format!("\"$(command -v singularity || echo apptainer)\" exec --nv {} ", quote(image))
        })
        .unwrap_or_default();
    // A line that runs once stays outside any step, so that it can start steps of its own.
    let once = spec.layout.is_some_and(|layout| layout.nodes * layout.tasks_per_node == 1);
    if matches!(work, Work::Line { .. }) && once && warning.is_none() {
        let cpus = cpus_per_task.map(|cpus| format!(" SRUN_CPUS_PER_TASK={cpus}"));
        let exports = format!("export {ranks}{}", cpus.unwrap_or_default());
        return vec![exports, format!("{container}{program}")];
    }
    // Slurm 22.05 and 23.02 do not pass the job's CPUs per task on to srun.
    let cpus = cpus_per_task.map(|cpus| format!(" --cpus-per-task={cpus}")).unwrap_or_default();
    let srun = format!(
        "srun --export=ALL --kill-on-bad-exit=1{cpus} \\\n  bash -c 'export {ranks}; exec -- \"$@\"' task \\\n  {container}{program}"
    );
    let (Some(most), Some(warning)) = (settings.requeue, warning) else {
        return vec![srun];
    };
    let (signal, patience) =
        (warning.signal, warning.seconds - (warning.seconds / 10).clamp(2, 20));
    lines(&format!(
        r#"# Near the time limit, the program is signalled and given {patience} s to save. Then the job is requeued.
job=${{SLURM_ARRAY_JOB_ID:+${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID}}
job=${{job:-$SLURM_JOB_ID}} warned=
trap 'warned=$SECONDS' {signal}
{srun} &
step=$!
wait "$step"
status=$?
[[ -n $warned ]] || exit "$status"
scancel --signal={signal} "$job"
while kill -0 "$step" 2>/dev/null && ((SECONDS < warned + {patience})); do sleep 1; done
if ((${{SLURM_RESTART_COUNT:-0}} < {most})); then
  scontrol requeue "$job" && sleep 60
fi
echo "slurmtop: the time limit came, and the job could not be requeued again (at most {most} times)" >&2
exit 1"#
    ))
}
