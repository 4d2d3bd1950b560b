//! A launch that has passed every check.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Sent;
use crate::host::caller::Caller;
use crate::host::launch_folders::LaunchFolders;
use crate::insight::fit::Grant;
use crate::insight::run::{RunStatus, Slot};
use crate::launch::cost::{JobCost, NoBound};
use crate::launch::script::{self, Script, ScriptContext};
use crate::launch::sending::{Unfinished, rows};
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::plan::Plan;
use crate::plan::batch::Batch;
use crate::plan::run::{JournalEvent, Origin};
use crate::session::Session;

/// A filter that names each job in its message would otherwise fill the screen.
const MOST_NOTICES: usize = 100;

/// When a launch needs a yes, if `--yes` is not given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asking {
    /// If it has several jobs, and there is a terminal to ask on.
    IfSeveral,
    OnTerminal,
    /// It rests on a guess, or on something else that the user has not seen, so a script must say `--yes`.
    Always,
}

/// A plan, with the batches that this attempt will send and all that they rest on.
#[derive(Debug, Clone, PartialEq)]
pub struct Prepared {
    pub plan: Plan,
    pub origin: Origin,
    pub folders: LaunchFolders,
    pub caller: Arc<Caller>,
    pub batches: Vec<Batch>,
    /// For each spec. A Dask cluster has none.
    pub costs: Vec<JobCost>,
    /// What Slurm would allocate to a job of each spec. A Dask cluster has none.
    pub grants: Vec<Grant>,
    /// The scheduler's rules that could not be read, each with the reason.
    pub unchecked: Vec<String>,
    /// The jobs that must complete first.
    pub after: Vec<JobId>,
    pub warnings: Vec<String>,
    /// What the site has printed so far, each line once.
    pub notices: Vec<String>,
    pub has_submit_filter: bool,
    pub steps_cannot_nest: bool,
    /// The most jobs that the cluster can hold, if that is known.
    pub most_jobs: Option<u32>,
    /// For a retry: the run, and the number of this attempt.
    pub attempt: Option<(String, u32)>,
    /// Results of earlier calls that were in doubt, for the journal.
    pub settled: Vec<JournalEvent>,
    /// The marks of earlier jobs that are replaced, and so must never start.
    pub barred: Vec<PathBuf>,
    /// Script lines that bring back the modules of the first attempt.
    pub restore: Vec<String>,
    pub unfinished: Unfinished,
    /// For each node, the jobs of other runs that it comes after.
    pub awaited: HashMap<usize, Vec<JobId>>,
    /// The jobs of other runs that are doing work which this one leaves out.
    pub left_to_others: Vec<Job>,
    /// Jobs that wait for a parent's failed try, and are to be cancelled first.
    pub replaced: Vec<Job>,
    /// What an earlier attempt held, and did not live to release.
    pub held: Vec<Sent>,
    /// Waiting jobs that are cancelled once the new ones are in the queue, held.
    pub displaced: HashMap<Slot, Job>,
    /// For the first retry of a job that slurmtop did not launch: its run, which has no journal yet.
    pub adopted: Option<Box<RunStatus>>,
    pub asking: Asking,
}

impl Prepared {
    /// With nothing to submit yet.
    pub(super) fn of(plan: Plan, origin: Origin, caller: Arc<Caller>) -> Self {
        Self {
            plan,
            folders: LaunchFolders::find(&origin.folder),
            origin,
            caller,
            batches: Vec::new(),
            costs: Vec::new(),
            grants: Vec::new(),
            unchecked: Vec::new(),
            after: Vec::new(),
            warnings: Vec::new(),
            notices: Vec::new(),
            has_submit_filter: false,
            steps_cannot_nest: false,
            most_jobs: None,
            attempt: None,
            settled: Vec::new(),
            barred: Vec::new(),
            restore: Vec::new(),
            unfinished: Unfinished::new(),
            awaited: HashMap::new(),
            left_to_others: Vec::new(),
            replaced: Vec::new(),
            held: Vec::new(),
            displaced: HashMap::new(),
            adopted: None,
            asking: Asking::IfSeveral,
        }
    }

    /// Lists all that the user should be told: the warnings, and then the site's notices.
    pub fn remarks(&self) -> Vec<String> {
        self.warnings.iter().cloned().chain(self.notices.iter().map(|line| remark(line))).collect()
    }

    /// Adds a warning that the user has to agree to.
    pub(super) fn guess(&mut self, warning: String) {
        if !self.is_empty() {
            self.asking = Asking::Always;
        }
        self.warnings.push(warning);
    }

    /// Keeps the notices that are new, and gives them as remarks.
    pub(super) fn add_notices(&mut self, notices: Vec<String>) -> Vec<String> {
        let mut remarks = Vec::new();
        for notice in notices {
            if self.notices.len() < MOST_NOTICES && !self.notices.contains(&notice) {
                remarks.push(remark(&notice));
                self.notices.push(notice);
            }
        }
        remarks
    }

    /// Divides the batches, once it is known what is unfinished, so that each row waits only for its own.
    pub(super) fn divide_by_rows(&mut self) {
        self.batches =
            rows::divide(std::mem::take(&mut self.batches), &self.plan, &self.unfinished);
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.held.is_empty()
    }

    pub fn job_count(&self) -> u64 {
        self.batches.iter().map(Batch::job_count).sum()
    }

    /// The most that it can cost, or why nothing bounds that.
    pub fn gpu_hours(&self) -> Result<f64, NoBound> {
        let mut total = 0.0;
        for batch in &self.batches {
            let cost = self.costs.get(batch.spec).ok_or(NoBound::NoFixedSize)?;
            total += cost.gpu_hours()? * batch.job_count() as f64;
        }
        Ok(total)
    }

    /// What its CPUs come to if each job runs once to its time limit, where all that is known.
    pub fn cpu_hours(&self) -> Option<f64> {
        let of_batch = |batch: &Batch| {
            let cpus = f64::from(self.grants.get(batch.spec)?.cpus?);
            let hours = self.plan.specs[batch.spec].time?.duration().as_secs_f64() / 3600.0;
            Some(cpus * hours * batch.job_count() as f64)
        };
        self.batches.iter().map(of_batch).sum()
    }

    /// The costs of the specs that this attempt sends.
    pub fn job_costs(&self) -> impl Iterator<Item = &JobCost> {
        self.batches.iter().filter_map(|batch| self.costs.get(batch.spec))
    }

    /// The origin, with the variables that are recorded for a spec's jobs.
    pub(super) fn origin_of(&self, spec: usize) -> Origin {
        let mut origin = self.origin.clone();
        for (name, value) in self.plan.settings_of(spec).variables() {
            origin.environment.insert(name.to_owned(), value.unwrap_or_default().to_owned());
        }
        origin
    }

    pub fn script(&self, batch: &Batch, session: &Session) -> Script {
        let datetime = session.zone().at(session.now()).format("%Y-%m-%d_%H:%M:%S").to_string();
        script::write(
            &self.plan,
            batch,
            &ScriptContext {
                folder: &self.origin.folder,
                scripts: &self.folders.own,
                logs: &self.folders.logs,
                work_dir: &self.origin.work_dir,
                datetime: &datetime,
                restore: &self.restore,
                steps_cannot_nest: self.steps_cannot_nest,
            },
        )
    }
}

fn remark(notice: &str) -> String {
    format!("sbatch: {notice}")
}
