//! The JSON of what happens to jobs: the lines of a wait, and the input of a notification's
//! command.

use serde::Serialize;

use super::health::{Alert, Failures};
use super::{FORMAT, Job, Jobs, Time};
use crate::model::units::Timestamp;
use crate::monitor::notifications::{Notification, NotificationKind};

/// One line of `--until-empty --json`.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum WaitLine<'a> {
    Job {
        time: Time,
        job: Box<Job<'a>>,
    },
    Warning {
        time: Time,
        message: &'a str,
    },
    Summary {
        time: Time,
        exit_status: u8,
        jobs: Jobs<'a>,
        unknown_ids: Vec<String>,
        failures: Vec<Failures<'a>>,
    },
    Alert {
        time: Time,
        job: Box<Job<'a>>,
        #[serde(flatten)]
        alert: Alert<'a>,
    },
}

/// What the user's command for notifications reads.
#[derive(Serialize)]
pub struct HookInput<'a> {
    format: u32,
    /// The gravest of `events`.
    event: &'static str,
    time: Time,
    message: &'a str,
    events: Vec<HookEvent<'a>>,
}

#[derive(Serialize)]
struct HookEvent<'a> {
    event: &'static str,
    job: Job<'a>,
    #[serde(flatten)]
    alert: Option<Alert<'a>>,
}

impl<'a> HookInput<'a> {
    pub fn new(
        gravest: NotificationKind,
        all: &'a [Notification],
        message: &'a str,
        now: Timestamp,
    ) -> Self {
        let event = |one: &'a Notification| HookEvent {
            event: kind_name(one.kind),
            job: (&one.job).into(),
            alert: one.alert.as_ref().map(Into::into),
        };
        Self {
            format: FORMAT,
            event: kind_name(gravest),
            time: Time(now),
            message,
            events: all.iter().map(event).collect(),
        }
    }
}

fn kind_name(kind: NotificationKind) -> &'static str {
    match kind {
        NotificationKind::Failure => "failure",
        NotificationKind::Alert => "alert",
        NotificationKind::End => "end",
        NotificationKind::Start => "start",
    }
}
