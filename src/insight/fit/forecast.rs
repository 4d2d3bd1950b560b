//! What would become of a job that is about to be launched, by the rules that can be read.

use super::admission::{WayIn, Ways};
use super::footprint::{Footprint, Grant};
use super::{FitVerdict, Grounds, Ruling, Surveyor, spread_evenly};
use crate::insight::budgets::{self, Budget};
use crate::model::demand::{Demand, Memory};
use crate::model::error::BadRequest;
use crate::model::interned::Interned;
use crate::model::policy::PartitionRules;
use crate::model::request::ResourceRequest;
use crate::model::units::Bytes;
use crate::query::readings::Readings;
use crate::text::plural;

/// How one job of a launch would fare.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Forecast {
    /// The partitions in which Slurm would refuse it or never run it, each with the reason.
    pub barred: Vec<(Interned, BadRequest)>,
    /// All its partitions are barred.
    pub is_hopeless: bool,
    /// Why it would not start at once in any of the others.
    pub wait: Option<Delay>,
    /// What may end it before its time is up.
    pub caveats: Vec<String>,
    pub grant: Grant,
    pub charges: Vec<Charge>,
    pub crowding: Option<Crowding>,
}

/// Why a job would wait.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    /// Its partition is full, down or the like, as in `partition gpu is full`.
    Partition(String),
    /// A rule holds it up. The words are about the one job.
    Rule(String),
    /// A reservation or a budget holds it up, which may not pass soon.
    Barrier(String),
    /// It can only start if its budget is raised.
    Budget(String),
}

/// The default memory lets fewer jobs onto a node than its GPUs and CPUs would.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Crowding {
    pub jobs_per_node: u64,
    /// It ends with the option that would mend that.
    pub words: String,
}

/// What one job takes from a budget, if it runs to its time limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Charge {
    pub budget: Budget,
    pub minutes: u64,
}

/// Judges a job with the account and the QoS that it would be given. What cannot be read is noted in
/// the `readings`, and counts against nothing.
pub fn forecast(demand: &Demand, readings: &Readings<'_>) -> Forecast {
    let Ok(surveyor) = Surveyor::new(readings) else { return Forecast::default() };
    surveyor.note_filter();
    // It names a list of reservations, or one that cannot be read.
    let is_placed_unseen =
        demand.reservation.is_some() && surveyor.reservation_of(demand).is_none();
    let mut barred = Vec::new();
    let mut possible = Vec::new();
    let partitions = surveyor.partitions_of(demand);
    for &rules in &partitions {
        let (ruling, forecast) = surveyor.prospect(demand, rules);
        if ruling.is_final() {
            barred.push((rules.name.clone(), objection(rules, ruling)));
        } else {
            let verdict = ruling.verdict;
            let wait = if is_placed_unseen { None } else { delay(rules, ruling) };
            possible.push((verdict, Forecast { wait, ..forecast }));
        }
    }
    let mut grant =
        possible.iter().map(|(_, each)| each.grant).reduce(Grant::or).unwrap_or_default();
    let Some((_, best)) = possible.into_iter().min_by_key(|(verdict, _)| *verdict) else {
        return Forecast { is_hopeless: !barred.is_empty(), barred, ..Forecast::default() };
    };
    // Slurm carries the defaults of one partition into another, and its taking of whole nodes.
    if partitions.len() > 1 {
        grant.cpus = None;
        grant.memory = None;
        if partitions.iter().any(|rules| rules.exclusive) {
            grant.gpus = None;
        }
    }
    Forecast { barred, grant, ..best }
}

/// Lists what will keep a shell with these resources waiting, other than a lack of room, or will
/// end it early.
pub fn shell_warnings(request: &ResourceRequest, readings: &Readings<'_>) -> Vec<String> {
    let forecast = forecast(&spread_evenly(request, &[]), readings);
    let mut warnings = forecast.caveats;
    if forecast.is_hopeless {
        for (_, problem) in forecast.barred {
            warnings.push(format!("the shell may never start: {}", problem.message));
        }
    }
    if let Some(Delay::Rule(why) | Delay::Barrier(why) | Delay::Budget(why)) = forecast.wait {
        warnings.push(format!("the shell cannot start now: {why}"));
    }
    warnings
}

/// Turns a ruling against a job into an error, which blames an option where one is at fault.
pub(super) fn objection(
    rules: &PartitionRules,
    Ruling { reason, grounds, .. }: Ruling,
) -> BadRequest {
    let name = &rules.name;
    match grounds {
        Grounds::Size if !reason.contains(&format!("partition {name}")) => {
            format!("it is too large for partition {name}: {reason}").into()
        }
        Grounds::Access("partition") => {
            BadRequest::from(format!("you may not use partition {name}: {reason}"))
                .of_option("partition")
        }
        Grounds::Access(option) => BadRequest::from(reason).of_option(option),
        Grounds::TimeLimit => BadRequest::from(reason).of_option("time"),
        _ => reason.into(),
    }
}

fn delay(rules: &PartitionRules, ruling: Ruling) -> Option<Delay> {
    if ruling.starts() {
        return None;
    }
    Some(match ruling.grounds {
        Grounds::PartitionState => {
            Delay::Partition(format!("partition {} is {}", rules.name, rules.state))
        }
        Grounds::Room => Delay::Partition(format!("partition {} is full", rules.name)),
        Grounds::Budget if ruling.verdict == FitVerdict::Never => Delay::Budget(ruling.reason),
        Grounds::Budget | Grounds::Reservation => Delay::Barrier(ruling.reason),
        _ => Delay::Rule(ruling.reason),
    })
}

impl<'a> Surveyor<'a> {
    /// Lists the partitions that the job names, or else the one that it would be given.
    fn partitions_of(&self, demand: &Demand) -> Vec<&'a PartitionRules> {
        let reserved = self.reservation_of(demand).and_then(|own| own.partition.as_ref());
        let is_chosen = |rules: &&PartitionRules| match reserved {
            _ if !demand.partitions.is_empty() => {
                demand.partitions.iter().any(|name| *name == rules.name)
            }
            Some(name) => *name == rules.name,
            None => rules.is_default,
        };
        self.partitions.iter().filter(is_chosen).collect()
    }

    fn prospect(&self, demand: &Demand, rules: &'a PartitionRules) -> (Ruling, Forecast) {
        let footprint = Footprint::new(demand.clone(), rules, self.settings, self.members(rules));
        let assessment = self.assess(&footprint, Ways::AsGiven);
        let mut forecast = Forecast {
            grant: footprint.grant(),
            crowding: crowding(&footprint),
            ..Forecast::default()
        };
        if let Some(way) = &assessment.way {
            forecast.caveats = self.caveats(way, self.reservation_of(demand));
            forecast.charges = charges(way, self.readings);
        }
        (assessment.ruling, forecast)
    }
}

/// Lists what the job would take from each of its budgets, where that is known.
pub(super) fn charges(way: &WayIn<'_>, readings: &Readings<'_>) -> Vec<Charge> {
    let charge = |budget: Budget| {
        Some(Charge { minutes: budget.cost_of(&way.claim, &way.limits.terms)?, budget })
    };
    budgets::among(&way.limits.bounds, readings).into_iter().filter_map(charge).collect()
}

fn crowding(footprint: &Footprint<'_>) -> Option<Crowding> {
    let slot = footprint.slots.iter().min_by_key(|slot| slot.node.memory)?;
    let node = slot.node;
    let share = slot.share;
    let by_memory = node.memory.0.checked_div(share.memory.0)?;
    let by_gpus = node.gpus_of(footprint.gpu_type()).total.checked_div(share.gpus);
    let otherwise = u64::from(by_gpus.unwrap_or(u32::MAX).min(node.cpus.checked_div(share.cpus)?));
    if footprint.demand.memory.is_some() || by_memory >= otherwise {
        return None;
    }
    let takes = match footprint.sizer().memory() {
        Memory::Whole => "a whole node's memory".to_owned(),
        _ => share.memory.to_string(),
    };
    let (option, count) =
        if share.gpus > 0 { ("mem-per-gpu", share.gpus) } else { ("mem-per-cpu", share.cpus) };
    let each = rounded_down(Bytes(node.memory.0 / otherwise / u64::from(count)));
    let words = format!(
        "by default each job takes {takes}, so a node runs only {} at a time; with --{option} \
         {each} it would run {otherwise}",
        plural(by_memory, "job")
    );
    Some(Crowding { jobs_per_node: by_memory, words })
}

/// Writes a size so that it is never more than it was, since it is to be typed.
fn rounded_down(size: Bytes) -> String {
    match size.0 >> 20 {
        mebibytes @ ..10_240 => format!("{mebibytes}M"),
        mebibytes => format!("{}G", mebibytes >> 10),
    }
}
