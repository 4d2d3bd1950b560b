//! Whether the user may use a partition, with which account and QoS, and under what limits.

use super::footprint::{CountedNodes, Footprint, NodeSlot};
use super::{FitVerdict, Grounds, Ruling, Surveyor};
use crate::insight::budgets::Budget;
use crate::insight::limits::{self, Breach, Claim, LimitStanding, Limits, SharedLimits, Terms};
use crate::insight::{allocation, reservations};
use crate::model::limits::{Association, LimitGroup, Qos};
use crate::model::policy::Access;
use crate::model::units::{MINUTE, brief};
use crate::query::{Local, Query};
use crate::scheduler::slurm::reasons::QosFlag;
use crate::text::did_you_mean;

/// Which accounts and qualities of service are tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ways {
    /// Those that the request names, or else the user's defaults.
    AsGiven,
    /// Also the user's others, where the request names none.
    Any,
}

/// One choice of account and QoS that a partition admits.
pub struct WayIn<'a> {
    /// The options that it takes beyond the user's defaults.
    pub needs: Vec<String>,
    pub limits: Limits<'a>,
    /// The least that the job would be counted with.
    pub claim: Claim,
    /// The worst limit that would then stand in the way.
    pub limit: Option<Ruling>,
    /// What it is not sure of, in words that follow a verdict's reason.
    pub doubt: Option<String>,
    /// Why the user's defaults would not do.
    pub instead_of: Option<String>,
}

impl WayIn<'_> {
    /// What the job would be counted with on the cheapest or the dearest of these nodes.
    pub fn claim_on(
        &self,
        footprint: &Footprint<'_>,
        slots: &[NodeSlot<'_>],
        choice: CountedNodes,
    ) -> Claim {
        let Claim { time, least_time, lacks_time, .. } = self.claim;
        Claim { time, least_time, lacks_time, ..footprint.claim(slots, choice) }
    }
}

fn closed(option: &'static str, why: String) -> Ruling {
    Ruling::new(FitVerdict::Never, Grounds::Access(option), why)
}

impl<'a> Surveyor<'a> {
    /// Finds the way into the partition with the mildest limit, and then the fewest options. The
    /// error says why there is none.
    pub fn admission(&self, footprint: &Footprint<'a>, ways: Ways) -> Result<WayIn<'a>, Ruling> {
        self.check_partition(footprint)?;
        let demand = &footprint.demand;
        let cheapest = footprint.claim(&footprint.slots, CountedNodes::Cheapest);
        let given =
            self.way_in(footprint, &cheapest, demand.account.as_deref(), demand.qos.as_deref());
        let objection = match &given {
            Ok(WayIn { limit: Some(ruling), .. }) | Err(ruling) if ways == Ways::Any => {
                ruling.clone()
            }
            _ => return given,
        };
        let mut best = given;
        for (association, qos) in self.other_ways(footprint) {
            let Ok(mut way) =
                self.way_in(footprint, &cheapest, Some(&association.account), Some(qos))
            else {
                continue;
            };
            if !association.is_default && demand.account.is_none() {
                way.needs.push(format!("--account={}", association.account));
            }
            if qos != association.default_qos() && demand.qos.is_none() {
                way.needs.push(format!("--qos={qos}"));
            }
            if !matches!(objection.grounds, Grounds::Access(_)) {
                way.instead_of = Some(objection.reason.clone());
            }
            let rank = |way: &WayIn<'_>| {
                (
                    way.limit.as_ref().map(|limit| limit.verdict),
                    way.doubt.is_some(),
                    way.needs.len(),
                )
            };
            if best.as_ref().map_or(true, |best| rank(&way) < rank(best)) {
                best = Ok(way);
            }
        }
        best
    }

    /// Says why the partition is closed to the user whatever the account, if it is.
    fn check_partition(&self, footprint: &Footprint<'_>) -> Result<(), Ruling> {
        let rules = footprint.rules;
        let groups = match rules.groups {
            Access::All => None,
            _ => self.readings.need::<Vec<String>>(Query::Local(Local::Groups)),
        };
        let is_root = self.readings.me.uid == 0;
        if rules.state != "up" {
            let why = format!("the partition is {}", rules.state);
            Err(Ruling::new(FitVerdict::Never, Grounds::PartitionState, why))
        } else if rules.root_only && !is_root {
            Err(closed("partition", "only root may use it".into()))
        } else if rules.needs_reservation && footprint.demand.reservation.is_none() {
            Err(closed("partition", "it needs a reservation".into()))
        } else if let Some(groups) = groups
            && !is_root
            && !groups.iter().any(|group| rules.groups.admits(group))
        {
            Err(closed("partition", "it is closed to your groups".into()))
        } else {
            Ok(())
        }
    }

    /// Lists the user's associations, if the site insists on one and they can be read.
    fn enforced_associations(&self) -> Option<Vec<&'a Association>> {
        if !self.settings?.enforces_associations {
            return None;
        }
        limits::associations(&self.readings.me.name, self.readings)
    }

    /// Lists the associations and QoS that the request leaves open.
    fn other_ways<'f>(&self, footprint: &'f Footprint<'a>) -> Vec<(&'a Association, &'f str)> {
        let Footprint { demand, rules, .. } = footprint;
        let own = self.enforced_associations().unwrap_or_default();
        let mut ways = Vec::new();
        for &association in &own {
            if demand.account.as_ref().is_some_and(|wanted| association.account != *wanted)
                || limits::association_in(&own, Some(&association.account), &rules.name)
                    != Some(association)
            {
                continue;
            }
            match &demand.qos {
                Some(qos) => ways.push((association, qos.as_str())),
                None => ways.extend(association.qos.iter().map(|qos| (association, qos.as_str()))),
            }
        }
        ways
    }

    fn way_in(
        &self,
        footprint: &Footprint<'a>,
        cheapest: &Claim,
        account: Option<&str>,
        qos: Option<&str>,
    ) -> Result<WayIn<'a>, Ruling> {
        let Footprint { demand, rules, .. } = footprint;
        let terms = Terms::of_request(account, qos, rules, self.readings);
        let doubt = self.check_account(&terms)?;
        self.check_qos(footprint, &terms, qos)?;
        if let Some(reservation) = self.reservation_of(demand)
            && !reservations::admits(reservation, &terms, self.readings)
        {
            return Err(closed(
                "reservation",
                format!("reservation {} is closed to you here", reservation.name),
            ));
        }
        let limits = Limits::of(terms, SharedLimits::Include, self.readings);
        let time =
            allocation::time_without_qos(demand, rules).or_else(|| limits.default_time(cheapest));
        let mut claim = Claim {
            time: time.unwrap_or(rules.max_time),
            least_time: demand.least_time,
            lacks_time: time.is_none(),
            is_queued: self.is_queued,
            ..cheapest.clone()
        };
        // Memory that is not scheduled is only counted by a QoS that judges a job as it is submitted.
        if claim.resources.memory.is_none() && limits.terms.either_has(QosFlag::RefusesAtLimit) {
            claim.resources.memory = footprint.nominal_memory();
        }
        let limit = self.worst_limit(&limits, &claim);
        Ok(WayIn { needs: Vec::new(), limits, claim, limit, doubt, instead_of: None })
    }

    /// Gives a doubt, if the partition may only admit the account through parents that cannot be read.
    fn check_account(&self, terms: &Terms<'_>) -> Result<Option<String>, Ruling> {
        let partition = &terms.partition.name;
        let refusal = |account: &str| {
            closed("account", format!("partition {partition} does not admit the account {account}"))
        };
        let Some(own) = self.enforced_associations() else {
            // Older releases compare the name even where no account is checked otherwise.
            let compares_names = self.settings.is_some_and(|site| !site.admits_sub_accounts);
            return match &terms.account {
                Some(name) if compares_names && !terms.partition.accounts.admits(name) => {
                    Err(refusal(name))
                }
                _ => Ok(None),
            };
        };
        let Some(Association { account, .. }) = terms.association else {
            let names = || own.iter().map(|association| association.account.as_str());
            let why = match terms.account.as_deref() {
                Some(name) if !names().any(|own| own == name) => {
                    format!("{name} is not one of your accounts{}", did_you_mean(name, names()))
                }
                Some(name) => format!("your account {name} is not for partition {partition}"),
                None => format!("your default account is not for partition {partition}"),
            };
            return Err(closed("account", why));
        };
        let access = &terms.partition.accounts;
        let mut lineage = vec![account.as_str()];
        let is_inherited =
            *access != Access::All && self.settings.is_some_and(|site| site.admits_sub_accounts);
        if is_inherited {
            let groups =
                self.readings.rows::<LimitGroup>(Query::GroupLimits(terms.user.to_string()));
            lineage = limits::lineage(account, groups.unwrap_or_default());
        }
        let is_named = access.admits(account) != matches!(access, Access::Except(_));
        if is_inherited && lineage.len() == 1 && !is_named && account != "root" {
            self.readings.note_gap("the accounts above yours", "they cannot be seen");
            return Ok(Some(format!("if the partition admits the accounts above {account}")));
        }
        if !access.admits_lineage(&lineage) {
            return Err(refusal(account));
        }
        Ok(None)
    }

    fn check_qos(
        &self,
        footprint: &Footprint<'_>,
        terms: &Terms<'_>,
        named: Option<&str>,
    ) -> Result<(), Ruling> {
        let enforces_qos = self.settings.is_some_and(|settings| settings.enforces_qos);
        let Some(qos) = terms.qos else {
            if enforces_qos
                && let Some(name) = named
                && let Some(all) = self.readings.rows::<Qos>(Query::Qos)
            {
                let hint = did_you_mean(name, all.iter().map(|qos| qos.name.as_str()));
                return Err(closed("qos", format!("QoS {name} does not exist{hint}")));
            }
            return Ok(());
        };
        let name = &qos.name;
        let is_a_partitions =
            || self.partitions.iter().any(|rules| rules.own_qos.as_ref() == Some(name));
        let why = if let Some(own) = terms.association
            && enforces_qos
            && self.readings.me.uid != 0
            && !own.qos.contains(name)
        {
            format!("account {} may not use QoS {name}", own.account)
        } else if !terms.partition.qos.admits(name) {
            format!("partition {} does not admit QoS {name}", terms.partition.name)
        } else if terms.has(QosFlag::NeedsReservation) && footprint.demand.reservation.is_none() {
            format!("QoS {name} needs a reservation")
        } else if terms.has(QosFlag::IsRelative) && is_a_partitions() {
            format!("QoS {name} belongs to a partition, and no job may ask for it")
        } else {
            return Ok(());
        };
        Err(closed("qos", why))
    }

    /// Rules on the worst limit that the claim meets.
    pub fn worst_limit(&self, limits: &Limits<'_>, claim: &Claim) -> Option<Ruling> {
        let mut breaches = limits.breaches(claim, self.readings);
        breaches.retain(|breach| !self.is_queued || breach.holds_up_a_queued_job());
        breaches.iter().rev().map(|breach| self.rule_on(breach)).max_by_key(|ruling| ruling.verdict)
    }

    fn rule_on(&self, breach: &Breach) -> Ruling {
        let renews = || {
            Budget::new(&breach.bound, self.readings)
                .is_some_and(|budget| budget.renewal.ever_happens())
        };
        let verdict = match breach.standing {
            LimitStanding::Full => FitVerdict::Limit,
            LimitStanding::Spent if renews() => FitVerdict::Limit,
            LimitStanding::Spent | LimitStanding::Never => FitVerdict::Never,
        };
        let grounds = if breach.is_budget() {
            Grounds::Budget
        } else if breach.is_time_limit() {
            Grounds::TimeLimit
        } else {
            Grounds::Limit
        };
        let mut reason = breach.describe();
        if breach.asked == u64::MAX && !breach.is_time_limit() {
            reason = format!("{}, so it needs a time limit", breach.bound.describe());
        }
        if let Some(minutes) =
            breach.minutes_that_fit.and_then(|minutes| u32::try_from(minutes).ok())
            && !breach.is_time_limit()
        {
            reason += &format!("; a limit of {} would fit", brief(MINUTE * minutes));
        }
        Ruling::new(verdict, grounds, reason)
    }
}
