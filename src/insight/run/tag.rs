//! Finds a job by its tag. Each call of `sbatch` puts one in its job's comment, so that the job can
//! be found even if its id never reached the journal.

use super::STILL_IN_QUEUE;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::units::{Timestamp, between};
use crate::plan::run::Run;
use crate::query::Query;
use crate::query::readings::Readings;

/// The result of looking for the job that a call of `sbatch` made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Search {
    Found(u32),
    /// It is certain that there is none, so the call may be made again.
    Absent,
    /// None was found, but there may be one.
    InDoubt,
}

impl Search {
    pub fn id(self) -> Option<u32> {
        match self {
            Self::Found(id) => Some(id),
            Self::Absent | Self::InDoubt => None,
        }
    }
}

/// Looks in the queue, and then in accounting, for the job of a call that was made at `time`.
pub fn search(
    tag: &str,
    time: Timestamp,
    run: &Run,
    queue: &Listing<Job>,
    readings: &Readings<'_>,
) -> Search {
    if let Some(id) = id_with_tag(&queue.rows, tag) {
        return Search::Found(id);
    }
    let records = readings.rows::<Job>(Query::History(Scope::Mine, time - STILL_IN_QUEUE));
    if let Some(id) = records.and_then(|records| id_with_tag(records, tag)) {
        return Search::Found(id);
    }
    // The call may be under way, or the job may be in a row that could not be read.
    if run.busy.is_some() || queue.broken_rows > 0 {
        return Search::InDoubt;
    }
    let would_be_in_queue = between(time, readings.now) < STILL_IN_QUEUE;
    // Before 21.08, accounting has no command lines to look in.
    let would_be_on_record = records.is_some_and(|records| records.iter().all(has_command_line));
    if would_be_in_queue || would_be_on_record { Search::Absent } else { Search::InDoubt }
}

fn id_with_tag(jobs: &[Job], tag: &str) -> Option<u32> {
    jobs.iter().find(|job| carries_tag(job, tag)).map(|job| job.id.base)
}

fn has_command_line(job: &Job) -> bool {
    job.detail.as_ref().is_some_and(|detail| detail.submit_line.is_some())
}

pub fn carries_tag(job: &Job, tag: &str) -> bool {
    tag_words(job).any(|word| word == tag)
}

/// Gives the id of the run that a job belongs to, as its tag names it.
pub fn run_of(job: &Job) -> Option<&str> {
    tag_words(job).find_map(|word| word.strip_prefix("slurmtop:")?.split(':').next())
}

/// Gives the words that may be a tag: those of the comment, and of the command line that set it.
fn tag_words(job: &Job) -> impl Iterator<Item = &str> {
    let texts =
        job.detail.iter().flat_map(|detail| [&detail.comment, &detail.submit_line]).flatten();
    texts.flat_map(|text| text.split([' ', '=']))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::tests::{Answers, TAG, run, tagged};
    use crate::model::detail::Detail;
    use crate::testing::{at, job};

    const SOON: i64 = 10;
    const LATE: i64 = 3600;

    /// Searches for a call that was made at second 0. With no `records`, accounting has not answered.
    fn searched(run: &Run, queue: Listing<Job>, records: Option<Vec<Job>>, now: i64) -> Search {
        let mut answers = Answers::default();
        if let Some(records) = records {
            answers.add(Query::History(Scope::Mine, at(0) - STILL_IN_QUEUE), records);
        }
        search(TAG, at(0), run, &queue, &answers.readings(now))
    }

    fn among(queue: Vec<Job>, records: Option<Vec<Job>>, now: i64) -> Search {
        searched(&run(Vec::new()), queue.into(), records, now)
    }

    fn record(id: &str, line: &str) -> Job {
        let detail = Detail { submit_line: Some(line.into()), ..Detail::default() };
        Job { detail: Some(detail.into()), ..job(id, "CD") }
    }

    #[test]
    fn a_comment_in_the_queue_gives_the_id() {
        assert_eq!(among(vec![tagged(job("7_[0-3]", "PD"), TAG)], None, LATE), Search::Found(7));
    }

    #[test]
    fn a_command_line_in_accounting_gives_the_id() {
        let records = vec![record("7", &format!("sbatch --comment={TAG} job.sh"))];
        assert_eq!(among(Vec::new(), Some(records), LATE), Search::Found(7));
    }

    #[test]
    fn a_tag_that_only_begins_alike_is_another_tag() {
        let other = tagged(job("7", "R"), &format!("{TAG}0"));
        assert_eq!(among(vec![other], None, SOON), Search::Absent);
    }

    #[test]
    fn without_accounting_only_a_recent_call_is_known_to_have_no_job() {
        assert_eq!(among(Vec::new(), None, SOON), Search::Absent);
        assert_eq!(among(Vec::new(), None, LATE), Search::InDoubt);
    }

    #[test]
    fn accounting_rules_a_job_out_only_if_every_record_has_its_command_line() {
        let other = record("7", "sbatch other.sh");
        assert_eq!(among(Vec::new(), Some(vec![other.clone()]), LATE), Search::Absent);
        assert_eq!(among(Vec::new(), Some(vec![other, job("8", "CD")]), LATE), Search::InDoubt);
    }

    #[test]
    fn a_call_that_may_be_under_way_is_in_doubt_until_its_job_shows() {
        let run = Run { busy: Some("process 9".into()), ..run(Vec::new()) };
        assert_eq!(searched(&run, Listing::default(), Some(Vec::new()), SOON), Search::InDoubt);
        let queue = vec![tagged(job("7", "PD"), TAG)];
        assert_eq!(searched(&run, queue.into(), None, SOON), Search::Found(7));
    }

    #[test]
    fn an_unreadable_row_of_the_queue_may_be_the_job() {
        let torn = Listing { broken_rows: 1, ..Listing::default() };
        assert_eq!(searched(&run(Vec::new()), torn, Some(Vec::new()), SOON), Search::InDoubt);
    }
}
