//! When the user last had the dashboard of each cluster before them.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::{journal, private};
use crate::model::units::Timestamp;

/// Clusters may share a home.
fn file(cluster: &str) -> Result<PathBuf> {
    Ok(journal::state_folder()?.join(format!("looked-{}", cluster.replace('/', "_"))))
}

/// A file that is missing or half written tells of no look.
pub fn last(cluster: &str) -> Option<String> {
    Some(fs::read_to_string(file(cluster).ok()?).ok()?.trim().to_owned())
}

pub fn note(cluster: &str, time: Timestamp) -> Result<()> {
    private::create_folder(&journal::state_folder()?)?;
    Ok(private::create(&file(cluster)?)?.write_all(time.to_rfc3339().as_bytes())?)
}
