//! The words in which Slurm says why a job waits or ended, read into kinds. `insight` matches on
//! the kinds and writes its own sentences.

mod log_lines;

pub use self::log_lines::{
    LogLineKind, StopNotice, StopReason, task_exit_code, tells_of_ending_step,
};
use crate::model::detail::Condition;
use crate::model::interned::Interner;
use crate::model::job::Exit;
use crate::model::limits::Qos;
use crate::model::reason::Reason;

/// What a job waits for, going by the first code of its reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReasonKind {
    Dependency,
    DependencyFailed,
    BeginTime,
    /// The job would still be running when a maintenance begins.
    Maintenance,
    /// Nodes that it needs are out of service or reserved.
    NodesUnavailable,
    /// It asks for a number of nodes that its partition does not allow, or does not have in service.
    PartitionNodeLimit,
    ArrayTaskLimit,
    Licenses,
    Prolog,
    Cleaning,
    FederationLock,
    MpiPortsBusy,
    BurstBufferFull,
    BurstBufferStagingIn,
    BurstBufferFailed,
    Reservation,
    ReservationDeleted,
    PartitionDown,
    PartitionInactive,
    PartitionConfig,
    BadConstraints,
    InvalidAccount,
    InvalidQos,
    AccountNotAllowed,
    QosNotAllowed,
    /// A limit on the run time that running jobs may have booked between them.
    BookedTimeLimit,
    /// Any other limit of a QoS or an account.
    Limit,
    /// A hold, a wait for room, or a code that this version does not know.
    Other,
}

/// Who or what holds a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeldBy {
    Owner,
    Administrator,
    TooManyRequeues,
    /// Something else, which the reason's own text describes.
    Other,
}

impl Reason {
    /// Reads a reason. Returns `None` where Slurm has none to give.
    pub fn read(text: &str) -> Option<Self> {
        Self::among(text, &mut Interner::default())
    }

    /// Reads a reason as `read` does, and shares its text with the other jobs of one reply.
    pub fn among(text: &str, words: &mut Interner) -> Option<Self> {
        let text = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text);
        match text {
            "" | "None" | "null" => None,
            _ => Some(Self::new(words.share(text))),
        }
    }

    pub fn kind(&self) -> ReasonKind {
        match self.code() {
            "Dependency" => ReasonKind::Dependency,
            "DependencyNeverSatisfied" => ReasonKind::DependencyFailed,
            "BeginTime" => ReasonKind::BeginTime,
            "ReqNodeNotAvail" if self.text().contains("maintenance") => ReasonKind::Maintenance,
            "ReqNodeNotAvail" | "NodeDown" => ReasonKind::NodesUnavailable,
            "PartitionNodeLimit" => ReasonKind::PartitionNodeLimit,
            "JobArrayTaskLimit" => ReasonKind::ArrayTaskLimit,
            "Licenses" => ReasonKind::Licenses,
            "Prolog" => ReasonKind::Prolog,
            "Cleaning" => ReasonKind::Cleaning,
            "FedJobLock" => ReasonKind::FederationLock,
            "MpiPortsBusy" => ReasonKind::MpiPortsBusy,
            "BurstBufferResources" => ReasonKind::BurstBufferFull,
            "BurstBufferStageIn" => ReasonKind::BurstBufferStagingIn,
            "BurstBufferOperation" => ReasonKind::BurstBufferFailed,
            "Reservation" => ReasonKind::Reservation,
            "ReservationDeleted" => ReasonKind::ReservationDeleted,
            "PartitionDown" => ReasonKind::PartitionDown,
            "PartitionInactive" => ReasonKind::PartitionInactive,
            "PartitionConfig" => ReasonKind::PartitionConfig,
            "BadConstraints" => ReasonKind::BadConstraints,
            "InvalidAccount" => ReasonKind::InvalidAccount,
            "InvalidQOS" => ReasonKind::InvalidQos,
            "AccountNotAllowed" => ReasonKind::AccountNotAllowed,
            "QOSNotAllowed" => ReasonKind::QosNotAllowed,
            _ if !self.is_limit() => ReasonKind::Other,
            code if code.contains("RunMin") => ReasonKind::BookedTimeLimit,
            _ => ReasonKind::Limit,
        }
    }

    /// Whether it blames a dependency, be that still open or failed.
    pub fn is_dependency(&self) -> bool {
        self.code().starts_with("Dependency")
    }

    /// Whether it is a limit of a QoS or an account.
    pub fn is_limit(&self) -> bool {
        let text = self.text();
        ["QOS", "Assoc", "Max", "AccountingPolicy"].iter().any(|start| text.starts_with(start))
    }

    /// Whether it is a limit that all the jobs of a QoS or an account share.
    pub fn is_group_limit(&self) -> bool {
        self.code().contains("Grp")
    }

    /// Whether a limit, a reservation, a licence or missing nodes hold the job up.
    pub fn is_rule(&self) -> bool {
        use ReasonKind::{BookedTimeLimit, Licenses, Limit, Maintenance, NodesUnavailable};
        matches!(self.kind(), BookedTimeLimit | Licenses | Limit | Maintenance | NodesUnavailable)
    }

    /// Whether it is a limit on CPUs or memory, or on the billing that they add to.
    pub fn limits_cpus_or_memory(&self) -> bool {
        let code = self.code();
        self.is_limit() && ["Cpu", "CPU", "Mem", "Billing"].iter().any(|word| code.contains(word))
    }

    pub fn is_minimum(&self) -> bool {
        self.code().starts_with("QOSMin")
    }

    /// Whether it is a limit that is counted in minutes of use, as a budget is.
    pub fn is_minutes_limit(&self) -> bool {
        self.code().contains("Minutes") || self.code().contains("RunMin")
    }

    /// Whether it blames the job's time limit as such.
    pub fn blames_time_limit(&self) -> bool {
        self.code() == "PartitionTimeLimit" || self.code().contains("MaxWall")
    }

    /// Whether it blames the partition's state or limits.
    pub fn blames_partition(&self) -> bool {
        self.code().starts_with("Partition")
    }

    /// Says who holds a job that is known to be held. Of an array's holds, it gives the strongest.
    pub fn held_by(&self) -> HeldBy {
        let text = self.text();
        if text.contains("JobHoldMaxRequeue") {
            HeldBy::TooManyRequeues
        } else if text.contains("JobHeldAdmin") {
            HeldBy::Administrator
        } else if text.contains("JobHeldUser") {
            HeldBy::Owner
        } else {
            HeldBy::Other
        }
    }

    /// Whether a hold is one reason among several. The row of an array joins the reasons of its
    /// tasks with commas.
    pub fn holds_only_some_tasks(&self) -> bool {
        self.text().contains(",JobHeld") || self.text().contains("JobHeldUser,")
    }
}

/// What a dependency needs of the job that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    Start,
    Success,
    Failure,
    End,
}

impl Awaited {
    pub fn by(condition: &Condition) -> Self {
        match condition.kind.as_str() {
            "after" => Self::Start,
            "afterok" | "aftercorr" => Self::Success,
            "afternotok" => Self::Failure,
            _ => Self::End,
        }
    }
}

/// A flag of a QoS that changes which limits make a job wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QosFlag {
    LiftsMaxTime,
    LiftsMaxNodes,
    LiftsMinNodes,
    /// Its limits take precedence over those of the partition's QoS.
    OverridesPartitionQos,
    /// A job that breaks a limit by itself is refused, and does not wait.
    RefusesAtLimit,
    /// Its limits on resources are percentages.
    IsRelative,
    /// Its usage factor multiplies a job's time limit wherever that is compared with a limit.
    ScalesTimeByUsage,
    /// What is charged to its budgets does not decay.
    KeepsUsage,
    NeedsReservation,
}

impl QosFlag {
    pub fn is_set_on(self, qos: &Qos) -> bool {
        qos.has_flag(match self {
            Self::LiftsMaxTime => "PartitionTimeLimit",
            Self::LiftsMaxNodes => "PartitionMaxNodes",
            Self::LiftsMinNodes => "PartitionMinNodes",
            Self::OverridesPartitionQos => "OverPartQOS",
            Self::RefusesAtLimit => "DenyOnLimit",
            Self::IsRelative => "Relative",
            Self::ScalesTimeByUsage => "UsageFactorSafe",
            Self::KeepsUsage => "NoDecay",
            Self::NeedsReservation => "RequiresReservation",
        })
    }
}

/// Whether Slurm may have given this status to a job whose log it could not open. It marks such a
/// job with a real-time signal, or with no status at all.
pub fn may_mean_log_not_opened(exit: Option<Exit>) -> bool {
    matches!(exit, None | Some(Exit::Signal(53)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(text: &str) -> Reason {
        Reason::read(text).unwrap()
    }

    #[test]
    fn codes_and_sentences_are_read_into_kinds() {
        for (text, kind) in [
            ("(Dependency)", ReasonKind::Dependency),
            ("DependencyNeverSatisfied", ReasonKind::DependencyFailed),
            ("ReqNodeNotAvail, Reserved for maintenance", ReasonKind::Maintenance),
            ("ReqNodeNotAvail, UnavailableNodes:k1", ReasonKind::NodesUnavailable),
            ("Reservation night was deleted", ReasonKind::ReservationDeleted),
            ("QOSNotAllowed", ReasonKind::QosNotAllowed),
            ("AssocGrpCPURunMinutesLimit", ReasonKind::BookedTimeLimit),
            ("QOSMaxGRESPerUser", ReasonKind::Limit),
            ("SomethingNew", ReasonKind::Other),
        ] {
            assert_eq!(reason(text).kind(), kind, "{text}");
        }
    }

    #[test]
    fn a_dependency_is_one_whether_open_or_failed() {
        assert!(reason("Dependency").is_dependency());
        assert!(reason("DependencyNeverSatisfied").is_dependency());
        assert!(!reason("Priority").is_dependency());
    }

    #[test]
    fn the_strongest_hold_of_an_array_counts() {
        for (text, held_by) in [
            ("JobArrayTaskLimit,JobHeldUser", HeldBy::Owner),
            ("JobHeldUser,JobHeldAdmin", HeldBy::Administrator),
            ("JobHeldAdmin,JobHoldMaxRequeue", HeldBy::TooManyRequeues),
            ("launch failed requeued held", HeldBy::Other),
        ] {
            assert_eq!(reason(text).held_by(), held_by, "{text}");
        }
    }
}
