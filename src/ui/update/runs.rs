//! The keys of the Runs view: its list of runs, and the grid of the selected one.

use super::Effect;
use crate::task::Task;
use crate::ui::app::App;
use crate::ui::keys::Action;
use crate::ui::runs_view::{CellValue, Ranking};
use crate::ui::table::cursor::Motion;
use crate::ui::view::Pane;

impl App {
    pub(super) fn act_on_runs(&mut self, action: Action) {
        match (action, self.focus) {
            (Action::Metric, _) => self.show_next_metric(),
            (Action::Axes, _) => {
                if !self.views.runs.next_layout() {
                    self.notices.push("this run has no other axes".into());
                }
            }
            (Action::Open, Pane::Main) => {
                self.focus = Pane::Other;
                self.views.runs.seek_failure();
            }
            (_, Pane::Main) => self.act_on_sheet(action),
            (_, Pane::Other | Pane::Third) => self.act_on_grid(action),
        }
    }

    fn act_on_grid(&mut self, action: Action) {
        let runs = &mut self.views.runs;
        match action {
            Action::Right => runs.column += 1,
            Action::Left => runs.column = runs.column.saturating_sub(1),
            Action::Open => self.open_detail(),
            Action::Mark => self.toggle_cell_mark(),
            Action::NextSort | Action::ReverseSort => {
                let asked = if action == Action::ReverseSort {
                    Ranking::WorstFirst
                } else {
                    Ranking::BestFirst
                };
                // The same key again puts the rows back in the run's own order.
                runs.rank(if runs.ranking == asked { Ranking::AsLaunched } else { asked });
            }
            Action::Back if !runs.marks.is_empty() => runs.marks.clear(),
            Action::Back => self.focus = Pane::Main,
            _ => self.decline(action),
        }
    }

    fn toggle_cell_mark(&mut self) {
        let runs = &mut self.views.runs;
        if let Some(job) = runs.item().and_then(|item| item.job()).cloned() {
            runs.marks.toggle(&[&job]);
        }
        self.go(Pane::Other, Motion::Rows(1));
    }

    /// Goes from the times through each of the run's metrics, and back to the times.
    fn show_next_metric(&mut self) {
        let runs = &mut self.views.runs;
        runs.shown = match &runs.shown {
            CellValue::Time | CellValue::AnyMetric => CellValue::FirstMetric,
            CellValue::FirstMetric => CellValue::Time,
            CellValue::Metric(current) => {
                let names = runs.metrics(&self.monitor);
                let next = names.into_iter().skip_while(|name| name != current).nth(1);
                next.map_or(CellValue::Time, |name| CellValue::Metric(name.to_owned()))
            }
        };
    }

    /// Asks for the plan of a retry of the selected run.
    pub(super) fn retry_run(&self) -> Option<Effect> {
        self.plan_retry(None)
    }

    /// Asks for the plan of a retry of the jobs that failed as the selected one did.
    pub(super) fn retry_same_cause(&mut self) -> Option<Effect> {
        let causes = &self.views.runs.causes;
        let Some(found) = self.current_job().and_then(|job| causes.get(&job.id)) else {
            self.notices.push("select a job that has failed, to retry those with its cause".into());
            return None;
        };
        self.plan_retry(Some(found.cause.clone()))
    }

    /// Asks for the plan of a retry of the selected job.
    pub(super) fn retry_job(&mut self) -> Option<Effect> {
        let job = Box::new(self.current_job()?.clone());
        self.notices.push("asking Slurm…".into());
        Some(Effect::Start(Task::PlanRetryOf(job)))
    }

    fn plan_retry(&self, cause: Option<String>) -> Option<Effect> {
        let run = self.views.runs.selected()?.run.id.clone();
        Some(Effect::Start(Task::PlanRetry(run, cause)))
    }
}
