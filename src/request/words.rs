//! Reads options that were typed in the dashboard, as the command line would read them.

use clap::error::{ContextKind, ContextValue};
use clap::{Args, Command};

use crate::model::error::BadRequest;

pub(super) fn parse<T: Args>(words: &[String]) -> Result<T, BadRequest> {
    let command = Command::new("slurmtop").no_binary_name(true).disable_help_flag(true);
    T::augment_args(command)
        .try_get_matches_from(words)
        .and_then(|matches| T::from_arg_matches(&matches))
        .map_err(|error| complaint(&error))
}

pub(super) fn parse_line<T: Args>(line: &str) -> Result<T, BadRequest> {
    parse(&shlex::split(line).ok_or("a quote is not closed")?)
}

/// Takes clap's complaint without its usage text, and blames the option that it names.
pub fn complaint(error: &clap::Error) -> BadRequest {
    let text = error.to_string();
    let first_line = text.lines().next().unwrap_or_default();
    let problem = BadRequest::from(first_line.trim_start_matches("error: "));
    match named_option(error) {
        Some(option) => problem.of_option(option),
        None => problem,
    }
}

/// Finds the option's name, which clap gives as `--gpus <N>`.
fn named_option(error: &clap::Error) -> Option<&str> {
    let ContextValue::String(usage) = error.get(ContextKind::InvalidArg)? else { return None };
    usage.strip_prefix("--")?.split([' ', '=']).next()
}
