//! Makes a Dask cluster a run. Its jobs are sent one at a time, as it scales.

use std::sync::Arc;

use anyhow::Result;

use super::{Launcher, Prepared, defaults, origin};
use crate::launch::own_script::script_spec;
use crate::model::cluster::ClusterSettings;
use crate::plan::dask::{DaskCluster, Manager};
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Spec, Work};
use crate::query::Query;

impl Launcher {
    pub async fn dask(&self, name: &str, cluster: DaskCluster) -> Result<Prepared> {
        if let Some(manager) = cluster.manager {
            self.session.require(manager)?;
        }
        let plan = match cluster.manager {
            Some(Manager::Slurm) => self.plan_for_slurm(name, cluster).await?,
            Some(Manager::Oar) | None => plan_without_slurm(name, cluster)?,
        };
        Ok(Prepared::of(plan, origin::of(&self.caller).await?, Arc::clone(&self.caller)))
    }

    async fn plan_for_slurm(&self, name: &str, cluster: DaskCluster) -> Result<Plan> {
        let site = self
            .session
            .ask(|readings| readings.shared::<ClusterSettings>(Query::Settings))
            .await?;
        let text = ScriptText::from(cluster.script.clone());
        let script =
            Work::Script { file_name: String::new(), text: text.clone(), args: Vec::new() };
        let mut settings = LaunchSettings::default();
        defaults::take_from_environment(&script, &mut settings, &self.caller);
        // A requeued job waits two minutes, and would escape the cap on failures.
        if !cluster.script.contains("--requeue") {
            settings.directives.push("--no-requeue".into());
        }
        let plan = Plan {
            specs: vec![script_spec(name, &text, &settings, &settings, &[])?],
            work: Work::Dask(cluster),
            settings,
            cluster: site.name.clone(),
            log_name: site.name.clone(),
        };
        plan.check_cluster()?;
        Ok(plan)
    }
}

/// Its one spec says nothing but the name.
fn plan_without_slurm(name: &str, cluster: DaskCluster) -> Result<Plan> {
    let settings = LaunchSettings::default();
    let blank = script_spec(name, &"#!".to_owned().into(), &settings, &settings, &[])?;
    Ok(Plan {
        specs: vec![Spec { name: name.to_owned(), ..blank }],
        work: Work::Dask(cluster),
        settings,
        cluster: String::new(),
        log_name: String::new(),
    })
}
