//! Launches for a Python program, in its folder and with its environment.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{ReplyChannel, Services};
use crate::host::caller::Caller;
use crate::insight::run::Slot;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::output::json::runs::Launch;
use crate::output::runs::sent_lines;
use crate::plan::pipeline::{Draft, Mention, PipelineNode, Selection, link};
use crate::plan::points::PointTable;
use crate::plan::settings::{LaunchSettings, ONE_KIND_OF_MEMORY};
use crate::plan::values::Param;
use crate::plan::{Plan, Work};
use crate::request::sweep::SweepRequest;
use crate::session::questions::Subject;
use crate::submit::Sent;
use crate::submit::{Launcher, Submission};

/// A launch, as the package describes it.
#[derive(Deserialize)]
pub struct LaunchRequest {
    caller: CallerContext,
    work: Work,
    settings: Map<String, Value>,
    /// Pieces of a batch script: directives, then shell lines.
    #[serde(default)]
    addons: Vec<String>,
    /// Those of a pipeline, whose `work` comes without any.
    #[serde(default)]
    nodes: Vec<NodeRequest>,
    /// With this, the result is the launch's JSON.
    sweep: Option<PointsRequest>,
    #[serde(default)]
    dry_run: bool,
}

/// The points of a sweep. Lists and rows come apart from its options, so that no value is split.
#[derive(Deserialize)]
struct PointsRequest {
    words: Vec<String>,
    params: Vec<(String, Vec<String>)>,
    rows: Option<Vec<(String, Vec<String>)>>,
}

impl PointsRequest {
    fn with(self, settings: LaunchSettings) -> Result<SweepRequest> {
        let params = |lists: Vec<(String, Vec<String>)>| {
            lists.into_iter().map(|(name, values)| Param { name, values }).collect()
        };
        let mut request = SweepRequest::from_words(&self.words)?;
        request.settings = settings;
        request.space.params = params(self.params);
        request.space.rows = self.rows.map(|columns| PointTable { columns: params(columns) });
        Ok(request)
    }
}

impl LaunchRequest {
    /// A future's job goes in held, and would stay so if its launch were dropped half-way.
    pub fn is_seen_through(&self) -> bool {
        matches!(self.work, Work::Line { .. })
    }
}

#[derive(Deserialize)]
struct NodeRequest {
    name: String,
    settings: Map<String, Value>,
    after: Vec<String>,
}

impl NodeRequest {
    fn draft(self) -> Result<Draft, BadRequest> {
        let mut node =
            PipelineNode::new(self.name, Work::Line { logs: None }, LaunchSettings::default());
        node.settings = settings(self.settings).map_err(|unfit| node.blame(unfit.message))?;
        let after = self.after.into_iter().map(|text| Mention { text, place: None }).collect();
        Ok(Draft { node, after, inputs: Vec::new(), outputs: Vec::new() })
    }
}

/// The Python program's folder and environment at the time of a request.
#[derive(Deserialize)]
pub struct CallerContext {
    folder: PathBuf,
    /// `NAME=value` entries, each ended by NUL, in base 64: they need not be UTF-8.
    environment: String,
}

impl CallerContext {
    pub fn launcher(self, services: &Services) -> Result<Launcher> {
        let entries = BASE64_STANDARD.decode(self.environment)?;
        let variables = entries.split(|&byte| byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        });
        let caller = Arc::new(Caller { folder: self.folder, variables: variables.collect() });
        Ok(Launcher { caller, ..services.launcher.clone() })
    }
}

/// Reads each key alone, so that an error can name the argument that it came from.
pub fn settings(keys: Map<String, Value>) -> Result<LaunchSettings, BadRequest> {
    let mut settings = LaunchSettings::default();
    for (key, value) in keys.into_iter().filter(|(_, value)| !value.is_null()) {
        let one =
            setting(&key, value).map_err(|problem| problem.of_option(&key.replace('_', "-")))?;
        // The keys are one layer, in which none may give way to another.
        if one.asks_for_memory() && settings.asks_for_memory() {
            return Err(ONE_KIND_OF_MEMORY.into());
        }
        settings = settings.overridden_by(one);
    }
    Ok(settings)
}

fn setting(key: &str, value: Value) -> Result<LaunchSettings, BadRequest> {
    // No file has this key, so it is not read with the others.
    if key == "force" {
        return Ok(LaunchSettings { force: value == true, ..LaunchSettings::default() });
    }
    let one: LaunchSettings =
        serde_json::from_value(json!({key: value})).map_err(|error| error.to_string())?;
    one.check()?;
    Ok(one)
}

fn add_script_lines(settings: &mut LaunchSettings, addon: &str) {
    let is_option = |line: &str| line.starts_with("#SBATCH") || line.starts_with('-');
    let mut lines = addon.lines().peekable();
    while let Some(line) = lines.next_if(|line| {
        line.trim().is_empty() || line.trim().starts_with('#') || is_option(line.trim())
    }) {
        if is_option(line.trim()) {
            settings.directives.push(line.trim().to_owned());
        }
    }
    settings.setup.push(lines.collect::<Vec<_>>().join("\n"));
}

pub async fn run(
    services: &Services,
    request: LaunchRequest,
    channel: ReplyChannel,
) -> Result<Value> {
    let mut launcher = request.caller.launcher(services)?;
    launcher.session =
        launcher.session.warning_with(move |warning| channel.send(json!({"warning": warning})));
    let mut settings = settings(request.settings)?;
    for addon in &request.addons {
        add_script_lines(&mut settings, addon);
    }
    let mut work = request.work;
    if let Work::Pipeline(pipeline) = &mut work {
        let drafts = request.nodes.into_iter().map(NodeRequest::draft).collect::<Result<_, _>>()?;
        pipeline.nodes = link(drafts, &[], &Selection::default(), &launcher.caller.folder)?.nodes;
    }
    let is_sweep = request.sweep.is_some();
    let prepared = match request.sweep {
        Some(points) => points.with(settings)?.prepare(&launcher, work).await?,
        None => launcher.launch(work, settings).await?,
    };
    for remark in prepared.remarks() {
        launcher.session.warn(&remark);
    }
    if request.dry_run || prepared.is_empty() {
        let run = prepared.attempt.as_ref().map(|(run, _)| run.as_str());
        return Ok(json!(Launch::new(run, &prepared, &[])));
    }
    let mut submission = Submission::begin(&launcher.session, prepared).await?;
    channel.send(json!({"run": submission.run()}));
    let report = |submission: &Submission, sent: &Sent| {
        let job = submission.job(sent);
        let [stdout, stderr] = [Stream::Stdout, Stream::Stderr]
            .map(|stream| submission.log_path(sent, stream).map(|path| path.display().to_string()));
        let plan = &submission.prepared.plan;
        let mut tasks = Vec::new();
        if matches!(plan.work, Work::Line { .. }) {
            for ((spec, point), task) in sent.batch.slots() {
                let id = task.map_or(job.id.clone(), |task| JobId::task(sent.id, task));
                tasks.push((id.to_string(), first_value(plan, (spec, point))));
                services.slurm_jobs.expect(Job { id, ..job.clone() });
            }
        }
        channel.send(json!({
            "text": sent_lines(plan, &submission.sent),
            "notices": submission.prepared.notices,
            "job": {"id": job.id.to_string(), "stdout": stdout, "stderr": stderr, "tasks": tasks},
        }));
    };
    let sent = submission.send_all(report).await;
    if submission.sent.is_empty() {
        channel.send(json!({"withdrawn": true}));
    }
    sent?;
    if !is_sweep {
        return Ok(Value::Null);
    }
    Ok(json!(Launch::new(Some(submission.run()), &submission.prepared, &submission.sent)))
}

/// The value by which the package's Executor knows a job.
fn first_value(plan: &Plan, (spec, point): Slot) -> Option<&str> {
    Some(plan.values(spec, point?).first()?.1)
}

/// Follows the jobs of a run that another process launched, and lists them.
pub async fn attach(services: &Services, word: &str) -> Result<Value> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_before_the_first_command_are_directives() {
        let mut settings = LaunchSettings::default();
        add_script_lines(&mut settings, "\n#SBATCH --nice=1\n# note\n --hold\nrun \\\n--flag");
        assert_eq!(settings.directives, ["#SBATCH --nice=1", "--hold"]);
        assert_eq!(settings.setup, ["run \\\n--flag"]);
    }
}
