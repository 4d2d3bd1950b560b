//! Tells the user of news: through the terminal, and through a command of their own.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::Duration;

use serde::Serialize;
use tokio::task::JoinSet;

use crate::config::notify::{NotifySettings, TerminalChannel};
use crate::host::exec;
use crate::insight::health::Alert;
use crate::model::units::Timestamp;
use crate::monitor::notifications::{Burst, Notification, NotificationKind};
use crate::output::describe;
use crate::output::json;
use crate::output::json::Time;
use crate::text::{fit, plural, printable};

pub struct Notifier {
    settings: NotifySettings,
    interval: Duration,
    burst: Burst,
    commands: JoinSet<Option<String>>,
}

#[derive(Serialize)]
struct Event<'a> {
    event: NotificationKind,
    job: json::Job<'a>,
    #[serde(flatten)]
    alert: Option<&'a Alert>,
}

impl Notifier {
    pub fn new(settings: NotifySettings, interval: Duration) -> Self {
        Self { settings, interval, burst: Burst::default(), commands: JoinSet::new() }
    }

    /// Takes news, sends what is due, and returns what went wrong with earlier commands.
    pub fn pass_on(
        &mut self,
        news: Vec<Notification>,
        uptime: Duration,
        now: Timestamp,
    ) -> Vec<String> {
        let Self { settings, burst, .. } = self;
        let is_wanted =
            |item: &Notification| settings.on.as_ref().is_none_or(|on| on.contains(&item.kind));
        news.into_iter().filter(is_wanted).for_each(|item| burst.add(item, uptime));
        let due = self.burst.take_if_over(uptime, self.interval);
        self.send(due, now);
        std::iter::from_fn(|| self.commands.try_join_next()).flatten().flatten().collect()
    }

    /// Sends what is held back, and waits for the commands.
    pub async fn finish(mut self, now: Timestamp) -> Vec<String> {
        let rest = self.burst.take();
        self.send(rest, now);
        self.commands.join_all().await.into_iter().flatten().collect()
    }

    fn send(&mut self, mut items: Vec<Notification>, now: Timestamp) {
        items.sort_by_key(|item| item.kind);
        let Some(gravest) = items.first() else { return };
        let message = printable(&message(&items)).into_owned();
        let sequences = self
            .settings
            .terminal
            .iter()
            .flatten()
            .map(|channel| sequence(*channel, &message, std::env::var_os("TMUX").is_some()));
        let sequences: String = sequences.collect();
        if !sequences.is_empty() {
            // Standard output may be a pipe or a file.
            let _ = OpenOptions::new()
                .write(true)
                .open("/dev/tty")
                .and_then(|mut tty| tty.write_all(sequences.as_bytes()));
        }
        let Some(command) = self.settings.command.clone().filter(|command| !command.is_empty())
        else {
            return;
        };
        let events: Vec<Event<'_>> = items
            .iter()
            .map(|item| Event {
                event: item.kind,
                job: (&item.job).into(),
                alert: item.alert.as_ref(),
            })
            .collect();
        let input = serde_json::json!({"format": 1, "event": gravest.kind, "time": Time(now), "message": message, "events": events});
        self.commands.spawn(async move {
            let failure = exec::run_hook(&command, format!("{input}\n")).await.err()?;
            Some(format!("the command for notifications failed: {failure}"))
        });
    }
}

/// `items` are in order of kind.
fn message(items: &[Notification]) -> String {
    let part = |alike: &[Notification]| {
        let Notification { kind, job, alert } = &alike[0];
        let name = fit(&job.name, 40, '~');
        let verb = ["failed", "need attention", "ended", "started"][*kind as usize];
        let count: u64 = alike.iter().map(|item| u64::from(item.job.id.job_count())).sum();
        match (count, alert, kind) {
            (1, Some(alert), _) => format!("{name} ({}): {}", job.id, alert.alert.short()),
            (1, _, NotificationKind::Failure) => {
                format!("{name} ({}) failed: {}", job.id, describe::where_or_why(job))
            }
            (1, _, NotificationKind::End) => {
                format!("{name} ({}) ended: {}", job.id, job.state.word())
            }
            (1, ..) => format!("{name} ({}) {verb}", job.id),
            _ if alike.iter().all(|item| item.job.name == job.name) => {
                format!("{} of {name} {verb}", plural(count, "job"))
            }
            _ => format!("{} {verb}", plural(count, "job")),
        }
    };
    items.chunk_by(|left, right| left.kind == right.kind).map(part).collect::<Vec<_>>().join("; ")
}

/// `message` holds no control character. tmux passes a sequence on only inside one of its own.
fn sequence(channel: TerminalChannel, message: &str, in_tmux: bool) -> String {
    let sequence = match channel {
        TerminalChannel::Bell => return "\x07".into(),
        TerminalChannel::Osc9 => format!("\x1b]9;slurmtop: {message}\x07"),
        TerminalChannel::Osc777 => {
            format!("\x1b]777;notify;slurmtop;{}\x07", message.replace(';', ","))
        }
    };
    if in_tmux { format!("\x1bPtmux;\x1b{sequence}\x1b\\") } else { sequence }
}
