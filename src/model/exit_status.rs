//! Exit statuses. Scripts depend on these numbers.

/// How slurmtop itself ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExitStatus {
    Done,
    JobFailed,
    /// A check has found something to mend.
    Findings,
    /// slurmtop could not do what was asked.
    Trouble,
    /// A job left the queue, and nothing says how it ended.
    OutcomeUnknown,
    TimedOut,
    /// The terminal went away.
    HungUp,
    Interrupted,
    PipeClosed,
    Terminated,
    /// The status of a shell that was handed the terminal.
    OfChild(u8),
}

impl ExitStatus {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::JobFailed | Self::Findings => 1,
            Self::Trouble => 2,
            Self::OutcomeUnknown => 3,
            Self::TimedOut => 124,
            // 128 plus a signal's number, as a shell reports them.
            Self::HungUp => 129,
            Self::Interrupted => 130,
            Self::PipeClosed => 141,
            Self::Terminated => 143,
            Self::OfChild(code) => code,
        }
    }
}
