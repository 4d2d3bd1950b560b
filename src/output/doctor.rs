//! The report of `slurmtop doctor`.

use super::Abilities;
use super::table::Align::{Left, Right};
use super::table::{Cell, Column, Table};
use crate::config::Role;
use crate::insight::doctor::{DoctorCheck, DoctorVerdict};

fn word(verdict: DoctorVerdict) -> (&'static str, Role) {
    match verdict {
        DoctorVerdict::Ok => ("ok", Role::Running),
        DoctorVerdict::Limited => ("limited", Role::Waiting),
        DoctorVerdict::Failed => ("failed", Role::Failed),
    }
}

pub fn text(checks: &[DoctorCheck], abilities: Abilities) -> String {
    let columns = &[
        Column("CHECK", Left, 0),
        Column("RESULT", Left, 0),
        Column("TOOK", Right, 0),
        Column("DETAIL", Left, 0),
    ];
    let row = |check: &DoctorCheck| {
        let (word, role) = word(check.verdict);
        let took = check.took.map(|took| format!("{} ms", took.as_millis())).unwrap_or_default();
        vec![
            Cell::text(check.name),
            Cell::text(word).role(role),
            took.into(),
            Cell::text(&check.detail),
        ]
    };
    let table = Table { columns, rows: checks.iter().map(row).collect() }.render(abilities);
    let losses =
        checks.iter().filter_map(|check| Some(format!("  {}: {}\n", check.name, check.missing?)));
    match losses.collect::<String>().as_str() {
        "" => format!("{table}\nNothing will be missing.\n"),
        losses => format!("{table}\nWhat will be missing:\n{losses}"),
    }
}
