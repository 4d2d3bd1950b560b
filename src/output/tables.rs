//! The tables of jobs and of partitions.

use super::table::Align::{Capped, Left, Right};
use super::table::Table;
use super::{Abilities, describe};
use crate::insight::load::{PartitionLoad, Totals};
use crate::model::cluster::Backlog;
use crate::model::job::Job;

pub fn jobs(jobs: &[&Job], abilities: Abilities) -> String {
    const STATE_COLUMN: usize = 4;
    let columns = [
        ("JOB", Left),
        ("NAME", Capped),
        ("PARTITION", Capped),
        ("USER", Left),
        ("STATE", Left),
        ("NODES", Right),
        ("GPUS", Right),
        ("TIME", Right),
        ("WHERE OR WHY", Left),
    ];
    let mut table = Table::new(&columns, abilities);
    for job in jobs {
        let cells = [
            job.id.to_string(),
            job.name.as_str().into(),
            job.partition.as_str().into(),
            job.user.as_str().into(),
            job.state.word().into(),
            describe::or_unknown(job.resources.nodes),
            describe::gpus(job),
            describe::time(job),
            describe::where_or_why(job),
        ];
        table.push(cells, Some((STATE_COLUMN, describe::role(job.phase()))));
    }
    table.render()
}

pub fn partitions(
    loads: &[PartitionLoad],
    totals: &Totals,
    backlog: Option<&Backlog>,
    abilities: Abilities,
) -> String {
    let columns = [
        ("PARTITION", Left),
        ("AVAIL", Left),
        ("LIMIT", Right),
        ("LOAD", Right),
        ("NODES A/I/O/T", Right),
        ("CPUS A/I/O/T", Right),
        ("GPUS A/I/O/T", Right),
        ("WAITING", Right),
        ("FREE", Left),
    ];
    let mut table = Table::new(&columns, abilities);
    for PartitionLoad { partition, load } in loads {
        let free = describe::free(load)
            .into_iter()
            .map(|(capacity, kind)| format!("{} {kind}", capacity.free));
        let cells = [
            format!("{}{}", partition.name, if partition.is_default { "*" } else { "" }),
            partition.availability.to_string(),
            describe::limit(partition.time_limit),
            load.scarce().percent_used().map(|percent| format!("{percent}%")).unwrap_or_default(),
            describe::capacity(load.nodes),
            describe::capacity(load.cpus),
            if load.has_gpus() { describe::capacity(load.gpus) } else { String::new() },
            describe::or_unknown(backlog.map(|backlog| backlog.waiting_in(&partition.name))),
            free.collect::<Vec<_>>().join(", "),
        ];
        table.push(cells, None);
    }
    let free = describe::free_in_total(totals);
    let footer = if free.is_empty() {
        String::new()
    } else {
        format!("Free, counting each node once: {}\n", free.join(", "))
    };
    table.render() + &footer
}
