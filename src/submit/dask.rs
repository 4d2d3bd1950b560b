//! Makes a Dask cluster a run. Its jobs are sent one at a time, as it scales.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::prepare::take_defaults_from_environment;
use super::{Launcher, Prepared, origin};
use crate::host::exec;
use crate::launch::own_script::script_spec;
use crate::plan::dask::{DaskCluster, Manager};
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};
use crate::query::Query;
use crate::query::store::Store;
use crate::source::Live;

impl Launcher {
    pub async fn dask(&self, name: &str, cluster: DaskCluster) -> Result<Prepared> {
        let (mut settings, mut text, mut cluster_name) =
            (LaunchSettings::default(), "#!".to_owned(), String::new());
        match cluster.manager {
            Some(Manager::Slurm) => {
                self.source.cluster().map(Live::require_slurm).transpose()?;
                let mut store = Store::default();
                self.source.fetch(&mut store, [Query::Settings]).await;
                let known = store
                    .settings()
                    .ok_or_else(|| anyhow!("{}", store.why_missing(&Query::Settings)))?;
                cluster_name.clone_from(&known.name);
                text.clone_from(&cluster.script);
                let script =
                    Work::Script { file_name: String::new(), text: text.clone(), args: Vec::new() };
                take_defaults_from_environment(&script, &mut settings, &self.caller);
                // A requeued job waits two minutes, and would escape the cap on failures.
                settings
                    .directives
                    .extend((!text.contains("--requeue")).then(|| "--no-requeue".to_owned()));
            }
            Some(Manager::Oar) => {
                ensure!(
                    exec::locate(Path::new("oarsub")).is_some(),
                    "cannot find OAR: there is no program \"oarsub\" to run"
                );
            }
            None => {}
        }
        let spec = script_spec(name, &text, &settings, &settings, &[])?;
        let name = if cluster.manager == Some(Manager::Slurm) {
            spec.name.clone()
        } else {
            name.to_owned()
        };
        let specs = vec![crate::plan::Spec { name, ..spec }];
        let plan = Plan {
            work: Work::Dask(cluster),
            settings,
            log_name: cluster_name.clone(),
            cluster: cluster_name,
            specs,
        };
        if plan.has_slurm_jobs() {
            plan.check_cluster()?;
        }
        Ok(Prepared::of(plan, origin::of(&self.caller).await?, Arc::clone(&self.caller)))
    }
}
