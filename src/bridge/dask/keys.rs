//! Throw-away TLS keys for one cluster. Whoever reaches an open scheduler can run code as its
//! owner.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::TempDir;

use crate::host::{journal, private};
use crate::launch::dask::TlsFiles;

/// Where a cluster's TLS keys come from.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Security {
    /// There are no keys, or they are the user's own files.
    Given,
    /// They are made for this cluster alone.
    Temporary,
    /// They are the user's own but only in memory, and workers need them as files.
    Held { ca: String, cert: String, key: String },
}

/// Key files, in a folder that only its owner can enter. It is removed when this is dropped.
pub struct Keys {
    _folder: TempDir,
    pub files: TlsFiles,
}

/// The texts of the three files, in PEM format.
struct PemTexts {
    ca: String,
    cert: String,
    key: String,
}

impl PemTexts {
    /// Makes one certificate that vouches for itself, for the scheduler, workers and clients.
    fn self_signed() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed(["dask-internal".to_owned()])?;
        Ok(Self {
            ca: made.cert.pem(),
            cert: made.cert.pem(),
            key: made.signing_key.serialize_pem(),
        })
    }
}

impl Keys {
    /// Writes the keys to a new folder in `parent`, or returns `None` if there are none to write.
    /// The workers' nodes must see `parent`, which is in the home folder by default.
    pub fn make(security: Security, parent: Option<PathBuf>) -> Result<Option<Self>> {
        let texts = match security {
            Security::Given => return Ok(None),
            Security::Held { ca, cert, key } => PemTexts { ca, cert, key },
            Security::Temporary => PemTexts::self_signed()?,
        };
        let parent = match parent {
            Some(parent) => parent,
            None => usual_parent()?,
        };
        let keys = Self::write(&texts, &parent)
            .with_context(|| format!("cannot keep TLS keys in {}", parent.display()))?;
        Ok(Some(keys))
    }

    fn write(texts: &PemTexts, parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("dask-").permissions(private).tempdir_in(parent)?;
        let files = TlsFiles {
            ca: write_private(folder.path(), "ca.pem", &texts.ca)?,
            cert: write_private(folder.path(), "cert.pem", &texts.cert)?,
            key: Some(write_private(folder.path(), "key.pem", &texts.key)?),
        };
        Ok(Self { _folder: folder, files })
    }
}

fn usual_parent() -> Result<PathBuf> {
    let parent = journal::state_folder()?.join("keys");
    private::create_folder(&parent)
        .with_context(|| format!("cannot keep TLS keys in {}", parent.display()))?;
    Ok(parent)
}

/// Writes a new file that only its owner can read, and returns its path.
fn write_private(folder: &Path, name: &str, text: &str) -> io::Result<PathBuf> {
    let path = folder.join(name);
    private::create_new(&path)?.write_all(text.as_bytes())?;
    Ok(path)
}
