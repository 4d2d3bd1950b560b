//! What a plan says to `sbatch`, and what follows from that.

use crate::model::error::{BadRequest, bad_request};
use crate::plan::{Plan, Work};
use crate::scheduler::slurm::directives::Directives;

impl Plan {
    /// Gathers all that is said to `sbatch` for a spec: by the user's own script, and then by the settings.
    pub fn directives(&self, spec: usize) -> Directives {
        let own = match self.work_of(spec) {
            Work::Script { text, .. } => Directives::of(&text.to_text()),
            Work::Dask(cluster) => Directives::of(&cluster.script),
            _ => Directives::default(),
        };
        own.with(&self.specs[spec].options)
    }

    /// Refuses a directive that names another cluster. Its job would be journalled, and cancelled,
    /// as this cluster's job of that id.
    pub fn check_cluster(&self) -> Result<(), BadRequest> {
        for spec in 0..self.specs.len() {
            let directives = self.directives(spec);
            if let Some(named) = directives.get("clusters")
                && named != self.cluster
            {
                return Err(bad_request!(
                    "a directive names the cluster {named}, and this is {}; give slurmtop the same -M, with one cluster",
                    self.cluster
                ));
            }
        }
        Ok(())
    }

    /// Works out the most that one job of the spec can cost, or `None` if nothing is known to bound
    /// it. That is also so where a `--directive` may change the job's size behind the plan's back.
    pub fn gpu_hours(&self, index: usize) -> Option<f64> {
        let spec = &self.specs[index];
        let settings = self.settings_of(index);
        let extra = settings.directives.iter().flat_map(|text| Directives::extra(text)).flatten();
        let extra = Directives::default().with(&extra.collect::<Vec<_>>());
        if ["gres", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "tres-per-task"]
            .iter()
            .any(|name| extra.has(name))
        {
            return None;
        }
        let gpus = spec.gpus?;
        if gpus == 0 {
            return Some(0.0);
        }
        if ["time", "nodes", "exclusive"].iter().any(|name| extra.has(name)) {
            return None;
        }
        let runs = f64::from(settings.requeue.unwrap_or(0)) + 1.0;
        Some(f64::from(gpus) * spec.time?.0 as f64 / 60.0 * runs)
    }
}
