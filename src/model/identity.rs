//! The one rule for whether two rows are about the same job. An id alone does not say: a controller
//! that crashes or loses its state gives the same ids out again, and so does one that runs out.

use std::borrow::Cow;
use std::path::Path;
use std::time::Duration;

use chrono::SubsecRound;
use foldhash::HashMap;

use super::cluster::User;
use super::detail::{Detail, LogPatterns};
use super::id::{JobId, Part};
use super::job::Job;
use super::units::Timestamp;

const TAG_PREFIX: &str = "slurmtop:";
/// By how much the clocks of a login node and the controller are taken to differ, at most.
const CLOCK_SKEW: Duration = Duration::from_secs(1);
/// How long a call of `sbatch` is taken to have lasted, if its end was not noted.
const USUAL_CALL: Duration = Duration::from_secs(5);
/// How much later a job may reach another cluster of its federation.
const PASSING_ON: Duration = Duration::from_secs(600);

/// What a launch knows of the job that one call of `sbatch` makes.
pub struct Birth<'a> {
    pub owner: &'a User,
    pub name: &'a str,
    pub tag: &'a str,
    pub script: &'a Path,
    pub work_dir: &'a Path,
    /// The path of its logs, without `.out` or `.err`.
    pub log: Option<&'a str>,
    pub asked: Timestamp,
    pub answered: Option<Timestamp>,
}

impl Birth<'_> {
    /// The job with this id, in a form that `is_same` can compare with Slurm's rows.
    pub fn job(&self, id: u32) -> Job {
        let answered = self.answered.unwrap_or(self.asked + USUAL_CALL);
        let logs = self.log.map(|log| LogPatterns {
            stdout: Some(format!("{log}.out").into()),
            stderr: Some(format!("{log}.err").into()),
        });
        let detail = Detail {
            work_dir: self.work_dir.to_owned(),
            logs: logs.map(Box::new),
            command: Some(self.script.display().to_string().into()),
            comment: Some(self.tag.into()),
            submitted_within: Some((
                self.asked.trunc_subsecs(0) - CLOCK_SKEW,
                answered + CLOCK_SKEW,
            )),
            ..Detail::default()
        };
        Job {
            name: self.name.into(),
            uid: Some(self.owner.uid),
            user: self.owner.name.as_str().into(),
            detail: Some(Box::new(detail)),
            ..Job::unknown(JobId::whole(id))
        }
    }
}

/// The mark that one call of `sbatch` puts in its job's comment.
pub fn tag(run: &str, attempt: u32, call: u32) -> String {
    format!("{TAG_PREFIX}{run}:{attempt}:{call}")
}

/// Finds the tag in a job's comment, or in the command line that set the comment.
pub fn tag_of(job: &Job) -> Option<&str> {
    let detail = job.detail.as_deref()?;
    [&detail.comment, &detail.submit_line].into_iter().flatten().find_map(|text| tag_in(text))
}

pub fn tag_in(text: &str) -> Option<&str> {
    text.split([' ', '=']).find(|word| is_tag(word))
}

/// Gives a comment as it was before a launch added its tag.
pub fn without_tag(comment: &str) -> Cow<'_, str> {
    if !comment.contains(TAG_PREFIX) {
        return comment.into();
    }
    comment.split(' ').filter(|word| !is_tag(word)).collect::<Vec<_>>().join(" ").into()
}

fn is_tag(word: &str) -> bool {
    word.starts_with(TAG_PREFIX) && word.matches(':').count() == 3
}

/// Gives the id of the run that a job belongs to, as its tag names it.
pub fn run_of(job: &Job) -> Option<&str> {
    tag_of(job)?.strip_prefix(TAG_PREFIX)?.split(':').next()
}

/// Whether a row has the tag or the script of a launch's job. No other job has either, whatever its id.
pub fn bears_signs_of(launched: &Job, row: &Job) -> bool {
    match tag_of(row) {
        Some(tag) => tag_of(launched) == Some(tag),
        None => runs_same_script(launched, row),
    }
}

/// Whether a row with the id of a job that is `known` is about that job, and not about another.
pub fn is_same(known: &Job, row: &Job) -> bool {
    if known.uid.is_some() && row.uid.is_some() && known.uid != row.uid {
        return false;
    }
    match (tag_of(known), tag_of(row)) {
        (Some(own), Some(other)) => own == other,
        (None, None) => were_submitted_together(known, row) || was_submitted_again(known, row),
        // A site's filter may replace the comment, and some rows come without it.
        _ if runs_same_script(known, row) => true,
        (Some(_), None) if known.submitted.is_none() => may_be_in_disguise(known, row),
        (None, Some(_)) if row.submitted.is_none() => may_be_in_disguise(row, known),
        _ => {
            were_submitted_together(known, row)
                || (row.detail.is_none() && was_submitted_again(known, row))
        }
    }
}

/// Whether a row with neither the tag nor the script of a launch's job may still be that job. Old
/// accounting keeps neither, and a site's wrapper may submit a copy of the script.
fn may_be_in_disguise(launched: &Job, row: &Job) -> bool {
    if !were_submitted_together(launched, row) {
        return false;
    }
    // Each later component of a heterogeneous job has options of its own.
    if matches!(row.id.part, Part::Component(1..)) {
        return true;
    }
    if launched.name != row.name {
        return false;
    }
    let Some(detail) = row.detail.as_deref() else { return true };
    let is_from_queue = detail.restarts.is_some();
    if !is_from_queue {
        // No filter changes the command line, so it would have had the tag.
        return detail.submit_line.is_none();
    }
    if have_scripts_side_by_side(launched, row) {
        return false;
    }
    match log_before_patterns(launched) {
        Some(log) => log_before_patterns(row).is_some_and(|other| other.starts_with(log)),
        None => detail.command.is_some(),
    }
}

/// The path of a job's log, as far as it is the same whether or not Slurm has filled it in.
fn log_before_patterns(job: &Job) -> Option<&str> {
    job.detail.as_ref()?.logs.as_ref()?.stdout.as_ref()?.to_str()?.split('%').next()
}

fn command(job: &Job) -> Option<&str> {
    job.detail.as_ref()?.command.as_deref()
}

/// Whether both have one script. Some releases put its arguments after its path.
fn runs_same_script(left: &Job, right: &Job) -> bool {
    let (Some(left), Some(right)) = (command(left), command(right)) else { return false };
    let begins = |line: &str, script: &str| {
        line.strip_prefix(script).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    begins(left, right) || begins(right, left)
}

/// Whether the row's script is in the folder of the known job's, as those of one run are.
fn have_scripts_side_by_side(known: &Job, row: &Job) -> bool {
    let folder = command(known).and_then(|script| Path::new(script).parent());
    folder.zip(command(row)).is_some_and(|(folder, other)| Path::new(other).starts_with(folder))
}

/// The first and the last time at which a job may have been submitted.
pub fn submit_times(job: &Job) -> Option<(Timestamp, Timestamp)> {
    let within = job.detail.as_ref().and_then(|detail| detail.submitted_within);
    within.or(job.submitted.map(|time| (time, time)))
}

/// Whether their times of submission agree. A row without a time agrees with any.
fn were_submitted_together(left: &Job, right: &Job) -> bool {
    let (Some((first, last)), Some((other_first, other_last))) =
        (submit_times(left), submit_times(right))
    else {
        return true;
    };
    let is_passed_on = JobId::is_federated(left.id.base) && left.name == right.name;
    let slack = if is_passed_on { PASSING_ON } else { Duration::ZERO };
    first <= other_last + slack && other_first <= last + slack
}

/// Whether the row is the known job after a requeue, which sets the time of submission anew. Lists
/// of everyone's jobs do not count restarts, so there the name has to do.
fn was_submitted_again(known: &Job, row: &Job) -> bool {
    let may_have_restarted = row.detail.is_none() || row.has_restarts();
    may_have_restarted && known.name == row.name && row.submitted > known.submitted
}

/// Keeps, of all the jobs that have had one id, the records of the one that had it last.
pub fn of_latest_job(records: &[Job]) -> Vec<Job> {
    let mut in_order: Vec<&Job> = records.iter().collect();
    in_order.sort_by_key(|record| submit_times(record));
    let of_base: HashMap<u32, &Job> = in_order.iter().map(|&job| (job.id.base, job)).collect();
    let of_id: HashMap<&JobId, &Job> = in_order.iter().map(|&job| (&job.id, job)).collect();
    // A task that was requeued is younger than the rest of its array.
    let is_fellow_task = |record: &Job, latest: &Job| {
        record.id.is_array()
            && latest.id.is_array()
            && record.uid == latest.uid
            && record.name == latest.name
    };
    let is_current = |record: &&Job| {
        let latest = of_base[&record.id.base];
        is_same(of_id[&record.id], record)
            && (is_same(latest, record) || is_fellow_task(record, latest))
    };
    records.iter().filter(is_current).cloned().collect()
}

/// Some jobs, by which to tell their rows from those of others with the same ids.
#[derive(Debug, Clone, Default)]
pub struct KnownJobs(HashMap<u32, Vec<Job>>);

impl KnownJobs {
    pub fn add(&mut self, job: &Job) {
        let known = self.0.entry(job.id.base).or_default();
        let is_alike = |other: &Job| {
            other.uid == job.uid
                && other.name == job.name
                && submit_times(other) == submit_times(job)
        };
        if !known.iter().any(is_alike) {
            known.push(job.clone());
        }
    }

    pub fn has(&self, row: &Job) -> bool {
        self.0.get(&row.id.base).is_some_and(|known| known.iter().any(|job| is_same(job, row)))
    }

    pub fn has_id(&self, base: u32) -> bool {
        self.0.contains_key(&base)
    }
}

impl<'a> FromIterator<&'a Job> for KnownJobs {
    fn from_iter<I: IntoIterator<Item = &'a Job>>(jobs: I) -> Self {
        let mut known = Self::default();
        for job in jobs {
            known.add(job);
        }
        known
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{alice, at, job};

    const TAG: &str = "slurmtop:r1:1:1";

    /// Job 7, whose call of `sbatch` took from second 0 to second 1.
    fn launched() -> Job {
        let birth = Birth {
            owner: &alice(),
            name: "train",
            tag: TAG,
            script: Path::new("/w/slurm/train-1.slurm"),
            work_dir: Path::new("/w"),
            log: None,
            asked: at(0),
            answered: Some(at(1)),
        };
        birth.job(7)
    }

    fn row(submitted: i64, detail: Detail) -> Job {
        Job { submitted: Some(at(submitted)), detail: Some(detail.into()), ..job("7", "R") }
    }

    fn queued(submitted: i64, comment: &str, command: &str) -> Job {
        let detail = Detail {
            comment: Some(comment.into()),
            command: Some(command.into()),
            restarts: Some(0),
            ..Detail::default()
        };
        row(submitted, detail)
    }

    fn recorded(submitted: i64, line: Option<&str>) -> Job {
        row(submitted, Detail { submit_line: line.map(Into::into), ..Detail::default() })
    }

    #[test]
    fn a_tag_decides_whatever_the_name_and_the_time() {
        let renamed =
            Job { name: "other".into(), ..queued(5000, &format!("mine {TAG}"), "/tmp/copy") };
        assert!(is_same(&launched(), &renamed));
        assert!(!is_same(&launched(), &queued(0, &format!("{TAG}0"), "/tmp/copy")));
        assert!(is_same(
            &launched(),
            &recorded(5000, Some(&format!("sbatch --comment={TAG} j.slurm")))
        ));
    }

    #[test]
    fn a_job_whose_comment_was_replaced_is_known_by_its_script() {
        assert!(is_same(&launched(), &queued(5000, "site", "/w/slurm/train-1.slurm /w/mark")));
        assert!(!is_same(&launched(), &queued(0, "site", "/w/slurm/train-10.slurm")));
    }

    #[test]
    fn with_neither_sign_it_takes_the_name_and_the_very_time() {
        assert!(is_same(&launched(), &queued(1, "site", "/tmp/copy")));
        assert!(is_same(&launched(), &recorded(0, None)));
        assert!(!is_same(&launched(), &queued(4, "site", "/tmp/copy")));
        assert!(!is_same(&launched(), &recorded(-4, None)));
        assert!(!is_same(&launched(), &recorded(0, Some("sbatch -J train other.sh"))));
        assert!(!is_same(&launched(), &Job { name: "other".into(), ..recorded(0, None) }));
    }

    #[test]
    fn a_job_in_disguise_still_writes_the_log_that_it_was_given() {
        let writing = |mut job: Job, log: &str| {
            job.detail.get_or_insert_default().logs =
                Some(Box::new(LogPatterns { stdout: Some(log.into()), stderr: None }));
            job
        };
        let launched = writing(launched(), "/w/slurm/log/train_%j.out");
        assert!(is_same(
            &launched,
            &writing(queued(1, "site", "/tmp/copy"), "/w/slurm/log/train_7.out")
        ));
        assert!(!is_same(&launched, &writing(queued(1, "site", "/tmp/copy"), "/w/slurm-7.out")));
    }

    #[test]
    fn another_users_job_is_never_the_same() {
        assert!(!is_same(
            &launched(),
            &Job { uid: Some(5), ..queued(0, TAG, "/w/slurm/train-1.slurm") }
        ));
    }

    #[test]
    fn a_later_job_is_the_same_only_after_a_requeue() {
        let seen = queued(0, "", "job.sh");
        assert!(!is_same(&seen, &queued(9, "", "job.sh")));
        assert!(!is_same(&seen, &recorded(9, None)));
        assert!(is_same(&seen, &row(9, Detail { restarts: Some(1), ..Detail::default() })));
        assert!(is_same(
            &seen,
            &row(9, Detail { submitted_within: Some((at(0), at(9))), ..Detail::default() })
        ));
    }

    #[test]
    fn an_id_alone_means_the_job_that_had_it_last() {
        let records = vec![recorded(0, None), recorded(9, None), job("8", "CD")];
        assert_eq!(of_latest_job(&records), records[1..]);
    }
}
