//! Exit statuses. Scripts depend on these numbers.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    Done = 0,
    JobFailed = 1,
    Trouble = 2,
    OutcomeUnknown = 3,
    TimedOut = 124,
    // The rest are 128 plus a signal's number, as a shell reports them.
    HungUp = 129,
    Interrupted = 130,
    PipeClosed = 141,
    Terminated = 143,
}
