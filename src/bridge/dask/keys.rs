//! Throw-away TLS keys for one cluster. Whoever reaches an open scheduler can run code as its owner.

use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::TempDir;

use crate::host::journal;
use crate::launch::dask::TlsFiles;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Security {
    /// None, or the user's own files.
    Given,
    Temporary,
    /// The user's own, which are only in memory, and which workers need as files.
    Held {
        ca: String,
        cert: String,
        key: String,
    },
}

/// A folder that only its owner can enter, and that goes when this is dropped.
pub struct Keys {
    _folder: TempDir,
    pub files: TlsFiles,
}

impl Keys {
    /// The workers' nodes must see `parent`, which is in the home folder by default.
    pub fn make(security: Security, parent: Option<PathBuf>) -> Result<Option<Self>> {
        let [ca, cert, key] = match security {
            Security::Given => return Ok(None),
            Security::Held { ca, cert, key } => [ca, cert, key],
            Security::Temporary => {
                // One certificate vouches for itself, for the scheduler, the workers and the clients.
                let made = rcgen::generate_simple_self_signed(["dask-internal".to_owned()])?;
                [made.cert.pem(), made.cert.pem(), made.signing_key.serialize_pem()]
            }
        };
        let parent =
            parent.map_or_else(|| Ok(journal::state_folder()?.join("keys")), anyhow::Ok)?;
        let keep = || -> std::io::Result<Self> {
            fs::create_dir_all(&parent)?;
            let private = Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new()
                .prefix("dask-")
                .permissions(private)
                .tempdir_in(&parent)?;
            let write = |name, text: &str| write_private(folder.path(), name, text);
            let files = TlsFiles {
                ca: write("ca.pem", &ca)?,
                cert: write("cert.pem", &cert)?,
                key: Some(write("key.pem", &key)?),
            };
            Ok(Self { _folder: folder, files })
        };
        keep().map(Some).with_context(|| format!("cannot keep TLS keys in {}", parent.display()))
    }
}

fn write_private(folder: &Path, name: &str, text: &str) -> std::io::Result<PathBuf> {
    let path = folder.join(name);
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?
        .write_all(text.as_bytes())?;
    Ok(path)
}
