//! A Jupyter server as a launch. Its job makes the token, so no script, comment or journal ever has it.

use std::path::{Path, PathBuf};

use crate::model::error::{BadRequest, bad_request};
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};

pub const DEFAULT_NAME: &str = "jupyter";
/// The programs that the job looks for.
pub const PROGRAMS: [&str; 2] = ["jupyter-lab", "jupyter-notebook"];
/// Names the folder, closed to others, that holds the server's token and its log.
const FOLDER_VARIABLE: &str = "SLURMTOP_SERVER";
const SCRIPT: &str = include_str!("jupyter.sh");

/// Makes the launch of a server with these resources.
pub fn launch(
    mut settings: LaunchSettings,
    folder: &Path,
) -> Result<(Work, LaunchSettings), BadRequest> {
    let is_several = settings.nodes > Some(1)
        || settings.tasks_per_node > Some(1)
        || settings.gpus_per_task.is_some();
    if is_several || settings.gpus.len() > 1 {
        return Err(one_task_only());
    }
    let folder = folder.display().to_string();
    settings.name.get_or_insert(DEFAULT_NAME.into());
    settings.nodes = Some(1);
    // A library in a notebook that finds RANK takes itself for one process of several.
    settings.no_ranks = true;
    settings.env.push(format!("{FOLDER_VARIABLE}={folder}"));
    settings.commands = vec![SCRIPT.lines().skip(1).collect::<Vec<_>>().join("\n")];
    Ok((Work::Line { logs: Some(folder.replace('%', "%%")) }, settings))
}

fn one_task_only() -> BadRequest {
    bad_request!(
        "a server is one task on one node; give one count of GPUs, and no more nodes or tasks"
    )
}

/// The server's folder, if the plan is that of a server.
pub fn folder_of(plan: &Plan) -> Option<PathBuf> {
    plan.settings.variables().find(|(name, _)| *name == FOLDER_VARIABLE)?.1.map(PathBuf::from)
}

/// Where a server listens, as its job has written it.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub job: u32,
    pub node: String,
    pub port: u16,
    pub token: String,
}

impl Address {
    /// Its words end up in a command line and in an address to click, so only plain ones will do.
    pub fn read(words: &[String]) -> Option<Self> {
        let [job, node, port, token] = words else { return None };
        let is_host = !node.starts_with('-')
            && node.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c));
        if !is_host || token.len() != 48 || !token.chars().all(|c| c.is_ascii_hexdigit()) {
            return None;
        }
        Some(Self {
            job: job.parse().ok()?,
            node: node.clone(),
            port: port.parse().ok()?,
            token: token.clone(),
        })
    }

    /// What `ssh -L` takes, to make it a port of the user's own machine.
    pub fn forward(&self, local_port: u16) -> String {
        let Self { node, port, .. } = self;
        if node.contains(':') {
            format!("{local_port}:[{node}]:{port}")
        } else {
            format!("{local_port}:{node}:{port}")
        }
    }

    pub fn url(&self, local_port: u16) -> String {
        format!("http://127.0.0.1:{local_port}/?token={}", self.token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<String> {
        let words: Vec<String> =
            line.replace("TOKEN", &"a1".repeat(24)).split(' ').map(String::from).collect();
        Some(Address::read(&words)?.forward(8888))
    }

    #[test]
    fn only_a_whole_and_plain_address_is_taken() {
        assert_eq!(read("7 r1n3 20001 TOKEN").unwrap(), "8888:r1n3:20001");
        assert_eq!(read("7 fd00::3 20001 TOKEN").unwrap(), "8888:[fd00::3]:20001");
        for line in
            ["7 r1n3 20001 a1a1", "7 $(id) 20001 TOKEN", "7 -oX 20001 TOKEN", "7 r1n3 70000 TOKEN"]
        {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
