//! What `--until-empty` prints: a line per change, then a summary.

use std::io;
use std::time::Duration;

use super::json::events::WaitLine;
use super::json::health::Failures;
use super::json::{self, Time};
use super::{Abilities, describe, note, print, tables};
use crate::insight::failures::{self, FailureGroup};
use crate::insight::health::Alert;
use crate::insight::run::PointNames;
use crate::model::exit_status::ExitStatus;
use crate::model::job::{Job, Tally};
use crate::model::reason::Obstacle;
use crate::model::state::Phase;
use crate::model::units::{Timestamp, Zone, brief};
use crate::model::workflow::WorkflowManager;
use crate::monitor::wait::{Stuck, WaitEvent, WaitReport};
use crate::text::{fit, plural, printable};

/// A summary lists this many jobs at most, those that did not complete first.
const LISTED: usize = 30;

/// Prints the lines of a wait, as text or as JSON.
#[derive(Debug, Clone, Copy)]
pub struct Printer {
    pub json: bool,
    pub zone: Zone,
}

impl Printer {
    pub fn event(&self, event: &WaitEvent, names: &PointNames, now: Timestamp) -> io::Result<()> {
        match event {
            WaitEvent::Stuck(job, stuck, why) => {
                self.warning(&stuck_message(&names.named(job), *stuck, why.as_deref()), now)
            }
            WaitEvent::Changed(job) if self.json => {
                json::print(&WaitLine::Job { time: Time(now), job: Box::new(job.into()) })
            }
            WaitEvent::Changed(job) => {
                let line = format!(
                    "{}  {}  {}  {}  {}",
                    self.zone.at(now).format("%H:%M:%S"),
                    job.full_id(),
                    short_name(&names.named(job)),
                    job.word(),
                    describe::where_or_why(job)
                );
                print(&format!("{}\n", printable(line.trim_end())))
            }
        }
    }

    pub fn alert(&self, job: &Job, alert: &Alert, now: Timestamp) -> io::Result<()> {
        note(&super::health::alert_line(job, alert));
        if self.json {
            json::print(&WaitLine::Alert {
                time: Time(now),
                job: Box::new(job.into()),
                alert: alert.into(),
            })
        } else {
            Ok(())
        }
    }

    pub fn warning(&self, message: &str, now: Timestamp) -> io::Result<()> {
        note(message);
        if self.json {
            json::print(&WaitLine::Warning { time: Time(now), message })
        } else {
            Ok(())
        }
    }

    /// Prints how the wait ended. `named` are the report's jobs, with the parameters of tasks in
    /// their names.
    pub fn summary(
        &self,
        report: &WaitReport,
        named: &[Job],
        failures: &[FailureGroup],
        status: ExitStatus,
        waited: Duration,
        now: Timestamp,
    ) -> io::Result<()> {
        let unknown_ids: Vec<String> = report.unknown_ids.iter().map(ToString::to_string).collect();
        let cut_short = match status {
            ExitStatus::TimedOut => Some("Timed out"),
            ExitStatus::Interrupted | ExitStatus::Terminated | ExitStatus::HungUp => {
                Some("Interrupted")
            }
            _ => None,
        };
        note_what_is_unknown(report, &unknown_ids);
        if report.jobs.is_empty() && unknown_ids.is_empty() && cut_short.is_none() {
            note(&no_match_message(&report.nearest_names));
        }
        if self.json {
            return json::print(&WaitLine::Summary {
                time: Time(now),
                exit_status: status.code(),
                jobs: json::Jobs(report.jobs.iter().collect()),
                unknown_ids,
                failures: Failures::list(failures),
            });
        }
        let mut text = outcomes(named, failures, waited);
        if let Some(how) = cut_short {
            text += &format!("{how}; the jobs are left alone.\n");
        }
        print(&text)
    }
}

fn note_what_is_unknown(report: &WaitReport, unknown_ids: &[String]) {
    if !unknown_ids.is_empty() {
        note(&format!("no record of job {} was found", unknown_ids.join(", ")));
    }
    let any_unknown =
        !unknown_ids.is_empty() || report.jobs.iter().any(|job| job.phase() == Phase::Unknown);
    if any_unknown && let Some(failure) = &report.accounting_error {
        note(&format!("cannot learn how jobs ended once they leave the queue: {failure}"));
    }
}

/// A table of the jobs, their counts, and the causes of several failures.
fn outcomes(jobs: &[Job], failures: &[FailureGroup], waited: Duration) -> String {
    if jobs.is_empty() {
        return String::new();
    }
    let tally: Tally = jobs.iter().collect();
    let mut jobs: Vec<&Job> = jobs.iter().collect();
    jobs.sort_by_key(|job| job.phase());
    let table = if jobs[0].host.is_some() { tables::jobs_of_several } else { tables::jobs };
    let mut text = table(&jobs[..jobs.len().min(LISTED)]).render(Abilities::detect());
    if jobs.len() > LISTED {
        text += &format!("... and {}\n", plural((jobs.len() - LISTED) as u64, "more row"));
    }
    text += &format!(
        "Waited {} for {}: {}.\n",
        brief(waited),
        plural(tally.total(), "job"),
        describe::count_phrases(&tally).join(", ")
    );
    if tally.get(Phase::Failed) > 1 && !failures.is_empty() {
        text += &format!("By cause: {}.\n", printable(&failures::summary(failures)));
    }
    text
}

fn short_name(job: &Job) -> String {
    let short = |text: &str| fit(&printable(text), 48, '~').into_owned();
    match &job.comment {
        Some(comment) => format!("{} [{}]", short(&job.name), short(comment)),
        None => short(&job.name),
    }
}

pub fn linger_hint(manager: WorkflowManager) -> String {
    format!(
        "{} submits its jobs in waves, and this wait ends at the first gap; \
         add --linger 5m to wait for the next",
        manager.name()
    )
}

pub fn stuck_message(job: &Job, stuck: Stuck, why: Option<&str>) -> String {
    let reason = job.reason.as_ref().map_or(job.state.word(), |reason| reason.text());
    let id = &job.id;
    let name = short_name(job);
    if let Some(why) = why {
        return format!("job {id} ({name}) {why}; the wait lasts until it is changed or cancelled");
    }
    match stuck {
        Stuck::Behind(Obstacle::Held) => format!(
            "job {id} ({name}) is held ({reason}); the wait lasts until it is released or cancelled"
        ),
        Stuck::Behind(Obstacle::Impossible) => format!(
            "job {id} ({name}) can never start ({reason}); \
             the wait lasts until it is changed or cancelled"
        ),
        Stuck::Interactive => {
            format!("job {id} ({name}) is an interactive shell; the wait lasts until it is closed")
        }
    }
}

pub fn no_match_message(nearest: &[String]) -> String {
    let names: Vec<String> =
        nearest.iter().map(|name| format!("\"{}\"", fit(&printable(name), 48, '~'))).collect();
    let hint = if names.is_empty() {
        String::new()
    } else {
        format!("; the nearest job names are {}", names.join(", "))
    };
    format!("no unfinished job matches, so there is nothing to wait for{hint}")
}
