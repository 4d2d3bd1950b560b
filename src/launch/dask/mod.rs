//! The scripts and commands that start Dask's workers. Dask computes and schedules; this only sizes.

pub mod allocation;
pub mod job;
pub mod size;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bash::{leading_name, quote};
use crate::model::error::BadRequest;

/// The mark that stands for a worker job's number in its script. No option can hold it.
pub const NUMBER: &str = "\u{1}";

/// How workers reach the scheduler.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Contact {
    pub address: String,
    pub tls: Option<TlsFiles>,
}

/// The files with which workers and the scheduler prove who they are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TlsFiles {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: Option<PathBuf>,
}

/// A worker's HTTP port is open even with no dashboard, and has no password.
const ON_LOOPBACK: &str = "--dashboard-address 127.0.0.1:0";
const WORKER_MODULE: &str = "distributed.cli.dask_worker";

impl Contact {
    fn tls_options(&self) -> Vec<String> {
        let Some(TlsFiles { ca, cert, key }) = &self.tls else { return Vec::new() };
        let option = |name: &str, file: &Path| {
            format!("--tls-{name} {}", quote(file.as_os_str().as_encoded_bytes()))
        };
        let mut options = vec![option("ca-file", ca), option("cert", cert)];
        if let Some(key) = key {
            options.push(option("key", key));
        }
        options
    }
}

/// Blames one of Dask's parameters. Python spells it with `_`, and the command line with `-`.
fn blame(parameter: &str, problem: impl Into<BadRequest>) -> BadRequest {
    problem.into().of_option(&parameter.replace('_', "-"))
}

/// Blames a parameter for a value that cannot be read, and names it in the message.
fn blame_value(parameter: &str, problem: BadRequest) -> BadRequest {
    blame(parameter, problem.about(parameter))
}

/// Adds `--name value` to a worker's command, if there is a value.
fn push_quoted(words: &mut Vec<String>, name: &str, value: Option<&str>) {
    if let Some(value) = value {
        words.push(format!("--{name} {}", quote(value)));
    }
}

/// Quotes a folder as one word, in which only variables such as `$TMPDIR` are expanded, on the node.
fn folder_word(folder: &str) -> String {
    let mut word = String::new();
    let mut rest = folder;
    while let Some((before, after)) = rest.split_once('$') {
        if !before.is_empty() {
            word += &quote(before);
        }
        if let Some((name, tail)) = variable_name(after) {
            word += &format!("\"${name}\"");
            rest = tail;
        } else {
            word += "'$'";
            rest = after;
        }
    }
    if !rest.is_empty() {
        word += &quote(rest);
    }
    word
}

/// Reads the `NAME` or `{NAME}` that follows a `$`. Returns the name, and the text after it.
fn variable_name(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{').unwrap_or(text);
    let (name, tail) = inner.split_at(leading_name(inner).len());
    if name.is_empty() {
        return None;
    }
    if text.starts_with('{') { Some((name, tail.strip_prefix('}')?)) } else { Some((name, tail)) }
}

/// Splits cores into processes as Dask does: up to 4 get one each, and more get the smallest
/// divisor that is at least their square root.
fn usual_processes(cores: u32) -> u32 {
    let suits = |count: &u32| cores.is_multiple_of(*count) && *count >= cores / count;
    if cores <= 4 { cores } else { (1..=cores).find(suits).unwrap_or(cores) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_split_as_dask_splits_them() {
        assert_eq!(
            [3, 4, 6, 7, 8, 24, 36, 40, 128].map(usual_processes),
            [3, 4, 3, 7, 4, 6, 6, 8, 16]
        );
    }

    #[test]
    fn a_folder_expands_variables_and_nothing_else() {
        assert_eq!(folder_word("$TMPDIR/a b/${USER}x"), r#""$TMPDIR"'/a b/'"$USER"x"#);
        assert_eq!(folder_word("$(rm x)${y:-`z`}"), "'$''(rm x)''$''{y:-`z`}'");
    }
}
