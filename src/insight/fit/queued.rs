//! Lays a job that already waits out on the nodes, to see what keeps it from them.

use super::Surveyor;
use super::calendar::Closure;
use super::footprint::{CountedNodes, Footprint, NodeSlot};
use super::partition::open_slots;
use super::requested::{demand_of, likely_demand_of};
use crate::insight::limits::{self, Claim, Terms};
use crate::insight::reservations;
use crate::model::cluster::ClusterSettings;
use crate::model::demand::{Demand, Holding};
use crate::model::job::{Job, Resources};
use crate::model::node::Node;
use crate::model::policy::{Access, GpuDefaults, PartitionRules};
use crate::model::reservation::Reservation;
use crate::model::units::Limit;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::text::plural;

/// A waiting job in one of its partitions.
pub struct Queued<'a> {
    job: &'a Job,
    rules: &'a PartitionRules,
    demand: Demand,
    readings: &'a Readings<'a>,
}

impl<'a> Queued<'a> {
    pub fn new(job: &'a Job, rules: &'a PartitionRules, readings: &'a Readings<'a>) -> Self {
        Self { job, rules, demand: demand_of(job, readings), readings }
    }

    /// The same job with the partition's defaults for its GPUs, if it may be given any.
    pub fn with_gpu_defaults(&self) -> Option<Self> {
        let settings = self.readings.need::<ClusterSettings>(Query::Settings)?;
        let none = GpuDefaults::default();
        if self.job.resources.gpus <= Some(0)
            || (self.rules.gpu_defaults == none && settings.gpu_defaults == none)
        {
            return None;
        }
        let demand =
            Demand { holding: self.demand.holding, ..likely_demand_of(self.job, self.readings) };
        if demand == self.demand { None } else { Some(Self { demand, ..*self }) }
    }

    /// What limits would count it with on whole nodes.
    pub fn claim_of_whole_nodes(&self) -> Claim {
        Self { demand: Demand { holding: Holding::Whole, ..self.demand.clone() }, ..*self }.claim()
    }

    /// Gives `None` where the nodes have not been read.
    fn footprint(&self) -> Option<Footprint<'a>> {
        self.footprint_of(self.demand.clone())
    }

    fn footprint_of(&self, demand: Demand) -> Option<Footprint<'a>> {
        let nodes = self.readings.rows::<Node>(Query::Nodes)?;
        let members = nodes.iter().filter(|node| node.is_in(&self.rules.name)).collect();
        let settings = self.readings.need::<ClusterSettings>(Query::Settings);
        Some(Footprint::new(demand, self.rules, settings, members))
    }

    /// Lays the job out, and then reads the reservations. Those are not asked for until the nodes
    /// have been read.
    fn laid_out(&self) -> Option<(Surveyor<'a>, Footprint<'a>)> {
        let footprint = self.footprint()?;
        Some((Surveyor::new(self.readings).ok()?, footprint))
    }

    /// The least that limits would count it with. The queue shows what it asks for, and Slurm counts
    /// what it would be given, such as whole nodes.
    pub fn claim(&self) -> Claim {
        self.claim_on(CountedNodes::Cheapest)
    }

    /// What limits would count it with on the largest nodes that Slurm could pick.
    pub fn dearest_claim(&self) -> Claim {
        self.claim_on(CountedNodes::Dearest)
    }

    fn claim_on(&self, choice: CountedNodes) -> Claim {
        let asked = &self.job.resources;
        let settings = self.readings.need::<ClusterSettings>(Query::Settings);
        let mut resources = asked.clone();
        // For a job that takes whole nodes' memory, the queue shows that of some node which may not suit it.
        if self.demand.memory.is_none()
            || settings.is_some_and(|settings| !settings.schedules_memory)
        {
            resources.memory = None;
        }
        let mut is_exact = self
            .job
            .reason
            .as_ref()
            .is_some_and(|reason| reason.is_limit() || reason.blames_partition());
        if let Some(footprint) = self.footprint() {
            let given = footprint.claim(&footprint.slots, choice);
            is_exact |= given.is_exact && asked.nodes == Some(1);
            resources = Resources {
                cpus: asked.cpus.max(given.resources.cpus),
                gpus: asked.gpus.max(given.resources.gpus),
                memory: resources.memory.max(given.resources.memory),
                ..resources
            };
        }
        Claim {
            is_exact,
            is_queued: true,
            time: self.job.time_limit,
            least_time: self.demand.least_time,
            ..Claim::new(resources, self.rules, settings)
        }
    }

    fn time(&self) -> Limit {
        self.demand.least_time.map_or(self.job.time_limit, Limit::Of)
    }

    pub fn own_reservation(&self) -> Option<&'a Reservation> {
        let name = self.demand.reservation.as_ref()?;
        reservations::all(self.readings)?.into_iter().find(|each| each.name == *name)
    }

    /// Finds the reservation that keeps it from starting, whatever other jobs do.
    pub fn closure(&self) -> Option<Closure<'a>> {
        let (surveyor, footprint) = self.laid_out()?;
        let calendar = surveyor.calendar(self.own_reservation(), self.time());
        calendar.closure(&footprint, &open_slots(&footprint, &calendar), |_| 0)
    }

    /// Finds the reservation that holds the nodes which would otherwise have room for it now.
    pub fn closure_of_room(&self) -> Option<Closure<'a>> {
        let (surveyor, footprint) = self.laid_out()?;
        let calendar = surveyor.calendar(self.own_reservation(), self.time());
        let mut slots = open_slots(&footprint, &calendar);
        slots.retain(|slot| surveyor.has_room(&footprint, slot));
        calendar.closure(&footprint, &slots, |node| node.cpus_used)
    }

    /// Finds a reservation of its owner's that it does not name, and that has room for it now.
    pub fn forgotten_reservation(&self) -> Option<&'a Reservation> {
        if self.demand.reservation.is_some() {
            return None;
        }
        let (surveyor, footprint) = self.laid_out()?;
        let has_room = |own: &'a Reservation| {
            let calendar = surveyor.calendar(Some(own), self.time());
            let fits = |slot: &&NodeSlot<'_>| {
                surveyor.has_room(&footprint, slot) && calendar.blocker(slot, 0).is_none()
            };
            open_slots(&footprint, &calendar).iter().filter(fits).count() >= footprint.nodes()
        };
        let admits = |own| {
            reservations::admits(
                own,
                &Terms::of_job(self.job, self.rules, self.readings),
                self.readings,
            )
        };
        surveyor
            .reservations
            .iter()
            .copied()
            .find(|own| own.is_active(self.readings.now) && has_room(own) && admits(own))
    }

    /// Says why the partition does not admit the job's account or QoS, if that is sure.
    pub fn not_admitted(&self) -> Option<String> {
        let PartitionRules { name, accounts, qos, .. } = self.rules;
        if let Some(own) = self.job.qos.as_ref().filter(|own| !qos.admits(own)) {
            return Some(format!("partition {name} does not admit QoS {own}"));
        }
        let account = self.job.account.as_ref()?;
        let settings = self.readings.need::<ClusterSettings>(Query::Settings)?;
        let mut lineage = vec![account.as_str()];
        if *accounts != Access::All && settings.admits_sub_accounts {
            lineage = limits::lineage(
                account,
                self.readings.rows(Query::GroupLimits(self.job.user.to_string()))?,
            );
        }
        let is_unsure = settings.admits_sub_accounts && lineage.len() == 1;
        if is_unsure || accounts.admits_lineage(&lineage) {
            return None;
        }
        Some(format!("partition {name} does not admit the account {account}"))
    }

    /// Says that the job's reservation has too few nodes in the partition, if that rules it out.
    pub fn outside_reservation(&self) -> Option<String> {
        let own = self.own_reservation()?;
        if own.is_flexible || own.takes_any_nodes || own.node_list.is_none() {
            return None;
        }
        let partition = &self.rules.name;
        let nodes = self.readings.rows::<Node>(Query::Nodes)?;
        let is_in_both = |node: &&Node| node.is_in(partition) && own.nodes.contains(&node.name);
        let reserved = nodes.iter().filter(is_in_both).count();
        let footprint = self.footprint()?;
        if reserved + footprint.hidden_nodes() >= footprint.nodes() {
            return None;
        }
        Some(format!(
            "it needs {}, and its reservation {} has {reserved} in partition {partition}",
            plural(footprint.nodes() as u64, "node"),
            own.name
        ))
    }

    /// Says why the partition's nodes could not hold it even if they were empty, if that is so.
    pub fn too_large(&self) -> Option<String> {
        // A job may be spread unevenly, but then some node has at least the even share.
        let even = self.footprint()?;
        if even.slots.len() + even.hidden_nodes() == 0 {
            return Some(even.why_too_large());
        }
        // Every node has a CPU, one of its GPUs if it has any, and what it asks of each.
        let mut least = Demand { cpus_per_task: Some(1), ..self.demand.clone() };
        for gpus in &mut least.gpus {
            gpus.per_node = gpus.per_node.min(1);
        }
        let each = self.footprint_of(least)?;
        if each.slots.len() + each.hidden_nodes() < each.nodes() {
            return Some(each.why_too_large());
        }
        None
    }
}
