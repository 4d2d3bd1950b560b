//! Writes the lines that start a job's program.

use super::ranks;
use super::time_limit::TimeLimit;
use crate::launch::bash::{self, quote};
use crate::launch::starter::{self, Starter, StarterCall};
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Spec, Work};

/// Slurm sets ROCR's variable alone where it knows the GPUs to be AMD's. Elsewhere the driver tells.
const GPU_FLAG: &str = r#"export SLURMTOP_GPU_FLAG=--nv
if [[ -n ${ROCR_VISIBLE_DEVICES-} && -z ${CUDA_VISIBLE_DEVICES-} ]] || [[ -e /dev/kfd && ! -e /dev/nvidiactl ]]; then
  SLURMTOP_GPU_FLAG=--rocm
fi"#;

/// A job's command, with all that decides how it is started.
pub struct Program<'a> {
    pub work: &'a Work,
    pub settings: &'a LaunchSettings,
    pub spec: &'a Spec,
    pub layout: TaskLayout,
    pub time_limit: Option<&'a TimeLimit>,
    pub steps_cannot_nest: bool,
}

impl Program<'_> {
    pub fn lines(&self) -> Vec<String> {
        let line = self.line();
        let calls = starter::calls(&line);
        let mut lines = Vec::new();
        if self.settings.image.is_some() {
            lines.push(GPU_FLAG.to_owned());
        }
        if self.time_limit.is_some() {
            lines.push(TimeLimit::relay_definition());
        }
        let command = self.command(&line, &calls);
        let is_lone = self.layout.nodes * self.layout.tasks_per_node == 1;
        let spans_nodes = calls.iter().any(|call| call.starter.spans_nodes());
        let may_need_steps = matches!(self.work, Work::Line { .. })
            || (self.steps_cannot_nest && runs_a_shell_script(&line));
        // These stay outside any step, so that they can start steps of their own.
        let command = if spans_nodes || (is_lone && may_need_steps) {
            lines.extend(self.batch_variables(is_lone, &calls));
            self.relay() + &command
        } else {
            self.srun(is_lone, &command)
        };
        lines.push(match self.time_limit {
            Some(time_limit) => time_limit.supervise(&command),
            None => command,
        });
        lines
    }

    fn is_shell_line(&self) -> bool {
        matches!(self.work, Work::Sweep | Work::Line { .. })
    }

    /// Writes the user's command as bash text, with its parameters filled in.
    fn line(&self) -> String {
        let python = self.interpreter(shlex::Shlex::new(&self.spec.command).next().as_deref());
        if !self.is_shell_line() {
            return format!("{python}{}", self.spec.command);
        }
        let line = bash::fill(&self.spec.command, &self.settings.params);
        format!("{python}{line}")
    }

    /// Writes the words that go before a program that is a Python file.
    fn interpreter(&self, program: Option<&str>) -> &'static str {
        if !program.is_some_and(|word| word.ends_with(".py")) {
            ""
        } else if self.settings.image.is_some() {
            "python -u "
        } else {
            // Outside an environment, many systems have no `python`.
            "\"$(command -v python || echo python3)\" -u "
        }
    }

    /// Makes one command of a line.
    fn command(&self, line: &str, calls: &[StarterCall]) -> String {
        // An image has no srun, so there it is the tasks that go in the image.
        let has_own_tasks = calls.iter().any(|call| call.task_program().is_some());
        let container = if has_own_tasks { String::new() } else { self.container() };
        let line = self.with_prefixes(line, calls);
        if !self.is_shell_line() {
            return container + &line;
        }
        // The shell must outlive a signal that is sent by hand, or the job would end before the
        // program has saved. The relay knows this trap, and passes over the shell.
        let trap = match self.time_limit {
            Some(limit) if !line.contains("trap ") => format!("trap : {}; ", limit.signal()),
            _ => String::new(),
        };
        format!("{container}bash -o pipefail -c {}", quote(trap + &line))
    }

    /// Puts slurmtop's words before the tasks of each `srun` in a line, and before each starter.
    fn with_prefixes(&self, line: &str, calls: &[StarterCall]) -> String {
        let mut prefixes = Vec::new();
        for call in calls {
            if let Some(program) = call.task_program() {
                let python = self.interpreter(Some(&program.text));
                prefixes.push((program.span.start, self.task() + &self.container() + python));
            } else if self.spec.own_ranks
                && let Some(prefix) = ranks::starter_prefix(call, self.layout)
            {
                prefixes.push((call.name[0].span.start, prefix));
            }
        }
        prefixes.sort_by_key(|(start, _)| *start);
        let mut line = line.to_owned();
        for (start, prefix) in prefixes.iter().rev() {
            line.insert_str(*start, prefix);
        }
        line
    }

    /// Sets the variables of a command that runs in the batch step. Whatever it starts inherits
    /// them, so it has a rank only if there can be no other.
    fn batch_variables(&self, is_lone: bool, calls: &[StarterCall]) -> Vec<String> {
        let mut lines = Vec::new();
        if is_lone && !calls.iter().any(|call| call.starter == Starter::Mpi) {
            lines.push(ranks::variables(self.settings, self.layout, self.spec.own_ranks));
        } else if !self.spec.own_ranks {
            lines.push(ranks::NO_RANKS.to_owned());
        }
        if let Some(cpus) = self.layout.cpus_per_task {
            lines.push(format!("export SRUN_CPUS_PER_TASK={}", given_cpus(cpus)));
        }
        lines
    }

    fn srun(&self, is_lone: bool, command: &str) -> String {
        // Slurm 22.05 and 23.02 do not pass the job's CPUs per task on to srun.
        let cpus = match self.layout.cpus_per_task {
            Some(cpus) => format!(" --cpus-per-task=\"{}\"", given_cpus(cpus)),
            None => String::new(),
        };
        // A script that calls srun would otherwise wait for ever for what its own step holds.
        let overlap = if is_lone { "env SLURM_OVERLAP=1 " } else { "" };
        let task = self.task();
        format!("{overlap}srun --export=ALL --kill-on-bad-exit=1{cpus} \\\n  {task}\\\n  {command}")
    }

    /// Writes the words that go before the program of each task.
    fn task(&self) -> String {
        let variables = ranks::variables(self.settings, self.layout, self.spec.own_ranks);
        format!("bash -c {} task {}", quote(variables + "; exec -- \"$@\""), self.relay())
    }

    fn relay(&self) -> String {
        self.time_limit.map(TimeLimit::relay).unwrap_or_default()
    }

    /// Writes the words that put a program in its image, if it has one.
    fn container(&self) -> String {
        let Some(image) = &self.settings.image else { return String::new() };
        let runtime = "\"$(command -v singularity || echo apptainer)\"";
        format!("{runtime} exec \"$SLURMTOP_GPU_FLAG\" {} ", quote(image))
    }
}

/// Writes a task's CPUs so that they follow an edit of the job while it waits.
fn given_cpus(planned: u32) -> String {
    format!("${{SLURM_CPUS_PER_TASK:-{planned}}}")
}

fn runs_a_shell_script(line: &str) -> bool {
    let commands = bash::commands(line);
    let mut programs = commands.iter().filter_map(|words| words.first()).map(bash::Word::program);
    programs.any(|program| matches!(program, "sh" | "bash") || program.ends_with(".sh"))
}
