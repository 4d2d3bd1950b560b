//! `slurmtop doctor`

use std::fs;
use std::io::Write;

use anyhow::Result;

use super::context::Context;
use crate::host::{exec, journal};
use crate::insight::doctor;
use crate::insight::doctor::{DoctorCheck, DoctorVerdict};
use crate::model::exit_status::ExitStatus;
use crate::model::units::brief;
use crate::output::{self, Abilities, json, print};
use crate::query::{Answer, Failure, FailureKind};
use crate::scheduler::slurm::{self, Tool};

pub async fn run(context: &Context) -> Result<ExitStatus> {
    let mut checks = Vec::new();
    if let Some(cluster) = context.source.cluster() {
        let locate = |tool| {
            doctor::command(tool, cluster.path(tool), exec::locate(cluster.path(tool)).as_deref())
        };
        checks.extend(Tool::ALL.map(locate));
    }
    if checks.iter().all(|check| check.verdict != DoctorVerdict::Failed) {
        checks.extend(ask(context).await);
    }
    if !context.source.is_replay() {
        checks.push(journal_check());
    }
    let timing = context.timing(None);
    let (interval, floor) = (brief(timing.interval), timing.floor.as_secs_f64());
    checks.push(DoctorCheck::ok("interval", format!("{interval}, with a floor of {floor}s")));
    if context.json {
        json::print(&output::doctor::Report::of(&checks))?;
    } else {
        print(&output::doctor::text(&checks, Abilities::detect()))?;
    }
    let works = checks.iter().all(|check| check.verdict != DoctorVerdict::Failed);
    Ok(if works { ExitStatus::Done } else { ExitStatus::Trouble })
}

/// One at a time, so that each is timed alone.
async fn ask(context: &Context) -> Vec<DoctorCheck> {
    let (source, mut checks, mut site) = (&context.source, Vec::new(), None);
    if let Some(cluster) = source.cluster() {
        checks.push(doctor::version(cluster.version().await));
    }
    let mut controller_is_out = false;
    for (index, probe) in doctor::probes(&source.user.name, source.clock.now()).iter().enumerate() {
        let asks_database = matches!(slurm::tool(&probe.query), Some(Tool::Sacct | Tool::Sacctmgr));
        if controller_is_out && !asks_database {
            let message = "not asked, since the first question got no answer".into();
            checks.push(probe.check(&Err(Failure { kind: FailureKind::Outage, message }), None));
            continue;
        }
        let answered = source.ask(&probe.query).await;
        match &answered.result {
            Ok(Answer::Settings(settings)) => site = Some(doctor::site(settings)),
            Err(failure) if index == 0 => controller_is_out = failure.kind == FailureKind::Outage,
            _ => {}
        }
        checks.push(
            probe.check(&answered.result, Some(answered.took).filter(|_| !source.is_replay())),
        );
    }
    checks.into_iter().chain(site.into_iter().flatten()).collect()
}

fn journal_check() -> DoctorCheck {
    let write = || -> Result<String> {
        let folder = journal::root()?;
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::tempfile_in(&folder)?;
        file.write_all(b"\n").and_then(|()| file.sync_data())?;
        Ok(folder.display().to_string())
    };
    match write() {
        Ok(folder) => DoctorCheck::ok("journal", folder),
        Err(error) => DoctorCheck::lacking(
            "journal",
            format!("cannot write it: {error}; XDG_STATE_HOME can name another folder"),
            "launches",
        ),
    }
}
