//! The content of a batch script.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

/// A script's bytes, which need not be UTF-8: to `sbatch` and the shell, they have no encoding.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct ScriptText(Vec<u8>);

impl ScriptText {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The script to read or to show, with any bytes that are not UTF-8 replaced.
    pub fn to_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl From<Vec<u8>> for ScriptText {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<String> for ScriptText {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

/// A script in a journal. A version that knows only text cannot read the other form, and so cannot
/// retry the script with its bytes changed.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes { base64: String },
}

impl From<ScriptText> for Stored {
    fn from(script: ScriptText) -> Self {
        match String::from_utf8(script.0) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Bytes { base64: BASE64_STANDARD.encode(error.as_bytes()) },
        }
    }
}

impl TryFrom<Stored> for ScriptText {
    type Error = base64::DecodeError;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        match stored {
            Stored::Text(text) => Ok(text.into()),
            Stored::Bytes { base64 } => Ok(BASE64_STANDARD.decode(base64)?.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_stored_as_a_string_and_other_bytes_survive() {
        for (bytes, json) in [("#!é".as_bytes(), r##""#!é""##), (b"#!\xe9", r#"{"base64":"IyHp"}"#)]
        {
            let script = ScriptText::from(bytes.to_vec());
            assert_eq!(serde_json::to_string(&script).unwrap(), json);
            assert_eq!(serde_json::from_str::<ScriptText>(json).unwrap(), script);
        }
    }
}
