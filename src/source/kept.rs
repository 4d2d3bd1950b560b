//! A reply as it is kept in a file for other processes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::model::units::Timestamp;
use crate::scheduler::slurm::ReplyLayout;
use crate::scheduler::{CommandExit, Output};

/// All of a reply but its standard output, which is the body of the file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeptReply {
    pub began: Timestamp,
    pub took: Duration,
    pub exit_status: i32,
    stderr: String,
    columns: Vec<String>,
    plain_columns: usize,
    token: String,
    headed: bool,
}

impl KeptReply {
    /// Gives `None` for a command that did not run to its end. A process may be stopped in the middle of
    /// a call, so the reply is dated from when that `began`.
    pub fn of(reply: &Reply, began: Timestamp) -> Option<Self> {
        let CommandExit::Exited(exit_status) = reply.output.ending else { return None };
        let ReplyLayout { columns, plain, token, headed } = reply.layout.clone();
        Some(Self {
            began,
            took: reply.took,
            exit_status,
            stderr: reply.output.stderr.clone(),
            columns,
            plain_columns: plain,
            token,
            headed,
        })
    }

    /// Gives `None` for a reply from the future, as after the clock has been set back.
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        (now - self.began).to_std().ok()?.checked_sub(self.took)
    }

    pub fn into_reply(self, stdout: Vec<u8>) -> Reply {
        let Self { columns, plain_columns: plain, token, headed, stderr, .. } = self;
        Reply {
            at: self.began + self.took,
            took: self.took,
            layout: ReplyLayout { columns, plain, token, headed },
            output: Output { ending: CommandExit::Exited(self.exit_status), stdout, stderr },
        }
    }
}
