//! A wait without the dashboard, which prints a line for each change.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Watch;
use crate::cli::context::Context;
use crate::host::debug_log::OrLog;
use crate::host::signals::ExitSignals;
use crate::insight::run::PointNames;
use crate::model::exit_status::ExitStatus;
use crate::monitor::Monitor;
use crate::monitor::wait::{Wait, WaitEvent};
use crate::output::note;
use crate::output::notify::Notifier;
use crate::output::waiting::linger_hint;
use crate::session::follow::{Flow, Followed};

/// What the clusters of one wait share.
struct JointWait<'a> {
    notifier: RefCell<&'a mut Notifier>,
    names: &'a PointNames,
    /// Each is followed until all are empty at once, since one may get new jobs while another has old ones.
    are_over: Vec<Cell<bool>>,
}

impl Watch<'_> {
    /// Prints until the wait is over. Returns a status if it was stopped before that.
    pub(super) async fn print_changes(
        &self,
        monitors: &mut [Monitor],
        notifier: &mut Notifier,
        names: &PointNames,
    ) -> Result<Option<ExitStatus>> {
        let joint = JointWait {
            notifier: notifier.into(),
            names,
            are_over: vec![Cell::new(false); monitors.len()],
        };
        let mut following = FuturesUnordered::new();
        for ((context, monitor), is_over) in self.contexts.iter().zip(monitors).zip(&joint.are_over)
        {
            following.push(self.about(context, self.follow(context, monitor, is_over, &joint)));
        }
        let mut signals = ExitSignals::listen()?;
        tokio::select! {
            Some(followed) = following.next() => match followed? {
                Followed::Done => Ok(None),
                Followed::DeadlinePassed => Ok(Some(ExitStatus::TimedOut)),
            },
            status = signals.next() => Ok(Some(status)),
        }
    }

    async fn follow(
        &self,
        context: &Context,
        monitor: &mut Monitor,
        is_over: &Cell<bool>,
        joint: &JointWait<'_>,
    ) -> Result<Followed> {
        let printer = self.printer();
        let for_the_time = context.session.clone();
        let session = context.session.warning_with(move |message| {
            printer.warning(message, for_the_time.now()).or_log("print a warning");
        });
        let mut has_hinted = false;
        let report = |monitor: &mut Monitor, events: Vec<WaitEvent>| {
            let now = session.now();
            if !has_hinted
                && let Some(manager) = monitor.wait.as_ref().and_then(Wait::may_cut_short)
            {
                has_hinted = true;
                printer.warning(&linger_hint(manager), now)?;
            }
            for event in &events {
                printer.event(event, joint.names, now)?;
            }
            let notifications = std::mem::take(&mut monitor.pending);
            for notification in &notifications {
                if let Some(alert) = &notification.alert {
                    printer.alert(&notification.job, alert, now)?;
                }
            }
            let uptime = self.context().session.clock().uptime();
            for trouble in joint.notifier.borrow_mut().pass_on(notifications, uptime, now) {
                note(&trouble);
            }
            is_over.set(monitor.wait_is_over());
            Ok(Flow::done_if(joint.are_over.iter().all(Cell::get)))
        };
        session.follow_jobs_until(monitor, self.deadline(), report).await
    }
}
