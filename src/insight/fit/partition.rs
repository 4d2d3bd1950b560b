//! Judges a request in one partition: by its rules, then its nodes, then the jobs that wait.

use super::admission::Admission;
use super::footprint::Footprint;
use super::{Fit, FitVerdict, Ruling, Surveyor, gpu_room};
use crate::model::cluster::Backlog;
use crate::model::interned::Interned;
use crate::model::node::{Node, NodeState};
use crate::model::policy::PartitionRules;
use crate::model::request::ResourceRequest;
use crate::text::plural;

/// A request's fit in a partition, and whether the user may use that partition at all.
pub struct Assessment {
    pub fit: Fit,
    is_open: bool,
}

impl Assessment {
    /// Whether the user can reach the node through this partition.
    pub fn offers(&self, node: &Node) -> bool {
        self.is_open && node.is_in(&self.fit.partition)
    }
}

impl Surveyor<'_> {
    pub fn assess(&self, request: &ResourceRequest, rules: &PartitionRules) -> Assessment {
        let members: Vec<&Node> =
            self.nodes.iter().filter(|node| node.is_in(&rules.name)).collect();
        let footprint = Footprint::new(request, rules, self.settings, &members);
        let roomy: Vec<&Node> =
            members.iter().copied().filter(|node| footprint.fits_now(node)).collect();
        let admission = self.admission(&footprint, rules);
        let is_open = matches!(admission, Admission::Open(_));
        let (ruling, needs) = match admission {
            Admission::Closed(why) => (Ruling::new(FitVerdict::Never, why), Vec::new()),
            Admission::Open(way) => (self.rule(&footprint, way.limit, &members, &roomy), way.needs),
        };
        let fit = Fit {
            partition: rules.name.clone(),
            verdict: ruling.verdict,
            reason: ruling.reason,
            nodes_with_room: roomy.len(),
            gpus: gpu_room(members.iter().copied()),
            free_cpus: free_cpus(&members),
            contenders: self.backlog.map(|backlog| backlog.contending_in(&rules.name)),
            needs: if ruling.verdict == FitVerdict::Never { Vec::new() } else { needs },
        };
        Assessment { fit, is_open }
    }

    /// Rules on a partition that is open to the user. `roomy` are its `members` that have room now.
    fn rule(
        &self,
        footprint: &Footprint<'_>,
        limit: Option<Ruling>,
        members: &[&Node],
        roomy: &[&Node],
    ) -> Ruling {
        if let Some(why) = footprint.why_never(members) {
            return Ruling::new(FitVerdict::Never, why);
        }
        if let Some(limit) = limit {
            return limit;
        }
        if roomy.len() < footprint.nodes as usize {
            return Ruling::new(FitVerdict::Full, footprint.shortage(members, roomy.len()));
        }
        self.competition(footprint, roomy)
    }

    /// Rules on whether the job would get the room that there is, ahead of those that wait.
    fn competition(&self, footprint: &Footprint<'_>, roomy: &[&Node]) -> Ruling {
        let room = format!("room on {}", plural(roomy.len() as u64, "node"));
        let Some(backlog) = self.backlog else {
            return Ruling::new(FitVerdict::Now, format!("{room}, unless others wait for it"));
        };
        let unwanted = roomy.iter().filter(|node| wanted_by(node, backlog).next().is_none());
        if unwanted.count() >= footprint.nodes as usize {
            return Ruling::new(FitVerdict::Now, room);
        }
        let mut rivals: Vec<&Interned> =
            roomy.iter().flat_map(|node| wanted_by(node, backlog)).collect();
        rivals.sort_unstable();
        rivals.dedup();
        let waiting =
            plural(rivals.iter().map(|name| backlog.contending_in(name)).sum(), "waiting job");
        let now = self.readings.now;
        // `None` sorts first, so one partition without an estimate leaves none for them all.
        let earliest = rivals.iter().map(|name| backlog.earliest_start_in(name)).min().flatten();
        let Some(earliest) = earliest.filter(|earliest| *earliest > now) else {
            return Ruling::new(FitVerdict::Queue, format!("{room}, but behind {waiting}"));
        };
        let due = self.readings.zone.brief(earliest, now);
        if footprint.request.time.is_some_and(|time| now + time <= earliest) {
            let reason = format!("{room}, until about {due}, ahead of {waiting}");
            return Ruling::new(FitVerdict::Backfill, reason);
        }
        let reason = format!("{room}, but behind {waiting} unless it ends by about {due}");
        Ruling::new(FitVerdict::Queue, reason)
    }
}

/// Lists the node's partitions in which jobs wait for room. Any of those jobs may get the node.
fn wanted_by<'a>(node: &'a Node, backlog: &Backlog) -> impl Iterator<Item = &'a Interned> {
    node.partitions.iter().filter(|name| backlog.contending_in(name) > 0)
}

fn free_cpus(nodes: &[&Node]) -> u64 {
    nodes
        .iter()
        .filter(|node| node.state != NodeState::Unavailable)
        .map(|node| u64::from(node.cpus.saturating_sub(node.cpus_used)))
        .sum()
}
