//! Carries out a plan. Never submit twice, and never lose a job id: the intent is on the disk before
//! each call of `sbatch`, and a call whose result is in doubt is looked for by its tag.

mod dask;
mod dependencies;
mod hold;
mod in_doubt;
mod origin;
mod prepare;
mod retry;
mod send;

pub use self::prepare::{Launcher, Prepared, own_script};
pub use self::retry::{RetryChoice, suggestion};
pub use self::send::{Sending, Sent, Submission};
