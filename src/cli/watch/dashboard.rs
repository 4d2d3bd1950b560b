//! Opens the dashboard, on clusters that have been reached or on some that are still logging in.

use std::ops::ControlFlow::Break;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::timeout;

use super::{Watch, new_monitor, notify_settings};
use crate::cli::context::Context;
use crate::cli::door::{Door, Interrupted};
use crate::cli::options::WatchArgs;
use crate::cli::{Cli, unless_signalled};
use crate::host::link::{LoginObstacle, await_prompts};
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::monitor::Monitor;
use crate::monitor::wait::Wait;
use crate::output::note;
use crate::output::notify::Notifier;
use crate::output::waiting::linger_hint;
use crate::session::follow::NO_DEADLINE;
use crate::source::Clock;
use crate::submit::Launcher;
use crate::ui::{self, App, Arrival};

/// How long the screen waits for a login that has not prompted. One that prompts later is left to `r`.
const GRACE: Duration = Duration::from_secs(3);

fn new_app(context: &Context, args: &WatchArgs, filter: &Filter) -> (App, Launcher) {
    let mut app = App::new(
        new_monitor(context, args, filter),
        filter.clone(),
        &context.config,
        &context.session,
    );
    app.place = context.place.clone();
    (app, context.launcher())
}

impl Watch<'_> {
    /// Runs the dashboard. Gives its monitors, and a status if a signal or `--timeout` stopped it.
    pub(super) async fn show(
        &self,
        filter: &Filter,
        notifier: &mut Notifier,
    ) -> Result<(Vec<Monitor>, Option<ExitStatus>)> {
        let arrival = |context: &Context| Arrival {
            place: context.place.clone(),
            link: context.session.link().cloned(),
            app: std::future::ready(Ok(new_app(context, self.args, filter))).boxed_local(),
        };
        let arrivals = self.contexts.iter().map(arrival).collect();
        let (monitors, stopped) =
            ui::run(arrivals, notifier, &self.context().config, self.deadline()).await?;
        if let Some(manager) =
            monitors.iter().find_map(|monitor| monitor.wait.as_ref().and_then(Wait::may_cut_short))
        {
            note(&linger_hint(manager));
        }
        Ok((monitors, stopped))
    }
}

/// Shows several clusters, each as soon as it has been reached.
pub async fn dashboard_of(doors: &[Door<'_>], cli: &Cli) -> Result<ExitStatus> {
    if let Break(status) = unless_signalled(await_logins(doors)).await? {
        return Ok(status);
    }
    let args = &cli.watch;
    let filter = &cli.filter.to_filter()?;
    let config = doors[0].config();
    let mut arrivals = Vec::new();
    for door in doors {
        let app = async move { Ok(new_app(&door.enter_in_time().await?, args, filter)) };
        arrivals.push(Arrival {
            place: door.place.clone(),
            link: door.link.clone(),
            app: app.boxed_local(),
        });
    }
    let mut notifier = Notifier::new(notify_settings(config, args), config.interval);
    let (_, stopped) =
        ui::run(arrivals, &mut notifier, config, args.timeout.unwrap_or(NO_DEADLINE)).await?;
    for trouble in notifier.finish(Clock::real().now()).await {
        note(&trouble);
    }
    Ok(stopped.unwrap_or(ExitStatus::Done))
}

async fn await_logins(doors: &[Door<'_>]) -> Result<()> {
    let links = || doors.iter().filter_map(|door| door.link.as_ref());
    while timeout(GRACE, join_all(links().map(|link| link.first_login()))).await.is_err()
        && await_prompts().await
    {}
    for failure in links().filter_map(|link| link.first_login().now_or_never()?.err()) {
        match failure.obstacle {
            LoginObstacle::Interrupted => bail!(Interrupted),
            // It holds a line to copy, which the screen would break.
            LoginObstacle::Setup => note(&failure.message),
            LoginObstacle::Network | LoginObstacle::NeedsUser => {}
        }
    }
    Ok(())
}
