//! Parses the command line, and reports one that cannot be used.

use std::env;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches};

use super::Cli;
use crate::host::debug_log::OrLog;
use crate::model::error::{BadRequest, bad_request};
use crate::output;
use crate::request::words;

/// The process's arguments, or `None` once it has said what is wrong with them. It exits after `--help`.
pub fn parse() -> Option<Cli> {
    let parsed = Cli::command()
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    match parsed {
        Ok((cli, matches)) => match misplaced_option(&matches) {
            None => return Some(cli),
            Some(problem) => output::error::report(&problem.into(), cli.global.json),
        },
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            error.print().or_log("print the usage");
            if env::args_os().take_while(|word| word != "--").any(|word| word == "--json") {
                output::error::print_object(&as_bad_request(&error).into());
            }
        }
    }
    None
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
        |command: &clap::Command| command.get_arguments().any(|arg| arg.get_long() == Some(long));
    let problem = if command.find_subcommand(subcommand).is_some_and(takes_it) {
        bad_request!("--{long} must come after the subcommand: slurmtop {subcommand} --{long} ...")
    } else {
        bad_request!("--{long} cannot be used with the subcommand {subcommand}")
    };
    Some(problem.of_option(long))
}
