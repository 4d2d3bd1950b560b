//! The header's warnings of a maintenance and of a budget, and the few calls that they take.

use std::sync::Arc;

use crate::insight::cautions;
use crate::insight::limits::Bound;
use crate::model::job::Job;
use crate::model::limits::{LimitGroup, Reach};
use crate::model::listing::Listing;
use crate::model::reservation::Reservation;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::query::Query;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want};

/// What the header warns of, the most pressing first.
#[derive(Debug, Default)]
pub struct Cautions {
    pub maintenances: Vec<Reservation>,
    pub budgets: Vec<Bound>,
    /// The latest budgets. The store drops its copy once that is too old to explain a job by.
    groups: Option<Arc<Listing<LimitGroup>>>,
    wants: Vec<Want>,
}

impl Cautions {
    pub fn wants(&self) -> &[Want] {
        &self.wants
    }

    /// Whether a reply to `query` may change them.
    pub fn depend_on(&self, query: &Query) -> bool {
        matches!(query, Query::Settings | Query::Jobs(_))
            || self.wants.iter().any(|Want(wanted, _)| wanted == query)
    }

    /// Works them out again, from the readings that have come.
    pub fn rebuild(&mut self, monitor: &Monitor, now: Timestamp, zone: Zone) {
        let Monitor { store, me, ledger, .. } = monitor;
        let Some(settings) = store.settings() else { return };
        let readings = Readings::new(store, me, now, zone, Depth::Glance);
        self.maintenances = cautions::maintenances(&readings).into_iter().cloned().collect();
        self.wants.clear();
        if settings.enforces_limits {
            let query = Query::GroupLimits(me.name.clone());
            if let Some(groups) = store.get(&query) {
                self.groups = Some(Arc::clone(groups));
            }
            let groups = self.groups.as_ref().map_or(&[][..], |groups| &groups.rows);
            // Until the jobs are known, telling whose a budget is would take a call to the
            // database.
            if let Some(queue) = ledger.queue() {
                let is_charged = |job: &&Job| readings.is_mine(job) && !job.is_finished();
                let jobs: Vec<&Job> = queue.rows.iter().filter(is_charged).collect();
                self.budgets = cautions::low_budgets(groups, &jobs, &readings);
            }

            let mut rules = groups.iter().flat_map(|group| &group.rules);
            let is_withheld =
                settings.private_usage && !rules.any(|rule| rule.reach == Reach::Budget);
            self.wants.push(Want(query, if is_withheld { Pace::Once } else { Pace::Rarely }));
        }
        for query in readings.asked() {
            let pace = if query == Query::Reservations { Pace::Rarely } else { Pace::Once };
            self.wants.push(Want(query, pace));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cluster::{ClusterSettings, User};
    use crate::model::filter::Filter;
    use crate::query::store::Update;
    use crate::testing::{answered, at};

    #[test]
    fn a_site_that_withholds_usage_and_reservations_is_asked_once() {
        let settings = ClusterSettings {
            enforces_limits: true,
            private_usage: true,
            private_reservations: true,
            ..ClusterSettings::default()
        };
        let result = Ok(settings.into());
        let answered = answered(result, 0);
        let mut monitor = Monitor::new(Filter::default(), User { name: "alice".into(), uid: 1 });
        monitor.store.apply(Update { query: Query::Settings, answered, fresh_for: None });
        let mut cautions = Cautions::default();
        cautions.rebuild(&monitor, at(0), Zone::Local);
        let once = [Query::GroupLimits("alice".into()), Query::Settings];
        assert_eq!(cautions.wants(), once.map(|query| Want(query, Pace::Once)));
    }
}
