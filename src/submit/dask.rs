//! Makes a Dask cluster a run. Its jobs are sent one at a time, as it scales.

use std::sync::Arc;

use anyhow::Result;

use super::{Launcher, Prepared, defaults, origin};
use crate::config::sites;
use crate::launch::own_script::{replace_gres, script_spec};
use crate::model::cluster::ClusterSettings;
use crate::plan::dask::{DaskCluster, Manager};
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Spec, Work};
use crate::query::Query;
use crate::scheduler::slurm::GpuOption;

impl Launcher {
    pub async fn dask(&self, name: &str, cluster: DaskCluster) -> Result<Prepared> {
        if let Some(manager) = cluster.manager {
            self.session.require(manager)?;
        }
        let mut has_submit_filter = false;
        let plan = match cluster.manager {
            Some(Manager::Slurm) => {
                let site = self
                    .session
                    .ask(|readings| readings.shared::<ClusterSettings>(Query::Settings))
                    .await?;
                has_submit_filter = site.has_submit_filter;
                self.plan_for_slurm(name, cluster, &site)?
            }
            Some(Manager::Oar) | None => plan_without_slurm(name, cluster)?,
        };
        let origin = origin::of(&self.caller).await?;
        Ok(Prepared { has_submit_filter, ..Prepared::of(plan, origin, Arc::clone(&self.caller)) })
    }

    fn plan_for_slurm(
        &self,
        name: &str,
        mut cluster: DaskCluster,
        site: &ClusterSettings,
    ) -> Result<Plan> {
        let gpu_option = sites::choose(self.site.as_deref(), &site.name)?.gpu_option;
        let mut settings = LaunchSettings::default();
        settings.directives.extend(replace_gres(&mut cluster.script, gpu_option));
        let text = ScriptText::from(cluster.script.clone());
        let script =
            Work::Script { file_name: String::new(), text: text.clone(), args: Vec::new() };
        defaults::take_from_environment(&script, &mut settings, &self.caller);
        // A requeued job waits two minutes, and would escape the cap on failures.
        if !cluster.script.contains("--requeue") {
            settings.directives.push("--no-requeue".into());
        }
        let plan = Plan {
            specs: vec![script_spec(name, &text, &settings, &settings, gpu_option)?],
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
    let text = "#!".to_owned().into();
    let blank = script_spec(name, &text, &settings, &settings, GpuOption::default())?;
    Ok(Plan {
        specs: vec![Spec { name: name.to_owned(), ..blank }],
        work: Work::Dask(cluster),
        settings,
        cluster: String::new(),
        log_name: String::new(),
    })
}
