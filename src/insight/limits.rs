//! Compares a job with the limits that apply to it. One reason code from Slurm covers both a
//! limit that other jobs fill for now and one that this job can never meet; this tells them apart.

use std::time::Duration;

use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::policy::{
    Association, GroupOf, LimitGroup, Measure, PartitionRules, Qos, Reach, Rule,
};
use crate::model::state::Phase;
use crate::model::units::{Bytes, brief};
use crate::query::Query;
use crate::query::readings::Readings;
use crate::text::plural;

/// The order is from the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The job alone breaks the limit.
    Never,
    /// A budget is used up.
    Spent,
    /// Other jobs fill the limit for now.
    Full,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub standing: Standing,
    /// Such as `QoS two_gpus`.
    pub holder: String,
    pub rule: Rule,
    pub asked: u64,
    pub used: u64,
    /// The running jobs that count against the limit, where they are known.
    pub fillers: Vec<JobId>,
}

#[derive(Debug, Default)]
pub struct LimitCheck {
    /// The worst first.
    pub breaches: Vec<Breach>,
    /// Whether every QoS and account limit could be read.
    pub thorough: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shared {
    Include,
    /// Leaves out the limits of groups, which take another call to read.
    Skip,
}

/// A source of rules, and which running jobs count against them.
struct Holder<'a> {
    name: String,
    rules: &'a [Rule],
    covers: Covers<'a>,
}

type Covers<'a> = Box<dyn Fn(&Job) -> bool + 'a>;

pub fn partition_rules<'a>(name: &str, readings: &Readings<'a>) -> Option<&'a PartitionRules> {
    readings.rows::<PartitionRules>(Query::PartitionRules)?.iter().find(|rules| rules.name == name)
}

/// The user's associations on this cluster, the default account's first.
pub fn associations<'a>(user: &str, readings: &Readings<'a>) -> Option<Vec<&'a Association>> {
    let all = readings.rows::<Association>(Query::Associations(user.to_owned()));
    let cluster = &readings.need::<ClusterSettings>(Query::Settings)?.name;
    let mut own: Vec<&Association> =
        all?.iter().filter(|association| association.cluster == *cluster).collect();
    own.sort_by_key(|association| (!association.is_default, association.partition.is_none()));
    Some(own)
}

pub fn check(job: &Job, partition: &str, shared: Shared, readings: &Readings<'_>) -> LimitCheck {
    let rules = partition_rules(partition, readings);
    let enforced =
        readings.need::<ClusterSettings>(Query::Settings).map(|settings| settings.enforces_limits);
    let all_qos = job.qos.as_ref().and_then(|_| readings.rows::<Qos>(Query::Qos));
    let qos_named =
        |name: Option<&str>| all_qos?.iter().find(|qos| Some(qos.name.as_str()) == name);
    let qos = qos_named(job.qos.as_deref());
    let mut check = LimitCheck { breaches: Vec::new(), thorough: enforced == Some(false) };
    // A QoS may lift the partition's limits, so they are only judged when that can be ruled out,
    // or when Slurm blames them itself.
    let blamed = job.reason.as_ref().is_some_and(|reason| reason.code().starts_with("Partition"));
    if let Some(rules) = rules.filter(|_| job.qos.is_none() || qos.is_some() || blamed) {
        check.breaches.extend(partition_breaches(job, rules, qos));
    }
    if enforced == Some(true) {
        let associations = associations(&job.user, readings);
        let applies = |association: &&&Association| {
            Some(&association.account) == job.account.as_ref()
                && association.partition.as_ref().is_none_or(|own| own == partition)
        };
        let association = associations.iter().flatten().find(applies).copied();
        let partition_qos = qos_named(rules.and_then(|rules| rules.own_qos.as_deref()));
        check.thorough = rules.is_some() && qos.is_some() && association.is_some();
        // Without the partition's and the job's QoS, it is not known which limit takes precedence.
        if let (Some(qos), Some(_)) = (qos, rules) {
            let mut holders = holders(job, qos, partition_qos, association, readings);
            if shared == Shared::Include {
                let groups = readings.rows::<LimitGroup>(Query::GroupLimits(job.user.to_string()));
                check.thorough &= groups.is_some();
                holders.extend(group_holders(
                    job,
                    partition,
                    partition_qos,
                    groups.unwrap_or_default(),
                ));
            }
            check.breaches.extend(holder_breaches(job, &holders, readings));
        }
    }
    check.breaches.sort_by_key(|breach| breach.standing);
    check
}

fn partition_breaches(job: &Job, rules: &PartitionRules, qos: Option<&Qos>) -> Vec<Breach> {
    let nodes = || Measure::Tres("node".into());
    let limits = [
        (
            "PartitionTimeLimit",
            Reach::Job,
            Measure::Wall,
            rules.max_time.duration().map(|time| time.as_secs() / 60),
        ),
        ("PartitionMaxNodes", Reach::Job, nodes(), rules.max_nodes.map(u64::from)),
        ("PartitionMinNodes", Reach::JobMinimum, nodes(), Some(rules.min_nodes.into())),
    ];
    let binding =
        limits.into_iter().filter(|(flag, ..)| !qos.is_some_and(|qos| qos.has_flag(flag)));
    let rules_of = binding.filter_map(|(_, reach, measure, limit)| {
        Some(Rule { reach, measure, limit: limit?, used: None })
    });
    rules_of
        .filter_map(|rule| judge(job, &format!("partition {}", rules.name), &rule, Vec::new))
        .collect()
}

/// In Slurm's order of precedence.
fn holders<'a>(
    job: &'a Job,
    qos: &'a Qos,
    partition_qos: Option<&'a Qos>,
    association: Option<&'a Association>,
    readings: &Readings<'a>,
) -> Vec<Holder<'a>> {
    let partitions = readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
    let of_qos = |qos: &'a Qos| Holder {
        name: format!("QoS {}", qos.name),
        rules: &qos.rules,
        covers: Box::new(move |other| {
            other.qos.as_ref() == Some(&qos.name)
                || partitions.iter().any(|rules| {
                    rules.name == other.partition && rules.own_qos.as_ref() == Some(&qos.name)
                })
        }),
    };
    let mut holders: Vec<Holder<'a>> = partition_qos.into_iter().chain([qos]).map(of_qos).collect();
    if qos.has_flag("OverPartQOS") {
        holders.reverse();
    }
    holders.extend(association.map(|association| Holder {
        name: format!("account {}", association.account),
        rules: &association.rules,
        covers: Box::new(|other| {
            other.account == job.account
                && association.partition.as_ref().is_none_or(|own| *own == other.partition)
        }),
    }));
    holders
}

fn group_holders<'a>(
    job: &'a Job,
    partition: &str,
    partition_qos: Option<&Qos>,
    groups: &'a [LimitGroup],
) -> Vec<Holder<'a>> {
    let parent_of = |account: &str| {
        groups.iter().find_map(|group| match &group.of {
            GroupOf::Account { name, parent } if name == account => parent.as_deref(),
            _ => None,
        })
    };
    let ancestry: Vec<&str> =
        std::iter::successors(job.account.as_deref(), |account| parent_of(account))
            .take(64)
            .collect();
    let holder = |group: &'a LimitGroup| {
        let (name, covers): (String, Covers<'a>) = match &group.of {
            GroupOf::Qos(name)
                if job.qos.as_ref() == Some(name)
                    || partition_qos.is_some_and(|qos| qos.name == *name) =>
            {
                (format!("QoS {name}"), Box::new(move |other| other.qos.as_ref() == Some(name)))
            }
            GroupOf::Account { name, .. } if ancestry.contains(&name.as_str()) => (
                format!("account {name}"),
                Box::new(move |other| {
                    other.account.as_ref() == Some(name) || other.account == job.account
                }),
            ),
            GroupOf::UserInAccount { user, account, partition: own }
                if *user == job.user
                    && Some(account) == job.account.as_ref()
                    && own.as_ref().is_none_or(|own| own == partition) =>
            {
                (
                    format!("{user}'s share of account {account}"),
                    Box::new(|other| other.uid == job.uid && other.account == job.account),
                )
            }
            _ => return None,
        };
        Some(Holder { name, rules: &group.rules, covers })
    };
    groups.iter().filter_map(holder).collect()
}

fn holder_breaches(job: &Job, holders: &[Holder<'_>], readings: &Readings<'_>) -> Vec<Breach> {
    let mut settled: Vec<&Rule> = Vec::new();
    let mut breaches = Vec::new();
    for holder in holders {
        for rule in holder.rules {
            // The first holder to set a limit overrides the others; but every group's limit holds.
            let overridden = settled
                .iter()
                .any(|first| first.reach == rule.reach && first.measure == rule.measure);
            if overridden && !matches!(rule.reach, Reach::Group | Reach::Budget) {
                continue;
            }
            settled.push(rule);
            let running = || {
                let jobs = if rule.reach == Reach::User {
                    readings.jobs_of_owner(job)
                } else {
                    readings.rows(Query::Jobs(Scope::Everyone))
                };
                let counts = |other: &&Job| match rule.reach {
                    Reach::User => other.uid == job.uid,
                    Reach::Account => other.account == job.account,
                    _ => true,
                };
                jobs.unwrap_or_default()
                    .iter()
                    .filter(|other| other.phase() == Phase::Running && (holder.covers)(other))
                    .filter(counts)
                    .collect()
            };
            breaches.extend(judge(job, &holder.name, rule, running));
        }
    }
    breaches
}

fn judge<'a>(
    job: &Job,
    holder: &str,
    rule: &Rule,
    running: impl FnOnce() -> Vec<&'a Job>,
) -> Option<Breach> {
    let amount = |job: &Job| rule.measure.of(&job.resources, job.time_limit);
    let minutes = || Measure::Wall.of(&job.resources, job.time_limit);
    let asked = match rule.reach {
        Reach::Node => amount(job)?.div_ceil(job.resources.nodes?.max(1).into()),
        Reach::JobMinutes => amount(job)?.saturating_mul(minutes()?),
        Reach::Budget => amount(job)?.saturating_mul(minutes().unwrap_or(1)),
        _ => amount(job)?,
    };
    let breach = |standing, used, fillers| {
        Some(Breach {
            standing,
            holder: holder.to_owned(),
            rule: rule.clone(),
            asked,
            used,
            fillers,
        })
    };
    match rule.reach {
        Reach::JobMinimum => breach(Standing::Never, 0, Vec::new()).filter(|_| asked < rule.limit),
        Reach::Budget => {
            // Only some sites refuse a job that would merely overrun the budget, and Slurm then says so.
            let (used, blamed) = (
                rule.used?,
                job.reason.as_ref().is_some_and(|reason| reason.code().contains("Minutes")),
            );
            breach(Standing::Spent, used, Vec::new()).filter(|_| {
                asked > 0
                    && (used >= rule.limit || (blamed && used.saturating_add(asked) > rule.limit))
            })
        }
        _ if asked > rule.limit => breach(Standing::Never, 0, Vec::new()),
        Reach::User | Reach::Account | Reach::Group
            if asked > 0 && rule.used.is_none_or(|used| used + asked > rule.limit) =>
        {
            let fillers: Vec<&Job> =
                running().into_iter().filter(|other| amount(other) > Some(0)).collect();
            let used =
                rule.used.unwrap_or_else(|| fillers.iter().filter_map(|other| amount(other)).sum());
            breach(Standing::Full, used, fillers.iter().map(|other| other.id.clone()).collect())
                .filter(|_| used + asked > rule.limit)
        }
        _ => None,
    }
}

impl Breach {
    fn amount(&self, count: u64) -> String {
        let name = match &self.rule.measure {
            Measure::Wall if count == u64::MAX => return "unlimited time".into(),
            Measure::Wall => return hours_and_minutes(count),
            Measure::Jobs => return plural(count, "running job"),
            Measure::Tres(name) => name.as_str(),
        };
        let noun = match name {
            "cpu" => "CPU".to_owned(),
            "gres/gpu" => "GPU".to_owned(),
            _ => {
                name.strip_prefix("gres/gpu:").map_or(name.to_owned(), |kind| format!("{kind} GPU"))
            }
        };
        match self.rule.reach {
            Reach::JobMinutes | Reach::Budget => plural(count, &format!("{noun}-minute")),
            _ if name == "mem" => format!("{} of memory", Bytes(count.saturating_mul(1 << 20))),
            _ => plural(count, &noun),
        }
    }

    /// `QoS two_gpus allows 2 GPUs per user`
    pub fn limit(&self) -> String {
        let (verb, reach) = match self.rule.reach {
            Reach::JobMinimum => ("needs at least", " per job"),
            Reach::Job if self.rule.measure == Measure::Wall => ("allows", ""),
            Reach::Job | Reach::JobMinutes => ("allows", " per job"),
            Reach::Node => ("allows", " per node"),
            Reach::User => ("allows", " per user"),
            Reach::Account => ("allows", " per account"),
            Reach::Group => ("allows", " in all"),
            Reach::Budget => ("has a budget of", ""),
        };
        format!("{} {verb} {}{reach}", self.holder, self.amount(self.rule.limit))
    }

    /// The limit, and how the job stands against it.
    pub fn describe(&self) -> String {
        const NAMED: usize = 8;
        let (asked, limit) = (self.amount(self.asked), self.limit());
        if self.standing == Standing::Never {
            return format!("it asks for {asked}, and {limit}");
        }
        let mut ids: Vec<String> =
            self.fillers.iter().take(NAMED).map(ToString::to_string).collect();
        ids.extend(
            (self.fillers.len() > NAMED)
                .then(|| format!("and {} more", self.fillers.len() - NAMED)),
        );
        let by = if ids.is_empty() {
            String::new()
        } else {
            format!(" by job{} {}", if ids.len() == 1 { "" } else { "s" }, ids.join(", "))
        };
        let more = if self.rule.measure == Measure::Jobs {
            String::new()
        } else {
            format!(", and it needs {asked}")
        };
        format!("{limit}, with {} used{by}{more}", self.amount(self.used))
    }

    /// A few words for a list.
    pub fn short(&self) -> String {
        match self.standing {
            Standing::Never if self.rule.reach == Reach::JobMinimum => {
                format!("needs {}", self.amount(self.rule.limit))
            }
            Standing::Never => format!("max {}", self.amount(self.rule.limit)),
            Standing::Spent => "budget spent".into(),
            Standing::Full => format!("at limit: {}", self.amount(self.rule.limit)),
        }
    }
}

/// Exact to the minute, unlike `brief`, so that two times that differ never read the same.
fn hours_and_minutes(minutes: u64) -> String {
    let shown = brief(Duration::from_secs(minutes.saturating_mul(60)));
    if minutes > 1440 && !minutes.is_multiple_of(60) {
        format!("{shown}{:02}m", minutes % 60)
    } else {
        shown
    }
}
