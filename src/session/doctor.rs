//! Tries each thing that slurmtop needs of a cluster, for `slurmtop doctor`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::Session;
use crate::host::{journal, private};
use crate::insight::doctor::{self, DoctorCheck, DoctorVerdict};
use crate::model::units::brief;
use crate::query::{Answer, Failure, FailureKind};
use crate::scheduler::slurm::{self, Tool};

impl Session {
    /// What works here. A replay has only the answers that were recorded to go by.
    pub async fn doctor(&self) -> Vec<DoctorCheck> {
        let mut checks = self.source.check_commands();
        if checks.iter().all(|check| check.verdict != DoctorVerdict::Failed) {
            if !self.source.is_replay() {
                checks.push(doctor::version(self.source.version().await));
            }
            checks.extend(self.probe().await);
        }
        if !self.source.is_replay() {
            checks.push(check_journal());
            checks.extend(self.source.check_sharing().await);
        }
        let interval = brief(self.timing.interval);
        let floor = self.timing.floor.as_secs_f64();
        checks.push(DoctorCheck::ok("interval", format!("{interval}, with a floor of {floor}s")));
        checks
    }

    /// Asks one query at a time, so that each is timed alone.
    async fn probe(&self) -> Vec<DoctorCheck> {
        let mut checks = Vec::new();
        let mut site = Vec::new();
        let mut controller_is_out = false;
        for (index, probe) in doctor::probes(&self.user().name, self.now()).iter().enumerate() {
            let asks_database =
                matches!(slurm::tool(&probe.query), Some(Tool::Sacct | Tool::Sacctmgr));
            if controller_is_out && !asks_database {
                let message = "not asked, since the first question got no answer".into();
                checks
                    .push(probe.check(&Err(Failure { kind: FailureKind::Outage, message }), None));
                continue;
            }
            let answered = self.read(probe.query.clone()).await.answered;
            match &answered.result {
                Ok(Answer::Settings(settings)) => site.extend(doctor::site(settings)),
                Err(failure) if index == 0 => {
                    controller_is_out = failure.kind == FailureKind::Outage
                }
                _ => {}
            }
            let took = if self.source.is_replay() { None } else { Some(answered.took) };
            checks.push(probe.check(&answered.result, took));
        }
        checks.extend(site);
        checks
    }
}

fn check_journal() -> DoctorCheck {
    match try_writing() {
        Ok(folder) => DoctorCheck::ok("journal", folder.display().to_string()),
        Err(error) => DoctorCheck::lacking(
            "journal",
            format!("cannot write it: {error}; XDG_STATE_HOME can name another folder"),
            "launches",
        ),
    }
}

fn try_writing() -> Result<PathBuf> {
    let folder = journal::root()?;
    private::create_folder(&folder)?;
    let mut file = tempfile::tempfile_in(&folder)?;
    file.write_all(b"\n")?;
    file.sync_data()?;
    Ok(folder)
}
