//! Which jobs the user asked about. One filter serves the dashboard, tables and waiting.

use std::collections::HashSet;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::cluster::User;
use super::hostlist::Hostlist;
use super::id::JobId;
use super::identity::KnownJobs;
use super::job::Job;
use super::node::{Node, NodeGroup};
use super::state::JobState;

/// A choice of jobs. Within a list, any entry may match. Every list that is not empty must match.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub owner: Owner,
    pub names: Vec<NamePattern>,
    pub partitions: Vec<String>,
    pub states: States,
    pub accounts: Vec<String>,
    pub qos: Vec<String>,
    pub ids: Vec<JobId>,
    /// The jobs of the run whose ids these are, if they are a run's. Other jobs may have them by now.
    pub run: Option<Arc<KnownJobs>>,
    pub nodes: Option<Hostlist>,
}

/// Whose jobs are wanted.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum Owner {
    /// Nobody was named, which means the user.
    #[default]
    Unspecified,
    Me,
    /// Names or numeric ids.
    Users(Vec<String>),
    Everyone,
}

/// Which states are wanted.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum States {
    /// None were named. A table then leaves out finished jobs, as `squeue` does.
    #[default]
    Unspecified,
    All,
    Only(Vec<JobState>),
}

/// The part of the queue to ask the controller for.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Mine,
    Users(Vec<String>),
    Jobs(Vec<JobId>),
    Everyone,
}

/// A pattern for the names of jobs.
#[derive(Debug, Clone)]
pub struct NamePattern {
    text: String,
    rule: NameMatch,
    /// It was cut at the commas from this, which may be a name itself.
    whole: Option<Box<NamePattern>>,
}

/// How a pattern is compared with a name. The text that it holds is in lower case.
#[derive(Debug, Clone)]
enum NameMatch {
    Contains(String),
    Wildcard(WildMatch),
    Exact,
}

impl NamePattern {
    /// Matches any name that contains the text, or with `*` or `?` the whole name, in any case.
    pub fn loose(text: &str) -> Self {
        let lower = text.to_lowercase();
        let rule = if text.contains(['*', '?']) {
            NameMatch::Wildcard(WildMatch::new(&lower))
        } else {
            NameMatch::Contains(lower)
        };
        Self { text: text.to_owned(), rule, whole: None }
    }

    pub fn exact(text: &str) -> Self {
        Self { text: text.to_owned(), rule: NameMatch::Exact, whole: None }
    }

    /// Notes that it is one item of `whole`, a list with commas.
    pub fn cut_from(self, whole: Self) -> Self {
        Self { whole: Some(Box::new(whole)), ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.rule {
            NameMatch::Contains(text) => {
                CompactString::from_str_to_lowercase(name).contains(text.as_str())
            }
            NameMatch::Wildcard(pattern) => {
                pattern.matches(&CompactString::from_str_to_lowercase(name))
            }
            NameMatch::Exact => name == self.text,
        }
    }
}

impl Owner {
    pub fn is_named(&self) -> bool {
        matches!(self, Self::Me | Self::Users(_))
    }

    pub fn owns(&self, job: &Job, me: &User) -> bool {
        match self {
            // Some releases of squeue mix up the names of users, but never their ids.
            Self::Unspecified | Self::Me => job.uid == Some(me.uid),
            Self::Users(users) => users.iter().any(|user| {
                job.user == *user
                    || (*user == me.name && job.uid == Some(me.uid))
                    || user.parse().is_ok_and(|uid| job.uid == Some(uid))
            }),
            Self::Everyone => true,
        }
    }
}

impl States {
    fn allows(&self, state: &JobState) -> bool {
        match self {
            Self::Unspecified | Self::All => true,
            Self::Only(states) => states.contains(state),
        }
    }
}

impl Filter {
    pub fn matches(&self, job: &Job, me: &User) -> bool {
        self.owner.owns(job, me)
            && empty_or_any(&self.names, |pattern| pattern.matches(&job.name))
            && empty_or_any(&self.partitions, |name| job.partitions().any(|own| own == name))
            && allows_name(&self.accounts, job.account.as_deref())
            && allows_name(&self.qos, job.qos.as_deref())
            && self.states.allows(&job.state)
            && (self.ids.is_empty() || job.named_by(&self.ids).is_some())
            && self.allows_hosts_of(job)
            && self.allows_identity_of(job)
    }

    /// Whether the job is one of the run's, if the filter is for a run.
    pub fn allows_identity_of(&self, job: &Job) -> bool {
        self.run.as_ref().is_none_or(|run| run.has(job))
    }

    /// Settles what a name with commas means: itself if one of `jobs` has it, and otherwise a list.
    pub fn among<'a>(&self, jobs: impl IntoIterator<Item = &'a Job> + Clone, me: &User) -> Self {
        let is_a_name = |whole: &NamePattern| {
            jobs.clone().into_iter().any(|job| self.owner.owns(job, me) && whole.matches(&job.name))
        };
        let mut filter = self.clone();
        filter.names.retain(|name| !name.whole.as_deref().is_some_and(is_a_name));
        filter
    }

    fn allows_hosts_of(&self, job: &Job) -> bool {
        let Some(nodes) = &self.nodes else { return true };
        job.hosts().is_some_and(|hosts| hosts.intersects(nodes))
    }

    pub fn chooses_node(&self, node: &Node) -> bool {
        empty_or_any(&self.partitions, |name| node.is_in(name))
            && self.nodes.as_ref().is_none_or(|nodes| nodes.contains(&node.name))
    }

    /// The same filter, but for everyone's jobs unless it names an owner. Views that compare users
    /// would make no sense with only the user's own.
    pub fn of_everyone_by_default(&self) -> Self {
        let mut filter = self.clone();
        if !filter.owner.is_named() {
            filter.owner = Owner::Everyone;
        }
        filter
    }

    /// The groups of those partitions that are named, and that hold one of the named nodes.
    pub fn partitions_of<'a>(&self, groups: &'a [NodeGroup]) -> Vec<&'a NodeGroup> {
        let holds_node = |group: &&NodeGroup| {
            self.nodes.as_ref().is_none_or(|nodes| nodes.intersects(&group.hosts))
        };
        let holders: HashSet<&str> =
            groups.iter().filter(holds_node).map(|group| group.partition.name.as_str()).collect();
        let chosen = |name: &str| {
            holders.contains(name) && empty_or_any(&self.partitions, |wanted| wanted == name)
        };
        groups.iter().filter(|group| chosen(&group.partition.name)).collect()
    }

    /// Whether it picks jobs by something other than their owner and their place.
    pub fn describes_jobs(&self) -> bool {
        !self.names.is_empty()
            || !self.accounts.is_empty()
            || !self.qos.is_empty()
            || !self.ids.is_empty()
            || matches!(self.states, States::Only(_))
    }

    /// Whether it picks jobs by anything but their owner.
    pub fn narrows(&self) -> bool {
        self.describes_jobs() || !self.partitions.is_empty() || self.nodes.is_some()
    }

    /// Whether a table should list jobs that have ended but are still in the queue.
    pub fn asks_for_finished(&self) -> bool {
        self.states != States::Unspecified || !self.ids.is_empty()
    }

    /// The smallest part of the queue that holds every match.
    pub fn scope(&self) -> Scope {
        // Asking for several ids makes the controller send everyone's jobs.
        if self.run.is_some() {
            return Scope::Mine;
        }
        if !self.ids.is_empty() {
            return Scope::Jobs(self.ids.clone());
        }
        match &self.owner {
            Owner::Unspecified | Owner::Me => Scope::Mine,
            Owner::Users(users) => Scope::Users(users.clone()),
            Owner::Everyone => Scope::Everyone,
        }
    }
}

/// Whether an account or a QoS is among those wanted, in any case. An empty list allows all.
fn allows_name(wanted: &[String], name: Option<&str>) -> bool {
    empty_or_any(wanted, |wanted| name.is_some_and(|name| name.eq_ignore_ascii_case(wanted)))
}

fn empty_or_any<T>(choices: &[T], accepts: impl Fn(&T) -> bool) -> bool {
    choices.is_empty() || choices.iter().any(accepts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{alice, job};

    #[test]
    fn a_name_matches_as_text_pattern_or_whole() {
        assert!(NamePattern::loose("imagenet").matches("Big_ImageNet_r50"));
        assert!(NamePattern::loose("ÉTÉ").matches("un été"));
        assert!(NamePattern::loose("run?").matches("Run1"));
        assert!(!NamePattern::loose("run?").matches("run10"));
        assert!(NamePattern::loose("a[1]*").matches("a[1]/b\nc"));
        assert!(!NamePattern::exact("run1").matches("run10"));
        assert!(!NamePattern::exact("run*").matches("run1"));
    }

    #[test]
    fn a_job_that_waits_in_two_partitions_matches_either() {
        let job = Job { partition: "gpu,gpu_long".into(), ..job("1", "PD") };
        let matches = |name: &str| {
            Filter { partitions: vec![name.into()], ..Filter::default() }.matches(&job, &alice())
        };
        assert!(matches("gpu") && matches("gpu_long"));
        assert!(!matches("gpu_"));
    }

    #[test]
    fn own_jobs_are_known_by_uid_not_by_name() {
        let namesake = Job { uid: Some(alice().uid + 65_536), ..job("1", "R") };
        assert!(!Filter::default().matches(&namesake, &alice()));
    }

    #[test]
    fn a_task_is_found_by_array_id_task_id_or_raw_id() {
        let task = Job { raw_id: 57, ..job("50_3", "R") };
        let matches = |id: &str| {
            Filter { ids: vec![id.parse().unwrap()], ..Filter::default() }.matches(&task, &alice())
        };
        assert!(matches("50") && matches("50_3") && matches("50_[2-4]") && matches("57"));
        assert!(!matches("50_4") && !matches("57_3") && !matches("5"));
    }
}
