//! The dashboard. This file is its only loop: events and replies change the `App`, which is
//! then drawn. Nothing below it does I/O, except `terminal`.

mod app;
mod cursor;
mod draw;
mod grid;
mod job_list;
mod keys;
mod panes;
mod partition_list;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

pub use self::app::App;
use self::terminal::Screen;
use self::update::Effect;
use crate::config::Config;
use crate::monitor::Monitor;
use crate::output::status::Status;
use crate::poll::Poller;
use crate::signals::Endings;
use crate::source::Source;

/// Runs until the wait is over or cannot go on. If anything else ends it, its status is returned.
pub async fn run(
    mut app: App,
    poller: &mut Poller,
    source: &Source,
    config: &Config,
    deadline: Duration,
) -> Result<(Monitor, Option<Status>)> {
    let clock = &source.clock;
    let mut endings = Endings::listen_with_hangup()?;
    let mut continued = signal(SignalKind::from_raw(nix::libc::SIGCONT))?;
    let mut screen = Screen::open(config)?;
    let stopped = 'running: loop {
        if app.monitor.wait_is_over() || app.monitor.fatal_error().is_some() {
            break None;
        }
        if clock.uptime() >= deadline {
            break Some(Status::TimedOut);
        }
        app.tick(source);
        if screen.draw(&mut app).is_err() {
            break Some(Status::HungUp);
        }
        // The ages on screen count in seconds.
        let next_second = Duration::from_secs(clock.uptime().as_secs() + 1);
        let wants = app.wants();
        let mut input = tokio::select! {
            input = screen.next_event() => Some(input),
            status = endings.next() => break Some(status),
            _ = continued.recv() => {
                screen.resume()?;
                None
            }
            update = poller.next(&wants, next_second.min(deadline)) => {
                if let Some(update) = update {
                    app.apply(update, clock.uptime());
                }
                None
            }
        };
        // Keys that are already waiting are all handled before the next frame is drawn.
        while let Some(event) = input {
            let Ok(event) = event else {
                break 'running Some(Status::HungUp);
            };
            poller.note_activity();
            match app.handle(&event) {
                Some(Effect::Quit(status)) => break 'running Some(status),
                Some(Effect::Refresh) => poller.refresh(),
                Some(Effect::Suspend) => screen.suspend()?,
                Some(Effect::Repaint) => screen.resume()?,
                Some(Effect::Copy(text)) => screen.copy(&text)?,
                None => {}
            }
            input = screen.waiting_event().await;
        }
    };
    Ok((app.monitor, stopped))
}
