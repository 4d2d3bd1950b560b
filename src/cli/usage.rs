//! Parses the command line, and reports one that cannot be used.

use std::env;

use clap::builder::styling::Style;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory, FromArgMatches};

use super::Cli;
use crate::host::debug_log::OrLog;
use crate::model::error::{BadRequest, bad_request};
use crate::output;
use crate::request::words;

const HEADING: Style = Style::new().bold().underline();
const NAME: Style = Style::new().bold();

/// The subcommands, as `--help` lists them.
const GROUPS: [(&str, &[&str]); 5] = [
    ("See the cluster", &["free", "partitions", "nodes", "users", "limits"]),
    ("Follow your jobs", &["jobs", "why", "logs", "runs", "history"]),
    ("Start work", &["check", "submit", "sweep", "pipeline", "shell", "open", "dask"]),
    ("Change jobs", &["cancel", "edit", "retry", "hold", "release", "requeue"]),
    ("Set up", &["doctor", "completions", "man", "publish"]),
];

/// clap has one heading for all subcommands, so they are hidden from it and listed here.
fn with_groups(command: Command) -> Command {
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        listing += &format!("\n{HEADING}{heading}:{HEADING:#}\n");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
            listing += &format!("  {NAME}{:13}{NAME:#}{about}\n", subcommand.get_name());
        }
    }
    let command = command
        .before_help(listing.trim_end().to_owned())
        .override_usage("slurmtop [OPTIONS] [COMMAND]")
        .help_template(
            "{about-with-newline}\n{usage-heading} {usage}\n{before-help}{all-args}{after-help}",
        );
    command.mut_subcommands(|subcommand| subcommand.hide(true))
}

/// The process's arguments, or `None` once it has said what is wrong with them. It exits after `--help`.
pub fn parse() -> Option<Cli> {
    let parsed = with_groups(Cli::command())
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    match parsed {
        Ok((cli, matches)) => match misplaced_option(&matches) {
            None => return Some(cli),
            Some(problem) => output::error::report(&problem.into(), cli.global.json),
        },
        Err(help) if !help.use_stderr() => help.exit(),
        Err(mut error) => {
            if let Some(tip) = tip_for_bare_program(&error) {
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.print().or_log("print the usage");
            if env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
                output::error::print_object(&as_bad_request(&error).into());
            }
        }
    }
    None
}

/// People who know `sbatch` and `srun` give what to run as a bare word.
fn tip_for_bare_program(error: &clap::Error) -> Option<&'static str> {
    let word = error.get(ContextKind::InvalidArg)?.to_string();
    if error.kind() != ErrorKind::UnknownArgument || word.starts_with('-') {
        return None;
    }
    let usage = error.get(ContextKind::Usage)?.to_string();
    if usage.contains(" submit ") {
        Some("a program goes after `--`, and a batch script after `--script`")
    } else if usage.contains("-- <PROGRAM>") {
        Some("the program goes after `--`")
    } else {
        None
    }
}

/// clap's complaint, without its tips and its usage text.
fn as_bad_request(error: &clap::Error) -> BadRequest {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    let message = lines.map(str::trim).collect::<Vec<_>>().join(" ");
    BadRequest { message, ..words::complaint(error) }
}

/// An option of the dashboard that stands before a subcommand would otherwise be silently ignored.
fn misplaced_option(matches: &ArgMatches) -> Option<BadRequest> {
    let subcommand = matches.subcommand_name()?;
    let command = Cli::command();
    let is_given =
        |arg: &&Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let option = command.get_arguments().filter(|arg| !arg.is_global_set()).find(is_given)?;
    let long = option.get_long().unwrap_or_default();
    let takes_it =
        |command: &Command| command.get_arguments().any(|arg| arg.get_long() == Some(long));
    let problem = if command.find_subcommand(subcommand).is_some_and(takes_it) {
        bad_request!("--{long} must come after the subcommand: slurmtop {subcommand} --{long} ...")
    } else {
        bad_request!("--{long} cannot be used with the subcommand {subcommand}")
    };
    Some(problem.of_option(long))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_subcommand_is_in_one_group() {
        let command = Cli::command();
        let public = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
        let mut public: Vec<&str> = public.map(Command::get_name).collect();
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        public.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, public);
    }
}
