//! Takes up a run that another process launched.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Services;
use super::launch::first_value;
use crate::model::error::bad_request;
use crate::session::questions::Subject;

/// Follows the jobs of the run that `word` names, and lists them.
pub async fn run(services: &Services, word: &str) -> Result<Value> {
    let session = services.session();
    let Subject::Run(id) = session.meaning(word).await?.subject else {
        bail!(bad_request!("{word} is a job's id, and not a run's"));
    };
    let status = session.run_status(&id).await?;
    let plan = &status.run.header.plan;
    let mut tasks = Vec::new();
    for item in &status.items {
        let id = item.job().map(|job| job.id.to_string());
        tasks.push((id, first_value(plan, (item.spec, item.point))));
    }
    for job in status.jobs() {
        services.slurm_jobs.expect(job.clone());
    }
    Ok(json!({"run": id, "command": plan.settings.commands.concat(), "tasks": tasks}))
}
