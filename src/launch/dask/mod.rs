//! The scripts and commands that start Dask's workers. Dask computes and schedules; this only sizes.

pub mod allocation;
pub mod job;
pub mod size;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::bash::quote;

/// No option can hold it.
pub const NUMBER: &str = "\u{1}";

/// How workers reach the scheduler.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Contact {
    pub address: String,
    pub tls: Option<TlsFiles>,
}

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
        let files = [("ca-file", Some(ca)), ("cert", Some(cert)), ("key", key.as_ref())];
        let option = |(name, file): (&str, Option<&PathBuf>)| {
            Some(format!("--tls-{name} {}", quote(file?.as_os_str().as_encoded_bytes())))
        };
        files.into_iter().filter_map(option).collect()
    }
}

/// One word, in which only variables such as `$TMPDIR` are expanded, on the node.
fn folder_word(folder: &str) -> String {
    let (mut word, mut rest) = (String::new(), folder);
    while let Some((before, after)) = rest.split_once('$') {
        let braced = after.strip_prefix('{');
        let name = braced.unwrap_or(after);
        let length =
            name.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(name.len());
        let tail =
            if braced.is_some() { name[length..].strip_prefix('}') } else { Some(&name[length..]) };
        word.extend((!before.is_empty()).then(|| quote(before)));
        match tail.filter(|_| length > 0) {
            Some(tail) => (word, rest) = (format!("{word}\"${}\"", &name[..length]), tail),
            None => (word, rest) = (word + "'$'", after),
        }
    }
    word + &if rest.is_empty() { String::new() } else { quote(rest) }
}

/// Dask's own way of splitting cores into processes: up to 4 get one each, and more get the
/// smallest divisor that is at least their square root.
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
