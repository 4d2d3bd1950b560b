//! What the scheduler's rules mean for a launch as a whole: what its jobs get, and what to warn of.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::insight::budgets::Budget;
use crate::insight::fit::{self, Delay, Forecast, Grant};
use crate::model::cluster::ClusterSettings;
use crate::plan::Plan;
use crate::plan::batch::Batch;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::text::plural;

/// How the jobs of one attempt would fare.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct LaunchOutlook {
    /// For each spec.
    pub grants: Vec<Grant>,
    pub warnings: Vec<Warning>,
    /// The rules that could not be read, each with the reason.
    pub unchecked: Vec<String>,
}

/// What the user should know before the jobs go in.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    /// A reservation or a budget holds them up, or may end them.
    Barrier(String),
    /// They will wait their turn, or take more of a node than they need.
    Remark(String),
}

impl From<Warning> for String {
    fn from(warning: Warning) -> Self {
        let (Warning::Barrier(words) | Warning::Remark(words)) = warning;
        words
    }
}

/// Some jobs of one shape.
struct Lot {
    forecast: Forecast,
    jobs: u64,
}

pub fn of(plan: &Plan, batches: &[Batch], readings: &Readings<'_>) -> LaunchOutlook {
    // Most specs of a large plan differ only in their command.
    let mut known = HashMap::new();
    let mut lots: Vec<Lot> = Vec::new();
    let mut lot_of_spec = Vec::new();
    for (index, spec) in plan.specs.iter().enumerate() {
        let script = plan.script_of(index);
        lot_of_spec.push(*known.entry((script, &spec.options)).or_insert_with(|| {
            lots.push(Lot { forecast: forecast(plan, index, readings), jobs: 0 });
            lots.len() - 1
        }));
    }
    for batch in batches {
        lots[lot_of_spec[batch.spec]].jobs += batch.job_count();
    }
    let grants = lot_of_spec.iter().map(|&lot| lots[lot].forecast.grant).collect();
    lots.retain(|lot| lot.jobs > 0);
    let mut warnings = delays(&lots);
    warnings.extend(lots.iter().flat_map(remarks).collect::<BTreeSet<Warning>>());
    warnings.extend(overdrafts(&lots, readings).into_iter().map(Warning::Barrier));
    LaunchOutlook { grants, warnings, unchecked: readings.gaps() }
}

/// A heterogeneous job is judged by its first component, and so what it gets in all is not known.
fn forecast(plan: &Plan, spec: usize, readings: &Readings<'_>) -> Forecast {
    let directives = plan.directives(spec);
    let Ok(demand) = directives.first().demand() else { return Forecast::default() };
    let forecast = fit::forecast(&demand, readings);
    if directives.components().len() > 1 {
        return Forecast { grant: Grant::default(), ..forecast };
    }
    forecast
}

fn delays(lots: &[Lot]) -> Vec<Warning> {
    let all: u64 = lots.iter().map(|lot| lot.jobs).sum();
    let mut delayed: BTreeMap<&Delay, u64> = BTreeMap::new();
    for lot in lots {
        if let Some(delay) = &lot.forecast.wait {
            *delayed.entry(delay).or_default() += lot.jobs;
        }
    }
    let words = |(delay, jobs): (&Delay, u64)| {
        let who = match jobs {
            _ if jobs < all => format!("{jobs} of the {all} jobs"),
            1 => "the job".to_owned(),
            _ => "the jobs".to_owned(),
        };
        match delay {
            Delay::Partition(state) => Warning::Remark(format!("{state}, so {who} will wait")),
            Delay::Rule(why) => Warning::Remark(format!("{who} cannot start now: {why}")),
            Delay::Barrier(why) => Warning::Barrier(format!("{who} cannot start now: {why}")),
            Delay::Budget(why) => Warning::Barrier(format!(
                "{who} can never start unless the budget is raised: {why}"
            )),
        }
    };
    delayed.into_iter().map(words).collect()
}

fn remarks(lot: &Lot) -> Vec<Warning> {
    let mut remarks: Vec<Warning> = lot
        .forecast
        .caveats
        .iter()
        .map(|caveat| Warning::Barrier(format!("once a job has started, {caveat}")))
        .collect();
    if let Some(crowding) = &lot.forecast.crowding
        && lot.jobs > crowding.jobs_per_node
    {
        remarks.push(Warning::Remark(crowding.words.clone()));
    }
    remarks
}

/// Warns of each budget that is enough for some of the jobs, and not for all of them.
fn overdrafts(lots: &[Lot], readings: &Readings<'_>) -> Vec<String> {
    let mut totals: Vec<(&Budget, u64)> = Vec::new();
    for lot in lots {
        for charge in &lot.forecast.charges {
            let minutes = charge.minutes.saturating_mul(lot.jobs);
            match totals.iter_mut().find(|(budget, _)| **budget == charge.budget) {
                Some((_, total)) => *total = total.saturating_add(minutes),
                None => totals.push((&charge.budget, minutes)),
            }
        }
    }
    let is_safe =
        readings.need::<ClusterSettings>(Query::Settings).is_some_and(|site| site.has_safe_budgets);
    let fate = if is_safe { "may never start" } else { "may be killed" };
    let jobs = plural(lots.iter().map(|lot| lot.jobs).sum(), "job");
    let words = |(budget, total): (&Budget, u64)| {
        format!(
            "the {jobs} may use {}, and {}, so some {fate}",
            budget.bound.amount(total),
            budget.describe()
        )
    };
    let charges = || lots.iter().flat_map(|lot| &lot.forecast.charges);
    totals.retain(|(budget, total)| {
        let left = budget.left_minutes();
        *total > left && charges().any(|charge| charge.budget == **budget && charge.minutes <= left)
    });
    totals.into_iter().map(words).collect()
}
