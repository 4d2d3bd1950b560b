//! Prepares an attempt that adds points to a sweep.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::{Launcher, Prepared};
use crate::launch::retry::Retry;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Work;
use crate::plan::points::PointTable;
use crate::plan::settings::LaunchSettings;
use crate::text::{did_you_mean, plural};

impl Launcher {
    /// Plans the points that a run lacks. `changes` makes them from the run's settings, as paired
    /// parameters, along with any settings to change.
    pub async fn extend(
        &self,
        id: &str,
        changes: impl FnOnce(&LaunchSettings) -> Result<LaunchSettings, BadRequest>,
    ) -> Result<Prepared> {
        let status = self.settled_status(id).await?;
        let plan = &status.run.header.plan;
        let own = &plan.settings;
        if !matches!(plan.work, Work::Sweep | Work::Line { .. }) || own.params.is_empty() {
            bail!(bad_request!("it is no sweep over parameters").of_option("extend"));
        }
        let mut changes = changes(own)?;
        if !changes.commands.is_empty() && changes.commands != own.commands {
            bail!(bad_request!("it keeps its command, {:?}; give no other", own.commands[0]));
        }
        if !changes.gpus.is_empty() && changes.gpus != own.gpus {
            bail!(bad_request!("it keeps its counts of GPUs").of_option("gpus"));
        }
        self.check_changes(&status, &changes)?;

        let mut table = PointTable::of(own);
        let before = table.row_count() as u32;
        let given = PointTable { columns: std::mem::take(&mut changes.params) };
        let mut warnings = compare(&given, &table)?;
        if let skipped @ 1.. = table.extend_with(given)? {
            warnings.push(format!("leaving out {} that it has", plural(skipped as u64, "point")));
        }
        if changes.env.iter().any(|entry| !own.env.contains(entry)) {
            warnings.push("the new --env also holds for any retry of its earlier points".into());
        }
        let retry = Retry::of_new_points(&status, before..table.row_count() as u32);
        let changes = LaunchSettings { params: table.columns, paired: true, ..changes };
        let mut prepared = self.attempt(&status, &retry, changes, warnings).await?;
        if plan.work == Work::Sweep && !prepared.batches.is_empty() {
            prepared.warnings.extend(self.changes_since(&status).await);
        }
        Ok(prepared)
    }
}

/// Refuses a parameter that the run lacks, and warns of a number that it has in another spelling.
fn compare(given: &PointTable, own: &PointTable) -> Result<Vec<String>, BadRequest> {
    let mut warnings = Vec::new();
    for column in &given.columns {
        let name = &column.name;
        let Some(known) = own.columns.iter().find(|known| known.name == *name) else {
            return Err(bad_request!(
                "it has no parameter {name:?}{}; its parameters are {}",
                did_you_mean(name, own.names()),
                own.names().collect::<Vec<_>>().join(", ")
            ));
        };
        let bits = |value: &String| value.parse().ok().map(f64::to_bits);
        let texts: HashSet<&String> = known.values.iter().collect();
        let numbers: HashMap<u64, &String> =
            known.values.iter().filter_map(|value| Some((bits(value)?, value))).collect();
        let mut new = column.values.iter().filter(|value| !texts.contains(value));
        if let Some((new, old)) = new.find_map(|value| Some((value, numbers.get(&bits(value)?)?))) {
            warnings.push(format!("{name}={new} counts as new, though it has {name}={old}"));
        }
    }
    Ok(warnings)
}
