//! The error for a request that cannot be right, with what it blames as fields.

use std::fmt;
use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An option, a value or a file is at fault, so asking again will not help.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct BadRequest {
    pub message: String,
    /// The option at fault, if it is a single one, as it is typed but without its dashes.
    pub option: Option<String>,
    /// Where the fault is written, if it is in a file. It is shown before the message.
    pub place: Option<FilePlace>,
}

/// Makes a `BadRequest`, from the arguments of `format!`.
macro_rules! bad_request {
    ($($arguments:tt)*) => {
        $crate::model::error::BadRequest::from(format!($($arguments)*))
    };
}
pub(crate) use bad_request;

impl BadRequest {
    /// Blames one option, such as `gpus-per-task`.
    pub fn of_option(self, option: &str) -> Self {
        Self { option: Some(option.to_owned()), ..self }
    }

    /// Blames an option, unless a line of the file that it names is blamed already.
    pub fn or_option(self, option: &str) -> Self {
        if self.place.is_some() { self } else { self.of_option(option) }
    }

    /// Blames a line of a file, unless a nearer one is blamed already.
    pub fn at(self, place: impl Into<Option<FilePlace>>) -> Self {
        Self { place: self.place.or(place.into()), ..self }
    }

    /// Says what the message is about, as in `node "fit": ...`, and keeps the blame.
    pub fn about(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl From<String> for BadRequest {
    fn from(message: String) -> Self {
        Self { message, option: None, place: None }
    }
}

impl From<&str> for BadRequest {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for BadRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// A line of a file. Messages and journals both write it as `train.toml:12`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FilePlace {
    /// As the user named it.
    pub file: PathBuf,
    pub line: usize,
}

impl fmt::Display for FilePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

impl Serialize for FilePlace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FilePlace {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        let Some((file, line)) = text.rsplit_once(':') else {
            return Err(D::Error::custom("a place has no line"));
        };
        Ok(Self { file: file.into(), line: line.parse().map_err(D::Error::custom)? })
    }
}
