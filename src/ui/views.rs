//! The views that are tables: nodes, history, free room, users and limits. Each asks the question that its
//! subcommand asks, and shows the same table.

use std::time::Duration;

use super::limits_view::LimitsView;
use super::runs_view::RunsView;
use super::table::state::Sheet;
use super::view::{Pane, View};
use crate::insight::failures;
use crate::insight::past_causes::PastCauses;
use crate::insight::questions::{self, Finding};
use crate::model::filter::{Filter, Owner, Scope};
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::request::ResourceRequest;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::monitor::history::{DEFAULT_SPAN, History};
use crate::output::table::Table;
use crate::output::{describe, tables};
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::{Pace, Want, pace};
use crate::query::{NoAnswer, Query};
use crate::request::resources;

const DAY: Duration = Duration::from_secs(86_400);
const SPANS_IN_DAYS: [u32; 6] = [1, 3, 7, 30, 90, 365];
const CAUSES_AT_A_TIME: usize = 8;
const MOST_GPUS: u32 = 4096;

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
    causes: PastCauses,
    /// What the next few of `causes` need.
    logs_asked: Vec<Query>,
    pub runs: RunsView,
    pub free: FreeView,
    pub limits: LimitsView,
    pub users_sheet: Sheet,
    pub accounts_sheet: Sheet,
    pub fair_share: String,
}

/// A request, and where there is room for it.
#[derive(Debug, Default)]
pub struct FreeView {
    /// The request, as options.
    pub line: String,
    pub sheet: Sheet,
    pub gpus: Option<String>,
    /// Why there is no answer, or what it could not take into account.
    pub problem: Option<String>,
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
            causes: PastCauses::default(),
            logs_asked: Vec::new(),
            runs: RunsView::default(),
            free: FreeView::default(),
            limits: LimitsView::default(),
            users_sheet: Sheet::default(),
            accounts_sheet: Sheet::default(),
            fair_share: String::new(),
        }
    }

    pub fn sheet(&mut self, view: View, pane: Pane) -> Option<&mut Sheet> {
        match (view, pane) {
            (View::Overview, _) | (View::Runs, Pane::Other | Pane::Third) => None,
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
        match view {
            View::Overview => Vec::new(),
            View::Runs => self.runs.wants(),
            View::History => {
                let due = self.history.due(now).map(|query| Want(query, Pace::Asked));
                due.into_iter().chain(self.logs_asked.iter().map(want)).collect()
            }
            View::Nodes | View::Users | View::Free | View::Limits => {
                self.asked.iter().map(want).collect()
            }
        }
    }

    /// Whether a reply to `query` may change what the view shows.
    pub fn depends_on(&self, view: View, query: &Query) -> bool {
        match view {
            View::Overview => false,
            View::Runs => self.runs.asked.contains(query),
            View::History => matches!(query, Query::History(..)),
            // Everyone's jobs hold the backlog too.
            View::Free if *query == Query::Jobs(Scope::Everyone) => true,
            View::Nodes | View::Users | View::Free | View::Limits => self.asked.contains(query),
        }
    }

    /// The query for the jobs that the Users view adds up.
    pub fn users_query(&self, filter: &Filter) -> Query {
        Query::Jobs(self.with_given_owner(filter).of_everyone_by_default().scope())
    }

    /// `a` switches between everyone's jobs and those that the command line chose.
    fn with_given_owner(&self, filter: &Filter) -> Filter {
        if filter.owner == Owner::Everyone {
            return filter.clone();
        }
        Filter { owner: self.given_owner.clone(), ..filter.clone() }
    }

    /// Steps the span of the history, or the GPUs of the request.
    pub fn step(&mut self, view: View, up: bool, now: Timestamp) {
        match view {
            View::History => self.step_span(up, now),
            View::Free => self.free.step_gpus(up),
            _ => {}
        }
    }

    fn step_span(&mut self, up: bool, now: Timestamp) {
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
        self.warnings.clear();
        match view {
            View::Overview => {}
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
        self.warnings = warnings;
    }

    fn show_history(&mut self, filter: &Filter, readings: &Readings<'_>) {
        if self.history.scope != filter.scope() {
            self.history = History::new(filter.scope(), readings.now - self.history_span);
        }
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

    /// Finds the causes of the history's failures a batch at a time, since a long table is dear to make anew.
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

impl FreeView {
    fn show(&mut self, readings: &Readings<'_>) {
        let request = resources::parse_line(&self.line).map_err(NoAnswer::from);
        let room = request.and_then(|request| questions::free(&request, readings));
        self.gpus = None;
        self.problem = None;
        let mut table = Table::default();
        match room {
            // A verdict that the limits may yet overturn is not shown.
            _ if readings.is_incomplete() => {}
            Ok(Finding { value: room, warnings }) => {
                table = tables::fits(&room.survey);
                self.gpus = describe::free_gpus(&room.survey.gpus);
                self.problem = warnings.into_iter().next();
            }
            Err(error) => self.problem = Some(error.to_string()),
        }
        self.sheet.show(table);
    }

    /// Doubles or halves the GPUs, unless the request also fixes the nodes.
    fn step_gpus(&mut self, up: bool) {
        let Ok(ResourceRequest { gpus, nodes: None, .. }) = resources::parse_line(&self.line)
        else {
            return;
        };
        let gpus = gpus.unwrap_or(0);
        let gpus = if up { (gpus * 2).clamp(1, MOST_GPUS) } else { gpus / 2 };
        let mut words = shlex::split(&self.line).unwrap_or_default();
        if let Some(at) =
            words.iter().position(|word| word == "--gpus" || word.starts_with("--gpus="))
        {
            words.drain(at..at + 1 + usize::from(words[at] == "--gpus"));
        }
        let rest = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        self.line =
            if gpus == 0 { rest } else { format!("--gpus {gpus} {rest}").trim_end().to_owned() };
    }
}
