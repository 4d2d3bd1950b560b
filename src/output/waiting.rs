//! What `--until-empty` prints: a line per change, then a summary.

use std::io;
use std::time::Duration;

use serde::Serialize;

use super::json::{self, Time};
use super::{Abilities, describe, note, print, tables};
use crate::insight::failures::{self, FailureGroup};
use crate::insight::health::Alert;
use crate::model::exit_status::ExitStatus;
use crate::model::job::{Job, Tally};
use crate::model::reason::Obstacle;
use crate::model::state::Phase;
use crate::model::units::{Timestamp, Zone, brief};
use crate::monitor::wait::{Stuck, WaitEvent, WaitReport};
use crate::text::{fit, plural, printable};

/// A summary lists this many jobs at most, those that did not complete first.
const LISTED: usize = 30;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Line<'a> {
    Job {
        time: Time,
        job: Box<json::Job<'a>>,
    },
    Warning {
        time: Time,
        message: &'a str,
    },
    Summary {
        time: Time,
        exit_status: u8,
        jobs: json::Jobs<'a>,
        unknown_ids: Vec<String>,
        failures: &'a [FailureGroup],
    },
    Alert {
        time: Time,
        job: Box<json::Job<'a>>,
        #[serde(flatten)]
        alert: &'a Alert,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Printer {
    pub json: bool,
    pub zone: Zone,
}

impl Printer {
    pub fn event(&self, event: &WaitEvent, now: Timestamp) -> io::Result<()> {
        match event {
            WaitEvent::Stuck(job, stuck, why) => {
                self.warning(&stuck_message(job, *stuck, why.as_deref()), now)
            }
            WaitEvent::Changed(job) if self.json => {
                json::print(&Line::Job { time: Time(now), job: Box::new(job.into()) })
            }
            WaitEvent::Changed(job) => {
                let line = format!(
                    "{}  {}  {}  {}  {}",
                    self.zone.at(now).format("%H:%M:%S"),
                    job.id,
                    short_name(job),
                    job.state.word(),
                    describe::where_or_why(job)
                );
                print(&format!("{}\n", printable(line.trim_end())))
            }
        }
    }

    pub fn alert(&self, job: &Job, alert: &Alert, now: Timestamp) -> io::Result<()> {
        note(&super::health::alert_line(job, alert));
        if self.json {
            json::print(&Line::Alert { time: Time(now), job: Box::new(job.into()), alert })
        } else {
            Ok(())
        }
    }

    pub fn warning(&self, message: &str, now: Timestamp) -> io::Result<()> {
        note(message);
        if self.json { json::print(&Line::Warning { time: Time(now), message }) } else { Ok(()) }
    }

    pub fn summary(
        &self,
        report: &WaitReport,
        failures: &[FailureGroup],
        status: ExitStatus,
        waited: Duration,
        now: Timestamp,
    ) -> io::Result<()> {
        let mut jobs: Vec<&Job> = report.jobs.iter().collect();
        let tally: Tally = report.jobs.iter().collect();
        let unknown_ids: Vec<String> = report.unknown_ids.iter().map(ToString::to_string).collect();
        if !unknown_ids.is_empty() {
            note(&format!("no record of job {} was found", unknown_ids.join(", ")));
        }
        if let Some(failure) = report
            .accounting_error
            .as_ref()
            .filter(|_| !unknown_ids.is_empty() || tally.get(Phase::Lost) > 0)
        {
            note(&format!("cannot learn how jobs ended once they leave the queue: {failure}"));
        }
        let cut_short = match status {
            ExitStatus::TimedOut => Some("Timed out"),
            ExitStatus::Interrupted | ExitStatus::Terminated | ExitStatus::HungUp => {
                Some("Interrupted")
            }
            _ => None,
        };
        if jobs.is_empty() && unknown_ids.is_empty() && cut_short.is_none() {
            note(&no_match_message(&report.nearest_names));
        }
        if self.json {
            return json::print(&Line::Summary {
                time: Time(now),
                exit_status: status.code(),
                jobs: json::Jobs(&jobs),
                unknown_ids,
                failures,
            });
        }
        let mut text = String::new();
        if !jobs.is_empty() {
            jobs.sort_by_key(|job| job.phase());
            text += &tables::jobs(&jobs[..jobs.len().min(LISTED)]).render(Abilities::detect());
            if let Some(more @ 1..) = jobs.len().checked_sub(LISTED) {
                text += &format!("... and {}\n", plural(more as u64, "more row"));
            }
            let counts: Vec<String> = describe::counts(&tally)
                .map(|(_, count, word)| format!("{count} {word}"))
                .collect();
            text += &format!(
                "Waited {} for {}: {}.\n",
                brief(waited),
                plural(tally.total(), "job"),
                counts.join(", ")
            );
        }
        if tally.get(Phase::Failed) > 1 && !failures.is_empty() {
            text += &format!("By cause: {}.\n", printable(&failures::summary(failures)));
        }
        if let Some(how) = cut_short {
            text += &format!("{how}; the jobs are left alone.\n");
        }
        print(&text)
    }
}

fn short_name(job: &Job) -> String {
    fit(&printable(&job.name), 48, '~').into_owned()
}

pub fn stuck_message(job: &Job, stuck: Stuck, why: Option<&str>) -> String {
    let reason = job.reason.as_ref().map_or(job.state.word(), |reason| reason.text());
    let (id, name) = (&job.id, short_name(job));
    if let Some(why) = why {
        return format!("job {id} ({name}) {why}; the wait lasts until it is changed or cancelled");
    }
    match stuck {
        Stuck::Behind(Obstacle::Held) => format!(
            "job {id} ({name}) is held ({reason}); the wait lasts until it is released or cancelled"
        ),
        Stuck::Behind(Obstacle::Impossible) => format!(
            "job {id} ({name}) can never start ({reason}); the wait lasts until it is changed or cancelled"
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
