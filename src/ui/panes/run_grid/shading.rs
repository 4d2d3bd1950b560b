//! Shades the completed jobs of a sweep by their rank.

use crate::config::Role;
use crate::insight::health::{Best, Health, MetricOrder};
use crate::insight::run::RunStatus;
use crate::model::state::Phase;
use crate::ui::app::App;
use crate::ui::runs_view::CellValue;

/// From the worst value to the best.
pub const SHADES: [(&str, Role); 4] =
    [("░", Role::Full), ("▒", Role::High), ("▓", Role::Completed), ("█", Role::Low)];

/// The values of the metric on show, by which each is ranked.
pub struct Shading {
    pub order: MetricOrder,
    /// The lowest first.
    values: Vec<f64>,
}

impl Shading {
    /// Ranks the jobs that have completed. No others take part, since an early loss says little
    /// beside a final one.
    pub fn of(status: &RunStatus, app: &App) -> Option<Self> {
        let CellValue::Metric(name) = &app.views.runs.shown else { return None };
        let order = MetricOrder::new(name, None);
        let completed = status.jobs().filter(|job| job.phase() == Phase::Completed);
        let mut values: Vec<f64> = completed
            .filter_map(|job| order.value(app.monitor.health(job)))
            .filter(|value| value.is_finite())
            .collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        if values.len() > 1 { Some(Self { order, values }) } else { None }
    }

    /// Returns a job's shade. It goes by rank, so that one wild value does not make all the others
    /// look alike.
    pub fn shade(&self, health: Option<&Health>) -> Option<(&'static str, Role)> {
        let value = self.order.value(health)?;
        let place = self.values.binary_search_by(|other| other.total_cmp(&value)).ok()?;
        let last = self.values.len() - 1;
        let from_worst = if self.order.best == Best::Lowest { last - place } else { place };
        Some(SHADES[from_worst * (SHADES.len() - 1) / last])
    }
}
