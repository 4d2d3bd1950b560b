//! What a plan says to `sbatch`, and what follows from that.

use crate::model::error::{BadRequest, bad_request};
use crate::plan::{Plan, Work, dask};
use crate::scheduler::slurm::sbatch::Directives;

impl Plan {
    /// All that is said to `sbatch` for a spec: by the user's own script, and then by the settings.
    pub fn directives(&self, spec: usize) -> Directives {
        let script = match self.work_of(spec) {
            Work::Script { text, .. } | Work::Dask(dask::DaskCluster { script: text, .. }) => text,
            _ => "",
        };
        Directives::of(script).unwrap_or_default().then(&self.specs[spec].options)
    }

    /// A job on another cluster would be journalled, and cancelled, as this cluster's job of that id.
    pub fn check_cluster(&self) -> Result<(), BadRequest> {
        (0..self.specs.len()).try_for_each(|spec| {
            let directives = self.directives(spec);
            match directives.get("clusters", 'M').or(directives.get("cluster", 'M')) {
                Some(named) if named != self.cluster => Err(bad_request!(
                    "a directive names the cluster {named}, and this is {}; give slurmtop the same -M, with one cluster",
                    self.cluster
                )),
                _ => Ok(()),
            }
        })
    }

    /// The most that one job of the spec can cost, or `None` if nothing is known to bound it.
    pub fn gpu_hours(&self, index: usize) -> Option<f64> {
        let (spec, settings) = (&self.specs[index], self.settings_of(index));
        let extra = settings.directives.iter().flat_map(|text| Directives::extra(text)).flatten();
        let extra = Directives::default().then(&extra.collect::<Vec<_>>());
        let gpus = spec.gpus.filter(|_| !extra.has_any(&["--gres", "--gpus", "--tres", "-G"]))?;
        if gpus == 0 {
            return Some(0.0);
        }
        let sizes = ["--time=", "-t", "--nodes=", "-N", "--exclusive"];
        let time = spec.time.filter(|_| !extra.has_any(&sizes))?;
        let runs = f64::from(settings.requeue.unwrap_or(0)) + 1.0;
        Some(f64::from(gpus) * time.0 as f64 / 60.0 * runs)
    }
}
