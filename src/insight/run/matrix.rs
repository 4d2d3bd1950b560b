//! A sweep's jobs with one thing that varies running across, and the others down.

use std::collections::HashMap;

use super::{RunItem, RunStatus};
use crate::text::plural;

/// More values than this are not worth drawing side by side.
const MOST_COLUMNS: usize = 64;

/// Something in which the jobs of a sweep differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SweepAxis {
    Gpus,
    /// By its place among the parameters.
    Parameter(usize),
}

/// A sweep's jobs in rows. Every row has a job for each heading.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Matrix {
    /// It is empty where each job has a row to itself.
    pub headings: Vec<String>,
    /// A label, and places among the run's items.
    pub rows: Vec<(String, Vec<usize>)>,
}

impl Matrix {
    /// Gives each job a row.
    pub fn list(status: &RunStatus) -> Self {
        let row = |(index, item)| (full_label(status, item), vec![index]);
        Self { headings: Vec::new(), rows: status.items.iter().enumerate().map(row).collect() }
    }

    /// Runs an axis across. Gives `None` unless every row has the same values of the axis, as those
    /// of a table or a random search seldom do.
    pub fn across(status: &RunStatus, axis: SweepAxis) -> Option<Self> {
        let has_counts = has_gpu_counts(status);
        let mut matrix = Self::default();
        let mut row_of: HashMap<(usize, String), usize> = HashMap::new();
        let commands = status.run.header.plan.settings.commands.len().max(1);
        for (index, item) in status.items.iter().enumerate() {
            let label = label(status, item, Some(axis), has_counts);
            let row =
                *row_of.entry((item.spec % commands, label.clone())).or_insert(matrix.rows.len());
            if row == matrix.rows.len() {
                matrix.rows.push((label, Vec::new()));
            }
            let cells = &mut matrix.rows[row].1;
            let heading = heading(status, item, axis)?;
            if row == 0 && cells.len() < MOST_COLUMNS {
                matrix.headings.push(heading.clone());
            }
            if matrix.headings.get(cells.len()) != Some(&heading) {
                return None;
            }
            cells.push(index);
        }
        let width = matrix.headings.len();
        if width > 1 && matrix.rows.iter().all(|(_, cells)| cells.len() == width) {
            Some(matrix)
        } else {
            None
        }
    }
}

/// The axes that can run across, the most fitting first: the last parameter if two of them vary, or
/// else the GPUs. `None` stands for the list.
pub fn layouts(status: &RunStatus) -> Vec<Option<SweepAxis>> {
    let parameters =
        (0..status.run.header.plan.settings.params.len()).rev().map(SweepAxis::Parameter);
    let fits = |axis: &SweepAxis| Matrix::across(status, *axis).is_some();
    let parameters: Vec<Option<SweepAxis>> = parameters.filter(fits).map(Some).collect();
    let gpus = Vec::from_iter([SweepAxis::Gpus].into_iter().filter(fits).map(Some));
    if parameters.len() > 1 {
        [parameters, gpus, vec![None]].concat()
    } else {
        [gpus, vec![None], parameters].concat()
    }
}

/// Names all that tells an item from the others.
pub fn full_label(status: &RunStatus, item: &RunItem) -> String {
    label(status, item, None, has_gpu_counts(status))
}

fn has_gpu_counts(status: &RunStatus) -> bool {
    status.run.header.plan.settings.gpus.len() > 1
}

/// The GPUs that a job was launched with. A retry may have given one job others, and it keeps its column.
fn launched_gpus(status: &RunStatus, item: &RunItem) -> Option<String> {
    let plan = &status.run.header.plan;
    let gpus = plan.settings.gpus.get(item.spec / plan.settings.commands.len().max(1))?;
    Some(plural((*gpus).into(), "GPU"))
}

fn heading(status: &RunStatus, item: &RunItem, axis: SweepAxis) -> Option<String> {
    match axis {
        SweepAxis::Gpus => launched_gpus(status, item),
        SweepAxis::Parameter(place) => {
            let (name, value) =
                *status.run.header.plan.values(item.spec, item.point?).get(place)?;
            Some(format!("{name}={value}"))
        }
    }
}

/// Names what an item has, apart from its value of the axis.
fn label(status: &RunStatus, item: &RunItem, axis: Option<SweepAxis>, has_counts: bool) -> String {
    let plan = &status.run.header.plan;
    let mut words = Vec::new();
    if let (Some(SweepAxis::Parameter(across)), Some(point)) = (axis, item.point) {
        if plan.settings.commands.len() > 1 {
            words.push(format!("#{}", item.spec % plan.settings.commands.len() + 1));
        }
        let values = plan.values(item.spec, point).into_iter().enumerate();
        words.extend(
            values
                .filter(|(place, _)| *place != across)
                .map(|(_, (name, value))| format!("{name}={value}")),
        );
    } else {
        words.push(status.label(item));
    }
    if has_counts && axis != Some(SweepAxis::Gpus) {
        words.splice(0..0, launched_gpus(status, item));
    }
    words.join(" ")
}
