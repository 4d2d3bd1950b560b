//! The variables that `sbatch` takes for options. They override a script's directives, and yield
//! to the command line.

use super::demand::time_limit;
use super::{Directives, MEMORY_OPTIONS};

/// Those that name, size or place a job, each with its option. Of two for one option, the later holds.
const VARIABLES: [(&str, &str); 34] = [
    ("SBATCH_ACCOUNT", "account"),
    ("SBATCH_ARRAY_INX", "array"),
    ("SBATCH_CONSTRAINT", "constraint"),
    ("SBATCH_CORE_SPEC", "core-spec"),
    ("SBATCH_CPUS_PER_GPU", "cpus-per-gpu"),
    ("SBATCH_DISTRIBUTION", "distribution"),
    ("SBATCH_ERROR", "error"),
    ("SBATCH_EXCLUSIVE", "exclusive"),
    ("SBATCH_EXPORT", "export"),
    ("SBATCH_GPUS", "gpus"),
    ("SBATCH_GPUS_PER_NODE", "gpus-per-node"),
    ("SBATCH_GPUS_PER_SOCKET", "gpus-per-socket"),
    ("SBATCH_GPUS_PER_TASK", "gpus-per-task"),
    ("SBATCH_GPU_BIND", "gpu-bind"),
    ("SBATCH_GRES", "gres"),
    ("SBATCH_GRES_FLAGS", "gres-flags"),
    ("SLURM_HINT", "hint"),
    ("SBATCH_HINT", "hint"),
    ("SBATCH_INPUT", "input"),
    ("SBATCH_JOB_NAME", "job-name"),
    ("SBATCH_MEM_PER_CPU", "mem-per-cpu"),
    ("SBATCH_MEM_PER_GPU", "mem-per-gpu"),
    ("SBATCH_MEM_PER_NODE", "mem"),
    ("SBATCH_NO_REQUEUE", "no-requeue"),
    ("SBATCH_OPEN_MODE", "open-mode"),
    ("SBATCH_OUTPUT", "output"),
    ("SBATCH_PARTITION", "partition"),
    ("SBATCH_QOS", "qos"),
    ("SBATCH_REQUEUE", "requeue"),
    ("SBATCH_RESERVATION", "reservation"),
    ("SBATCH_SIGNAL", "signal"),
    ("SBATCH_THREADS_PER_CORE", "threads-per-core"),
    ("SBATCH_TIMELIMIT", "time"),
    ("SBATCH_WCKEY", "wckey"),
];
/// Each undoes the other, whatever its variable holds.
const REQUEUE_OPTIONS: [&str; 2] = ["requeue", "no-requeue"];

/// A variable that is set, and stands for an option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Preset<'a> {
    pub variable: &'static str,
    pub option: &'static str,
    pub value: &'a str,
}

impl Preset<'_> {
    /// The option as a word of a command line.
    pub fn word(&self) -> String {
        if REQUEUE_OPTIONS.contains(&self.option) {
            return format!("--{}", self.option);
        }
        format!("--{}={}", self.option, self.value)
    }

    /// Names the option of a script to which it gives another value, if there is one.
    pub fn overrides<'d>(&self, script: &'d Directives) -> Option<&'d str> {
        if REQUEUE_OPTIONS.contains(&self.option) {
            return script.last_of(&REQUEUE_OPTIONS).filter(|name| *name != self.option);
        }
        let own = script.get(self.option)?;
        let is_same_time = self.option == "time" && time_limit(own) == time_limit(self.value);
        if own == self.value || is_same_time { None } else { Some(self.option) }
    }
}

/// Lists the variables that take effect on a script with this command line.
pub fn presets<'a>(
    variable: impl Fn(&str) -> Option<&'a str>,
    script: &Directives,
    command_line: &Directives,
) -> Vec<Preset<'a>> {
    let memory = command_line.last_of(&MEMORY_OPTIONS).or(script.last_of(&MEMORY_OPTIONS));
    let mut presets = Vec::new();
    for (name, option) in VARIABLES {
        // Another way to ask for memory wins over a variable, even from the script.
        let loses_on_memory =
            MEMORY_OPTIONS.contains(&option) && memory.is_some_and(|way| way != option);
        if let Some(value) = variable(name)
            && !command_line.has(option)
            && !loses_on_memory
        {
            presets.push(Preset { variable: name, option, value });
        }
    }
    presets
}
