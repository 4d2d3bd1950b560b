//! Compares a job with the limits that apply to it. One reason code from Slurm covers both a
//! limit that other jobs fill for now and one that this job can never meet; this tells them apart.

mod breach;
mod compare;
mod job_terms;
mod sources;

pub use self::breach::{Breach, LimitStanding};
pub use self::job_terms::JobTerms;
use crate::model::cluster::ClusterSettings;
use crate::model::job::Job;
use crate::model::policy::{Association, LimitGroup, PartitionRules, Qos};
use crate::model::reason::Reason;
use crate::query::Query;
use crate::query::readings::Readings;

/// How a job stands against its limits in one partition.
#[derive(Debug, Default)]
pub struct LimitCheck {
    /// The worst first.
    pub breaches: Vec<Breach>,
    /// Whether every QoS and account limit could be read.
    pub thorough: bool,
}

/// Whether to check the limits that a group of jobs shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shared {
    Include,
    /// Leaves out the limits of groups, which take another call to read.
    Skip,
}

/// Looks up the rules of the partition with this name.
pub fn partition_rules<'a>(name: &str, readings: &Readings<'a>) -> Option<&'a PartitionRules> {
    readings.rows::<PartitionRules>(Query::PartitionRules)?.iter().find(|rules| rules.name == name)
}

/// Lists the user's associations on this cluster, the default account's first.
pub fn associations<'a>(user: &str, readings: &Readings<'a>) -> Option<Vec<&'a Association>> {
    // Both are asked for before either is missed, so that they are fetched together.
    let all = readings.rows::<Association>(Query::Associations(user.to_owned()));
    let cluster = &readings.need::<ClusterSettings>(Query::Settings)?.name;
    let mut own: Vec<&Association> =
        all?.iter().filter(|association| association.cluster == *cluster).collect();
    own.sort_by_key(|association| (!association.is_default, association.partition.is_none()));
    Some(own)
}

/// Compares the job with the limits of one partition, of its QoS and of its account.
pub fn check(job: &Job, partition: &str, shared: Shared, readings: &Readings<'_>) -> LimitCheck {
    let rules = partition_rules(partition, readings);
    let settings = readings.need::<ClusterSettings>(Query::Settings);
    let all_qos = match job.qos {
        Some(_) => readings.rows::<Qos>(Query::Qos).unwrap_or_default(),
        None => &[],
    };
    let qos = qos_named(job.qos.as_deref(), all_qos);
    let mut check = LimitCheck::default();
    // A QoS may lift the partition's limits, so they are only judged when that can be ruled out,
    // or when Slurm blames them itself.
    let is_qos_known = job.qos.is_none() || qos.is_some();
    if let Some(rules) = rules
        && (is_qos_known || job.reason.as_ref().is_some_and(Reason::blames_partition))
    {
        check.breaches = compare::with_partition(job, rules, qos);
    }
    match settings {
        Some(settings) if settings.enforces_limits => {
            let association = association_of(job, partition, readings);
            // Without the partition's and the job's QoS, it is not known which limit takes
            // precedence.
            if let (Some(rules), Some(qos)) = (rules, qos) {
                let partition_qos = qos_named(rules.own_qos.as_deref(), all_qos);
                let terms = Terms { job, partition, qos, partition_qos, association };
                check.add_qos_and_account(&terms, shared, readings);
            }
        }
        Some(_) => check.thorough = true,
        None => {}
    }
    check.breaches.sort_by_key(|breach| breach.standing);
    check
}

/// A job in one partition, with the QoS and the association that it would run under there.
struct Terms<'a> {
    job: &'a Job,
    partition: &'a str,
    qos: &'a Qos,
    partition_qos: Option<&'a Qos>,
    association: Option<&'a Association>,
}

impl LimitCheck {
    fn add_qos_and_account(&mut self, terms: &Terms<'_>, shared: Shared, readings: &Readings<'_>) {
        self.thorough = terms.association.is_some();
        let mut sources = sources::by_precedence(terms, readings);
        if shared == Shared::Include {
            match readings.rows::<LimitGroup>(Query::GroupLimits(terms.job.user.to_string())) {
                Some(groups) => sources.extend(sources::of_groups(terms, groups)),
                None => self.thorough = false,
            }
        }
        self.breaches.extend(compare::with_sources(terms.job, &sources, readings));
    }
}

fn qos_named<'a>(name: Option<&str>, all: &'a [Qos]) -> Option<&'a Qos> {
    let name = name?;
    all.iter().find(|qos| qos.name == name)
}

/// Finds the association that the job is charged to in this partition.
fn association_of<'a>(
    job: &Job,
    partition: &str,
    readings: &Readings<'a>,
) -> Option<&'a Association> {
    associations(&job.user, readings)?.into_iter().find(|association| {
        Some(&association.account) == job.account.as_ref()
            && association.partition.as_ref().is_none_or(|own| own == partition)
    })
}
