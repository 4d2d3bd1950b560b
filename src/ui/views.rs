//! The views that are tables: nodes, history, free room, users and limits. Each asks the question
//! that its subcommand asks, and shows the same table.

use std::time::Duration;

use super::free_view::FreeView;
use super::limits_view::LimitsView;
use super::runs_view::RunsView;
use super::table::state::Sheet;
use super::view::{Pane, View};
use crate::insight::failures;
use crate::insight::past_causes::PastCauses;
use crate::insight::questions::{self, Finding, Holdings};
use crate::insight::spending::Spending;
use crate::model::filter::{Filter, Owner, Scope};
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::units::{DAY, Timestamp, Zone};
use crate::monitor::Monitor;
use crate::monitor::history::{DEFAULT_SPAN, History};
use crate::output::{describe, tables};
use crate::query::Query;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want, pace};

const SPANS_IN_DAYS: [u32; 6] = [1, 3, 7, 30, 90, 365];
const CAUSES_AT_A_TIME: usize = 8;

/// The hours of the history's jobs, as they were last added up.
#[derive(Debug)]
pub struct KeptSpending {
    /// How many rows there was room for.
    pub rows: usize,
    /// `None` if none of the jobs has run.
    pub hours: Option<Spending>,
}

/// What each view but the overview has to show.
#[derive(Debug)]
pub struct Views {
    /// Whose jobs the command line chose. The Nodes and Users views are otherwise about everyone's.
    given_owner: Owner,
    /// The queries that the view on screen rests on.
    asked: Vec<Query>,
    /// One of them without which it has nothing to show, if there is one.
    pub lacking: Option<Query>,
    /// What the user must know before trusting it.
    pub warnings: Vec<String>,
    pub nodes_sheet: Sheet,
    /// The rows of `nodes_sheet`.
    pub nodes: Vec<Node>,
    pub history: History,
    pub history_span: Duration,
    pub history_sheet: Sheet,
    /// The rows of `history_sheet`.
    pub past_jobs: Vec<Job>,
    pub history_total: String,
    /// `None` until the hours of `past_jobs` have been added up.
    pub spending: Option<KeptSpending>,
    causes: PastCauses,
    /// What the next few of `causes` need.
    logs_asked: Vec<Query>,
    pub runs: RunsView,
    pub free: FreeView,
    pub limits: LimitsView,
    pub users_sheet: Sheet,
    pub accounts_sheet: Sheet,
    pub fair_share: String,
    /// The jobs behind those two sheets, while they are on screen.
    pub holdings: Option<Holdings>,
}

impl Views {
    pub fn new(filter: &Filter, now: Timestamp) -> Self {
        Self {
            given_owner: filter.owner.clone(),
            asked: Vec::new(),
            lacking: None,
            warnings: Vec::new(),
            nodes_sheet: Sheet::default(),
            nodes: Vec::new(),
            history: History::new(filter.scope(), now - DEFAULT_SPAN),
            history_span: DEFAULT_SPAN,
            history_sheet: Sheet::default(),
            past_jobs: Vec::new(),
            history_total: String::new(),
            spending: None,
            causes: PastCauses::default(),
            logs_asked: Vec::new(),
            runs: RunsView::default(),
            free: FreeView::default(),
            limits: LimitsView::default(),
            users_sheet: Sheet::default(),
            accounts_sheet: Sheet::default(),
            fair_share: String::new(),
            holdings: None,
        }
    }

    pub fn sheet(&mut self, view: View, pane: Pane) -> Option<&mut Sheet> {
        match (view, pane) {
            (View::Overview | View::Timeline, _) | (View::Runs, Pane::Other | Pane::Third) => None,
            (View::Runs, Pane::Main) => Some(&mut self.runs.sheet),
            (View::Nodes, _) => Some(&mut self.nodes_sheet),
            (View::History, _) => Some(&mut self.history_sheet),
            (View::Free, _) => Some(&mut self.free.sheet),
            (View::Users, Pane::Main) => Some(&mut self.users_sheet),
            (View::Users, _) => Some(&mut self.accounts_sheet),
            (View::Limits, _) => Some(self.limits.sheet(pane)),
        }
    }

    pub fn wants(&self, view: View, now: Timestamp) -> Vec<Want> {
        let want = |query: &Query| match query {
            Query::Nodes => Want(Query::Nodes, Pace::Attended),
            _ => Want(query.clone(), pace(query)),
        };
        let due = self.history.due(now).into_iter().map(|query| Want(query, Pace::Asked));
        match view {
            View::Overview => Vec::new(),
            View::Runs => self.runs.wants(),
            View::History => due.chain(self.logs_asked.iter().map(want)).collect(),
            View::Timeline => due.collect(),
            View::Free => self.asked.iter().chain(&self.free.longest.asked).map(want).collect(),
            View::Nodes | View::Users | View::Limits => self.asked.iter().map(want).collect(),
        }
    }

    /// Whether a reply to `query` may change what the view shows.
    pub fn depends_on(&self, view: View, query: &Query) -> bool {
        match view {
            View::Overview | View::Timeline => false,
            View::Runs => self.runs.asked.contains(query),
            View::History => matches!(query, Query::History(..)),
            // Everyone's jobs hold the backlog too.
            View::Free if *query == Query::Jobs(Scope::Everyone) => true,
            View::Free if self.free.longest.asked.contains(query) => true,
            View::Nodes | View::Users | View::Free | View::Limits => self.asked.contains(query),
        }
    }

    /// The query for the jobs that the Users view adds up.
    pub fn users_query(&self, filter: &Filter) -> Query {
        Query::Jobs(self.with_given_owner(filter).of_everyone_by_default().scope())
    }

    /// Gives the filter the owner that the command line chose, unless `a` has switched to everyone.
    fn with_given_owner(&self, filter: &Filter) -> Filter {
        if filter.owner == Owner::Everyone {
            return filter.clone();
        }
        Filter { owner: self.given_owner.clone(), ..filter.clone() }
    }

    /// Makes the history cover the next longer span, or the next shorter one.
    pub fn step_span(&mut self, up: bool, now: Timestamp) {
        let mut spans = SPANS_IN_DAYS.iter().map(|days| DAY * *days);
        let next = if up {
            spans.find(|span| *span > self.history_span)
        } else {
            spans.rfind(|span| *span < self.history_span)
        };
        if let Some(span) = next {
            self.history = History::new(self.history.scope.clone(), now - span);
            self.history_span = span;
        }
    }

    /// Asks the view's question again, of the readings that have come.
    pub fn rebuild(
        &mut self,
        view: View,
        monitor: &Monitor,
        filter: &Filter,
        now: Timestamp,
        zone: Zone,
    ) {
        let readings = Readings::new(&monitor.store, &monitor.me, now, zone, Depth::Full);
        self.lacking = None;
        self.holdings = None;
        self.warnings.clear();
        match view {
            View::Overview => {}
            View::Timeline => self.cover(filter, DEFAULT_SPAN.max(self.history_span), now),
            View::Runs => self.runs.rebuild(monitor, now, zone),
            View::History => {
                self.show_history(
                    filter,
                    &Readings::new(&monitor.store, &monitor.me, now, zone, Depth::Free),
                );
                self.find_causes(monitor, now, zone);
            }
            View::Nodes => self.show_nodes(&self.with_given_owner(filter), &readings),
            View::Users => self.show_users(&self.with_given_owner(filter), &readings),
            View::Free => self.free.show(&readings),
            View::Limits => self.limits.show(&readings),
        }
        self.asked = readings.asked();
    }

    fn show_nodes(&mut self, filter: &Filter, readings: &Readings<'_>) {
        let Ok(Finding { value: list, warnings }) = questions::nodes(filter, readings) else {
            let has_nodes = readings.store.nodes().is_some();
            self.lacking =
                Some(if has_nodes { Query::Jobs(Scope::Everyone) } else { Query::Nodes });
            self.nodes.clear();
            return self.nodes_sheet.show(tables::nodes(&[], None));
        };
        let nodes = list.nodes.rows();
        self.nodes_sheet.show(tables::nodes(&nodes, list.jobs_by_node().as_ref()));
        self.nodes = nodes.into_iter().cloned().collect();
        if !readings.is_incomplete() {
            self.warnings = warnings;
        }
    }

    fn show_users(&mut self, filter: &Filter, readings: &Readings<'_>) {
        let Ok(Finding { value: holdings, warnings }) = questions::users(filter, readings) else {
            self.users_sheet.show(tables::holders(tables::USERS, &[], None));
            return self.accounts_sheet.show(tables::holders(tables::ACCOUNTS, &[], None));
        };
        self.users_sheet.show(tables::holders(
            tables::USERS,
            &holdings.by_user(),
            Some(&readings.me.name),
        ));
        self.accounts_sheet.show(tables::holders(tables::ACCOUNTS, &holdings.by_account(), None));
        self.fair_share = describe::fair_share(&holdings.fair_share);
        self.holdings = Some(holdings);
        self.warnings = warnings;
    }

    /// Begins the history anew, unless it is of these jobs and this span already.
    fn cover(&mut self, filter: &Filter, span: Duration, now: Timestamp) {
        if self.history.scope != filter.scope() || self.history_span != span {
            self.history = History::new(filter.scope(), now - span);
            self.history_span = span;
        }
    }

    fn show_history(&mut self, filter: &Filter, readings: &Readings<'_>) {
        self.cover(filter, self.history_span, readings.now);
        self.spending = None;
        let filter = filter.among(self.history.finished(|_| true), readings.me);
        let jobs = self.history.finished(|job| filter.matches(job, readings.me));
        self.causes.add_from_states(&jobs, readings);
        self.history_sheet.show(tables::history(&jobs, &self.causes, readings.zone, readings.now));
        self.history_total = describe::history_total(&jobs);
        self.past_jobs = jobs.into_iter().cloned().collect();
    }

    /// Whether the causes of the history's failures wait for a reply to `query`.
    pub fn causes_need(&self, query: &Query) -> bool {
        self.logs_asked.contains(query)
    }

    /// Finds the causes of the history's failures a batch at a time, since a long table is dear to
    /// make anew.
    pub fn find_causes(&mut self, monitor: &Monitor, now: Timestamp, zone: Zone) {
        let mut has_found_any = false;
        self.logs_asked.clear();
        for jobs in self.causes.to_read(&self.past_jobs, &monitor.me).chunks(CAUSES_AT_A_TIME) {
            let readings = Readings::new(&monitor.store, &monitor.me, now, zone, Depth::Glance);
            let found: Vec<_> = jobs.iter().map(|job| failures::cause(job, &readings)).collect();
            if readings.is_incomplete() {
                self.logs_asked = readings.asked();
                break;
            }
            for (job, cause) in jobs.iter().zip(found) {
                self.causes.add_from_log(job, cause);
            }
            has_found_any = true;
        }
        if has_found_any {
            let jobs = Vec::from_iter(&self.past_jobs);
            self.history_sheet.show(tables::history(&jobs, &self.causes, zone, now));
        }
    }
}
