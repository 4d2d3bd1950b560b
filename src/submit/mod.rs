//! Carries out a plan. Never submit twice, and never lose a job id: the intent is on the disk before
//! each call of `sbatch`, and a call whose result is in doubt is looked for by its tag.

mod caller;
mod dask;
mod holding;
mod looking;
pub mod oar;
mod order;
mod origin;
pub mod pipeline;
mod prepare;
mod retry;
mod send;
mod sites;
pub mod sweep;

pub use self::caller::Caller;
pub use self::prepare::{Launcher, Prepared, Unfit, own_script};
pub use self::retry::{Again, suggestion};
pub use self::send::{Progress, Sent, Submission};
