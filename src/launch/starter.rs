//! Recognises the programs that start a job's processes themselves, such as `srun` and `torchrun`.

use super::bash::{self, Word};
use crate::scheduler::slurm::srun;

/// Programs that run a command in an environment, as in `conda run -n NAME COMMAND`.
const ENVIRONMENTS: [&str; 8] =
    ["conda", "mamba", "micromamba", "pdm", "pipenv", "pixi", "poetry", "uv"];
/// Their options that name an environment or a package, which is often called after a starter.
const NAMING_OPTIONS: [&str; 13] = [
    "-n",
    "--name",
    "-p",
    "--prefix",
    "-e",
    "--environment",
    "-w",
    "--with",
    "--extra",
    "--group",
    "--only-group",
    "--package",
    "--project",
];
/// Programs that only speak of their arguments.
const RUN_NOTHING: [&str; 7] = ["which", "type", "echo", "printf", "grep", "pgrep", "pkill"];
/// Shells within shells are looked into only so far.
const DEEPEST_SHELL: usize = 3;

/// A kind of program that starts ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Starter {
    Srun,
    /// It reaches the other nodes by itself, as `mpirun` does.
    Mpi,
    Torchrun,
    Accelerate,
    DeepSpeed,
}

impl Starter {
    /// Whether one copy serves the whole job. The others need a copy on each node.
    pub fn spans_nodes(self) -> bool {
        matches!(self, Self::Srun | Self::Mpi)
    }
}

/// One use of a starter in a line.
pub struct StarterCall {
    pub starter: Starter,
    /// The words that name it: two in `accelerate launch`.
    pub name: Vec<Word>,
    pub args: Vec<Word>,
    /// It is in text that a shell reads a second time, so its words have no place in the line.
    pub is_nested: bool,
}

impl StarterCall {
    /// Whether it is given one of these options, which are spelt with `_`, before a Python file.
    pub fn has_option(&self, names: &[&str]) -> bool {
        let mut own = self.args.iter().take_while(|word| !word.text.ends_with(".py"));
        own.any(|word| {
            let name = word.text.split('=').next().unwrap_or_default();
            name.starts_with('-')
                && names.contains(&name.trim_start_matches('-').replace('-', "_").as_str())
        })
    }

    /// Finds the program of an `srun`'s tasks, if words can be put before it.
    pub fn task_program(&self) -> Option<&Word> {
        if self.starter != Starter::Srun || self.is_nested {
            return None;
        }
        let words: Vec<&str> = self.args.iter().map(|word| word.text.as_str()).collect();
        self.args.get(srun::program_index(&words)?)
    }
}

/// Lists the starters in a line, in order. `srun torchrun` has two.
pub fn calls(line: &str) -> Vec<StarterCall> {
    let mut found = Vec::new();
    for words in bash::commands(line) {
        find_calls(&words, 0, &mut found);
    }
    found
}

/// Whether a line needs one task on each node, in which it starts that node's ranks.
pub fn starts_ranks(line: &str) -> bool {
    calls(line).iter().any(|call| !call.starter.spans_nodes())
}

/// Where in a command a word stands.
#[derive(Clone, Copy)]
enum Position<'a> {
    /// `operands` is how many words, other than options, the wrapper takes before its program.
    BeforeProgram {
        wrapper: &'a str,
        operands: u8,
    },
    AmongArguments,
}

/// How likely a word is to be a program.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likelihood {
    Likely,
    /// It is an argument, though a script of the user's may run it.
    Possible,
    Never,
}

fn takes_next_word(option: &str) -> bool {
    option.starts_with('-') && option != "--" && !option.contains('=')
}

/// How many operands a program takes before the command that it runs, if it runs one.
fn operands_of(wrapper: &str) -> Option<u8> {
    match wrapper {
        "env" | "nice" | "nohup" | "numactl" | "stdbuf" | "time" => Some(0),
        "nsys" | "taskset" | "timeout" => Some(1),
        "apptainer" | "singularity" => Some(2),
        _ if ENVIRONMENTS.contains(&wrapper) => Some(1),
        _ => None,
    }
}

impl<'a> Position<'a> {
    fn likelihood(self, before: &str) -> Likelihood {
        match self {
            Self::BeforeProgram { wrapper, .. }
                if ENVIRONMENTS.contains(&wrapper) && NAMING_OPTIONS.contains(&before) =>
            {
                Likelihood::Never
            }
            Self::BeforeProgram { .. } => Likelihood::Likely,
            Self::AmongArguments if takes_next_word(before) => Likelihood::Never,
            Self::AmongArguments => Likelihood::Possible,
        }
    }

    fn after(self, word: &'a Word, before: &str) -> Self {
        let Self::BeforeProgram { wrapper, operands } = self else { return self };
        if self.likelihood(before) == Likelihood::Never {
            return self;
        }
        if let Some(operands) = operands_of(word.program()) {
            return Self::BeforeProgram { wrapper: word.program(), operands };
        }
        if word.text.starts_with('-') || word.text.contains('=') {
            return self;
        }
        if operands > 0 && !is_python(word.program()) {
            return Self::BeforeProgram {
                wrapper,
                operands: operands - u8::from(!takes_next_word(before)),
            };
        }
        // After an option, it may be that option's value.
        if takes_next_word(before) && !is_users_program(word) { self } else { Self::AmongArguments }
    }
}

/// Looks through one command, which is `depth` shells down.
fn find_calls(words: &[Word], depth: usize, found: &mut Vec<StarterCall>) {
    if words.first().is_some_and(|word| RUN_NOTHING.contains(&word.program())) {
        return;
    }
    let mut position = Position::BeforeProgram { wrapper: "", operands: 0 };
    let mut index = 0;
    while let Some(word) = words.get(index) {
        let before = words[..index].last().map_or("", |word| word.text.as_str());
        if let Some(call) = call_at(&words[index..], position.likelihood(before), depth > 0) {
            index += call.name.len();
            let is_last = call.starter != Starter::Srun;
            found.push(call);
            if is_last {
                return;
            }
            position = Position::BeforeProgram { wrapper: "srun", operands: 0 };
            continue;
        }
        if depth < DEEPEST_SHELL
            && let Some(text) = shell_text(&words[index..])
        {
            for nested in bash::commands(text) {
                find_calls(&nested, depth + 1, found);
            }
            return;
        }
        position = position.after(word, before);
        index += 1;
    }
}

fn is_python(name: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
}

/// Whether a word among a wrapper's arguments is plainly the program, and no option's value.
fn is_users_program(word: &Word) -> bool {
    let name = word.program();
    is_python(name) || name.ends_with(".py") || name.ends_with(".sh") || word.text.starts_with("./")
}

/// Finds the text in `bash -c TEXT`.
fn shell_text(words: &[Word]) -> Option<&str> {
    if !["bash", "sh", "zsh"].contains(&words.first()?.program()) {
        return None;
    }
    let takes_text = |word: &Word| {
        word.text.starts_with('-') && !word.text.starts_with("--") && word.text.ends_with('c')
    };
    let option = words.iter().take(4).position(takes_text)?;
    Some(&words.get(option + 1)?.text)
}

/// Reads the call that begins with the first of these words, if one does.
fn call_at(words: &[Word], likelihood: Likelihood, is_nested: bool) -> Option<StarterCall> {
    let text = |index: usize| words.get(index).map_or("", |word| word.text.as_str());
    // `command -v srun` and `mpirun --version` start nothing.
    if ["", "--version", "-V", "--help"].contains(&text(1)) {
        return None;
    }
    let (starter, length) = match words.first()?.program() {
        name if name.starts_with("python") || name.starts_with('$') => by_module(words)?,
        _ if likelihood == Likelihood::Never => return None,
        "torchrun" => (Starter::Torchrun, 1),
        "accelerate" if text(1) == "launch" => (Starter::Accelerate, 2),
        "accelerate-launch" => (Starter::Accelerate, 1),
        // Only a program can be a starter with an everyday name: `pip install deepspeed torch` has none.
        name if likelihood == Likelihood::Likely => (by_program(name)?, 1),
        _ => return None,
    };
    let (name, args) = words.split_at(length);
    let is_nested = is_nested || name[0].is_shifted;
    let mut call = StarterCall { starter, name: name.to_vec(), args: args.to_vec(), is_nested };
    // Given a list of hosts, DeepSpeed logs in to each of them.
    if starter == Starter::DeepSpeed
        && call.has_option(&["hostfile", "H"])
        && !call.has_option(&["no_ssh"])
    {
        call.starter = Starter::Mpi;
    }
    Some(call)
}

fn by_program(name: &str) -> Option<Starter> {
    // Debian and Intel add a suffix, as in `mpirun.openmpi` and `mpiexec.hydra`.
    match name.split_once('.') {
        Some(("mpirun" | "mpiexec", "openmpi" | "mpich" | "hydra")) => return Some(Starter::Mpi),
        Some(_) => return None,
        None => {}
    }
    match name {
        "srun" => Some(Starter::Srun),
        "mpirun" | "mpiexec" | "orterun" | "prterun" | "oshrun" | "horovodrun" => {
            Some(Starter::Mpi)
        }
        "deepspeed" => Some(Starter::DeepSpeed),
        _ => None,
    }
}

/// Reads `python -m MODULE`. Returns its starter, and how many words name it.
fn by_module(words: &[Word]) -> Option<(Starter, usize)> {
    let options = words[1..].iter().take_while(|word| !word.text.ends_with(".py"));
    let module = options.take(4).position(|word| word.text == "-m")? + 2;
    let launches = words.get(module + 1).is_some_and(|word| word.text == "launch");
    match words.get(module)?.text.as_str() {
        "torch.distributed.run" | "torch.distributed.launch" => {
            Some((Starter::Torchrun, module + 1))
        }
        "accelerate.commands.launch" => Some((Starter::Accelerate, module + 1)),
        "accelerate.commands.accelerate_cli" if launches => Some((Starter::Accelerate, module + 2)),
        "deepspeed.launcher.runner" => Some((Starter::DeepSpeed, module + 1)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Starter::*;
    use super::*;

    #[test]
    fn a_starter_is_known_however_it_is_called() {
        let cases: [(&str, &[Starter]); 20] = [
            ("srun a", &[Srun]),
            ("A=1 /usr/bin/srun -n 2 a", &[Srun]),
            ("cd x && time srun torchrun a.py; srun b", &[Srun, Torchrun, Srun]),
            ("srun -N 2 deepspeed a.py", &[Srun, DeepSpeed]),
            ("bash -lc 'cd x; mpiexec.hydra a'", &[Mpi]),
            ("uv run --frozen deepspeed a.py --hostfile x", &[DeepSpeed]),
            ("deepspeed --hostfile=x a.py", &[Mpi]),
            ("deepspeed -H x --no_ssh a.py", &[DeepSpeed]),
            ("my-wrapper env/bin/accelerate launch a.py", &[Accelerate]),
            ("python3.11 -u -m accelerate.commands.launch a.py", &[Accelerate]),
            ("python -m torch.distributed.run a.py", &[Torchrun]),
            ("$PYTHON -m torch.distributed.launch a.py", &[Torchrun]),
            ("python a.py --strategy deepspeed", &[]),
            ("uv run python -m fit --strategy deepspeed", &[]),
            ("env A=1 ./fit --launcher srun", &[]),
            ("echo srun mpirun; accelerate env", &[]),
            ("cat <<E\nsrun a\nE", &[]),
            ("mpirun.py a", &[]),
            ("command -v srun && mpirun --version", &[]),
            ("$(which deepspeed) a.py", &[DeepSpeed]),
        ];
        for (line, expected) in cases {
            let found: Vec<Starter> = calls(line).iter().map(|call| call.starter).collect();
            assert_eq!(found, expected, "{line}");
        }
    }

    #[test]
    fn words_go_before_a_task_only_where_its_place_in_the_line_is_known() {
        let program = |line: &'static str| Some(&line[calls(line)[0].task_program()?.span.clone()]);
        assert_eq!(program("echo `srun -J é hostname`"), Some("hostname"));
        assert_eq!(program(r"echo `echo \$A`; srun hostname"), Some("hostname"));
        assert_eq!(program(r"echo `echo \$A \$B; srun -J é hostname`"), None);
    }

    #[test]
    fn a_starters_name_elsewhere_in_a_command_starts_nothing() {
        for line in [
            "conda run -n deepspeed python t.py",
            "uv run --with deepspeed python t.py",
            "uv run --extra deepspeed t.py",
            "pixi run -e torchrun python t.py",
            "uv pip install deepspeed torch",
            "uv run pytest -k torchrun tests",
            "which torchrun python; bash env.sh",
            "srun train --strategy deepspeed --fast",
        ] {
            assert!(!starts_ranks(line), "{line}");
        }
        for line in [
            "conda run -n deepspeed deepspeed t.py",
            "uv run --no-sync torchrun t.py",
            "timeout 10m deepspeed t.py",
            "apptainer exec --nv ./a.sif deepspeed t.py",
            "srun -N 2 deepspeed t.py",
            "./wrap.sh torchrun t.py",
        ] {
            assert!(starts_ranks(line), "{line}");
        }
    }
}
