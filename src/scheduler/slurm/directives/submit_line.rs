//! Reads the command line of `sbatch` that Slurm keeps. Its words were joined by spaces, with no
//! quoting, so what else is known of the job has to tell where each of them ends.

use super::getopt::Given;
use super::{is_command, options};

const WRAP_HEAD: &str = "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n";
/// The most pieces into which spaces are taken to have cut a script's path.
const LONGEST_PATH: usize = 8;

/// An option of `sbatch`, under its full name and without dashes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SbatchOption {
    pub name: String,
    pub value: Option<String>,
}

impl SbatchOption {
    pub fn new(name: &str, value: impl ToString) -> Self {
        Self { name: name.to_owned(), value: Some(value.to_string()) }
    }

    pub fn flag(name: &str) -> Self {
        Self { name: name.to_owned(), value: None }
    }

    /// The option as one word of a command line.
    pub fn word(&self) -> String {
        match &self.value {
            Some(value) => format!("--{}={value}", self.name),
            None => format!("--{}", self.name),
        }
    }
}

/// What a command line told `sbatch` to run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SubmittedProgram {
    File { path: String, args: Vec<String> },
    Wrapped(String),
    StandardInput,
}

impl SubmittedProgram {
    fn args(&self) -> &[String] {
        match self {
            Self::File { args, .. } => args,
            Self::Wrapped(_) | Self::StandardInput => &[],
        }
    }
}

/// A reading of a submit line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubmitLine {
    pub options: Vec<SbatchOption>,
    pub program: SubmittedProgram,
    /// Whether no other reading fits as well.
    pub is_exact: bool,
}

/// What is known of a job besides its submit line.
pub struct Clues<'a> {
    /// The values that options had, if they were given at all, such as the job's name.
    pub values: &'a [SbatchOption],
    /// Whether a path is that of the job's script.
    pub is_script: &'a dyn Fn(&str) -> bool,
    /// Whether the job's record bears an option out. `None` if it says nothing of it.
    pub bears_out: &'a dyn Fn(&SbatchOption) -> Option<bool>,
}

/// The script that `sbatch --wrap` makes of a command.
pub fn wrapping(command: &str) -> String {
    format!("{WRAP_HEAD}{command}\n")
}

/// The command in a script that `sbatch --wrap` made.
pub fn wrapped_in(script: &str) -> Option<&str> {
    script.strip_prefix(WRAP_HEAD)?.strip_suffix('\n')
}

/// Puts lines after a script's own directives, which they then override.
pub fn with_last_directives(script: &[u8], lines: &str) -> Vec<u8> {
    let head = script.split_inclusive(|&byte| byte == b'\n');
    let head = head.take_while(|line| !is_command(&String::from_utf8_lossy(line)));
    let (head, body) = script.split_at(head.map(<[u8]>::len).sum());
    let line_end: &[u8] = if head.ends_with(b"\n") { b"" } else { b"\n" };
    [head, line_end, lines.as_bytes(), body].concat()
}

/// Reads a line, from the word after `sbatch` on.
pub fn read(line: &str, clues: &Clues<'_>) -> SubmitLine {
    let words: Vec<&str> = line.split(' ').skip(1).collect();
    let mut read = SubmitLine {
        options: Vec::new(),
        program: SubmittedProgram::StandardInput,
        is_exact: true,
    };
    // How it reads if the script's file is gone, and no value had a space in it.
    let mut without_file: Option<SubmitLine> = None;
    let mut rest = &words[..];
    while let Some(&word) = rest.first() {
        if word == "--" {
            rest = &rest[1..];
        } else if word.starts_with('-') && word.len() > 1 {
            rest = read.take_option(rest, clues);
        } else if let Some(program) = script_at(rest, clues) {
            // This script may be the end of the value before it, and the one that ran a later word.
            let follows_value = read.options.last().is_some_and(|option| option.value.is_some());
            let has_rival = program.args().iter().any(|arg| (clues.is_script)(arg));
            read.is_exact &= !(follows_value && has_rival);
            return read.running(program);
        } else {
            if without_file.is_none() && !word.is_empty() {
                let mut reading = read.clone().running(file(rest, 1));
                reading.is_exact &= rest.len() == 1;
                without_file = Some(reading);
            }
            read.is_exact = false;
            if let Some(SbatchOption { value: Some(value), .. }) = read.options.last_mut() {
                *value += &format!(" {word}");
            }
            rest = &rest[1..];
        }
    }
    match without_file {
        Some(reading) if read.program == SubmittedProgram::StandardInput => reading,
        _ => read,
    }
}

/// Reads a script's path with its arguments, as the queue shows them.
pub fn read_command(command: &str, clues: &Clues<'_>) -> SubmitLine {
    let words: Vec<&str> = command.split(' ').collect();
    let found = script_at(&words, clues);
    let is_exact = found.is_some() || words.len() == 1;
    let read =
        SubmitLine { options: Vec::new(), program: SubmittedProgram::StandardInput, is_exact };
    read.running(found.unwrap_or_else(|| file(&words, 1)))
}

fn script_at(words: &[&str], clues: &Clues<'_>) -> Option<SubmittedProgram> {
    let mut lengths = 1..=words.len().min(LONGEST_PATH);
    let length = lengths.find(|&length| (clues.is_script)(&words[..length].join(" ")))?;
    Some(file(words, length))
}

fn file(words: &[&str], length: usize) -> SubmittedProgram {
    let args = words[length..].iter().map(|&word| word.to_owned()).collect();
    SubmittedProgram::File { path: words[..length].join(" "), args }
}

impl SubmitLine {
    /// Sets the program. With several arguments the reading is not exact, since any two may have
    /// been one with a space in it.
    fn running(self, program: SubmittedProgram) -> Self {
        let has_several = program.args().len() > 1;
        Self { program, is_exact: self.is_exact && !has_several, ..self }
    }

    /// Takes the options in the first word, with their value, and returns the words that are left.
    fn take_option<'w>(&mut self, words: &'w [&'w str], clues: &Clues<'_>) -> &'w [&'w str] {
        let (mut given, mut rest) = first_options(words);
        if let Some(SbatchOption { name, value: Some(value) }) = given.last_mut() {
            let known = clues.values.iter().find(|known| known.name == *name);
            let known = known.and_then(|known| pieces_after(value, rest, known.value.as_deref()?));
            let more = match known {
                Some(more) => more,
                None if name == "wrap" => self.rest_of_command(rest, clues),
                None => 0,
            };
            for piece in &rest[..more] {
                *value += &format!(" {piece}");
            }
            rest = &rest[more..];
        }
        for option in given {
            match option {
                SbatchOption { name, value: Some(command) } if name == "wrap" => {
                    self.program = SubmittedProgram::Wrapped(command);
                }
                option => self.options.push(option),
            }
        }
        rest
    }

    /// Counts the words that belong to a wrapped command. Only options of `sbatch` can follow it, so
    /// it ends where those begin that the record bears out.
    fn rest_of_command(&mut self, words: &[&str], clues: &Clues<'_>) -> usize {
        for from in 0..words.len() {
            let Some(options) = only_options(&words[from..], clues) else { continue };
            self.is_exact = false;
            let verdicts: Vec<Option<bool>> = options.iter().map(clues.bears_out).collect();
            let begins_well = options.first().is_some_and(is_of_sbatch);
            if begins_well && verdicts.contains(&Some(true)) && !verdicts.contains(&Some(false)) {
                return from;
            }
        }
        words.len()
    }
}

/// Reads the first word, and the next if that is its value.
fn first_options<'w>(words: &'w [&'w str]) -> (Vec<SbatchOption>, &'w [&'w str]) {
    let length = if super::lacks_value(words[0]) { words.len().min(2) } else { 1 };
    let own: Vec<String> = words[..length].iter().map(|&word| word.to_owned()).collect();
    let given = options::read(&own).into_iter();
    (given.map(|Given { name, value }| SbatchOption { name, value }).collect(), &words[length..])
}

/// Reads words that could all be options of `sbatch`, or of a site's plug-in.
fn only_options(words: &[&str], clues: &Clues<'_>) -> Option<Vec<SbatchOption>> {
    let mut read = SubmitLine {
        options: Vec::new(),
        program: SubmittedProgram::StandardInput,
        is_exact: true,
    };
    let mut rest = words;
    while let Some(word) = rest.first() {
        if !word.starts_with('-') {
            return None;
        }
        let (given, _) = first_options(rest);
        if given.is_empty() || given.iter().any(|option| option.name == "wrap") {
            return None;
        }
        rest = read.take_option(rest, clues);
    }
    Some(read.options)
}

fn is_of_sbatch(option: &SbatchOption) -> bool {
    options::option_names().any(|name| name == option.name)
}

/// How many of `words` follow `first` in `whole`, if the line holds all of it.
fn pieces_after(first: &str, words: &[&str], whole: &str) -> Option<usize> {
    let pieces: Vec<&str> = whole.split(' ').collect();
    if pieces[0] == first && words.starts_with(&pieces[1..]) {
        Some(pieces.len() - 1)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the line of a job named `my job`, whose folder has `job.sh` and `old job.sh`.
    fn reading(line: &str) -> (Vec<String>, SubmittedProgram, bool) {
        let clues = Clues {
            values: &[SbatchOption::new("job-name", "my job")],
            is_script: &|path| ["job.sh", "old job.sh"].contains(&path),
            bears_out: &|option| match option.name.as_str() {
                "job-name" => Some(option.value.as_deref() == Some("my job")),
                "partition" => Some(option.value.as_deref() == Some("gpu")),
                _ => None,
            },
        };
        let SubmitLine { options, program, is_exact } = read(line, &clues);
        (options.iter().map(SbatchOption::word).collect(), program, is_exact)
    }

    fn script(path: &str, args: &[&str]) -> SubmittedProgram {
        SubmittedProgram::File {
            path: path.into(),
            args: args.iter().map(|&arg| arg.into()).collect(),
        }
    }

    #[test]
    fn options_end_at_the_script_and_a_known_value_keeps_its_spaces() {
        let (options, program, is_exact) = reading("sbatch -Hc2 -J my job --mem 1G job.sh -t");
        assert_eq!(options, ["--hold", "--cpus-per-task=2", "--job-name=my job", "--mem=1G"]);
        assert_eq!((program, is_exact), (script("job.sh", &["-t"]), true));
        assert_eq!(reading("sbatch old job.sh"), (vec![], script("old job.sh", &[]), true));
        assert_eq!(reading("sbatch gone.sh"), (vec![], script("gone.sh", &[]), true));
    }

    #[test]
    fn what_may_have_been_quoted_is_a_guess() {
        assert_eq!(reading("sbatch job.sh a b"), (vec![], script("job.sh", &["a", "b"]), false));
        assert_eq!(reading("sbatch gone.sh a"), (vec![], script("gone.sh", &["a"]), false));
        let spaced = reading("sbatch --export=A=x y job.sh");
        assert_eq!(spaced, (vec!["--export=A=x y".to_owned()], script("job.sh", &[]), false));
    }

    #[test]
    fn a_wrapped_command_is_exact_unless_its_end_could_be_options() {
        for (line, command, options, is_exact) in [
            ("sbatch -p gpu --wrap echo  'a'; exit 1", "echo  'a'; exit 1", 1, true),
            ("sbatch --wrap=ls -l x", "ls -l x", 0, true),
            ("sbatch --wrap run -p 80", "run -p 80", 0, false),
            ("sbatch --wrap run --output x", "run --output x", 0, false),
            ("sbatch --wrap run --fast -J my job -p gpu", "run --fast", 2, false),
        ] {
            let read = reading(line);
            assert_eq!(read.1, SubmittedProgram::Wrapped(command.into()), "{line}");
            assert_eq!((read.0.len(), read.2), (options, is_exact), "{line}");
        }
    }

    #[test]
    fn added_directives_come_before_the_first_command() {
        let script = b"#!/bin/sh\n#SBATCH -t 1\n\nrun\n#SBATCH -t 2\n";
        let changed = with_last_directives(script, "#SBATCH -t 3\n");
        assert_eq!(changed, b"#!/bin/sh\n#SBATCH -t 1\n\n#SBATCH -t 3\nrun\n#SBATCH -t 2\n");
    }
}
