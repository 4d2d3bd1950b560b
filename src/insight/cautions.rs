//! What a user should hear of without asking: a maintenance that is near, and a budget that is nearly
//! spent. Every dashboard works these out, so each reading is asked for only once it would matter.

use std::cmp::Reverse;
use std::time::Duration;

use super::limits::{Bound, LimitHolder, associations, lineage, partition_rules};
use super::{budgets, reservations};
use crate::model::job::Job;
use crate::model::limits::{GroupOf, LimitGroup, Reach};
use crate::model::reservation::Reservation;
use crate::query::readings::Readings;

const NEAR: Duration = Duration::from_secs(7 * 86_400);

/// Lists the maintenances that are under way or begin within a week. The one with most nodes comes
/// first, so that a broken node that is parked for months does not hide the whole cluster's.
pub fn maintenances<'a>(readings: &Readings<'a>) -> Vec<&'a Reservation> {
    // Such a site does not show a maintenance to those whom it shuts out.
    if reservations::are_private(readings) {
        return Vec::new();
    }
    let mut near = reservations::all(readings).unwrap_or_default();
    near.retain(|each| each.is_maintenance && !each.floats && each.start <= readings.now + NEAR);
    near.sort_by_key(|each| Reverse(each.nodes.count()));
    near
}

/// Lists the nearly spent budgets that the user's `jobs` are charged to, or a job would be that names no
/// account and no QoS. The one with the smallest part left comes first.
pub fn low_budgets(groups: &[LimitGroup], jobs: &[&Job], readings: &Readings<'_>) -> Vec<Bound> {
    let charges = Charges { groups, jobs, readings };
    let mut low = Vec::new();
    for group in groups {
        for rule in &group.rules {
            // A budget of nothing only forbids a resource, and needs no warning.
            let is_ban = rule.limit == 0 && rule.used.unwrap_or(0) == 0;
            if rule.reach == Reach::Budget
                && !is_ban
                && budgets::is_nearly_spent(rule)
                && charges.count_against(&group.of)
            {
                low.push(Bound { holder: holder(&group.of), rule: rule.clone() });
            }
        }
    }
    low.sort_by_key(|bound| budgets::percent_left(&bound.rule));
    low
}

fn holder(group: &GroupOf) -> LimitHolder {
    match group.clone() {
        GroupOf::Qos(name) => LimitHolder::Qos(name),
        GroupOf::Account { name, .. } => LimitHolder::Account(name),
        GroupOf::UserInAccount { user, account, partition } => {
            LimitHolder::Association { user, account, partition }
        }
    }
}

/// What the user's jobs in the queue, and their defaults, are charged to.
struct Charges<'a> {
    groups: &'a [LimitGroup],
    jobs: &'a [&'a Job],
    readings: &'a Readings<'a>,
}

impl Charges<'_> {
    /// Whether any of them comes out of the budgets of this group.
    fn count_against(&self, group: &GroupOf) -> bool {
        match group {
            GroupOf::Qos(name) => self.count_against_qos(name),
            GroupOf::Account { name, .. } => self.count_against_account(|account| {
                lineage(account, self.groups).contains(&name.as_str())
            }),
            GroupOf::UserInAccount { account, partition: None, .. } => {
                self.count_against_account(|own| own == account.as_str())
            }
            GroupOf::UserInAccount { account, partition: Some(partition), .. } => {
                self.jobs.iter().any(|job| {
                    job.account.as_ref() == Some(account)
                        && job.partitions().any(|name| name == partition.as_str())
                })
            }
        }
    }

    fn count_against_qos(&self, name: &str) -> bool {
        if self.jobs.iter().any(|job| job.qos.as_deref() == Some(name)) {
            return true;
        }
        let is_of_partition = |partition| {
            partition_rules(partition, self.readings)
                .is_some_and(|rules| rules.own_qos.as_deref() == Some(name))
        };
        if self.jobs.iter().flat_map(|job| job.partitions()).any(is_of_partition) {
            return true;
        }
        let own = associations(&self.readings.me.name, self.readings).unwrap_or_default();
        own.iter().any(|each| each.is_default && each.default_qos() == name)
    }

    /// `is_under` tells whether what an account is charged counts against the budget.
    fn count_against_account(&self, is_under: impl Fn(&str) -> bool) -> bool {
        let own = self.own_accounts();
        let under: Vec<&str> = own.iter().copied().filter(|account| is_under(account)).collect();
        if under.is_empty() {
            return false;
        }
        let is_charged = |job: &&Job| job.account.as_deref().is_some_and(|of| under.contains(&of));
        if under.len() == own.len() || self.jobs.iter().any(is_charged) {
            return true;
        }
        // Only now does it matter which account is the default, which takes a call to the database.
        let own = associations(&self.readings.me.name, self.readings).unwrap_or_default();
        own.iter().any(|each| each.is_default && under.contains(&each.account.as_str()))
    }

    fn own_accounts(&self) -> Vec<&str> {
        let mut accounts = Vec::new();
        for group in self.groups {
            if let GroupOf::UserInAccount { account, .. } = &group.of {
                accounts.push(account.as_str());
            }
        }
        accounts
    }
}
