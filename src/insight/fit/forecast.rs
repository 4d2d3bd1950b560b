//! What would become of a job that is about to be launched. Slurm has the last word: a launch is
//! refused only where no rule that cannot be read could let it run.

use super::admission::{WayIn, Ways};
use super::footprint::{Footprint, Grant};
use super::{FitVerdict, Grounds, Ruling, Surveyor};
use crate::insight::budgets::{self, Budget};
use crate::model::demand::{Demand, Memory};
use crate::model::error::BadRequest;
use crate::model::policy::PartitionRules;
use crate::model::units::Bytes;
use crate::query::readings::Readings;
use crate::text::plural;

/// How one job of a launch would fare.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Forecast {
    /// Why Slurm would refuse it, or never run it.
    pub refusal: Option<BadRequest>,
    pub warnings: Vec<String>,
    pub grant: Grant,
    pub charges: Vec<Charge>,
    /// Why it would keep others of its kind off its node, although it leaves GPUs or CPUs unused.
    pub waste: Option<String>,
}

/// What one job takes from a budget, if it runs to its time limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Charge {
    pub budget: Budget,
    pub minutes: u64,
}

/// How it fares in one of its partitions.
struct Prospect<'a> {
    rules: &'a PartitionRules,
    ruling: Ruling,
    forecast: Forecast,
}

/// Judges a job with the account and the QoS that it would be given. What cannot be read is noted in the `readings`.
pub fn forecast(demand: &Demand, readings: &Readings<'_>) -> Forecast {
    let Ok(surveyor) = Surveyor::new(readings) else { return Forecast::default() };
    let has_filter = surveyor.note_filter();
    let mut prospects: Vec<Prospect<'_>> = surveyor
        .partitions_of(demand)
        .into_iter()
        .map(|rules| surveyor.prospect(demand, rules))
        .collect();
    prospects.sort_by_key(|prospect| (prospect.ruling.verdict, is_certain(&prospect.ruling)));
    let Some(best) = prospects.first() else { return Forecast::default() };
    let mut forecast = best.forecast.clone();
    let (barred, possible): (Vec<_>, Vec<_>) =
        prospects.iter().partition(|each| is_certain(&each.ruling));
    // With several partitions, Slurm carries the defaults of one into another.
    forecast.grant = match prospects.as_slice() {
        [_] => forecast.grant,
        _ => Grant {
            cpus: None,
            memory: None,
            ..possible.iter().map(|each| each.forecast.grant).fold(forecast.grant, Grant::or)
        },
    };
    if !possible.is_empty() {
        forecast.warnings.extend(wait_warning(best));
        forecast
            .warnings
            .extend(barred.iter().map(|each| format!("the jobs cannot use {}", objection(each))));
        return forecast;
    }
    let objections = match barred.as_slice() {
        [only]
            if only.ruling.reason.contains(only.rules.name.as_str())
                || only.ruling.grounds == Grounds::Limit =>
        {
            only.ruling.reason.clone()
        }
        _ => format!(
            "it cannot run in {}",
            barred.iter().map(|each| objection(each)).collect::<Vec<_>>().join("; nor in ")
        ),
    };
    if has_filter {
        forecast.warnings.push(format!(
            "unless the site's submit filter changes the jobs, they can never start: {objections}"
        ));
        return forecast;
    }
    let problem = BadRequest::from(objections);
    forecast.refusal = Some(match best.ruling.grounds {
        Grounds::Access(option) => problem.of_option(option),
        Grounds::TimeLimit => problem.of_option("time"),
        _ => problem,
    });
    forecast
}

/// Whether the job can never run there. A budget may be topped up, and a partition may come back.
fn is_certain(ruling: &Ruling) -> bool {
    ruling.verdict == FitVerdict::Never
        && !matches!(ruling.grounds, Grounds::Budget | Grounds::PartitionState)
}

fn objection(prospect: &Prospect<'_>) -> String {
    format!("partition {}: {}", prospect.rules.name, prospect.ruling.reason)
}

fn wait_warning(Prospect { rules, ruling, .. }: &Prospect<'_>) -> Option<String> {
    let name = &rules.name;
    let reason = &ruling.reason;
    Some(match ruling.grounds {
        _ if ruling.starts() => return None,
        Grounds::PartitionState => {
            format!("partition {name} is {}, so the jobs will wait", rules.state)
        }
        Grounds::Room => format!("partition {name} is full, so the jobs will wait: {reason}"),
        _ => format!("each job will wait: {reason}"),
    })
}

impl<'a> Surveyor<'a> {
    /// Lists the partitions that the job names, or else the one that it would be given.
    fn partitions_of(&self, demand: &Demand) -> Vec<&'a PartitionRules> {
        let reserved = demand
            .reservation
            .as_ref()
            .and_then(|name| self.reservation_named(name)?.partition.as_ref());
        let is_chosen = |rules: &&PartitionRules| match reserved {
            _ if !demand.partitions.is_empty() => {
                demand.partitions.iter().any(|name| *name == rules.name)
            }
            Some(name) => *name == rules.name,
            None => rules.is_default,
        };
        self.partitions.iter().filter(is_chosen).collect()
    }

    fn prospect(&self, demand: &Demand, rules: &'a PartitionRules) -> Prospect<'a> {
        let footprint = Footprint::new(demand.clone(), rules, self.settings, self.members(rules));
        let assessment = self.assess(&footprint, Ways::AsGiven);
        let mut forecast =
            Forecast { grant: footprint.grant(), waste: waste(&footprint), ..Forecast::default() };
        if let Some(way) = &assessment.way {
            let own = demand.reservation.as_ref().and_then(|name| self.reservation_named(name));
            forecast.warnings = self.caveats(way, own);
            forecast.charges = charges(way, self.readings);
        }
        Prospect { rules, ruling: assessment.ruling, forecast }
    }
}

fn charges(way: &WayIn<'_>, readings: &Readings<'_>) -> Vec<Charge> {
    let charge = |budget: Budget| {
        Some(Charge { minutes: budget.cost_of(&way.claim, &way.limits.terms)?, budget })
    };
    budgets::among(&way.limits.bounds, readings).into_iter().filter_map(charge).collect()
}

/// Says that the default memory lets fewer such jobs onto a node than its GPUs and CPUs would, if it does.
fn waste(footprint: &Footprint<'_>) -> Option<String> {
    let slot = footprint.slots.iter().min_by_key(|slot| slot.node.memory)?;
    let (node, share) = (slot.node, slot.share);
    let by_memory = node.memory.0.checked_div(share.memory.0)?;
    let by_gpus = node.gpus_of(footprint.gpu_type()).1.checked_div(share.gpus);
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
    Some(format!(
        "by default each job takes {takes}, so a node runs only {} at a time; with --{option} {each} it would run {otherwise}",
        plural(by_memory, "job")
    ))
}

/// Writes a size so that it is never more than it was, since it is to be typed.
fn rounded_down(size: Bytes) -> String {
    match size.0 >> 20 {
        mebibytes @ ..10_240 => format!("{mebibytes}M"),
        mebibytes => format!("{}G", mebibytes >> 10),
    }
}
