//! Paths and arguments in JSON, which has no strings but UTF-8.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

/// A string, or else a list of its bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SentText {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&OsStr> for SentText {
    fn from(text: &OsStr) -> Self {
        match text.to_str() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Bytes(text.as_bytes().to_vec()),
        }
    }
}

impl From<SentText> for OsString {
    fn from(sent: SentText) -> Self {
        match sent {
            SentText::Text(text) => text.into(),
            SentText::Bytes(bytes) => Self::from_vec(bytes),
        }
    }
}

/// For `#[serde(with)]` on a path.
pub mod path {
    use std::path::{Path, PathBuf};

    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        SentText::from(path.as_os_str()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        Ok(OsString::from(SentText::deserialize(from)?).into())
    }
}
