//! Decides what became of each job of a run. To what Slurm says, the run adds the outcomes that it
//! has kept, and the marks of the jobs that started.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::calls::{SbatchCall, Try};
use super::doubt::{marks_of, shows_all_of};
use crate::model::cluster::ClusterSettings;
use crate::model::fate::{Fate, RowIndex, fate};
use crate::model::id::JobId;
use crate::model::job::{Exit, Job};
use crate::model::listing::Listing;
use crate::model::reason::Reason;
use crate::model::state::{JobState, Phase};
use crate::model::units::Limit;
use crate::plan::run::{KeptOutcome, Run};
use crate::query::Query;
use crate::query::readings::Readings;

/// Keeps the command line of `sacct` short.
const IDS_PER_CALL: usize = 1000;
/// How soon after it starts without its state the controller has accounting write its jobs off.
const WRITING_OFF_SECONDS: i64 = 10;

/// Everything that may be about a run's jobs.
pub struct Evidence<'a, 'r> {
    listing: &'a Listing<Job>,
    queue: RowIndex<'a>,
    accounting: RowIndex<'a>,
    /// By the job's id and the call's tag.
    kept: HashMap<(&'a str, Option<&'a str>), &'a KeptOutcome>,
    /// How many of the run's calls were given each id.
    times_given: HashMap<u32, usize>,
    readings: &'r Readings<'a>,
}

impl<'a, 'r> Evidence<'a, 'r> {
    /// Gathers it, and asks accounting only for what the queue and the journal do not say.
    pub fn gather<'t>(
        run: &'a Run,
        calls: &[SbatchCall],
        tries: impl Iterator<Item = &'t Try<'t>>,
        listing: &'a Listing<Job>,
        readings: &'r Readings<'a>,
    ) -> Self {
        let key =
            |outcome: &'a KeptOutcome| ((outcome.id.as_str(), outcome.tag.as_deref()), outcome);
        let mut evidence = Self {
            listing,
            queue: RowIndex::of(&listing.rows),
            accounting: RowIndex::default(),
            kept: run.outcomes.iter().map(key).collect(),
            times_given: HashMap::new(),
            readings,
        };
        for id in calls.iter().filter_map(SbatchCall::id) {
            *evidence.times_given.entry(id).or_default() += 1;
        }
        let open = tries.filter(|attempt| evidence.needs_accounting(attempt));
        let ids =
            Vec::from_iter(open.filter_map(|attempt| attempt.call.id()).collect::<BTreeSet<_>>());
        let replies = ids
            .chunks(IDS_PER_CALL)
            .filter_map(|ids| readings.rows::<Job>(Query::Outcomes(ids.to_vec())));
        evidence.accounting = RowIndex::of(replies.flatten());
        evidence
    }

    fn needs_accounting(&self, attempt: &Try<'_>) -> bool {
        let Some(id) = attempt.id() else { return false };
        match self.queue.find(&attempt.call.job, &id) {
            // Only accounting says who cancelled a job.
            Some(job) => job.state == JobState::Cancelled,
            None => self.kept(&id, attempt.call).is_none(),
        }
    }

    fn kept(&self, id: &JobId, call: &SbatchCall) -> Option<&'a KeptOutcome> {
        let text = id.to_string();
        if let Some(outcome) = self.kept.get(&(text.as_str(), Some(call.tag.as_str()))) {
            return Some(outcome);
        }
        if self.times_given.get(&id.base) > Some(&1) {
            return None;
        }
        self.kept.get(&(text.as_str(), None)).copied()
    }

    /// Gives the job as it stands now. If nothing says how it ended, its state is `Gone`.
    pub fn job(&self, id: &JobId, attempt: &Try<'_>) -> Job {
        let known = &attempt.call.job;
        let like = |row: &Job| Job { id: id.clone(), ..row.clone() };
        let fate = fate(known, id, &self.queue, &self.accounting);
        let mut job = match (fate, self.kept(id, attempt.call)) {
            (Fate::Queued(row) | Fate::Ended(row), kept) if self.was_revived(row) => match kept {
                Some(kept) => as_kept(like(known), kept),
                None => like(known),
            },
            (Fate::Queued(row), _) => {
                let record = self.accounting.find(known, id);
                Job { cancelled_by: record.and_then(|record| record.cancelled_by), ..like(row) }
            }
            (_, Some(kept)) => as_kept(like(known), kept),
            (Fate::Ended(record), _)
                if self.was_written_off(record) && self.never_started(attempt) =>
            {
                Job { state: JobState::Lost, skipped: None, ..like(record) }
            }
            (Fate::Ended(record), _) => like(record),
            (Fate::DroppedFromArray, _) if self.has_started(attempt) != Some(true) => {
                Job { state: JobState::Cancelled, ..like(known) }
            }
            _ if self.never_started(attempt) => Job { state: JobState::Lost, ..like(known) },
            _ => like(known),
        };
        // Accounting does not say where a job wrote, but the journal does.
        let detail = job.detail.get_or_insert_default();
        if detail.logs.is_none() {
            detail.logs = known.detail.as_ref().and_then(|known| known.logs.clone());
        }
        job
    }

    /// `None` if its marks cannot tell.
    fn has_started(&self, attempt: &Try<'_>) -> Option<bool> {
        Some(marks_of(attempt.call, self.readings)?.has(&attempt.mark()?))
    }

    /// For a job that is not in the queue: whether it certainly left without starting.
    fn never_started(&self, attempt: &Try<'_>) -> bool {
        shows_all_of(self.listing, attempt.call, self.readings)
            && self.has_started(attempt) == Some(false)
    }

    /// A controller that starts without its state has all its unfinished jobs recorded as cancelled.
    fn was_written_off(&self, record: &Job) -> bool {
        record.state == JobState::Cancelled
            && record.cancelled_by.is_none()
            && self.ended_at_boot(record)
    }

    /// Also knows a revived job in accounting, which keeps no reason, by the time of its end.
    fn was_revived(&self, row: &Job) -> bool {
        was_revived(row)
            || (row.state == JobState::Failed && row.node_list.is_none() && self.ended_at_boot(row))
    }

    fn ended_at_boot(&self, job: &Job) -> bool {
        let booted = self
            .readings
            .need::<ClusterSettings>(Query::Settings)
            .and_then(|cluster| cluster.booted);
        booted.zip(job.ended).is_some_and(|(booted, ended)| {
            (ended - booted).num_seconds().abs() <= WRITING_OFF_SECONDS
        })
    }

    /// Gives the outcome of `job` to keep, if the journal does not have it yet.
    pub fn new_outcome(&self, job: &Job, call: &SbatchCall) -> Option<KeptOutcome> {
        let is_kept = self.kept(&job.id, call).is_some_and(|kept| kept.state == job.state.word());
        if is_kept { None } else { outcome(job, call) }
    }
}

/// Whether a row is of a job that the controller revived. After a crash, it may bring back as
/// waiting a job that has ended since it last saved its state. It then finds the script gone, and
/// calls the job failed, however it really ended.
pub fn was_revived(row: &Job) -> bool {
    row.state == JobState::Failed
        && row.node_list.is_none()
        && row.reason.as_ref().is_some_and(Reason::is_system_failure)
}

/// Gives what the journal should keep of a job, if it has ended. An outcome that was only inferred
/// has no elapsed time. It is not kept, so that a late record can still correct it.
pub fn outcome(job: &Job, call: &SbatchCall) -> Option<KeptOutcome> {
    if !matches!(job.phase(), Phase::Completed | Phase::Failed) {
        return None;
    }
    Some(KeptOutcome {
        id: job.id.to_string(),
        tag: Some(call.tag.clone()),
        state: job.state.word().to_owned(),
        elapsed_seconds: Some(job.elapsed?.as_secs()),
        exit_code: job.exit.and_then(Exit::code),
        exit_code_is_cut: matches!(job.exit, Some(Exit::CutCode(_))),
        time_limit_seconds: job.time_limit.duration().map(|limit| limit.as_secs()),
        cancelled_by: job.cancelled_by,
        skipped: job.skipped,
        node_list: job.node_list.as_deref().map(Into::into),
    })
}

fn as_kept(job: Job, kept: &KeptOutcome) -> Job {
    Job {
        state: JobState::read(&kept.state),
        elapsed: kept.elapsed_seconds.map(Duration::from_secs),
        exit: kept.exit_code.map(if kept.exit_code_is_cut { Exit::CutCode } else { Exit::Code }),
        time_limit: kept
            .time_limit_seconds
            .map_or(job.time_limit, |seconds| Limit::Of(Duration::from_secs(seconds))),
        cancelled_by: kept.cancelled_by,
        skipped: kept.skipped,
        node_list: kept.node_list.as_deref().map(Into::into),
        ..job
    }
}
