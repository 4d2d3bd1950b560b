//! Does the slow part of taking in a very long queue on another thread, so that keys do not wait
//! for it.

use std::sync::Arc;
use std::time::Duration;

use super::app::App;
use super::jobs::index::Listed;
use super::view::View;
use crate::model::backlog::Backlog;
use crate::model::filter::{Owner, Scope};
use crate::monitor::ledger::Ledger;
use crate::monitor::{self, Foreseen};
use crate::query::store::Update;
use crate::query::{Answer, Query};

/// A queue shorter than this is taken in within a few milliseconds.
const LONG: usize = 5000;

/// What a reading of everyone's jobs comes to.
pub struct Groundwork {
    foreseen: Foreseen,
    listed: Listed,
    /// Whose jobs were listed as it began. That is all of the filter that a key can change.
    owner: Owner,
}

impl App {
    /// Gives the work for a reply that is worth it. Until its result is taken, no other reply may
    /// be.
    pub fn groundwork_for(
        &self,
        update: &Update,
        uptime: Duration,
    ) -> Option<impl FnOnce() -> Groundwork + use<>> {
        let (Query::Jobs(Scope::Everyone), Ok(Answer::Jobs(queue))) =
            (&update.query, &update.answered.result)
        else {
            return None;
        };
        if queue.rows.len() < LONG || self.monitor.wait.is_some() || !self.lists_the_whole_queue() {
            return None;
        }
        let queue = Arc::clone(queue);
        let is_followed = self.monitor.jobs_query() == update.query;
        let mut ledger: Option<Ledger> =
            if is_followed { Some(self.monitor.ledger.clone()) } else { None };
        let filter = self.filter.clone();
        let me = self.monitor.me.clone();
        let lists_all = self.is_falling_back();
        Some(move || {
            if let Some(ledger) = &mut ledger {
                monitor::follow_queue(ledger, &queue, &filter, &me, uptime);
            }
            let owner = filter.owner.clone();
            let departed: Vec<_> = ledger.iter().flat_map(Ledger::departed).cloned().collect();
            let filter = filter.among(queue.rows.iter().chain(&departed), &me);
            let backlog = Backlog::of(&queue.rows);
            let listed = Listed::new(queue, departed, |job| lists_all || filter.matches(job, &me));
            Groundwork { foreseen: Foreseen { ledger, backlog }, listed, owner }
        })
    }

    /// Whether the list is of everyone's queue alone. The Timeline adds jobs from accounting.
    fn lists_the_whole_queue(&self) -> bool {
        self.scope() == Scope::Everyone && self.view != View::Timeline
    }

    /// Takes the result, just before its reply. A key may have changed the filter meanwhile.
    pub fn take_groundwork(&mut self, Groundwork { foreseen, listed, owner }: Groundwork) {
        if owner == self.filter.owner && self.lists_the_whole_queue() {
            self.monitor.foreseen = Some(foreseen);
            self.next_list = Some(listed);
        }
    }
}
