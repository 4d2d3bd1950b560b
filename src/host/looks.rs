//! Remembers when the user last looked at the dashboard of each cluster.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::{journal, private};
use crate::model::units::Timestamp;

/// Each cluster has a file of its own, since clusters may share a home.
fn file(cluster: &str) -> Result<PathBuf> {
    Ok(journal::state_folder()?.join(format!("looked-{}", cluster.replace('/', "_"))))
}

/// The time of the last look, as it was written. The caller parses it, since it may be half written.
pub fn last(cluster: &str) -> Option<String> {
    Some(fs::read_to_string(file(cluster).ok()?).ok()?.trim().to_owned())
}

pub fn note(cluster: &str, time: Timestamp) -> Result<()> {
    private::create_folder(&journal::state_folder()?)?;
    Ok(private::create(&file(cluster)?)?.write_all(time.to_rfc3339().as_bytes())?)
}
