//! What a plan says to `sbatch`, and what follows from that.

use super::own_script::directives_as_sent;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::{Plan, Work};
use crate::scheduler::slurm::directives::Directives;

impl Plan {
    /// Gathers all that is said to `sbatch` for a spec: by the user's own script, and then by the settings.
    pub fn directives(&self, spec: usize) -> Directives {
        let options = &self.specs[spec].options;
        match self.work_of(spec) {
            Work::Script { text, .. } => directives_as_sent(text, options),
            Work::Dask(cluster) => Directives::of(&cluster.script).with(options),
            _ => Directives::default().with(options),
        }
    }

    /// Lists all that Slurm and a site's filter judge a spec's jobs by, but for their name.
    pub fn shape_of(&self, spec: usize) -> Vec<String> {
        let mut shape = self.specs[spec].options.clone();
        if let Some(text) = self.script_of(spec) {
            shape.push(text.to_text().into_owned());
        }
        shape
    }

    /// Whether the user leaves it to Slurm to judge a spec's jobs.
    pub fn is_forced(&self, spec: usize) -> bool {
        self.settings.force || self.settings_of(spec).force
    }

    /// Refuses a directive that names another cluster. Its job would be journalled, and cancelled,
    /// as this cluster's job of that id.
    pub fn check_cluster(&self) -> Result<(), BadRequest> {
        for spec in 0..self.specs.len() {
            let directives = self.directives(spec);
            if let Some(named) =
                directives.components().iter().find_map(|each| each.get("clusters"))
                && named != self.cluster
            {
                return Err(bad_request!(
                    "a directive names the cluster {named}, and this is {}; give slurmtop the same \
                     -M, with one cluster",
                    self.cluster
                ));
            }
        }
        Ok(())
    }
}
