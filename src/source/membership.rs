//! Learns whether the cluster is in a federation. Unless it is told that there is none, `squeue` asks that
//! in a request of its own at every call.

use std::sync::PoisonError;
use std::time::Duration;

use tokio::time::Instant;

use super::shared::{Recency, Sought};
use super::{Clock, Live, Reply};
use crate::model::units::MINUTE;
use crate::scheduler::CommandExit;
use crate::scheduler::slurm;

/// How long an answer is taken to hold.
const LASTS: Duration = Duration::from_secs(3600);
const DEADLINE: Duration = Duration::from_secs(2);

/// What has been learnt, and when.
#[derive(Clone, Copy)]
pub(super) struct Membership {
    stands_alone: bool,
    learnt: Instant,
}

impl Live {
    /// Whether the cluster is in no federation, if any of the user's processes has learnt that.
    pub(super) async fn known_to_stand_alone(&self) -> Option<bool> {
        // A command that names its cluster asks no other.
        if self.target.cluster.is_some() {
            return Some(false);
        }
        let known = *self.membership.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Membership { stands_alone, learnt }) = known
            && learnt.elapsed() < LASTS
        {
            return Some(stands_alone);
        }
        Some(self.learn(&self.shared.find(self.federation()).await?))
    }

    /// The same, by a call if need be. If that fails, it may be in one.
    pub(super) async fn stands_alone(&self, clock: &Clock) -> bool {
        if let Some(known) = self.known_to_stand_alone().await {
            return known;
        }
        let command = slurm::show_federation(&self.target);
        let obtained = self.shared.obtain(self.federation(), self.call(&command, DEADLINE, clock));
        self.learn(&obtained.await.into_reply())
    }

    fn learn(&self, Reply { output, .. }: &Reply) -> bool {
        let stands_alone =
            output.ending == CommandExit::Exited(0) && output.stdout.trim_ascii().is_empty();
        let mut known = self.membership.lock().unwrap_or_else(PoisonError::into_inner);
        *known = Some(Membership { stands_alone, learnt: Instant::now() });
        stands_alone
    }

    fn federation(&self) -> Sought {
        Sought {
            kind: "federation",
            call: self.describe(&slurm::show_federation(&self.target)),
            span_start: None,
            outlasts_actions: true,
            terms: vec![Recency { age: LASTS, age_of_failure: MINUTE, begun_after: None }],
        }
    }
}
