//! What is each node doing?

use std::collections::HashMap;
use std::sync::Arc;

use super::{Chosen, Finding};
use crate::insight::load;
use crate::model::cluster::ClusterSettings;
use crate::model::filter::{Filter, Scope};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::node::Node;
use crate::query::readings::Readings;
use crate::query::store::PRIVATE_JOBS;
use crate::query::{Failure, Query};

/// Some nodes, and the jobs on them.
#[derive(Debug)]
pub struct NodeList {
    pub nodes: Chosen<Node>,
    /// Everyone's, if they could be read.
    jobs: Option<Arc<Listing<Job>>>,
}

impl NodeList {
    /// The ids of the running jobs, by the name of each node that they are on.
    pub fn jobs_by_node(&self) -> Option<HashMap<String, Vec<&JobId>>> {
        Some(load::jobs_by_node(&self.jobs.as_ref()?.rows))
    }
}

/// The nodes that a filter names or, if it describes jobs, those that run such jobs.
pub fn nodes(filter: &Filter, readings: &Readings<'_>) -> Result<Finding<NodeList>, Failure> {
    let listing = readings.shared::<Listing<Node>>(Query::Nodes);
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let jobs = readings.shared::<Listing<Job>>(Query::Jobs(Scope::Everyone));
    let listing = listing.map_err(|failure| failure.about("cannot list the nodes"))?;
    let unreadable = listing.unreadable();
    let mut nodes = Chosen::of(listing, |node| filter.chooses_node(node));
    if filter.describes_jobs() || filter.owner.is_named() {
        let jobs = jobs.clone().map_err(|failure| failure.about("cannot list the jobs"))?;
        let holding =
            load::jobs_by_node(jobs.rows.iter().filter(|job| filter.matches(job, readings.me)));
        nodes.retain(|node| holding.contains_key(node.name.as_str()));
    }
    let mut warnings = Vec::new();
    if let Err(failure) = &jobs {
        warnings.push(format!("cannot show all the jobs on the nodes: {failure}"));
    } else if settings.is_some_and(|site| site.private_jobs) {
        warnings.push(format!("cannot show all the jobs on the nodes: {PRIVATE_JOBS}"));
    }
    let mut finding = Finding { value: NodeList { nodes, jobs: jobs.ok() }, warnings };
    finding.warn_of_unreadable(unreadable, "scontrol");
    Ok(finding)
}
