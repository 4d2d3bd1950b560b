//! Remembers what was launched: a folder for each run, and a file for each attempt.
//! Homes are on NFS and shared by several hosts, where neither appends nor locks are safe, so every
//! file has one writer, and an attempt is claimed by creating its file.

mod reader;
mod writer;

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

#[cfg(any(test, fuzzing))]
pub use self::reader::read;
pub use self::reader::{list, load};
pub use self::writer::{Attempt, create_run, header, keep_dask_report, keep_edits, keep_outcomes};
use super::debug_log::OrLog;
use super::private;
use super::system::process_start;

const DASK_FILE: &str = "dask.json";
const EDITS_PREFIX: &str = "edits-";
const OUTCOMES_PREFIX: &str = "outcomes-";

/// The folder of the user's state. It is closed to others on the way, since another version of
/// slurmtop may have left it open.
pub fn state_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("cannot find your home folder")?;
    let folder = folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("slurmtop");
    private::close_to_others(&folder).or_log("close the journals to others");
    Ok(folder)
}

/// The folder that holds a folder for each run.
pub fn root() -> Result<PathBuf> {
    Ok(state_folder()?.join("runs"))
}

pub fn is_run_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric())
}

pub fn new_id() -> String {
    let pick = |choices: &[u8]| char::from(choices[fastrand::usize(..choices.len())]);
    std::iter::once(pick(b"abcdefghjkmnpqrstuvwxyz"))
        .chain((0..5).map(|_| pick(b"23456789bcdfghjkmnpqrstvwxz")))
        .collect()
}

/// The name of this machine.
pub fn host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

fn attempt_file(number: u32) -> String {
    format!("attempt-{number}.jsonl")
}
