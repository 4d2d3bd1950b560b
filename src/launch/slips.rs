//! Finds what a user has probably mistyped in the commands of a sweep or a pipeline.

use std::collections::BTreeSet;

use super::bash::{self, quote};
use crate::model::error::{BadRequest, bad_request};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Param;
use crate::text::did_you_mean;

/// With no arguments, these read their input, or print how to use them.
#[rustfmt::skip]
const NEED_ARGUMENTS: [&str; 17] = [
    "accelerate", "apptainer", "bash", "deepspeed", "echo", "julia", "mpiexec", "mpirun", "perl",
    "python", "Rscript", "sh", "singularity", "sleep", "srun", "torchrun", "uv",
];
/// In braces, these are whole programs of awk.
const NO_PARAMETERS: [&str; 3] = ["print", "next", "exit"];

pub fn unused_parameter(name: &str) -> BadRequest {
    bad_request!("no command uses {{{name}}}, so every value would run the same thing")
        .of_option("param")
}

/// Finds one among several commands that can only be a word of a command.
pub fn stray_word(commands: &[String]) -> Option<&str> {
    if commands.len() < 2 {
        return None;
    }
    let is_stray = |word: &&String| {
        if word.contains(|c: char| c.is_whitespace() || ";&|<>`$".contains(c)) {
            return false;
        }
        let program = word.rsplit('/').next().unwrap_or_default();
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_placeholder = word.starts_with('{') && word.ends_with('}');
        word.starts_with('-')
            || word.contains('=')
            || word.parse::<f64>().is_ok()
            || NEED_ARGUMENTS.contains(&unversioned)
            || (is_placeholder && !commands[0].contains('{'))
    };
    commands.iter().find(is_stray).map(String::as_str)
}

/// Makes one shell line of words, quoting only those that would fall apart.
pub fn joined(words: &[String]) -> String {
    let written = |word: &String| {
        let is_fragile = word.contains(|c: char| c.is_whitespace() || "'\"\\;&|<>()`$".contains(c));
        if is_fragile || word.is_empty() { quote(word) } else { word.clone() }
    };
    words.iter().map(written).collect::<Vec<_>>().join(" ")
}

/// Warns of braces that will reach the job, or its name, as they are.
pub fn unfilled_braces(settings: &LaunchSettings) -> Vec<String> {
    let params = &settings.params;
    let names: BTreeSet<String> = settings
        .commands
        .iter()
        .filter(|command| command.contains('{'))
        .flat_map(|command| bash::unfilled(command, params))
        .collect();
    let mut warnings = Vec::new();
    for name in names {
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic()) && Param::is_name(&name);
        if is_word && !NO_PARAMETERS.contains(&name.as_str()) {
            let hint = did_you_mean(&name, params.iter().map(|param| param.name.as_str()));
            warnings.push(format!(
                "there is no parameter {name:?}{hint}, so {{{name}}} reaches the job as it is"
            ));
        }
    }
    for param @ Param { name, .. } in params {
        let braced = format!("{{{name}}}");
        let has_it = |text: &String| text.replace(&format!("${braced}"), "").contains(&braced);
        if settings.setup.iter().chain(&settings.env).any(has_it) {
            warnings.push(format!(
                "{braced} is not filled in --setup or --env; set the variable in the command, \
                 where ${} has its value too",
                param.variable()
            ));
        }
        if settings.name.as_ref().is_some_and(has_it) {
            warnings.push(format!(
                "{{{name}}} is not filled in the jobs' name, which all of an array share; \
                 `slurmtop runs` shows each job's values"
            ));
        }
    }
    warnings
}

/// Warns of a value that looks like a range, which only other options write out.
pub fn range_as_value(Param { name, values }: &Param) -> Option<String> {
    values.iter().find_map(|value| {
        let (low, high) = value.trim_end_matches(":log").split_once("..")?;
        if low.parse::<f64>().is_err() || high.parse::<f64>().is_err() {
            return None;
        }
        let are_whole = value.split("..").all(|end| end.parse::<i64>().is_ok());
        let option = if are_whole { "--range" } else { "--random" };
        Some(format!("{name} gets the one value {value}; for a range, use {option} {name}={value}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stray(line: &str) -> Option<String> {
        stray_word(&shlex::split(line).unwrap()).map(str::to_owned)
    }

    #[test]
    fn a_command_that_was_not_quoted_is_told_from_several_commands() {
        for (line, word) in [
            ("python t.py lr={lr}", "python"),
            ("/usr/bin/python3.11 t.py", "/usr/bin/python3.11"),
            ("train.py --lr {lr}", "--lr"),
            ("train.py lr={lr}", "lr={lr}"),
            ("train.py {lr}", "{lr}"),
            ("train.py 64", "64"),
        ] {
            assert_eq!(stray(line).as_deref(), Some(word));
        }
        for line in ["a.py b.py", "python", "hostname nvidia-smi", "'A=1 a.py' 'python b.py'"] {
            assert_eq!(stray(line), None, "{line}");
        }
    }

    #[test]
    fn only_braces_that_could_be_a_parameter_are_warned_of() {
        let text = r#"name = "a{lr}"
            command = '''t.py {lr} {wd} ${HOME} \{x} {1..3} {a,b} {} | awk '{print}' # {y}'''
            env = "OUT=runs/{lr}"
            params = { lr = [1] }"#;
        let warnings = unfilled_braces(&toml::from_str(text).unwrap());
        assert_eq!(warnings.len(), 3, "{warnings:?}");
        assert!(
            warnings[0].contains("{wd} reaches")
                && warnings[1].contains("--env")
                && warnings[2].contains("jobs' name")
        );
    }

    #[test]
    fn a_range_given_as_a_value_is_pointed_to_its_option() {
        let warning = |text: &str| range_as_value(&text.parse().unwrap());
        assert!(warning("seed=0..4").unwrap().ends_with("--range seed=0..4"));
        assert!(warning("lr=1e-5..1:log").unwrap().ends_with("--random lr=1e-5..1:log"));
        assert_eq!(warning("data=../a,1.5"), None);
    }
}
