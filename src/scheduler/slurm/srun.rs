//! Reads the arguments of a user's own `srun`, and words those of a step that looks into a job.

use super::Version;

/// The variables by which `srun` would give a step only some of its job's GPUs, or change its lines.
const STEP_VARIABLES: &str = "SLURM_GPU SLURM_GRES SLURM_TRES_ SLURM_NTASKS SLURM_CPUS_PER_ \
SRUN_CPUS_PER_TASK SLURM_MEM_PER_ SLURM_EXACT SLURM_EXCLUSIVE SLURM_LABELIO CUDA_VISIBLE_DEVICES";

/// Long options that take no value, or take one only after `=`.
const FLAGS: &str = "async compress consolidate-segments contiguous disable-status exact exclusive \
external-launcher hold immediate kill-on-bad-exit label nice no-allocate no-kill oom-kill-step \
overcommit overlap oversubscribe preserve-env propagate pty quiet quit-on-interrupt resv-ports \
spread-job spread-segments unbuffered use-min-nodes verbose wait-for-children whole x11";

/// Long options that take a value, which may be the next word.
const WITH_VALUE: &str = "accel-bind account chdir comment constraint cores-per-socket cpu-bind \
cpu-freq cpu_bind cpus-per-gpu cpus-per-task distribution epilog error exclude export gpu-bind \
gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint input job-name \
jobid mem mem-bind mem-per-cpu mem-per-gpu mpi network nodefile nodelist nodes ntasks \
ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition \
prolog qos relative signal sockets-per-node task-epilog task-prolog tasks-per-node \
threads-per-core time tres-bind tres-per-task wait";

const LETTERS_WITH_VALUE: &str = "ABCDFGJLMNSTWbcdeimnopqrtwx";
/// Their value is optional, and so never the next word.
const LETTERS_WITH_ATTACHED_VALUE: &str = "IKk";

/// The option that gives a step all the GPUs that its job has on each node. Otherwise it inherits the
/// job's request: it gets those of one task, or is refused the job's total.
pub(super) fn every_gpu(version: Option<Version>) -> &'static str {
    if version >= Some(Version(23, 11)) {
        return "--external-launcher";
    }
    // This replaces the job's request, and since steps do not support it, they then get everything.
    "--gpus-per-socket=1"
}

/// Whether these are the arguments of a step in a job that already runs.
pub fn joins_a_job(args: &[String]) -> bool {
    args.iter().any(|arg| arg.starts_with("--jobid="))
}

pub fn is_step_variable(name: &str) -> bool {
    STEP_VARIABLES.split(' ').any(|prefix| name.starts_with(prefix))
}

/// Finds which of the words after `srun` is the program of its tasks. There is no answer where that
/// is in doubt, or where srun needs the word to be the real program, as `--bcast` does.
pub fn program_index(words: &[&str]) -> Option<usize> {
    if words.contains(&":") {
        return None;
    }
    let mut index = 0;
    loop {
        let word = *words.get(index)?;
        if word == "--" {
            return words.get(index + 1).map(|_| index + 1);
        }
        // A variable may hold options.
        if word.starts_with(['$', '`']) && !word.contains('/') {
            return None;
        }
        let Some(option) = word.strip_prefix('-') else { return Some(index) };
        index += match option.strip_prefix('-') {
            Some(long) => long_option_words(long)?,
            None => short_option_words(option),
        };
    }
}

fn long_option_words(option: &str) -> Option<usize> {
    let is_in = |names: &str| names.split(' ').any(|name| name == option);
    if option.starts_with("bcast") {
        None
    } else if option.contains('=') || is_in(FLAGS) {
        Some(1)
    } else if is_in(WITH_VALUE) {
        Some(2)
    } else {
        None
    }
}

fn short_option_words(letters: &str) -> usize {
    for (index, letter) in letters.char_indices() {
        if LETTERS_WITH_ATTACHED_VALUE.contains(letter) {
            return 1;
        }
        if LETTERS_WITH_VALUE.contains(letter) {
            return if index + 1 == letters.len() { 2 } else { 1 };
        }
    }
    1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_found_only_where_it_is_certain() {
        for (line, expected) in [
            ("a -n 2", Some("a")),
            ("-n 2 -N1 -lc 4 -K --mpi pmix --exclusive --site=x a b", Some("a")),
            ("-u -- -a", Some("-a")),
            ("-n $N $HOME/a", Some("$HOME/a")),
            ("--site x a", None),
            ("--multi-prog a", None),
            ("--bcast=/tmp/a a", None),
            ("-n1 a : -n2 b", None),
            ("$OPTIONS a", None),
            ("-n", None),
        ] {
            let words: Vec<&str> = line.split(' ').collect();
            assert_eq!(program_index(&words).map(|index| words[index]), expected, "{line}");
        }
    }
}
