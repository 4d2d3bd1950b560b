//! Reads `scontrol show reservations`.

use super::{Record, records};
use crate::model::interned::Interned;
use crate::model::listing::Listing;
use crate::model::policy::Access;
use crate::model::reservation::Reservation;
use crate::model::tasks::TaskSet;
use crate::scheduler::slurm::values;

const RECURRING: [&str; 5] = ["HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"];

pub fn reservations(stdout: &[u8]) -> Listing<Reservation> {
    records(stdout, &["ReservationName="], reservation)
}

fn reservation(record: &Record<'_>) -> Option<Reservation> {
    let flags = record.list("Flags");
    let has = |wanted: &str| flags.iter().any(|flag| flag == wanted);
    let node_list = record.optional("Nodes");
    Some(Reservation {
        name: record.get("ReservationName").into(),
        start: values::instant(record.get("StartTime"))?,
        end: values::instant(record.get("EndTime"))?,
        nodes: node_list.as_deref().unwrap_or_default().parse().ok()?,
        node_list: node_list.map(|list| list.to_string()),
        cores: cores(record),
        partition: record.optional("PartitionName"),
        is_maintenance: has("MAINT"),
        floats: has("TIME_FLOAT"),
        is_flexible: has("FLEX"),
        takes_any_nodes: has("ANY_NODES"),
        is_magnetic: has("MAGNETIC"),
        overlaps: has("OVERLAP"),
        repeats: RECURRING
            .into_iter()
            .find(|flag| has(flag))
            .map(|flag| flag.to_lowercase().into()),
        users: access(record.list("Users")),
        groups: access(record.list("Groups")),
        accounts: access(record.list("Accounts")),
        qos: access(record.list("QOS")),
        partitions: access(record.list("AllowedPartitions")),
    })
}

/// Reads the pairs `NodeName=n1 CoreIDs=0-3`, of which a reservation of whole nodes has none.
fn cores(record: &Record<'_>) -> Vec<(String, u32)> {
    let mut cores = Vec::new();
    for pair in record.pairs.windows(2) {
        if let [("NodeName", node), ("CoreIDs", ids)] = pair
            && let Ok((_, ids)) = TaskSet::parse(ids)
        {
            cores.push(((*node).to_owned(), ids.count()));
        }
    }
    cores
}

/// Reads names, which are all kept out if they have a minus before them.
fn access(names: Vec<Interned>) -> Access {
    match names.first() {
        None => Access::All,
        Some(first) if first.starts_with('-') => {
            Access::Except(names.iter().map(|name| name.trim_start_matches('-').into()).collect())
        }
        Some(_) => Access::Only(names),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_may_hold_only_some_cores_and_name_whom_it_keeps_out() {
        let edited = "ReservationName=cores StartTime=1798517920 EndTime=1798519720 Nodes=cpu[01-02] \
            PartitionName=cpu_p1 Flags=DAILY,SPEC_NODES   NodeName=cpu01 CoreIDs=0-3,8 TRES=cpu=5 \
            Users=-bob,-carol Groups=(null) Accounts=proj\n";
        let read = &reservations(edited.as_bytes()).rows[0];
        assert_eq!((read.cores_on("cpu01"), read.cores_on("cpu02")), (Some(5), None));
        assert_eq!((read.users.admits("alice"), read.users.admits("carol")), (true, false));
        assert_eq!(read.repeats.as_deref(), Some("daily"));
    }

    #[test]
    fn none_is_an_empty_list() {
        let listing = reservations(b"No reservations in the system\n");
        assert_eq!((listing.rows.len(), listing.unreadable()), (0, 0));
    }
}
