//! The limits of qualities of service and accounts, and what jobs use of them.

use std::time::Duration;

use super::interned::Interned;
use super::job::Resources;

/// What a limit counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Measure {
    /// One of Slurm's trackable resources, such as `cpu` or `gres/gpu:a100`. `mem` is in MiB.
    Tres(Interned),
    /// Jobs that run.
    Jobs,
    /// Jobs that run or wait.
    Submitted,
    /// Minutes of time limit.
    Wall,
}

/// What a limit is counted over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Job,
    /// A floor for each job, not a ceiling.
    JobMinimum,
    Node,
    /// The amount times the job's time limit, in minutes.
    JobMinutes,
    /// What these jobs hold at once.
    Held(Among),
    /// What these running jobs hold, times the minutes that each has left.
    Booked(Among),
    /// Minutes that the group may use in all.
    Budget,
}

/// The jobs that share a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Among {
    User,
    Account,
    Group,
}

/// One limit: how much of what, counted over which jobs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    pub reach: Reach,
    pub measure: Measure,
    pub limit: u64,
    /// The controller's own count, for a limit that jobs share.
    pub used: Option<u64>,
    /// For a budget: what running jobs will use if they run to their time limits.
    pub held: Option<u64>,
}

impl Rule {
    pub fn new(reach: Reach, measure: Measure, limit: u64) -> Self {
        Self { reach, measure, limit, used: None, held: None }
    }

    /// Whether both limit the same thing, so that one can take the other's place.
    pub fn is_like(&self, other: &Self) -> bool {
        self.reach == other.reach && self.measure == other.measure
    }
}

/// A quality of service, with its limits.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Qos {
    pub name: Interned,
    pub flags: Vec<Interned>,
    pub rules: Vec<Rule>,
    pub priority: u32,
    /// Multiplies what its jobs are charged.
    pub usage_factor: Option<f64>,
    /// Multiplies an account's limits on resources.
    pub limit_factor: Option<f64>,
    /// The qualities of service whose jobs its own may pre-empt.
    pub preempts: Vec<Interned>,
    /// What becomes of its jobs when they are pre-empted.
    pub yielding: Yielding,
}

impl Qos {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own.eq_ignore_ascii_case(flag))
    }
}

/// How the jobs of a partition, a QoS or a cluster give way to one that pre-empts them. What is
/// `None` is left to the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Yielding {
    pub mode: Option<PreemptMode>,
    /// How long a job runs before it can be pre-empted.
    pub exempt: Option<Duration>,
    /// How long it then has to stop.
    pub grace: Duration,
}

/// What pre-emption does to a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PreemptMode {
    Off,
    /// It gives up its CPUs, and keeps its memory and GPUs.
    Suspend,
    /// It is cancelled or requeued.
    Stop,
}

/// A user's right to charge one account, with the limits inherited from the accounts above it.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Association {
    pub cluster: Interned,
    pub account: Interned,
    pub partition: Option<Interned>,
    pub is_default: bool,
    pub qos: Vec<Interned>,
    pub default_qos: Option<Interned>,
    pub rules: Vec<Rule>,
}

impl Association {
    /// The QoS of a job that names none.
    pub fn default_qos(&self) -> &str {
        match (&self.default_qos, self.qos.as_slice()) {
            (Some(default), _) => default,
            (None, [only]) => only,
            (None, _) => "normal",
        }
    }
}

/// The limits of a QoS, an account or an association as the controller holds them, with their use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LimitGroup {
    pub of: GroupOf,
    pub rules: Vec<Rule>,
    /// For an association: its account and those above it, from the top. Older releases do not list them.
    pub accounts: Vec<Interned>,
    /// For a QoS: the users and accounts that have had jobs in it. `None` if they were not listed.
    pub members: Option<Vec<GroupMember>>,
}

/// Whose jobs share a group's limits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupOf {
    Qos(Interned),
    Account { name: Interned, parent: Option<Interned> },
    UserInAccount { user: Interned, account: Interned, partition: Option<Interned> },
}

/// What one user or account uses of a QoS's limits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupMember {
    pub who: MemberName,
    pub rules: Vec<Rule>,
}

/// A user or an account in a QoS.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MemberName {
    User(u32),
    Account(Interned),
}

/// How what was charged to a budget comes back.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Renewal {
    /// The time in which past use counts half as much.
    pub half_life: Option<Duration>,
    /// How often past use is forgotten, such as `monthly`.
    pub reset: Option<Interned>,
}

impl Renewal {
    pub fn ever_happens(&self) -> bool {
        self.half_life.is_some() || self.reset.is_some()
    }
}

/// The user's fair-share standing in one account.
#[derive(Debug, Clone, PartialEq)]
pub struct FairShare {
    pub account: Interned,
    /// From 0 to 1; the higher, the sooner the user's jobs start.
    pub factor: Option<f64>,
}

/// How much of a trackable resource a job takes, or `None` if that is not known.
pub fn amount_of(tres: &str, resources: &Resources) -> Option<u64> {
    match tres {
        "cpu" => resources.cpus.map(u64::from),
        "node" => resources.nodes.map(u64::from),
        "mem" => resources.memory.map(|bytes| bytes.0 >> 20),
        "gres/gpu" => resources.gpus.map(u64::from),
        _ => {
            let limited_type = tres.strip_prefix("gres/gpu:")?;
            if resources.gpus == Some(0) {
                Some(0)
            } else if resources.gpu_type.as_deref()? == limited_type {
                resources.gpus.map(u64::from)
            } else {
                Some(0)
            }
        }
    }
}
