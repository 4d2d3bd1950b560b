//! The views that are tables: nodes, history, free room and users. Each shows the table that its
//! subcommand prints.

use std::time::Duration;

use super::runs_view::RunsView;
use super::table::state::Sheet;
use super::view::{Pane, View};
use crate::insight::load;
use crate::insight::{fit, users};
use crate::model::filter::{Filter, Scope};
use crate::model::job::Job;
use crate::model::node::Node;
use crate::model::request::ResourceRequest;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::monitor::history::{DEFAULT_SPAN, History};
use crate::output::table::Table;
use crate::output::{describe, tables};
use crate::query::NoAnswer;
use crate::query::Query;
use crate::query::readings::{Depth, Readings};
use crate::query::schedule::pace;
use crate::query::schedule::{Pace, Want};
use crate::request::resources;
use crate::text;

const DAY: Duration = Duration::from_secs(86_400);
const SPANS_IN_DAYS: [u32; 6] = [1, 3, 7, 30, 90, 365];

#[derive(Debug)]
pub struct Views {
    pub nodes_sheet: Sheet,
    /// The rows of `nodes_sheet`.
    pub nodes: Vec<Node>,
    pub history: History,
    pub history_span: Duration,
    pub history_sheet: Sheet,
    /// The rows of `history_sheet`.
    pub past_jobs: Vec<Job>,
    pub history_total: String,
    pub runs: RunsView,
    pub free: Free,
    pub users_sheet: Sheet,
    pub accounts_sheet: Sheet,
}

#[derive(Debug, Default)]
pub struct Free {
    /// The request, as options.
    pub line: String,
    pub sheet: Sheet,
    pub gpus: Option<String>,
    /// Why there is no answer, or what it could not take into account.
    pub problem: Option<String>,
    asked: Vec<Query>,
}

impl Views {
    pub fn new(filter: &Filter, now: Timestamp) -> Self {
        Self {
            nodes_sheet: Sheet::default(),
            nodes: Vec::new(),
            history: History::new(filter.scope(), now - DEFAULT_SPAN),
            history_span: DEFAULT_SPAN,
            history_sheet: Sheet::default(),
            past_jobs: Vec::new(),
            history_total: String::new(),
            runs: RunsView::default(),
            free: Free::default(),
            users_sheet: Sheet::default(),
            accounts_sheet: Sheet::default(),
        }
    }

    pub fn sheet(&mut self, view: View, pane: Pane) -> Option<&mut Sheet> {
        match (view, pane) {
            (View::Overview, _) | (View::Runs, Pane::Other) => None,
            (View::Runs, Pane::Main) => Some(&mut self.runs.sheet),
            (View::Nodes, _) => Some(&mut self.nodes_sheet),
            (View::History, _) => Some(&mut self.history_sheet),
            (View::Free, _) => Some(&mut self.free.sheet),
            (View::Users, Pane::Main) => Some(&mut self.users_sheet),
            (View::Users, Pane::Other) => Some(&mut self.accounts_sheet),
        }
    }

    pub fn wants(&self, view: View, now: Timestamp) -> Vec<Want> {
        let everyone = Query::Jobs(Scope::Everyone);
        match view {
            View::Overview => Vec::new(),
            View::Runs => self.runs.wants(),
            View::Nodes => vec![Want(Query::Nodes, Pace::Attended), Want(everyone, Pace::Minutely)],
            View::History => {
                self.history.due(now).map(|query| Want(query, Pace::Asked)).into_iter().collect()
            }
            View::Free => self
                .free
                .asked
                .iter()
                .map(|query| {
                    Want(
                        query.clone(),
                        if *query == Query::Nodes { Pace::Attended } else { pace(query) },
                    )
                })
                .collect(),
            View::Users => {
                vec![Want(everyone, Pace::Minutely), Want(Query::FairShare, Pace::Rarely)]
            }
        }
    }

    pub fn depends_on(&self, view: View, query: &Query) -> bool {
        match (view, query) {
            (View::Nodes, Query::Nodes) | (View::History, Query::History(..)) => true,
            (View::Nodes | View::Users | View::Free, Query::Jobs(Scope::Everyone)) => true,
            (View::Runs, _) => self.runs.asked.contains(query),
            _ => view == View::Free && self.free.asked.contains(query),
        }
    }

    /// Steps the span of the history, or the GPUs of the request.
    pub fn step(&mut self, view: View, up: bool, now: Timestamp) {
        if view == View::History {
            let mut spans = SPANS_IN_DAYS.iter().map(|days| DAY * *days);
            let next = if up {
                spans.find(|span| *span > self.history_span)
            } else {
                spans.rfind(|span| *span < self.history_span)
            };
            if let Some(span) = next {
                (self.history, self.history_span) =
                    (History::new(self.history.scope.clone(), now - span), span);
            }
        } else if let (View::Free, Ok(ResourceRequest { gpus, nodes: None, .. })) =
            (view, resources::parse_line(&self.free.line))
        {
            let gpus = gpus.unwrap_or(0);
            let gpus = if up { (gpus * 2).clamp(1, 4096) } else { gpus / 2 };
            let mut words = shlex::split(&self.free.line).unwrap_or_default();
            if let Some(at) =
                words.iter().position(|word| word == "--gpus" || word.starts_with("--gpus="))
            {
                words.drain(at..at + 1 + usize::from(words[at] == "--gpus"));
            }
            let rest = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
            self.free.line = if gpus == 0 {
                rest
            } else {
                format!("--gpus {gpus} {rest}").trim_end().to_owned()
            };
        }
    }

    pub fn rebuild(
        &mut self,
        view: View,
        monitor: &Monitor,
        filter: &Filter,
        now: Timestamp,
        zone: Zone,
    ) {
        let (store, me) = (&monitor.store, &monitor.me);
        let everyone = store.jobs(&Scope::Everyone).map(|jobs| &jobs.rows);
        match view {
            View::Overview => {}
            View::Runs => self.runs.rebuild(monitor, now, zone),
            View::Nodes => {
                let nodes: Vec<&Node> = store
                    .nodes()
                    .iter()
                    .flat_map(|nodes| &nodes.rows)
                    .filter(|node| filter.chooses_node(node))
                    .collect();
                self.nodes_sheet
                    .show(tables::nodes(&nodes, everyone.map(load::jobs_by_node).as_ref()));
                self.nodes = nodes.into_iter().cloned().collect();
            }
            View::History => {
                if self.history.scope != filter.scope() {
                    self.history = History::new(filter.scope(), now - self.history_span);
                }
                let jobs = self.history.finished(|job| filter.matches(job, me));
                self.history_sheet.show(tables::history(&jobs, zone, now));
                self.history_total = describe::history_total(&jobs);
                self.past_jobs = jobs.into_iter().cloned().collect();
            }
            View::Free => {
                let readings = Readings::new(store, me, now, zone, Depth::Full);
                let survey = resources::parse_line(&self.free.line)
                    .map_err(NoAnswer::from)
                    .and_then(|request| fit::survey(&request, &readings));
                // A verdict that the limits may yet overturn is not shown.
                let settled = survey.as_ref().ok().filter(|_| !readings.is_incomplete());
                self.free.sheet.show(settled.map_or_else(Table::default, tables::fits));
                self.free.gpus = settled.and_then(|survey| describe::free_gpus(&survey.gpus));
                self.free.problem = survey
                    .err()
                    .map(|error| error.to_string())
                    .or(text::unchecked(&readings.gaps()))
                    .filter(|_| !readings.is_incomplete());
                self.free.asked = readings.asked();
            }
            View::Users => {
                let filter =
                    Filter { owner: crate::model::filter::Owner::Everyone, ..filter.clone() };
                let jobs: Vec<&Job> =
                    everyone.into_iter().flatten().filter(|job| filter.matches(job, me)).collect();
                self.users_sheet.show(tables::holders(
                    tables::USERS,
                    &users::by_user(&jobs),
                    Some(&me.name),
                ));
                self.accounts_sheet.show(tables::holders(
                    tables::ACCOUNTS,
                    &users::by_account(&jobs),
                    None,
                ));
            }
        }
    }
}
