//! Builds the command line and environment that answer a query.

use serde::Deserialize;

use super::frame::Layout;
use super::{sacct, sinfo, squeue};
use crate::model::filter::Scope;
use crate::scheduler::Query;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Squeue,
    Sinfo,
    Sacct,
    Scontrol,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Squeue => "squeue",
            Self::Sinfo => "sinfo",
            Self::Sacct => "sacct",
            Self::Scontrol => "scontrol",
        }
    }
}

/// A release series: 22.05 is `Version(22, 5)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads what `squeue --version` prints, such as `slurm-wlm 22.05.8`.
    pub fn read(text: &str) -> Option<Self> {
        let line = text.lines().find(|line| line.starts_with("slurm"))?;
        let mut numbers = line.split(' ').nth(1)?.split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

/// The cluster that commands are aimed at.
#[derive(Debug, Clone, Default)]
pub struct Target {
    pub cluster: Option<String>,
    /// Also list partitions that are hidden, or closed to the user's groups.
    pub hidden_partitions: bool,
}

#[derive(Debug)]
pub struct Command {
    pub tool: Tool,
    pub args: Vec<String>,
    pub layout: Layout,
}

/// Times as epoch seconds, and array task lists uncut.
pub const POLL_ENVIRONMENT: [(&str, &str); 2] =
    [("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0")];

/// Whether the variable silently changes what a Slurm command prints or acts on.
pub fn is_filter_variable(name: &str) -> bool {
    name == "SLURM_CLUSTERS"
        || ["SQUEUE_", "SINFO_", "SACCT_", "SCONTROL_", "SCANCEL_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

pub fn tool(query: &Query) -> Tool {
    match query {
        Query::Jobs(_) | Query::Backlog => Tool::Squeue,
        Query::Partitions => Tool::Sinfo,
        Query::Outcomes(_) => Tool::Sacct,
        Query::Settings => Tool::Scontrol,
    }
}

pub fn depends_on_version(query: &Query) -> bool {
    matches!(query, Query::Jobs(_))
}

/// `nonce` must be letters that nobody could have put in a job name beforehand.
pub fn command(query: &Query, target: &Target, version: Option<Version>, nonce: &str) -> Command {
    let mut args: Vec<String> =
        target.cluster.iter().map(|name| format!("--clusters={name}")).collect();
    let mut push = |more: &[&str]| args.extend(more.iter().map(|&arg| arg.to_owned()));
    let layout = match query {
        Query::Jobs(scope) => {
            let layout = Layout::new(squeue::PLAIN, squeue::TEXT, nonce);
            // Without --all, the user's own jobs in a hidden partition are left out.
            push(&[
                "--noheader",
                "--all",
                "--noconvert",
                "--sort=i",
                every_state(version),
                &layout.format_option(),
            ]);
            match scope {
                Scope::Mine => push(&["--me"]),
                Scope::Users(_) => push(&[&format!("--user={}", query.argument())]),
                Scope::Jobs(_) => push(&[&format!("--jobs={}", query.argument())]),
                Scope::Everyone => {}
            }
            layout
        }
        Query::Backlog => {
            let layout = Layout::new(squeue::BACKLOG, &["Partition"], nonce);
            push(&["--noheader", "--all", "--sort=i", &layout.format_option()]);
            layout
        }
        Query::Partitions => {
            let layout = Layout::new(sinfo::PLAIN, &["Partition"], nonce);
            push(&["--noheader", "--noconvert", &layout.format_option()]);
            if target.hidden_partitions {
                push(&["--all"]);
            }
            layout
        }
        Query::Outcomes(_) => {
            let layout = Layout::new(&[], sacct::COLUMNS, nonce);
            push(&[
                "--noheader",
                "--parsable",
                "--noconvert",
                "--allocations",
                &format!("--jobs={}", query.argument()),
            ]);
            push(&[
                &format!("--delimiter={}", layout.token),
                &format!("--format={}", layout.columns.join(",")),
            ]);
            layout
        }
        Query::Settings => {
            push(&["show", "config"]);
            Layout::default()
        }
    };
    Command { tool: tool(query), args, layout }
}

/// Up to 21.08, `all` leaves out jobs that carry most state flags, such as a requeue hold.
fn every_state(version: Option<Version>) -> &'static str {
    if version.is_some_and(|version| version <= Version(21, 8)) {
        "--states=PD,R,S,CD,CA,F,TO,NF,PR,BF,DL,OOM,CG,CF,RV,SE,RQ,RH,RF,RS,SI,SO,ST"
    } else {
        "--states=all"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_any_packaging() {
        assert_eq!(Version::read("slurm-wlm 22.05.8\n"), Some(Version(22, 5)));
        assert_eq!(Version::read("Welcome\nslurm 25.11.0-0rc1\n"), Some(Version(25, 11)));
        assert_eq!(Version::read("usage: squeue"), None);
    }

    #[test]
    fn old_releases_are_asked_for_each_state_by_name() {
        let args = |version| {
            command(&Query::Jobs(Scope::Mine), &Target::default(), version, "x").args.join(" ")
        };
        assert!(args(Some(Version(20, 11))).contains(",RH,"));
        assert!(args(Some(Version(22, 5))).contains("--states=all"));
    }

    #[test]
    fn every_tool_is_aimed_at_the_chosen_cluster() {
        let target = Target { cluster: Some("north".into()), ..Target::default() };
        for query in [
            Query::Jobs(Scope::Mine),
            Query::Backlog,
            Query::Partitions,
            Query::Outcomes(vec![1]),
            Query::Settings,
        ] {
            assert_eq!(command(&query, &target, None, "x").args[0], "--clusters=north");
        }
    }
}
