//! Slurm's reason for a job's state. Only what a `Job` needs to know of it is here: its code, and
//! whether it is an obstacle. `scheduler::slurm::reasons` reads it and tells its kinds apart.

use super::interned::Interned;

/// The scheduler's reason for a job's state: a code, several codes, or a whole sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reason(Interned);

/// What keeps a job from ever starting by itself, as far as the reason alone can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Held,
    Impossible,
}

/// Codes that waiting does not clear.
const IMPOSSIBLE: &[&str] = &[
    "DependencyNeverSatisfied",
    "PartitionTimeLimit",
    "PartitionConfig",
    "MaxMemPerLimit",
    "BadConstraints",
    "InvalidAccount",
    "InvalidQOS",
    "AccountNotAllowed",
    "QOSNotAllowed",
    "ReservationDeleted",
    "ReservationInvalid",
];

/// Sentences that Slurm prints in place of a code, each with that code.
const SENTENCES: &[(&str, &str)] = &[
    ("Nodes required for job are", "Resources"),
    ("requeued held", "JobHeldUser"),
    ("requeued in held state", "JobHeldUser"),
    ("requeued in special exit state", "JobHeldUser"),
    ("QOS not permitted", "QOSNotAllowed"),
    ("account not permitted", "AccountNotAllowed"),
    ("was deleted", "ReservationDeleted"),
];

impl Reason {
    pub fn new(text: Interned) -> Self {
        Self(text)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Finds the first code, without the details that may follow it.
    pub fn code(&self) -> &str {
        if self.0.contains(' ')
            && let Some((_, code)) = SENTENCES.iter().find(|(words, _)| self.0.contains(words))
        {
            return code;
        }
        self.0.split([',', ':', ' ']).next().unwrap_or_default()
    }

    /// Whether it says that nodes which the job needs are down, drained or kept for others.
    pub fn lacks_nodes(&self) -> bool {
        self.0.contains("Nodes required for job are")
    }

    pub fn is_system_failure(&self) -> bool {
        self.code() == "SystemFailure"
    }

    /// Whether its owner held it, and not Slurm after a failed start.
    pub fn is_users_hold(&self) -> bool {
        self.0.as_str() == "JobHeldUser"
    }

    /// Whether it says only what became of the job in one partition, and nothing of any other.
    pub fn is_about_one_partition(&self) -> bool {
        let code = self.code();
        let of_partition =
            ["MaxMemPerLimit", "BadConstraints", "AccountNotAllowed", "QOSNotAllowed"];
        of_partition.contains(&code)
            || ["Partition", "QOSM", "AssocMax"].iter().any(|start| code.starts_with(start))
    }

    /// Whether it blames a limit that backfill can meet by lowering the job's time limit.
    pub fn yields_to_less_time(&self) -> bool {
        self.code() == "PartitionTimeLimit" || self.code().contains("MinutesPerJob")
    }

    /// Says what keeps the job from ever starting by itself, if anything does.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let code = self.code();
        let limits_one_job = (code.starts_with("QOSMax") || code.starts_with("AssocMax"))
            && (code.contains("PerJob") || code.contains("PerNode"));
        // The row of an array joins the reasons of its tasks with commas.
        if code == "JobHeldUser" || ["JobHeld", "JobHold"].iter().any(|held| self.0.contains(held))
        {
            Some(Obstacle::Held)
        } else if limits_one_job || code.starts_with("QOSMin") || IMPOSSIBLE.contains(&code) {
            Some(Obstacle::Impossible)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_grouped_by_their_code() {
        for (text, code) in [
            ("(Priority)", "Priority"),
            ("ReqNodeNotAvail, UnavailableNodes:k[1-4],m2", "ReqNodeNotAvail"),
            ("ReqNodeNotAvail,_UnavailableNodes:k1", "ReqNodeNotAvail"),
            ("Nodes required for job are DOWN, DRAINED or reserved", "Resources"),
            ("user env retrieval failed requeued held", "JobHeldUser"),
            ("RaisedSignal:9(Killed)", "RaisedSignal"),
        ] {
            assert_eq!(Reason::read(text).unwrap().code(), code);
        }
        assert_eq!(Reason::read("(None)"), None);
    }

    #[test]
    fn only_lasting_reasons_are_obstacles() {
        for (text, obstacle) in [
            ("Resources", None),
            ("QOSMaxGRESPerUser", None),
            ("JobArrayTaskLimit,JobHeldUser", Some(Obstacle::Held)),
            ("job requeued in held state", Some(Obstacle::Held)),
            ("DependencyNeverSatisfied", Some(Obstacle::Impossible)),
            ("QOSMaxWallDurationPerJobLimit", Some(Obstacle::Impossible)),
            ("QOSMinGRES", Some(Obstacle::Impossible)),
        ] {
            assert_eq!(Reason::read(text).unwrap().obstacle(), obstacle, "{text}");
        }
    }
}
