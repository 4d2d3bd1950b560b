//! The folders in which servers keep their tokens and their logs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::journal;

const ADDRESS: &str = "address";

/// Names a new one. It is within the state folder, which others cannot enter.
pub fn new_folder() -> Result<PathBuf> {
    Ok(journal::state_folder()?.join("servers").join(journal::new_id()))
}

/// The words that the server's job has written once it is up, and none before.
pub fn address(folder: &Path) -> Vec<String> {
    // NFS remembers that a name was missing until its folder is listed again.
    let is_there = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.file_name() == ADDRESS);
    if !is_there {
        return Vec::new();
    }
    fs::read_to_string(folder.join(ADDRESS))
        .unwrap_or_default()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}
