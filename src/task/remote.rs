//! Has slurmtop on another host do a task.

use serde::{Deserialize, Serialize};

use super::{Done, Task};
use crate::host::link::wire::Message;
use crate::host::link::{CallPatience, Link};
use crate::query::Failure;

/// The kind of the link's call that carries a task.
pub const TASK: &str = "task";

/// What the far side says of a task.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStage {
    /// It is about to change something, and waits for any message.
    Ready,
    Done(Done),
}

pub(super) async fn run(link: &Link, task: &Task) -> Done {
    let mut has_gone_ahead = false;
    let done: Result<Done, Failure> = async {
        let mut call = link.call(CallPatience::UntilSilence, |id| Message::new(id, TASK, task))?;
        loop {
            match call.next().await?.0 {
                TaskStage::Ready => call.send(&()),
                TaskStage::Done(done) => return Ok(done),
            }
            has_gone_ahead = true;
        }
    }
    .await;
    done.unwrap_or_else(|failure| {
        let outcome = if has_gone_ahead {
            "It had been sent, and is most likely carried out there; look before you try again"
        } else {
            "Nothing was changed"
        };
        Done::Said(vec![format!("{failure}. {outcome}.")])
    })
}
