//! What have earlier pipelines done, and did a node make what it said it would?

use std::collections::HashSet;
use std::path::Path;

use crate::insight::questions;
use crate::insight::run::{self, RunItem, RunStatus};
use crate::model::state::Phase;
use crate::query::readings::Readings;
use crate::query::{Failure, FailureKind, Local, NoAnswer, Query};
use crate::session::Session;
use crate::text::plural;

/// So many absent outputs are named, and the others counted.
const NAMED: usize = 5;

impl Session {
    /// Where each pipeline stands that the user has launched from a folder, on this cluster.
    pub async fn pipelines_from(&self, folder: &Path) -> Result<Vec<RunStatus>, NoAnswer> {
        let mut runs = Vec::new();
        for status in self.ask(|readings| statuses_from(folder, readings)).await? {
            match status {
                Ok(status) => {
                    self.keep_outcomes(&status.run.id, &status.new_outcomes).await;
                    runs.push(status);
                }
                Err(NoAnswer::BadRequest(elsewhere)) => {
                    log::info!("passing over a run: {elsewhere}")
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(runs)
    }

    /// Names the outputs that are not there, though their node completed.
    pub async fn absent_outputs(&self, status: &RunStatus) -> Vec<String> {
        let folder = &status.run.header.origin.work_dir;
        let Some(pipeline) = status.run.header.plan.pipeline() else { return Vec::new() };
        let is_completed =
            |item: &&RunItem| item.job().is_some_and(|job| job.phase() == Phase::Completed);
        let completed: Vec<&RunItem> = status.items.iter().filter(is_completed).collect();
        let outputs = |item: &RunItem| pipeline.nodes[item.spec].output_paths(item.point, folder);
        let paths = completed.iter().flat_map(|item| outputs(item)).collect();
        let query = Query::Local(Local::Absent { folder: folder.clone(), paths });
        let absent = self
            .ask(|readings| readings.shared::<Vec<String>>(query.clone()))
            .await
            .unwrap_or_default();
        let absent: HashSet<&Path> = absent.iter().map(Path::new).collect();
        let mut lines = Vec::new();
        for item in completed {
            if let Some(path) = outputs(item).iter().find(|path| absent.contains(path.as_path())) {
                let shown = path.strip_prefix(folder).unwrap_or(path).display();
                lines.push(format!(
                    "{} completed, but its output {shown} does not exist",
                    status.label(item)
                ));
            }
        }
        if let more @ 1.. = lines.len().saturating_sub(NAMED) {
            lines.truncate(NAMED);
            lines.push(format!("the same holds for {}", plural(more as u64, "more job")));
        }
        lines
    }
}

/// The status of each pipeline that was launched from a folder. It fails if the file system stalls,
/// since a journal that was not read may have jobs in the queue.
fn statuses_from(
    folder: &Path,
    readings: &Readings<'_>,
) -> Result<Vec<Result<RunStatus, NoAnswer>>, Failure> {
    let ids = questions::run_ids(readings);
    let mut statuses = Vec::new();
    for run in ids.iter().filter_map(|id| run::load(id, readings).ok()) {
        if run.header.origin.folder == folder && run.header.plan.pipeline().is_some() {
            statuses.push(run::status(run, readings));
        }
    }
    for local in ids.iter().cloned().map(Local::Run).chain([Local::Runs]) {
        if let Some(failure) = readings.store.error(&Query::Local(local))
            && failure.kind == FailureKind::Outage
        {
            return Err(failure.clone().about("cannot read the earlier runs"));
        }
    }
    Ok(statuses)
}
