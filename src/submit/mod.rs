//! Carries out a plan. Never submit twice, and never lose a job id: the intent is on the disk before
//! each call of `sbatch`, and a call whose result is in doubt is looked for by its tag.
//! The rules of sending and of retrying are pure, and live in `launch`.

mod adopt;
mod call;
mod check;
mod consequences;
mod dask;
mod defaults;
mod dependencies;
mod extend;
mod files;
mod filter;
mod hold;
mod in_doubt;
mod origin;
mod prepare;
mod prepared;
mod replace;
mod retry;
mod retry_job;
mod room;
mod script_file;
mod send;
mod snapshot;
mod trial;

pub use self::call::Called;
pub use self::check::Checked;
pub use self::defaults::unrecorded_variables;
pub use self::prepare::Launcher;
pub use self::prepared::{Asking, Prepared};
pub use self::script_file::own_script;
pub use self::send::{Sending, Submission};
pub use crate::launch::retry::RetryChoice;
pub use crate::launch::sending::Sent;
