//! Makes the CPUs and the time that slurmtop chooses for a job give way to the site's rules.

use super::{Shape, Shaper};
use crate::launch::layout::{Pool, Tasks};
use crate::launch::options::pre_limit_signal;
use crate::model::error::BadRequest;
use crate::model::units::brief;
use crate::plan::layout::TaskLayout;
use crate::plan::values::Minutes;
use crate::text::plural;

impl Shaper<'_> {
    /// Lowers the CPUs and the time that slurmtop chose itself, as far as a partition's rules demand.
    /// The user's own are never changed.
    pub(super) fn fitted(&self, pool: &Pool<'_>, usual: Shape) -> Result<Shape, BadRequest> {
        let Err(problem) = self.check(pool, usual) else { return Ok(usual) };
        let usual_cpus =
            if self.settings.cpus.is_none() { usual.layout.cpus_per_task } else { None };
        let usual_time = if self.settings.time.is_none() { usual.time } else { None };
        let with_cpus = |shape: Shape, cpus| Shape {
            layout: TaskLayout { cpus_per_task: cpus, ..shape.layout },
            ..shape
        };
        let with_time = |shape: Shape, minutes| Shape { time: Some(Minutes(minutes)), ..shape };
        let passes = |shape| self.check(pool, shape).is_ok();
        let shortest = self.shortest_time();
        let mut shape = usual;
        if usual_cpus.is_some() {
            shape = with_cpus(shape, Some(1));
        }
        if usual_time.is_some() {
            shape = with_time(shape, shortest);
        }
        if let Err(of_smallest) = self.check(pool, shape) {
            // Its words are kept if they can be, since they have the figures of the usual shape.
            return Err(if of_smallest.option == problem.option { problem } else { of_smallest });
        }
        if let Some(Minutes(most)) = usual_time {
            shape = with_time(
                shape,
                largest(shortest, most, |minutes| passes(with_time(shape, minutes))),
            );
        }
        if let Some(most) = usual_cpus {
            let cpus =
                largest(1, most.into(), |cpus| passes(with_cpus(shape, u32::try_from(cpus).ok())));
            shape = with_cpus(shape, u32::try_from(cpus).ok());
        }
        Ok(shape)
    }

    /// The fewest minutes that the settings leave room for.
    fn shortest_time(&self) -> u64 {
        let after_signal =
            pre_limit_signal(self.settings).map_or(1, |signal| u64::from(signal.seconds) / 60 + 1);
        self.settings.time_min.map_or(after_signal, |least| least.0.max(after_signal))
    }

    /// Says what each partition's rules took from the usual shape.
    pub(super) fn lowered(&self, pools: &[Pool<'_>], shape: Shape, tasks: Tasks) -> Vec<String> {
        let TaskLayout { nodes, .. } = shape.layout;
        let warning = |pool: &Pool<'_>| {
            let usual = self.usual_shape(pools, pool, nodes, shape.layout.gpus(), tasks).ok()?;
            let problem = self.check(pool, usual).err()?;
            self.check(pool, shape).ok()?;
            let mut given = Vec::new();
            if let Some(cpus) =
                shape.layout.cpus_per_task.filter(|cpus| Some(*cpus) < usual.layout.cpus_per_task)
            {
                given.push(format!("{} for each task", plural(cpus.into(), "CPU")));
            }
            if let Some(time) = shape.time.filter(|time| Some(*time) < usual.time) {
                given.push(format!("a time limit of {}", brief(time.duration())));
            }
            Some(format!(
                "a job gets {}, since by default {}",
                given.join(" and "),
                problem.message
            ))
        };
        pools.iter().filter_map(warning).collect()
    }
}

/// Finds the largest number up to `most` that passes, given that `least` does, and that none passes
/// above one that fails.
fn largest(mut least: u64, mut most: u64, passes: impl Fn(u64) -> bool) -> u64 {
    while least < most {
        let middle = least + (most - least).div_ceil(2);
        if passes(middle) { least = middle } else { most = middle - 1 }
    }
    least
}
