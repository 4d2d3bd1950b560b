//! Job states, and the few phases that the rest of the program reasons about.

use compact_str::CompactString;

/// Where a job stands. The order is that of the job list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Holds an allocation, even if it is still starting, paused or cleaning up.
    Running,
    Waiting,
    /// In the queue, in a state that does not say whether it runs. It is not finished.
    Unrecognised,
    Failed,
    /// No longer in this cluster's queue, with no outcome known.
    Unknown,
    Completed,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Failed | Self::Unknown | Self::Completed)
    }
}

/// Declares `JobState` from a table of each state's variant, word, code and phase.
macro_rules! job_states {
    ($($variant:ident $word:literal $code:literal $phase:ident,)*) => {
        /// A job's state, as Slurm names it.
        #[derive(Debug, Clone, PartialEq, Eq, Hash, Default)]
        pub enum JobState {
            $($variant,)*
            /// A word that this version does not know.
            Other(Box<CompactString>),
            /// Not one of Slurm's: the job left the queue before its end was seen.
            #[default]
            Gone,
        }

        impl JobState {
            pub const KNOWN: &[Self] = &[$(Self::$variant,)*];

            pub fn word(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::Other(word) => word,
                    Self::Gone => "UNKNOWN",
                }
            }

            pub fn code(&self) -> &'static str {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Other(_) | Self::Gone => "?",
                }
            }

            pub fn phase(&self) -> Phase {
                match self {
                    $(Self::$variant => Phase::$phase,)*
                    Self::Other(_) => Phase::Unrecognised,
                    Self::Gone => Phase::Unknown,
                }
            }
        }
    };
}

job_states! {
    Pending "PENDING" "PD" Waiting,
    Running "RUNNING" "R" Running,
    Configuring "CONFIGURING" "CF" Running,
    Completing "COMPLETING" "CG" Running,
    Completed "COMPLETED" "CD" Completed,
    Failed "FAILED" "F" Failed,
    Cancelled "CANCELLED" "CA" Failed,
    Timeout "TIMEOUT" "TO" Failed,
    OutOfMemory "OUT_OF_MEMORY" "OOM" Failed,
    NodeFail "NODE_FAIL" "NF" Failed,
    Preempted "PREEMPTED" "PR" Failed,
    BootFail "BOOT_FAIL" "BF" Failed,
    Deadline "DEADLINE" "DL" Failed,
    Suspended "SUSPENDED" "S" Running,
    Stopped "STOPPED" "ST" Running,
    Resizing "RESIZING" "RS" Running,
    Signaling "SIGNALING" "SI" Running,
    StageOut "STAGE_OUT" "SO" Running,
    Requeued "REQUEUED" "RQ" Waiting,
    RequeueFed "REQUEUE_FED" "RF" Waiting,
    RequeuedCron "REQUEUED_CRON" "RC" Waiting,
    Expediting "EXPEDITING" "EXP" Waiting,
    RequeueHold "REQUEUE_HOLD" "RH" Waiting,
    SpecialExit "SPECIAL_EXIT" "SE" Waiting,
    ResvDelHold "RESV_DEL_HOLD" "RD" Waiting,
    // It is on another cluster of the federation, which has not said how it stands.
    Revoked "REVOKED" "RV" Unrecognised,
    // Not one of Slurm's: a job of a run has left the queue, and certainly never started.
    Lost "LOST" "LOST" Failed,
}

impl JobState {
    /// The state with this word or code, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::KNOWN
            .iter()
            .find(|state| {
                state.word().eq_ignore_ascii_case(name) || state.code().eq_ignore_ascii_case(name)
            })
            .cloned()
    }

    /// Reads what Slurm prints, including `CANCELLED by 1001` and a word cut short with `+`.
    pub fn read(text: &str) -> Self {
        let word = text.split(' ').next().unwrap_or(text);
        Self::named(word)
            .or_else(|| Self::cut_short(word))
            .unwrap_or_else(|| Self::Other(Box::new(word.into())))
    }

    /// The state that a word such as `OUT_OF_M+` was cut from, if only one fits.
    fn cut_short(word: &str) -> Option<Self> {
        let start = word.strip_suffix('+')?;
        let mut candidates = Self::KNOWN.iter().filter(|state| state.word().starts_with(start));
        let first = candidates.next()?;
        if candidates.next().is_some() {
            return None;
        }
        Some(first.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_state() {
        for text in ["CANCELLED", "CA", "cancelled", "CANCELLED by 4000000123", "CANCELLED+"] {
            assert_eq!(JobState::read(text), JobState::Cancelled, "{text}");
        }
        assert_eq!(JobState::read("OUT_OF_M+"), JobState::OutOfMemory);
    }

    #[test]
    fn an_unknown_state_keeps_its_word_and_is_not_finished() {
        for text in ["HIBERNATING", "?", "COMPLET+"] {
            let state = JobState::read(text);
            assert_eq!(state.word(), text);
            assert!(!state.phase().is_finished());
        }
    }

    #[test]
    fn cleaning_up_hides_the_outcome() {
        assert!(!JobState::Completing.phase().is_finished());
        assert!(!JobState::StageOut.phase().is_finished());
    }
}
