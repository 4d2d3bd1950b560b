//! Settles whether a call of `sbatch` made a job, when the journal does not say. Not finding a job
//! is no proof that there is none, so each way to be sure is spelled out here.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::calls::{CallResult, SbatchCall};
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::identity::{bears_signs_of, is_same};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::log::{Log, LogRequest};
use crate::model::marks::StartMarks;
use crate::model::units::between;
use crate::plan::run::Run;
use crate::query::readings::Readings;
use crate::query::{Local, Query};

/// How long before a call accounting is searched, in case clocks differ.
const SEARCHED_BEFORE: Duration = Duration::from_secs(240);

/// Looks for a call's job in the queue, among the marks of started jobs, and in accounting.
pub fn search(
    call: &SbatchCall,
    run: &Run,
    queue: &Listing<Job>,
    readings: &Readings<'_>,
) -> CallResult {
    if let Some(id) = id_among(&queue.rows, call) {
        return CallResult::Made(id);
    }
    let marks = marks_of(call, readings);
    let started = marks.and_then(|marks| call.marks().into_iter().find(|mark| marks.has(mark)));
    if let Some(id) = started.as_ref().and_then(|mark| id_in(mark, readings)) {
        return CallResult::Made(id);
    }
    let records = readings.rows::<Job>(Query::History(Scope::Mine, call.asked - SEARCHED_BEFORE));
    if let Some(id) = records.and_then(|records| id_among(records, call)) {
        return CallResult::Made(id);
    }
    // The call may be under way, or the job may be in a row that could not be read.
    if run.busy.is_some() || started.is_some() || !shows_all_of(queue, call, readings) {
        return CallResult::InDoubt;
    }
    // Accounting proves nothing: it hears of jobs late, and of some never.
    if marks.is_some() || would_still_be_queued(call, queue, readings) {
        return CallResult::NoJob;
    }
    CallResult::InDoubt
}

fn id_among(jobs: &[Job], call: &SbatchCall) -> Option<u32> {
    jobs.iter().find(|job| bears_signs_of(&call.job, job)).map(|job| job.id.base)
}

/// The marks that the jobs of a call's attempt have left, if they leave any and none can be missing.
pub fn marks_of<'a>(call: &SbatchCall, readings: &Readings<'a>) -> Option<&'a StartMarks> {
    let folder: PathBuf = call.mark.as_deref()?.parent()?.into();
    readings.need::<Option<StartMarks>>(Query::Local(Local::Marks(folder)))?.as_ref()
}

fn id_in(mark: &Path, readings: &Readings<'_>) -> Option<u32> {
    let query = Query::Local(Local::Log(LogRequest::tail(mark.to_owned())));
    let Log::Read(text) = readings.need(query)? else { return None };
    text.lines.first()?.text.parse().ok()
}

/// Whether the reading of the queue is whole, and was taken after the call.
pub fn shows_all_of(queue: &Listing<Job>, call: &SbatchCall, readings: &Readings<'_>) -> bool {
    let read = readings.store.reading(&Query::Jobs(Scope::Mine)).and_then(|reading| reading.asked);
    queue.broken_rows == 0 && read >= Some(call.answered.unwrap_or(call.asked))
}

/// Whether the controller can neither have forgotten the call's job nor have lost it, and no row
/// may be that job in disguise.
fn would_still_be_queued(call: &SbatchCall, queue: &Listing<Job>, readings: &Readings<'_>) -> bool {
    let Some(cluster) = readings.need::<ClusterSettings>(Query::Settings) else { return false };
    between(call.asked, readings.now) < cluster.keeps_jobs_for
        && cluster.booted.is_some_and(|booted| booted < call.asked)
        && !queue.rows.iter().any(|row| is_same(&call.job, row))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::insight::run::calls;
    use crate::insight::run::tests::{Answers, MARKS, intent, marked, run, tagged};
    use crate::model::detail::Detail;
    use crate::testing::{alice, at, job};

    const SOON: i64 = 10;
    const LATE: i64 = 3600;

    /// Searches for a call that was made at second 0.
    fn searched(run: &Run, queue: Listing<Job>, mut answers: Answers, now: i64) -> CallResult {
        answers.add(Query::Jobs(Scope::Mine), queue.clone());
        search(&calls::read(run, &alice())[0], run, &queue, &answers.readings(now))
    }

    fn own_script(queue: Vec<Job>, answers: Answers, now: i64) -> CallResult {
        searched(&run(vec![intent(1)]), queue.into(), answers, now)
    }

    fn with_records(line: &str) -> Answers {
        let detail = Detail { submit_line: Some(line.into()), ..Detail::default() };
        let record = Job { detail: Some(detail.into()), ..job("7", "CD") };
        let mut answers = Answers::booted_at(-60);
        answers
            .add(Query::History(Scope::Mine, at(0) - SEARCHED_BEFORE), Listing::from(vec![record]));
        answers
    }

    fn with_marks(marks: Option<&[&str]>) -> Answers {
        let marks = marks.map(|names| StartMarks(names.iter().map(|&name| name.into()).collect()));
        let mut answers = Answers::booted_at(-60);
        answers.add(Query::Local(Local::Marks(MARKS.into())), marks);
        answers
    }

    #[test]
    fn a_tag_in_the_queue_or_in_accounting_gives_the_id() {
        assert_eq!(
            own_script(vec![tagged(job("7_[0-3]", "PD"), 1)], Answers::default(), LATE),
            CallResult::Made(7)
        );
        let records = with_records("sbatch --comment=slurmtop:r1:1:1 job.sh");
        assert_eq!(own_script(Vec::new(), records, LATE), CallResult::Made(7));
    }

    #[test]
    fn the_queue_proves_that_there_is_no_job_only_while_it_would_still_list_it() {
        let other = || vec![tagged(job("7", "R"), 10)];
        assert_eq!(own_script(other(), Answers::booted_at(-60), SOON), CallResult::NoJob);
        assert_eq!(own_script(other(), Answers::booted_at(-60), LATE), CallResult::InDoubt);
        assert_eq!(own_script(other(), Answers::booted_at(5), SOON), CallResult::InDoubt);
    }

    #[test]
    fn a_row_with_its_name_and_time_may_be_the_job() {
        assert_eq!(
            own_script(vec![job("7", "R")], Answers::booted_at(-60), SOON),
            CallResult::InDoubt
        );
    }

    #[test]
    fn accounting_never_proves_that_there_is_no_job() {
        assert_eq!(
            own_script(Vec::new(), with_records("sbatch other.sh"), LATE),
            CallResult::InDoubt
        );
    }

    #[test]
    fn marks_prove_it_at_any_time_if_the_job_left_none() {
        let run = run(vec![marked(intent(1))]);
        for (marks, result) in [
            (Some(&["10"][..]), CallResult::NoJob),
            (Some(&["1"]), CallResult::InDoubt),
            (None, CallResult::InDoubt),
        ] {
            assert_eq!(
                searched(&run, Listing::default(), with_marks(marks), LATE),
                result,
                "{marks:?}"
            );
        }
    }

    #[test]
    fn nothing_proves_it_while_the_call_may_be_under_way_or_a_row_is_unreadable() {
        let idle = run(vec![marked(intent(1))]);
        let busy = Run { busy: Some("process 9".into()), ..idle.clone() };
        assert_eq!(
            searched(&busy, Listing::default(), with_marks(Some(&[])), SOON),
            CallResult::InDoubt
        );
        let torn = Listing { broken_rows: 1, ..Listing::default() };
        assert_eq!(searched(&idle, torn, with_marks(Some(&[])), SOON), CallResult::InDoubt);
    }
}
