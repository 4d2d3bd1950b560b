//! Launches for a Python program, in its folder and with its environment.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::caller::CallerContext;
use super::{ReplyChannel, Services, settings};
use crate::insight::run::Slot;
use crate::model::error::BadRequest;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::Stream;
use crate::output::json::runs::Launch;
use crate::output::runs::sent_lines;
use crate::plan::pipeline::{Draft, Mention, PipelineNode, Selection, link};
use crate::plan::points::PointTable;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Param;
use crate::plan::{Plan, Work};
use crate::request::sweep::SweepRequest;
use crate::submit::{Sent, Submission};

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

impl LaunchRequest {
    /// Whether it goes on even if Python asks to stop it. A future's job goes in held, and would
    /// stay so if its launch were dropped half-way.
    pub fn must_finish(&self) -> bool {
        matches!(self.work, Work::Line { .. })
    }
}

/// The points of a sweep. Lists and rows come apart from its options, so that no value is split.
#[derive(Deserialize)]
struct PointsRequest {
    words: Vec<String>,
    params: Vec<(String, Vec<String>)>,
    rows: Option<Vec<(String, Vec<String>)>>,
}

impl PointsRequest {
    fn into_request(self, settings: LaunchSettings) -> Result<SweepRequest> {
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

/// One node of a pipeline, with the names of those that it waits for.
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
        node.settings =
            settings::from_keys(self.settings).map_err(|unfit| node.blame(unfit.message))?;
        let after = self.after.into_iter().map(|text| Mention { text, place: None }).collect();
        Ok(Draft { node, after, inputs: Vec::new(), outputs: Vec::new() })
    }
}

/// Plans and submits. Warnings, the run's id and each job that goes in are sent as events.
pub async fn run(
    services: &Services,
    request: LaunchRequest,
    channel: ReplyChannel,
) -> Result<Value> {
    let mut launcher = request.caller.launcher(services)?;
    launcher.session =
        launcher.session.warning_with(move |warning| channel.send(json!({"warning": warning})));
    let mut settings = settings::from_keys(request.settings)?;
    for addon in &request.addons {
        settings::add_script_lines(&mut settings, addon);
    }
    let mut work = request.work;
    if let Work::Pipeline(pipeline) = &mut work {
        let drafts = request.nodes.into_iter().map(NodeRequest::draft).collect::<Result<_, _>>()?;
        pipeline.nodes = link(drafts, &[], &Selection::default(), &launcher.caller.folder)?.nodes;
    }
    let is_sweep = request.sweep.is_some();
    let prepared = match request.sweep {
        Some(points) => points.into_request(settings)?.prepare(&launcher, work).await?,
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
pub fn first_value(plan: &Plan, (spec, point): Slot) -> Option<&str> {
    Some(plan.values(spec, point?).first()?.1)
}
