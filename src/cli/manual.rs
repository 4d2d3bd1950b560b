//! `slurmtop completions` and `slurmtop man`, both made from the definitions of the options.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::args::Cli;
use crate::model::exit_status::ExitStatus;
use crate::output::print;

/// Returns the command without its hidden subcommands, which the generators would otherwise list.
fn public_command() -> Command {
    let whole = Cli::command();
    let mut command = Command::new("slurmtop")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    if let Some(about) = whole.get_about() {
        command = command.about(about.clone());
    }
    command
}

/// Prints the script that completes slurmtop's options in this shell.
pub fn completions(shell: Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_command(), "slurmtop", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitStatus::Done)
}

/// Prints the manual: one page, with a section for each subcommand.
pub fn man() -> Result<ExitStatus> {
    let command = public_command().disable_help_subcommand(true);
    let mut page = Vec::new();
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        write_subcommand("slurmtop", subcommand, &mut page)?;
    }
    write_closing_sections(&mut page)?;
    print(&String::from_utf8(page)?)?;
    Ok(ExitStatus::Done)
}

/// Writes a section for each headed paragraph at the end of `--help`, with its lines kept as they are.
fn write_closing_sections(page: &mut Vec<u8>) -> Result<()> {
    let closing = Cli::command().get_after_help().map(ToString::to_string).unwrap_or_default();
    for (heading, lines) in closing.split("\n\n").filter_map(|part| part.split_once(":\n")) {
        let mut roff = Roff::new();
        roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        for line in lines.lines() {
            roff.text([roman(line.trim_start())]);
        }
        roff.control("fi", []).to_writer(page)?;
    }
    Ok(())
}

/// Writes the section of a subcommand, and then those of its own subcommands.
fn write_subcommand(parent: &str, command: &Command, page: &mut Vec<u8>) -> Result<()> {
    let name = format!("{parent} {}", command.get_name());
    let alone =
        command.clone().bin_name(&name).disable_help_flag(true).disable_help_subcommand(true);
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    Roff::new()
        .control("SH", [name.to_uppercase().as_str()])
        .text([roman(about)])
        .control("PP", [])
        .text([roman(alone.clone().render_usage().to_string())])
        .to_writer(page)?;
    let mut options = Vec::new();
    Man::new(alone).render_options_section(&mut options)?;
    // Its headings become those of subsections.
    page.extend(String::from_utf8(options)?.replace("\n.SH ", "\n.SS ").bytes());
    for inner in command.get_subcommands() {
        write_subcommand(&name, inner, page)?;
    }
    Ok(())
}
