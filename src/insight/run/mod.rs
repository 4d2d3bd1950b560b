//! Where each job of a run stands: the journal says what was submitted, and the queue, accounting
//! and the kept outcomes, in that order, say what became of it.

pub mod graph;
mod item;
mod scaling;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

pub use self::item::{RunItem, Standing};
pub use self::scaling::{Scaling, scaling};
use crate::model::cluster::ClusterSettings;
use crate::model::detail::LogPatterns;
use crate::model::error::{BadRequest, bad_request};
use crate::model::filter::Scope;
use crate::model::id::{JobId, Part};
use crate::model::job::{Exit, Job, Tally};
use crate::model::listing::Listing;
use crate::model::state::{JobState, Phase};
use crate::model::units::{Timestamp, between};
use crate::plan::Spec;
use crate::plan::run::{JournalEvent, KeptOutcome, Run};
use crate::query::NoAnswer;
use crate::query::readings::Readings;
use crate::query::{Local, Query};

/// The queue keeps a finished job for five minutes by default, so a younger submission would show there.
const STILL_IN_QUEUE: Duration = Duration::from_secs(240);

/// A spec, and a point of its grid.
pub type Slot = (usize, Option<u32>);

#[derive(Debug, Clone, PartialEq)]
pub struct RunStatus {
    pub run: Run,
    pub read: Timestamp,
    pub items: Vec<RunItem>,
    /// Calls of `sbatch` that have no result in the journal, each with the id that was found for it.
    pub unsettled: Vec<(String, Timestamp, Option<u32>)>,
    /// The tags, and ids, of jobs that a launch held and did not live to release.
    pub held: HashMap<String, u32>,
    /// Those that the journal does not have yet.
    pub new_outcomes: Vec<KeptOutcome>,
}

impl RunStatus {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.items.iter().filter_map(RunItem::job)
    }

    pub fn tally(&self) -> Tally {
        self.jobs().collect()
    }

    pub fn not_submitted(&self) -> usize {
        self.items.len() - self.jobs().count()
    }

    /// The command's number or the parameters' values: what tells an item from the others with as many GPUs.
    pub fn label(&self, item: &RunItem) -> String {
        let plan = &self.run.header.plan;
        let values: Vec<String> = item
            .point
            .iter()
            .flat_map(|point| plan.values(item.spec, *point))
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        if let Some(node) = plan.node_name(item.spec) {
            let task = item.point.filter(|_| values.is_empty()).map(|task| format!("task {task}"));
            return [node.to_owned()]
                .into_iter()
                .chain(values)
                .chain(task)
                .collect::<Vec<_>>()
                .join(" ");
        }
        match (item.point, plan.settings.commands.len()) {
            (None, _) => plan.specs[item.spec].command.clone(),
            (Some(number), _) if plan.dask().is_some() => format!("workers {number}"),
            (Some(task), _) if values.is_empty() => format!("task {task}"),
            (_, 0 | 1) => values.join(" "),
            (_, commands) => format!("#{} {}", item.spec % commands + 1, values.join(" ")),
        }
    }

    /// `fit failed`
    pub fn why_skipped(&self, item: &RunItem) -> Option<String> {
        let parent = item.skipped_for?;
        let first = self.items.partition_point(|item| item.spec < parent);
        let items = || self.items[first..].iter().take_while(|item| item.spec == parent);
        let failed = || items().filter_map(RunItem::job).filter(|job| job.phase() == Phase::Failed);
        let fate = match () {
            () if items().any(|item| item.skipped_for.is_some()) => "was skipped",
            () if failed().any(|job| job.state != JobState::Cancelled) => "failed",
            () if failed().next().is_some() => "was cancelled",
            () => "failed at first",
        };
        Some(format!("{} {fate}", self.run.header.plan.node_name(parent)?))
    }

    /// Takes newer word of the jobs that have been submitted.
    pub fn update<'a>(&mut self, jobs: impl IntoIterator<Item = &'a Job>) {
        let rows = Rows::of(jobs);
        for item in &mut self.items {
            if let Standing::Submitted(job) = &mut item.standing
                && let Some(newer) = rows.find(&job.id)
            {
                **job = Job { id: job.id.clone(), ..newer.clone() };
            }
        }
        self.mark_skipped();
    }

    fn mark_skipped(&mut self) {
        if let Some(pipeline) = self.run.header.plan.pipeline() {
            graph::mark_skipped(&pipeline.nodes, &mut self.items);
        }
    }

    /// The items in rows of one command and point, and columns of one GPU count. For a pipeline, a
    /// row is a node, and the columns are its points.
    pub fn grid(&self) -> Vec<Vec<&RunItem>> {
        if self.run.header.plan.pipeline().is_some() {
            let nodes = self.items.chunk_by(|left, right| left.spec == right.spec);
            return nodes.map(|items| items.iter().collect()).collect();
        }
        let commands = self.run.header.plan.settings.commands.len().max(1);
        let mut rows: BTreeMap<(usize, Option<u32>), Vec<&RunItem>> = BTreeMap::new();
        self.items.iter().for_each(|item| {
            rows.entry((item.spec % commands, item.point)).or_default().push(item)
        });
        rows.into_values().collect()
    }

    pub fn spec(&self, item: &RunItem) -> &Spec {
        self.run.spec_at(item.spec, item.turn)
    }

    pub fn gpus(&self, item: &RunItem) -> Option<u32> {
        let spec = self.spec(item);
        spec.layout.map(|layout| layout.gpus()).or(spec.gpus)
    }
}

/// A run's journal. One that is missing or damaged is a bad request, in the reader's words.
pub fn load<'a>(id: &str, readings: &Readings<'a>) -> Result<&'a Run, NoAnswer> {
    let query = Query::Local(Local::Run(id.to_owned()));
    match readings.require::<Result<Run, String>>(query)? {
        Ok(run) => Ok(run),
        Err(problem) => Err(BadRequest::from(problem.as_str()).of_option("run").into()),
    }
}

/// Fails if the queue cannot be read: without it, a job that runs could be taken for one that is gone.
pub fn status(run: &Run, readings: &Readings<'_>) -> Result<RunStatus, NoAnswer> {
    let (mine, plan) = (Query::Jobs(Scope::Mine), &run.header.plan);
    let mut status = RunStatus {
        run: run.clone(),
        read: readings.now,
        items: Vec::new(),
        unsettled: Vec::new(),
        held: HashMap::new(),
        new_outcomes: Vec::new(),
    };
    if !plan.has_slurm_jobs() {
        return Ok(status);
    }
    let cluster = readings.need::<ClusterSettings>(Query::Settings);
    let queue = readings.require::<Listing<Job>>(mine)?;
    if cluster.is_some_and(|cluster| cluster.name != plan.cluster) {
        return Err(bad_request!(
            "run {} is on the cluster {}; add -M {}",
            run.id,
            plan.cluster,
            plan.cluster
        )
        .into());
    }
    let results: HashMap<&str, Option<u32>> = run.events.iter().filter_map(result_of).collect();
    let mut latest: HashMap<Slot, Option<(JobId, Timestamp)>> = HashMap::new();
    let (mut unsettled, mut turns, mut held) =
        (Vec::new(), HashMap::<Slot, (usize, Option<&str>)>::new(), HashMap::new());
    for (turn, event) in (1..).zip(&run.events) {
        if *event == JournalEvent::Released {
            held.clear();
        }
        let JournalEvent::Intent { tag, time, batch, held: is_held, log, .. } = event else {
            continue;
        };
        let id = results.get(tag.as_str()).copied().map(Some).unwrap_or_else(|| {
            let found = find_tag(tag, *time, &queue.rows, readings)
                .filter(|found| found.is_some() || (run.busy.is_none() && queue.broken_rows == 0));
            unsettled.push((tag.clone(), *time, found.flatten()));
            found
        });
        held.extend(id.flatten().filter(|_| *is_held).map(|id| (tag.clone(), id)));
        // `None` is a doubt, and `Some(None)` the certainty that there is no job.
        for job in batch.jobs().into_iter().filter(|_| id != Some(None)) {
            let job_id = id.flatten().map(|base| {
                (job.map_or(JobId::whole(base), |(_, task)| JobId::task(base, task)), *time)
            });
            let slot =
                (batch.spec, job.map(|(point, _)| point).or(plan.dask().map(|_| batch.offset)));
            latest.insert(slot, job_id);
            turns.insert(slot, (turn, log.as_deref()));
        }
    }
    let kept: HashMap<&str, &KeptOutcome> =
        run.outcomes.iter().map(|outcome| (outcome.id.as_str(), outcome)).collect();
    let queued = Rows::of(&queue.rows);
    // Ids come round again. A job that was requeued is younger too, but keeps its tag or its name.
    let in_queue = |slot: &Slot, id: &JobId, time: Timestamp| {
        queued.find(id).filter(|job| {
            job.submitted.is_none_or(|submitted| between(time, submitted) < STILL_IN_QUEUE)
                || run_of(job) == Some(&run.id)
                || (slot.0 < plan.specs.len()
                    && *job.name == run.spec_at(slot.0, turns[slot].0).name)
        })
    };
    let needs_record = |slot, id: &JobId, time| match in_queue(slot, id, time) {
        // Only accounting says who cancelled a job.
        Some(job) => job.state == JobState::Cancelled,
        None => !kept.contains_key(id.to_string().as_str()),
    };
    let mut missing: Vec<u32> = latest
        .iter()
        .filter_map(|(slot, job)| job.as_ref().filter(|(id, time)| needs_record(slot, id, *time)))
        .map(|(id, _)| id.base)
        .collect();
    missing.sort_unstable();
    missing.dedup();
    let records: Vec<&[Job]> = missing
        .chunks(1000)
        .filter_map(|ids| readings.rows(Query::Outcomes(ids.to_vec())))
        .collect();
    let recorded =
        Rows::of(records.iter().copied().flatten().filter(|job| job.uid == Some(readings.me.uid)));
    let is_waiting = |id: u32| queue.rows.iter().any(|job| job.id.base == id && !job.is_finished());
    held.retain(|_, id| is_waiting(*id));
    (status.unsettled, status.held) = (unsettled, held);
    for (index, spec) in plan.specs.iter().enumerate() {
        let points = match (spec.point_set(), plan.dask()) {
            (_, Some(_)) => latest
                .keys()
                .map(|(_, number)| *number)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            (Some(points), _) => points.iter().map(Some).collect(),
            (None, _) => vec![None],
        };
        for point in points {
            let (turn, log) = turns.get(&(index, point)).copied().unwrap_or_default();
            let standing = match latest.get(&(index, point)) {
                None => Standing::NotSubmitted,
                Some(None) => Standing::InDoubt,
                Some(Some((id, time))) => {
                    let outcome = kept.get(id.to_string().as_str()).copied();
                    // Ids are reused, so an older record is a stranger's. Clocks differ a little between hosts.
                    let record = recorded.find(id).filter(|job| {
                        job.submitted
                            .is_none_or(|submitted| between(submitted, *time) < STILL_IN_QUEUE)
                    });
                    let blank = Job {
                        name: run.spec_at(index, turn).name.as_str().into(),
                        uid: Some(readings.me.uid),
                        user: readings.me.name.as_str().into(),
                        ..Job::unknown(id.clone())
                    };
                    // Slurm keeps no record of a task that is cancelled while it waits among others.
                    let dropped = id.is_array()
                        && recorded.bases.contains(&id.base)
                        && record.is_none_or(|job| job.id.tasks().is_some());
                    let blank =
                        if dropped { Job { state: JobState::Cancelled, ..blank } } else { blank };
                    let queued = in_queue(&(index, point), id, *time);
                    let mut job = latest_word(blank, queued, record, outcome);
                    // Accounting does not say where a job wrote, but the journal does.
                    if let Some(log) = log {
                        let path = |ending| Some(format!("{log}.{ending}").into());
                        let patterns = || LogPatterns { stdout: path("out"), stderr: path("err") };
                        job.detail.get_or_insert_default().logs.get_or_insert_with(patterns);
                    }
                    status.new_outcomes.extend(
                        outcome_of(&job)
                            .filter(|new| outcome.is_none_or(|old| old.state != new.state)),
                    );
                    Standing::Submitted(Box::new(job))
                }
            };
            status.items.push(RunItem { spec: index, point, standing, turn, skipped_for: None });
        }
    }
    status.mark_skipped();
    Ok(status)
}

fn result_of(event: &JournalEvent) -> Option<(&str, Option<u32>)> {
    match event {
        JournalEvent::Submitted { tag, id } => Some((tag, Some(*id))),
        JournalEvent::Refused { tag, .. } => Some((tag, None)),
        _ => None,
    }
}

fn tag_words(job: &Job) -> impl Iterator<Item = &str> {
    let texts =
        job.detail.iter().flat_map(|detail| [&detail.comment, &detail.submit_line]).flatten();
    texts.flat_map(|text| text.split([' ', '=']))
}

pub fn carries_tag(job: &Job, tag: &str) -> bool {
    tag_words(job).any(|word| word == tag)
}

pub fn run_of(job: &Job) -> Option<&str> {
    tag_words(job).find_map(|word| word.strip_prefix("slurmtop:")?.split(':').next())
}

/// For a job of one of the user's pipelines that was skipped: the run, and why.
pub fn skipped_in(job: &Job, readings: &Readings<'_>) -> Option<(String, String)> {
    let id = run_of(job)?;
    let run = load(id, readings).ok().filter(|run| run.header.plan.pipeline().is_some())?;
    let status = status(run, readings).ok()?;
    let item =
        status.items.iter().find(|item| item.job().is_some_and(|own| job.id.includes(&own.id)))?;
    Some((id.to_owned(), status.why_skipped(item)?))
}

/// The id of the job with this tag; `Some(None)` if there is none; `None` if that cannot be told.
fn find_tag(
    tag: &str,
    time: Timestamp,
    queue: &[Job],
    readings: &Readings<'_>,
) -> Option<Option<u32>> {
    let among = |jobs: &[Job]| jobs.iter().find(|job| carries_tag(job, tag)).map(|job| job.id.base);
    if let Some(id) = among(queue) {
        return Some(Some(id));
    }
    let records = readings.rows::<Job>(Query::History(Scope::Mine, time - STILL_IN_QUEUE));
    // Before 21.08, accounting has no command lines to look in.
    let searchable = records.is_some_and(|records| {
        records
            .iter()
            .all(|job| job.detail.as_ref().is_some_and(|detail| detail.submit_line.is_some()))
    });
    let found = records.and_then(among);
    (found.is_some() || searchable || between(time, readings.now) < STILL_IN_QUEUE).then_some(found)
}

fn latest_word(
    blank: Job,
    queued: Option<&Job>,
    record: Option<&Job>,
    kept: Option<&KeptOutcome>,
) -> Job {
    let id = blank.id.clone();
    match (queued, record, kept) {
        (Some(job), ..) => {
            Job { id, cancelled_by: record.and_then(|record| record.cancelled_by), ..job.clone() }
        }
        (_, Some(job), _) if job.is_finished() => Job { id, ..job.clone() },
        (_, _, Some(kept)) => Job {
            state: JobState::read(&kept.state),
            elapsed: kept.elapsed_seconds.map(Duration::from_secs),
            exit: kept.exit_code.map(Exit::Code),
            cancelled_by: kept.cancelled_by,
            node_list: kept.node_list.as_deref().map(Into::into),
            ..blank
        },
        _ => blank,
    }
}

fn outcome_of(job: &Job) -> Option<KeptOutcome> {
    // An outcome that was only inferred is not kept, so that a late record can still correct it.
    (matches!(job.phase(), Phase::Completed | Phase::Failed) && job.elapsed.is_some()).then(|| {
        KeptOutcome {
            id: job.id.to_string(),
            state: job.state.word().to_owned(),
            elapsed_seconds: job.elapsed.map(|time| time.as_secs()),
            exit_code: if let Some(Exit::Code(code)) = job.exit { Some(code) } else { None },
            cancelled_by: job.cancelled_by,
            node_list: job.node_list.as_deref().map(Into::into),
        }
    })
}

/// Finds the row that stands for a single job.
#[derive(Default)]
struct Rows<'a> {
    singles: HashMap<JobId, &'a Job>,
    others: HashMap<u32, Vec<&'a Job>>,
    bases: HashSet<u32>,
}

impl<'a> Rows<'a> {
    fn of(jobs: impl IntoIterator<Item = &'a Job>) -> Self {
        let mut rows = Self::default();
        for job in jobs {
            rows.bases.insert(job.id.base);
            match job.id.tasks().is_some()
                || job.components.is_some()
                || matches!(job.id.part, Part::Component(_))
            {
                true => rows.others.entry(job.id.base).or_default().push(job),
                false => _ = rows.singles.insert(job.id.clone(), job),
            }
        }
        rows
    }

    /// A heterogeneous job stands or falls with the component that is furthest from success.
    fn find(&self, id: &JobId) -> Option<&'a Job> {
        let others = || {
            self.others
                .get(&id.base)?
                .iter()
                .filter(|job| job.id.includes(id) || id.includes(&job.id))
                .min_by_key(|job| job.phase())
        };
        self.singles.get(id).or_else(others).copied()
    }
}
