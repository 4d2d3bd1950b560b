//! `slurmtop logs --paths`

use anyhow::Result;

use super::LogsArgs;
use crate::host::logs::search;
use crate::model::exit_status::ExitStatus;
use crate::output::json::{self, answers};
use crate::output::print;
use crate::text::printable;

pub fn list(args: &LogsArgs, as_json: bool) -> Result<ExitStatus> {
    let files = search::find(args.name.as_deref(), args.contains.as_deref())?;
    let ending = |endings: &[&str]| -> Vec<String> {
        files
            .iter()
            .filter(|file| endings.iter().any(|ending| file.ends_with(ending)))
            .cloned()
            .collect()
    };
    if as_json {
        json::print(&answers::LogPaths {
            stdout: ending(&[".out"]),
            stderr: if args.with_err { Some(ending(&[".err"])) } else { None },
        })?;
    } else {
        let paths = ending(if args.with_err { &[".out", ".err"] } else { &[".out"] });
        print(&paths.iter().map(|path| format!("{}\n", printable(path))).collect::<String>())?;
    }
    Ok(ExitStatus::Done)
}
