//! The plans that wait for a yes.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::{Deed, Ticket};
use crate::insight::edit::EditPlan;
use crate::model::action::Verb;
use crate::model::job::Job;
use crate::submit::Prepared;

/// A plan may come while an earlier one is on screen, but nobody asks for this many at once.
const KEPT: usize = 8;

/// A plan, with the jobs that were shown, whatever later polls bring.
pub enum Proposal {
    Act(Verb, Box<Job>),
    Edit(Box<EditPlan>),
    Launch(Box<Prepared>),
}

/// The latest proposals.
#[derive(Default)]
pub struct Proposals(Mutex<VecDeque<(Ticket, Proposal)>>);

impl Proposals {
    pub fn keep(&self, proposal: Proposal) -> Ticket {
        let deed = match proposal {
            Proposal::Act(verb, _) => Deed::Act(verb),
            Proposal::Edit(_) => Deed::Edit,
            Proposal::Launch(_) => Deed::Launch,
        };
        // It is random, so that a ticket from an earlier connection names no plan of a later one.
        let ticket = Ticket { number: fastrand::u64(..), deed };
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.truncate(KEPT - 1);
        kept.push_front((ticket, proposal));
        ticket
    }

    pub fn take(&self, ticket: Ticket) -> Option<Proposal> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = kept.iter().position(|(own, _)| *own == ticket)?;
        Some(kept.remove(place)?.1)
    }
}
