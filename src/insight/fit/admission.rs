//! Whether the user may use a partition, with which account and QoS, and under what limit.

use super::footprint::Footprint;
use super::{FitVerdict, Ruling, Surveyor};
use crate::insight::limits::{self, LimitStanding, Shared};
use crate::model::id::JobId;
use crate::model::interned::Interned;
use crate::model::job::Job;
use crate::model::policy::{Access, Association, PartitionRules};
use crate::model::request::ResourceRequest;
use crate::query::{Local, Query};

/// Whether a partition lets the user in.
pub enum Admission {
    Open(WayIn),
    /// It does not, for this reason.
    Closed(String),
}

/// One choice of account and QoS that a partition admits.
pub struct WayIn {
    /// The options that it takes beyond the user's defaults.
    pub needs: Vec<String>,
    /// The worst limit that would then stand in the way.
    pub limit: Option<Ruling>,
}

impl Surveyor<'_> {
    /// Finds the way into the partition with the mildest limit, and then the fewest options.
    pub fn admission(&self, footprint: &Footprint<'_>, rules: &PartitionRules) -> Admission {
        if let Some(why) = self.why_closed(rules) {
            return Admission::Closed(why);
        }
        let request = footprint.request;
        let Some(associations) = self.enforced_associations() else {
            let limit = self.worst_limit(
                footprint,
                rules,
                request.account.as_deref(),
                request.qos.as_deref(),
            );
            return Admission::Open(WayIn { needs: Vec::new(), limit });
        };
        let mut ways = Vec::new();
        for association in associations {
            if !is_usable(association, rules, request) {
                continue;
            }
            for qos in qos_choices(association, rules, request) {
                ways.push(WayIn {
                    needs: options_needed(association, qos, request),
                    limit: self.worst_limit(
                        footprint,
                        rules,
                        Some(&association.account),
                        Some(qos),
                    ),
                });
            }
        }
        let best = ways
            .into_iter()
            .min_by_key(|way| (way.limit.as_ref().map(|limit| limit.verdict), way.needs.len()));
        match best {
            Some(way) => Admission::Open(way),
            None => Admission::Closed(
                "none of your accounts and QoS that were asked for may use it".into(),
            ),
        }
    }

    /// Says why the partition is closed to the user whatever the account, if it is.
    fn why_closed(&self, rules: &PartitionRules) -> Option<String> {
        let groups = match rules.groups {
            Access::All => None,
            _ => self.readings.need::<Vec<String>>(Query::Local(Local::Groups)),
        };
        if rules.state != "up" {
            Some(format!("the partition is {}", rules.state))
        } else if rules.root_only && self.readings.me.uid != 0 {
            Some("only root may use it".into())
        } else if rules.needs_reservation {
            Some("it needs a reservation".into())
        } else if let Some(groups) = groups
            && !groups.iter().any(|group| rules.groups.admits(group))
        {
            Some("it is closed to your groups".into())
        } else {
            None
        }
    }

    /// Lists the user's associations, if the site insists on one and they can be read.
    fn enforced_associations(&self) -> Option<Vec<&Association>> {
        if !self.settings?.enforces_associations {
            return None;
        }
        limits::associations(&self.readings.me.name, self.readings)
    }

    /// Rules on the worst limit that the request would meet as a job of this account and QoS.
    fn worst_limit(
        &self,
        footprint: &Footprint<'_>,
        rules: &PartitionRules,
        account: Option<&str>,
        qos: Option<&str>,
    ) -> Option<Ruling> {
        let me = self.readings.me;
        let job = Job {
            uid: Some(me.uid),
            user: me.name.as_str().into(),
            account: account.map(Into::into),
            qos: qos.map(Into::into),
            partition: rules.name.clone(),
            resources: footprint.resources(),
            time_limit: footprint.time,
            ..Job::unknown(JobId::whole(0))
        };
        let check = limits::check(&job, &rules.name, Shared::Include, self.readings);
        let breach = check.breaches.first()?;
        Some(match breach.standing {
            LimitStanding::Full => Ruling::new(FitVerdict::Limit, breach.describe()),
            LimitStanding::Spent | LimitStanding::Never => {
                Ruling::new(FitVerdict::Never, breach.limit())
            }
        })
    }
}

/// Whether both the partition and the request allow the association's account.
fn is_usable(association: &Association, rules: &PartitionRules, request: &ResourceRequest) -> bool {
    let account = association.account.as_str();
    association.partition.as_ref().is_none_or(|own| *own == rules.name)
        && rules.accounts.admits(account)
        && request.account.as_deref().is_none_or(|wanted| wanted == account)
}

/// Lists the association's QoS that both the partition and the request allow, the default first.
fn qos_choices<'a>(
    association: &'a Association,
    rules: &PartitionRules,
    request: &ResourceRequest,
) -> Vec<&'a str> {
    let mut choices: Vec<&str> = association
        .qos
        .iter()
        .map(Interned::as_str)
        .filter(|qos| rules.qos.admits(qos))
        .filter(|qos| request.qos.as_deref().is_none_or(|wanted| wanted == *qos))
        .collect();
    let default = association.default_qos();
    choices.sort_by_key(|qos| *qos != default);
    choices
}

fn options_needed(association: &Association, qos: &str, request: &ResourceRequest) -> Vec<String> {
    let mut options = Vec::new();
    if !association.is_default && request.account.is_none() {
        options.push(format!("--account={}", association.account));
    }
    if qos != association.default_qos() && request.qos.is_none() {
        options.push(format!("--qos={qos}"));
    }
    options
}
