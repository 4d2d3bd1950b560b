//! Where a request would start.

use super::HOST;
use crate::config::Role;
use crate::insight::fit::{Fit, FitVerdict, Survey};
use crate::output::describe::or_unknown;
use crate::output::table::Align::{Left, Right};
use crate::output::table::{Cell, Column, Table};

const FITS: &[Column] = &[
    HOST,
    Column("PARTITION", Left, 0),
    Column("STARTS", Left, 0),
    Column("FREE GPUS", Left, 1),
    Column("FREE CPUS", Right, 3),
    Column("IN LINE", Right, 2),
    Column("WHY", Left, 0),
];

/// Lists the partitions, with when a request would start in each.
pub fn fits(survey: &Survey) -> Table {
    Table { columns: &FITS[1..], rows: survey.fits.iter().map(fit_row).collect() }
}

/// Lists the partitions of several clusters, each with its cluster's name.
pub fn fits_of_several(fits: &[(String, Fit)]) -> Table {
    let row = |(host, fit): &(String, Fit)| [vec![Cell::text(host)], fit_row(fit)].concat();
    Table { columns: FITS, rows: fits.iter().map(row).collect() }
}

fn fit_row(fit: &Fit) -> Vec<Cell> {
    let (starts, role) = match fit.verdict {
        FitVerdict::Now => ("now", Role::Running),
        FitVerdict::Likely => ("likely now", Role::Running),
        FitVerdict::Queue | FitVerdict::Full | FitVerdict::Limit => ("later", Role::Waiting),
        FitVerdict::Never => ("never", Role::Failed),
    };
    let gpus: Vec<String> = fit
        .gpus
        .iter()
        .map(|(kind, room)| format!("{} {}", room.free, kind.as_deref().unwrap_or("gpu")))
        .collect();
    let why = if fit.needs.is_empty() {
        fit.reason.clone()
    } else {
        format!("with {}: {}", fit.needs.join(" "), fit.reason)
    };
    vec![
        Cell::text(&fit.partition),
        Cell::text(starts).role(role),
        Cell::from(gpus.join(", ")).keyed(Some(fit.gpus.values().map(|room| room.free).sum())),
        Cell::number(fit.free_cpus),
        Cell::from(or_unknown(fit.contenders)).keyed(fit.contenders),
        why.into(),
    ]
}
