//! The rules of a retry: which of a run's jobs go in again, with what settings, and what is left out.

mod scope;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use self::scope::Scope;
use super::sending::{Sent, Unfinished};
use crate::insight::failures::FailureGroup;
use crate::insight::run::{CallResult, RunItem, RunStatus, SbatchCall, Slot, Standing};
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::marks;
use crate::model::state::{JobState, Phase};
use crate::plan::run::JournalEvent;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};
use crate::text::plural;

/// What a retry takes besides the jobs that failed or never went in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RetryChoice {
    /// If there are any, only the failures with one of these causes are taken.
    pub causes: Vec<String>,
    pub cancelled: bool,
    pub unknown: bool,
    /// Also the jobs that wait. Once all have ended, also those that completed.
    pub again: bool,
    /// If there is one, only it is taken, with what in a pipeline comes after it.
    pub job: Option<NamedJob>,
}

/// A job of a run, or some of its tasks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedJob {
    pub id: JobId,
    /// That of the call which made it.
    pub tag: String,
}

/// The jobs of a run that go in again.
#[derive(Debug)]
pub struct Retry<'a> {
    status: &'a RunStatus,
    taken: HashSet<Slot>,
    /// The waiting jobs that stay until new ones are in the queue, held.
    displaced: HashMap<Slot, Job>,
    /// The specs that go in only because they wait for a job that is replaced.
    followers: HashSet<usize>,
    /// The specs that come after a job which is left out, and will never complete.
    cut_off: HashSet<usize>,
    /// For the user: how many jobs are not taken, and why.
    pub left_out: Vec<String>,
}

/// Why an item is, or is not, to go in again, before its parents are considered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Claim {
    Wanted,
    /// It has completed, may yet complete, or failed with a cause that was not chosen.
    NotWanted,
    /// It waits, and a new job is to take its place.
    Replaced,
    CancelledByUser,
    OutcomeUnknown,
}

/// Some jobs of a run, kept so as to tell which others come after one of them.
#[derive(Default)]
struct Marked {
    specs: HashSet<usize>,
    slots: HashSet<Slot>,
}

impl Marked {
    fn insert(&mut self, item: &RunItem) {
        self.specs.insert(item.spec);
        self.slots.insert((item.spec, item.point));
    }

    fn has_parent_of(&self, item: &RunItem, plan: &Plan) -> bool {
        plan.parents_of(item.spec).iter().any(|parent| {
            if plan.row_parents_of(item.spec).contains(parent) {
                self.slots.contains(&(*parent, item.point))
            } else {
                self.specs.contains(parent)
            }
        })
    }
}

/// Refuses new settings that cannot apply to a run.
pub fn check_changes(status: &RunStatus, changes: &LaunchSettings) -> Result<(), BadRequest> {
    let earlier = &status.run.header.plan.settings;
    if !changes.gpus.is_empty() && changes.gpus.len() != earlier.gpus.len().max(1) {
        return Err(
            bad_request!("--gpus must give one count for each that the run has").of_option("gpus")
        );
    }
    if changes.snapshot && !earlier.snapshot {
        let problem = bad_request!(
            "a retry runs from the same folder as its run, so it cannot begin a snapshot"
        );
        return Err(problem.of_option("snapshot"));
    }
    Ok(())
}

impl<'a> Retry<'a> {
    /// Chooses the jobs, for the user `me`. `failures` are needed only if the choice names causes.
    pub fn choose(
        status: &'a RunStatus,
        choice: &RetryChoice,
        failures: &[FailureGroup],
        me: u32,
    ) -> Result<Self, BadRequest> {
        let of_cause = jobs_with_causes(failures, &choice.causes)?;
        let scope = Scope::of(status, choice)?;
        let plan = &status.run.header.plan;
        let mut taken = Marked::default();
        let mut displaced = HashMap::new();
        let mut followers = HashSet::new();
        // The jobs that have not completed, never will, and are not taken.
        let mut unsound = Marked::default();
        let mut cut_off = HashSet::new();
        let mut cancelled = 0;
        let mut unknown = 0;
        let mut blocked = 0;
        for item in &status.items {
            let is_cut_off = unsound.has_parent_of(item, plan);
            let follows = taken.has_parent_of(item, plan);
            let claim = match scope.claim(item, claim(status, item, choice, &of_cause, me), follows)
            {
                Claim::NotWanted if follows && choice.again && scope.waits(item) => {
                    followers.insert(item.spec);
                    Claim::Replaced
                }
                claim => claim,
            };
            match claim {
                Claim::Wanted | Claim::Replaced if is_cut_off => blocked += 1,
                // It may depend on an id that Slurm has lost, and would then start at once.
                Claim::NotWanted if is_cut_off && status.is_held(item) => {
                    cut_off.insert(item.spec);
                    blocked += 1;
                }
                Claim::Wanted | Claim::Replaced => {
                    let slot = (item.spec, item.point);
                    if claim == Claim::Replaced {
                        displaced.extend(item.job().map(|job| (slot, job.clone())));
                    }
                    taken.insert(item);
                    continue;
                }
                Claim::NotWanted if is_on_course(item) => continue,
                Claim::NotWanted => {}
                Claim::CancelledByUser => cancelled += 1,
                Claim::OutcomeUnknown => unknown += 1,
            }
            unsound.insert(item);
        }
        let taken = taken.slots;
        let reasons = [
            (cancelled, "cancelled by you or by nobody on record; --cancelled takes them too"),
            (
                unknown,
                "whose outcome is unknown; --unknown takes them too, though they may have run",
            ),
            (blocked, "that would have to come after one that is left out"),
        ];
        let left_out = reasons.into_iter().filter(|(count, _)| *count > 0);
        let left_out =
            left_out.map(|(count, why)| format!("leaving out {} {why}", plural(count, "job")));
        let mut left_out: Vec<String> = left_out.collect();
        left_out.extend(scope.remarks(&taken));
        let mut retry = Self { status, taken, displaced, followers, cut_off, left_out };
        if retry.edited().is_none() {
            let note = "leaving out the edits to these jobs, since they differ; give the options that all should have";
            retry.left_out.push(note.into());
        }
        Ok(retry)
    }

    /// Takes none of a run's jobs again, and only its new points.
    pub fn of_new_points(status: &'a RunStatus, points: Range<u32>) -> Self {
        let specs = 0..status.run.header.plan.specs.len();
        Self {
            status,
            taken: specs
                .flat_map(|spec| points.clone().map(move |point| (spec, Some(point))))
                .collect(),
            displaced: HashMap::new(),
            followers: HashSet::new(),
            cut_off: HashSet::new(),
            left_out: Vec::new(),
        }
    }

    pub fn takes(&self, slot: Slot) -> bool {
        self.taken.contains(&slot)
    }

    pub fn is_empty(&self) -> bool {
        self.taken.is_empty()
    }

    fn taken_items(&self) -> impl Iterator<Item = &RunItem> {
        self.status.items.iter().filter(|item| self.takes((item.spec, item.point)))
    }

    /// What to plan again: the run's work and settings, with the user's changes.
    pub fn changed(&self, changes: LaunchSettings) -> (Work, LaunchSettings) {
        // A job that has run shows that `--after` was met, by jobs that Slurm may have forgotten since.
        let after_is_met = changes.after.is_empty() && self.status.jobs().any(has_run);
        let changes = self.edited().unwrap_or_default().overridden_by(changes);
        // An adopted job has the conditions that it still waited for as a directive.
        let drops_dependency =
            self.status.run.is_adopted() && (after_is_met || !changes.after.is_empty());
        let typed = changes.directives.clone();
        let (work, mut settings) = self.overridden_by(changes);
        if drops_dependency {
            settings
                .directives
                .retain(|line| typed.contains(line) || !line.contains("--dependency="));
        }
        if after_is_met {
            settings.after.clear();
        }
        (work, settings)
    }

    /// Gives what was changed of the jobs while they waited, or `None` if that differs among them.
    fn edited(&self) -> Option<LaunchSettings> {
        let status = self.status;
        let of_item = |item: &RunItem| {
            let (job, call) = item.job().zip(status.call_of(item))?;
            let edits = status.run.edits.iter().filter(|edit| edit.is_of(&call.tag, &job.id));
            Some(edits.fold(LaunchSettings::default(), |all, edit| {
                all.overridden_by(edit.settings.clone())
            }))
        };
        let mut each = self
            .taken_items()
            .filter(|item| item.skipped_for.is_none() && !self.followers.contains(&item.spec))
            .filter_map(of_item);
        let first = each.next().unwrap_or_default();
        if each.all(|other| other == first) { Some(first) } else { None }
    }

    /// In a pipeline, new resources go to the nodes that failed, and not to those that they held up.
    fn overridden_by(&self, changes: LaunchSettings) -> (Work, LaunchSettings) {
        let plan = &self.status.run.header.plan;
        let Some(mut pipeline) = plan.pipeline().cloned() else {
            return (plan.work.clone(), plan.settings.clone().overridden_by(changes));
        };
        let has_failed = |item: &RunItem| {
            item.skipped_for.is_none()
                && item.job().is_some()
                && !self.followers.contains(&item.spec)
        };
        let none_failed = !self.taken_items().any(has_failed);
        let changed = self.taken_items().filter(|item| none_failed || has_failed(item));
        let of_nodes = LaunchSettings { name: None, after: Vec::new(), ..changes.clone() };
        for index in changed.map(|item| item.spec).collect::<HashSet<_>>() {
            let settings = &mut pipeline.nodes[index].settings;
            *settings = std::mem::take(settings).overridden_by(of_nodes.clone());
        }
        // As for `--after`, a job that has run shows that what its node awaited has completed.
        for item in self.status.items.iter().filter(|item| item.job().is_some_and(has_run)) {
            pipeline.nodes[item.spec].settings.after.clear();
        }
        let of_run = LaunchSettings {
            name: changes.name,
            after: changes.after,
            force: changes.force,
            ..LaunchSettings::default()
        };
        (Work::Pipeline(pipeline), plan.settings.clone().overridden_by(of_run))
    }

    /// The jobs that still wait for a parent's failed try, and are to be cancelled first.
    pub fn replaced(&self) -> Vec<Job> {
        self.taken_items()
            .filter(|item| !self.displaced.contains_key(&(item.spec, item.point)))
            .filter_map(RunItem::job)
            .filter(|job| !job.is_finished())
            .cloned()
            .collect()
    }

    /// The jobs that are cancelled once new ones stand ready, with those that a stopped retry left so.
    pub fn displaced(&self) -> HashMap<Slot, Job> {
        let all = self.status.displaced.iter().chain(&self.displaced);
        all.map(|(slot, job)| (*slot, job.clone())).collect()
    }

    /// The jobs that stay in the queue. One that has completed is not named, since Slurm forgets it
    /// and then rejects the dependency.
    pub fn unfinished(&self) -> Unfinished {
        let mut ids = Unfinished::new();
        for item in &self.status.items {
            if let Some(job) = item.job()
                && !job.is_finished()
                && !self.takes((item.spec, item.point))
            {
                ids.insert((item.spec, item.point), job.id.clone());
            }
        }
        ids
    }

    /// What an earlier attempt held and did not live to release, unless it is replaced.
    pub fn still_held(&self) -> Vec<Sent> {
        let stays = |item: &&RunItem| {
            self.status.is_held(item)
                && !self.takes((item.spec, item.point))
                && !self.cut_off.contains(&item.spec)
        };
        let mut calls: Vec<_> = self
            .status
            .items
            .iter()
            .filter(stays)
            .filter_map(|item| self.status.call_of(item))
            .collect();
        calls.dedup_by_key(|call| call.turn);
        let sent = |call: &SbatchCall| Sent {
            batch: call.batch.clone(),
            id: call.job.id.base,
            tag: call.tag.clone(),
            log: call.log.clone(),
            held: true,
            job: call.job.clone(),
        };
        calls.into_iter().map(sent).collect()
    }

    /// What has been learnt of the calls that have no result in the journal.
    pub fn settled(&self) -> Vec<JournalEvent> {
        let event = |call: &SbatchCall| {
            let tag = call.tag.clone();
            match call.result {
                CallResult::Made(id) => Some(JournalEvent::Submitted { tag, id, time: None }),
                CallResult::NoJob => {
                    Some(JournalEvent::Refused { tag, message: "no job carries this tag".into() })
                }
                CallResult::InDoubt => None,
            }
        };
        let found = self.status.calls.iter().filter(|call| !call.is_journalled).filter_map(event);
        found.chain(self.status.withdrawals.iter().cloned()).collect()
    }

    /// The marks of the jobs that are taken never to have started. Each is barred before anything is
    /// sent, so that a job which turns up after all does not run.
    pub fn marks_to_bar(&self) -> Vec<PathBuf> {
        let written_off = self
            .status
            .calls
            .iter()
            .filter(|call| !call.is_journalled && call.result == CallResult::NoJob);
        let mut marks: Vec<PathBuf> = written_off.flat_map(SbatchCall::marks).collect();
        for item in self.taken_items() {
            if let Some(job) = item.job()
                && job.state == JobState::Lost
                && let Some(mark) = self.status.call_of(item).and_then(|call| call.mark.as_ref())
            {
                marks.push(marks::path(mark, job.id.task_index()));
            }
        }
        marks
    }
}

fn claim(
    status: &RunStatus,
    item: &RunItem,
    choice: &RetryChoice,
    of_cause: &HashSet<&str>,
    me: u32,
) -> Claim {
    let wanted_if = |is_wanted, otherwise| if is_wanted { Claim::Wanted } else { otherwise };
    if item.skipped_for.is_some() && !status.displaced.contains_key(&(item.spec, item.point)) {
        return Claim::Wanted;
    }
    if !choice.causes.is_empty() {
        let has_cause =
            item.job().is_some_and(|job| of_cause.contains(job.id.to_string().as_str()));
        return wanted_if(has_cause, Claim::NotWanted);
    }
    match &item.standing {
        Standing::NotSubmitted => Claim::Wanted,
        Standing::InDoubt => wanted_if(choice.unknown, Claim::OutcomeUnknown),
        Standing::Submitted(job) => match job.phase() {
            Phase::Unknown => wanted_if(choice.unknown, Claim::OutcomeUnknown),
            // A launch that fails takes its held jobs back, and may be unable to note that.
            Phase::Failed if status.call_of(item).is_some_and(|call| call.awaits_release) => {
                Claim::Wanted
            }
            Phase::Failed if is_cancelled_by(me, job) => {
                wanted_if(choice.cancelled, Claim::CancelledByUser)
            }
            Phase::Failed => Claim::Wanted,
            _ => Claim::NotWanted,
        },
    }
}

/// A job with nobody on record counts as the user's doing, unless Slurm removed it for its dependency.
fn is_cancelled_by(me: u32, job: &Job) -> bool {
    job.state == JobState::Cancelled
        && job.cancelled_by.is_none_or(|uid| uid == me)
        && !job.reason.as_ref().is_some_and(|reason| reason.is_dependency())
}

fn has_run(job: &Job) -> bool {
    job.node_list.is_some() && job.phase() != Phase::Waiting
}

fn is_on_course(item: &RunItem) -> bool {
    item.job().is_some_and(|job| !job.is_finished() || job.phase() == Phase::Completed)
}

/// The ids of the jobs that failed with one of `causes`.
fn jobs_with_causes<'a>(
    failures: &'a [FailureGroup],
    causes: &[String],
) -> Result<HashSet<&'a str>, BadRequest> {
    let known: Vec<&str> = failures.iter().map(|group| group.cause.cause.as_str()).collect();
    if let Some(unknown) = causes.iter().find(|cause| !known.contains(&cause.as_str())) {
        let known = if known.is_empty() {
            "none has failed".into()
        } else {
            format!("its causes are {}", known.join(", "))
        };
        return Err(bad_request!("none of its jobs failed with the cause {unknown:?}; {known}")
            .of_option("cause"));
    }
    let chosen = failures.iter().filter(|group| causes.contains(&group.cause.cause));
    Ok(chosen.flat_map(|group| &group.jobs).map(String::as_str).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::failures::FailureCause;
    use crate::model::reason::Reason;
    use crate::plan::Plan;
    use crate::plan::batch::Batch;
    use crate::plan::values::Minutes;
    use crate::testing::{alice, at, job, pipeline_plan, run_status, sweep_plan};

    /// A run whose items stand as `states` say: Slurm's codes, `-` for not submitted, `?` for in doubt.
    /// The jobs' ids count from 1.
    fn standing(plan: Plan, states: &str) -> RunStatus {
        let is_pipeline = plan.pipeline().is_some();
        let item = |(index, state): (usize, &str)| RunItem {
            spec: if is_pipeline { index } else { 0 },
            point: if is_pipeline { None } else { Some(index as u32) },
            standing: match state {
                "-" => Standing::NotSubmitted,
                "?" => Standing::InDoubt,
                _ => Standing::Submitted(Box::new(job(&(index + 1).to_string(), state))),
            },
            turn: 1,
            skipped_for: None,
        };
        RunStatus { items: states.split(' ').enumerate().map(item).collect(), ..run_status(plan) }
    }

    fn job_mut(status: &mut RunStatus, index: usize) -> &mut Job {
        let Standing::Submitted(job) = &mut status.items[index].standing else { panic!() };
        job
    }

    fn choose<'a>(status: &'a RunStatus, choice: &RetryChoice) -> Retry<'a> {
        Retry::choose(status, choice, &[], alice().uid).unwrap()
    }

    /// The indices of the items that are taken.
    fn taken(retry: &Retry<'_>) -> Vec<usize> {
        let items = retry.status.items.iter().enumerate();
        items
            .filter(|(_, item)| retry.takes((item.spec, item.point)))
            .map(|(index, _)| index)
            .collect()
    }

    #[test]
    fn only_what_failed_or_never_went_in_is_taken() {
        let status = standing(sweep_plan(8), "CD R PD F TO - CA ?");
        let retry = choose(&status, &RetryChoice::default());
        assert_eq!(taken(&retry), [3, 4, 5]);
        assert!(retry.left_out[0].starts_with("leaving out 1 job cancelled by you"));
        assert!(retry.left_out[1].starts_with("leaving out 1 job whose outcome is unknown"));
    }

    #[test]
    fn cancelled_and_unknown_jobs_are_each_taken_on_request() {
        let mut status = standing(sweep_plan(3), "CA ? R");
        job_mut(&mut status, 2).state = JobState::Gone;
        assert_eq!(
            taken(&choose(&status, &RetryChoice { cancelled: true, ..RetryChoice::default() })),
            [0]
        );
        assert_eq!(
            taken(&choose(&status, &RetryChoice { unknown: true, ..RetryChoice::default() })),
            [1, 2]
        );
    }

    #[test]
    fn a_job_that_an_administrator_or_a_dependency_cancelled_is_taken() {
        let mut status = standing(sweep_plan(3), "CA CA CA");
        job_mut(&mut status, 0).cancelled_by = Some(0);
        job_mut(&mut status, 1).reason = Reason::read("DependencyNeverSatisfied");
        job_mut(&mut status, 2).cancelled_by = Some(alice().uid);
        assert_eq!(taken(&choose(&status, &RetryChoice::default())), [0, 1]);
    }

    #[test]
    fn a_cause_takes_its_own_jobs_and_an_unknown_one_is_refused() {
        let status = standing(sweep_plan(3), "F F -");
        let cause = FailureCause { cause: "exit_3".into(), label: String::new() };
        let failures =
            [FailureGroup { cause, count: 1, common: Vec::new(), jobs: vec!["2".into()] }];
        let with = |cause: &str| {
            let choice = RetryChoice { causes: vec![cause.into()], ..RetryChoice::default() };
            Retry::choose(&status, &choice, &failures, alice().uid)
        };
        assert_eq!(taken(&with("exit_3").unwrap()), [1]);
        assert!(with("oom").unwrap_err().message.ends_with("its causes are exit_3"));
    }

    #[test]
    fn nothing_is_taken_that_comes_after_a_node_that_is_left_out() {
        let status = standing(pipeline_plan(&[&[], &[0], &[1], &[]]), "CA - - F");
        let retry = choose(&status, &RetryChoice::default());
        assert_eq!(taken(&retry), [3]);
        assert_eq!(
            retry.left_out[1],
            "leaving out 2 jobs that would have to come after one that is left out"
        );
    }

    #[test]
    fn a_node_that_waits_on_a_failure_is_replaced_and_keeps_its_resources() {
        let mut status = standing(pipeline_plan(&[&[], &[], &[], &[0, 1, 2]]), "F R CD PD");
        status.items[3].skipped_for = Some(0);
        let retry = choose(&status, &RetryChoice::default());
        assert_eq!(retry.replaced(), [job("4", "PD")]);
        assert_eq!(retry.unfinished(), Unfinished::from([((1, None), JobId::whole(2))]));
        let changes = LaunchSettings { time: Some(Minutes(90)), ..LaunchSettings::default() };
        let (Work::Pipeline(pipeline), _) = retry.changed(changes) else { panic!() };
        let times: Vec<_> = pipeline.nodes.iter().map(|node| node.settings.time).collect();
        assert_eq!(times, [Some(Minutes(90)), None, None, None]);
    }

    #[test]
    fn after_is_dropped_once_a_job_has_run() {
        let mut status = standing(sweep_plan(1), "F");
        status.run.header.plan.settings.after = vec!["5".into()];
        let after = |status: &RunStatus| {
            choose(status, &RetryChoice::default()).changed(LaunchSettings::default()).1.after
        };
        assert_eq!(after(&status), ["5"]);
        job_mut(&mut status, 0).node_list = Some("gpu1".into());
        assert_eq!(after(&status), [""; 0]);
    }

    fn call(turn: usize, result: CallResult) -> SbatchCall {
        SbatchCall {
            turn,
            tag: turn.to_string(),
            batch: Batch { spec: 0, tasks: None, offset: 0 },
            log: None,
            mark: Some(format!("marks/{turn}").into()),
            asked: at(0),
            answered: None,
            result,
            is_journalled: false,
            went_in_held: false,
            awaits_release: false,
            replaces: Vec::new(),
            withdrawn: Default::default(),
            job: job("1", "PD"),
        }
    }

    #[test]
    fn a_call_is_written_off_only_with_proof_and_its_job_is_then_barred() {
        let mut status = standing(sweep_plan(2), "LOST ?");
        status.calls = vec![
            call(1, CallResult::Made(1)),
            call(2, CallResult::InDoubt),
            call(3, CallResult::NoJob),
        ];
        let retry = choose(&status, &RetryChoice::default());
        assert!(
            matches!(&retry.settled()[..], [JournalEvent::Submitted { id: 1, .. }, JournalEvent::Refused { tag, .. }] if tag == "3")
        );
        assert_eq!(retry.marks_to_bar(), ["marks/3", "marks/1"].map(PathBuf::from));
    }

    #[test]
    fn a_job_that_was_cancelled_before_its_launch_released_it_is_taken() {
        let mut status = standing(pipeline_plan(&[&[], &[0]]), "CA -");
        status.calls = vec![SbatchCall { awaits_release: true, ..call(1, CallResult::Made(1)) }];
        assert_eq!(taken(&choose(&status, &RetryChoice::default())), [0, 1]);
    }

    #[test]
    fn a_held_job_is_not_released_if_its_parent_is_left_out() {
        let held = |states| {
            let mut status = standing(pipeline_plan(&[&[], &[0]]), states);
            status.calls =
                vec![SbatchCall { awaits_release: true, ..call(1, CallResult::Made(1)) }];
            choose(&status, &RetryChoice::default()).still_held().len()
        };
        assert_eq!((held("CD PD"), held("? PD")), (1, 0));
    }
}
