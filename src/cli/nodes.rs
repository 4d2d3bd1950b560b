//! `slurmtop nodes`

use anyhow::{Result, anyhow};

use super::context::Context;
use crate::insight::load;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::{Filter, Scope};
use crate::output::json::{self, answers};
use crate::output::{Abilities, note, print, tables};
use crate::query::Query;
use crate::query::store::{PRIVATE_JOBS, Store};
use crate::text;

pub async fn run(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let (mut store, everyone) = (Store::default(), Query::Jobs(Scope::Everyone));
    context.source.fetch(&mut store, [Query::Nodes, Query::Settings, everyone.clone()]).await;
    let listing = store
        .nodes()
        .ok_or_else(|| anyhow!("cannot list the nodes: {}", store.why_missing(&Query::Nodes)))?;
    let jobs = store.jobs(&Scope::Everyone).map(|jobs| &jobs.rows);
    let mut nodes: Vec<_> = listing.rows.iter().filter(|node| filter.chooses_node(node)).collect();
    if filter.describes_jobs() || filter.owner.is_named() {
        let jobs =
            jobs.ok_or_else(|| anyhow!("cannot list the jobs: {}", store.why_missing(&everyone)))?;
        let holding =
            load::jobs_by_node(jobs.iter().filter(|job| filter.matches(job, &context.source.user)));
        nodes.retain(|node| holding.contains_key(node.name.as_str()));
    }
    if jobs.is_none() || store.hides_jobs() {
        note(&format!(
            "cannot show all the jobs on the nodes: {}",
            if jobs.is_some() { PRIVATE_JOBS } else { store.why_missing(&everyone) }
        ));
    }
    text::unreadable(listing.unreadable(), "scontrol").inspect(|message| note(message));
    let by_node = jobs.map(load::jobs_by_node);
    if context.json {
        let on = |name: &str| {
            by_node.as_ref().map(|by_node| by_node.get(name).map_or(&[][..], Vec::as_slice))
        };
        let nodes = nodes.iter().map(|node| answers::Node::new(node, on(&node.name))).collect();
        json::print(&answers::Nodes { nodes, unreadable_rows: listing.unreadable() })?;
    } else {
        print(&tables::nodes(&nodes, by_node.as_ref()).render(Abilities::detect()))?;
    }
    Ok(ExitStatus::Done)
}
