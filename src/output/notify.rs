//! Tells the user what has happened to jobs: through the terminal, and through a command of their
//! own.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::time::Duration;

use tokio::task::JoinSet;

use super::describe;
use super::json::events::HookInput;
use crate::config::notify::{NotifySettings, TerminalChannel};
use crate::host::debug_log::OrLog;
use crate::host::exec;
use crate::model::units::Timestamp;
use crate::monitor::notifications::{Burst, Notification, NotificationKind};
use crate::text::{fit, plural, printable};

/// Gathers notifications that come close together, and sends them as one.
pub struct Notifier {
    settings: NotifySettings,
    interval: Duration,
    burst: Burst,
    /// The runs of the user's command. Each gives its failure, if it had one.
    commands: JoinSet<Option<String>>,
}

impl Notifier {
    pub fn new(settings: NotifySettings, interval: Duration) -> Self {
        Self { settings, interval, burst: Burst::default(), commands: JoinSet::new() }
    }

    /// Takes new notifications, sends what is due, and returns what went wrong with earlier
    /// commands.
    pub fn pass_on(
        &mut self,
        new: Vec<Notification>,
        uptime: Duration,
        now: Timestamp,
    ) -> Vec<String> {
        for notification in new {
            if self.settings.on.as_ref().is_none_or(|on| on.contains(&notification.kind)) {
                self.burst.add(notification, uptime);
            }
        }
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

    fn send(&mut self, mut all: Vec<Notification>, now: Timestamp) {
        all.sort_by_key(|notification| notification.kind);
        let Some(gravest) = all.first() else { return };
        let parts: Vec<String> =
            all.chunk_by(|left, right| left.kind == right.kind).map(words).collect();
        let message = printable(&parts.join("; ")).into_owned();
        if let Some(channels) = &self.settings.terminal
            && !channels.is_empty()
        {
            ring(channels, &message).or_log("notify through the terminal");
        }
        let Some(command) = self.settings.command.clone().filter(|command| !command.is_empty())
        else {
            return;
        };
        let input = serde_json::json!(HookInput::new(gravest.kind, &all, &message, now));
        self.commands.spawn(async move {
            let failure = exec::run_hook(&command, format!("{input}\n")).await.err()?;
            Some(format!("the command for notifications failed: {failure}"))
        });
    }
}

/// Says what has happened, of one or more notifications of one kind.
fn words(alike: &[Notification]) -> String {
    let Notification { kind, job, alert } = &alike[0];
    let name = fit(&job.name, 40, '~');
    let verb = match kind {
        NotificationKind::Failure => "failed",
        NotificationKind::Alert => "need attention",
        NotificationKind::End => "ended",
        NotificationKind::Start => "started",
    };
    let count: u64 = alike.iter().map(|one| u64::from(one.job.id.job_count())).sum();
    match (count, alert, kind) {
        (1, Some(alert), _) => format!("{name} ({}): {}", job.full_id(), alert.alert.short()),
        (1, _, NotificationKind::Failure) => {
            format!("{name} ({}) failed: {}", job.full_id(), describe::where_or_why(job))
        }
        (1, _, NotificationKind::End) => {
            format!("{name} ({}) ended: {}", job.full_id(), job.word())
        }
        (1, ..) => format!("{name} ({}) {verb}", job.full_id()),
        _ if alike.iter().all(|one| one.job.name == job.name) => {
            format!("{} of {name} {verb}", plural(count, "job"))
        }
        _ => format!("{} {verb}", plural(count, "job")),
    }
}

/// Sends one message through the terminal: by the channels that the user has chosen, or else by
/// all.
pub fn call_for_attention(settings: &NotifySettings, message: &str) {
    let channels = settings.terminal.as_deref().unwrap_or(&TerminalChannel::ALL);
    ring(channels, &printable(message)).or_log("notify through the terminal");
}

/// Writes to the terminal itself, since standard output may be a pipe or a file.
fn ring(channels: &[TerminalChannel], message: &str) -> io::Result<()> {
    let in_tmux = std::env::var_os("TMUX").is_some();
    let sequences: String =
        channels.iter().map(|channel| sequence(*channel, message, in_tmux)).collect();
    OpenOptions::new().write(true).open("/dev/tty")?.write_all(sequences.as_bytes())
}

/// Returns the control sequence for a `message` that holds no control character. tmux passes a
/// sequence on only inside one of its own.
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
