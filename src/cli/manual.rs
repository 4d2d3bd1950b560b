//! `slurmtop completions` and `slurmtop man`, both made from the definitions of the options.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::args::Cli;
use crate::model::exit_status::ExitStatus;
use crate::output::print;

/// The generators would also list the subcommands that are private.
fn public() -> Command {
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

pub fn completions(shell: Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public(), "slurmtop", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitStatus::Done)
}

/// One page, with a section for each subcommand.
pub fn man() -> Result<ExitStatus> {
    let (command, mut page) = (public().disable_help_subcommand(true), Vec::new());
    let man = Man::new(command.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        section("slurmtop", subcommand, &mut page)?;
    }
    let closing = Cli::command().get_after_help().map(ToString::to_string).unwrap_or_default();
    for (heading, lines) in closing.split("\n\n").filter_map(|part| part.split_once(":\n")) {
        let mut roff = Roff::new();
        roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        lines.lines().for_each(|line| _ = roff.text([roman(line.trim_start())]));
        roff.control("fi", []).to_writer(&mut page)?;
    }
    print(&String::from_utf8(page)?)?;
    Ok(ExitStatus::Done)
}

fn section(parent: &str, command: &Command, page: &mut Vec<u8>) -> Result<()> {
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
    command.get_subcommands().try_for_each(|inner| section(&name, inner, page))
}
