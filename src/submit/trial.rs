//! Tries a launch's jobs with `sbatch --test-only`. Only Slurm knows its accounts and the site's
//! submit filter, but a trial also objects to some jobs that Slurm would accept and let wait.

use std::io::Write;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::prepare::Recent;
use super::{Launcher, Prepared};
use crate::insight::reservations;
use crate::launch::absence;
use crate::model::error::bad_request;
use crate::model::policy::PartitionRules;
use crate::plan::batch::Batch;
use crate::query::Query;
use crate::query::store::Store;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::sbatch::{self, Trial};

/// What Slurm holds against a job, once all that would only make it wait is set aside.
pub(super) enum Objection {
    /// It has none, and printed these notices of the site's.
    Absent(Vec<String>),
    AtLimit(String),
    Lasting(String),
}

impl Launcher {
    /// Refuses what Slurm would, and gives the site's notices. One trial serves all jobs of a shape.
    pub(super) async fn ask_slurm_first(
        &self,
        prepared: &Prepared,
        recent: &mut Recent,
    ) -> Result<Vec<String>> {
        let plan = &prepared.plan;
        let mut notices = Vec::new();
        for batch in &prepared.batches {
            if plan.is_forced(batch.spec) || !recent.tried.insert(plan.shape_of(batch.spec)) {
                continue;
            }
            let words = match self.objection(prepared, batch, &mut recent.store).await? {
                Objection::Absent(own) => {
                    notices.extend(own);
                    continue;
                }
                Objection::AtLimit(_) => continue,
                Objection::Lasting(words) => words,
            };
            let directives = plan.directives(batch.spec);
            let mut problem = format!("Slurm would refuse it: {words}");
            // On 22.05 the default for each CPU must fit even beside `--mem-per-gpu`.
            if sbatch::blames_the_nodes(&words)
                && !directives.has("mem")
                && !directives.has("mem-per-cpu")
            {
                problem += "; if the site's default memory for its CPUs is more than a node has, \
                    set --mem";
            }
            let problem = bad_request!("{problem}");
            match plan.pipeline() {
                Some(pipeline) => bail!(pipeline.nodes[batch.spec].blame(problem)),
                None => bail!(problem),
            }
        }
        Ok(notices)
    }

    pub(super) async fn objection(
        &self,
        prepared: &Prepared,
        batch: &Batch,
        store: &mut Store,
    ) -> Result<Objection> {
        let words = match self.trial(prepared, batch, &[]).await? {
            Trial::Passed(notices) => return Ok(Objection::Absent(notices)),
            Trial::AtLimit(words) => return Ok(Objection::AtLimit(words)),
            Trial::Objection(words) => words,
        };
        let directives = prepared.plan.directives(batch.spec);
        let awaits_reservation = sbatch::blames_the_start(&words) && directives.has("reservation");
        if awaits_reservation
            || (sbatch::blames_the_nodes(&words)
                && self.may_only_wait(prepared, batch, &directives, store).await?)
        {
            return Ok(Objection::Absent(Vec::new()));
        }
        Ok(Objection::Lasting(words))
    }

    /// Whether a job for which a trial finds no node may still run: it may lack only nodes that are
    /// down or reserved, or fit another of its partitions.
    async fn may_only_wait(
        &self,
        prepared: &Prepared,
        batch: &Batch,
        directives: &Directives,
        store: &mut Store,
    ) -> Result<bool> {
        let nodes_are_away = self.session.ask_with(store, |readings| {
            let partitions = readings.rows::<PartitionRules>(Query::PartitionRules);
            let nodes = readings.rows(Query::Nodes);
            let (Some(partitions), Some(nodes)) = (partitions, nodes) else { return true };
            let mut reserved = reservations::all(readings).unwrap_or_default();
            reserved.retain(|reservation| reservation.is_active(readings.now));
            // A filter may have sent the job to any partition.
            if prepared.has_submit_filter
                && !nodes.iter().all(|node| absence::is_present(node, &reserved))
            {
                return true;
            }
            absence::may_explain(directives, partitions, nodes, &reserved)
        });
        if nodes_are_away.await {
            return Ok(true);
        }
        // A trial in several partitions can fail for one of them, where `sbatch` would use another.
        if let Some(names) = directives.get("partition").filter(|names| names.contains(',')) {
            for name in names.split(',') {
                let alone = format!("--partition={name}");
                if let Trial::Passed(_) | Trial::AtLimit(_) =
                    self.trial(prepared, batch, &[&alone]).await?
                {
                    return Ok(true);
                }
            }
        }
        // A job of one minute, now, reaches into no reservation to come, even one that is hidden.
        let mut shortest = vec!["--time=1"];
        if directives.has("time-min") {
            shortest.push("--time-min=1");
        }
        if directives.has("begin") {
            shortest.push("--begin=now");
        }
        Ok(match self.trial(prepared, batch, &shortest).await? {
            Trial::Passed(_) | Trial::AtLimit(_) => true,
            Trial::Objection(words) => !sbatch::blames_the_nodes(&words),
        })
    }

    async fn trial(&self, prepared: &Prepared, batch: &Batch, changes: &[&str]) -> Result<Trial> {
        let script = prepared.script(&Batch { tasks: None, ..batch.clone() }, &self.session);
        let mut file = NamedTempFile::new().context("cannot write a temporary file")?;
        file.write_all(script.text.as_bytes()).context("cannot write a temporary file")?;
        let mut args = script.options;
        args.extend(changes.iter().map(|&option| option.to_owned()));
        args.push(file.path().display().to_string());
        Ok(self.session.trial(args, &prepared.origin_of(batch.spec), &self.caller).await)
    }
}
