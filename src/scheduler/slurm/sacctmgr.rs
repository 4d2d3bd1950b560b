//! Reads limits from `sacctmgr`, and fair share from `sshare`. Their fields are names that an
//! administrator chose, so a `|` is enough to part them.

use super::frame::{ReplyLayout, ReplyRow};
use super::{Version, values};
use crate::model::interned::Interned;
use crate::model::limits::{
    Among, Association, FairShare, Measure, PreemptMode, Qos, Reach, Rule, Yielding,
};
use crate::model::listing::Listing;

const QOS: &[&str] = &[
    "Name",
    "Flags",
    "MaxWall",
    "MaxTRES",
    "MaxTRESPerNode",
    "MinTRES",
    "MaxTRESMins",
    "MaxTRESPU",
    "MaxJobsPU",
    "MaxTRESPA",
    "MaxJobsPA",
    "MaxSubmitJobsPU",
    "MaxSubmitJobsPA",
    "Priority",
    "UsageFactor",
    "Preempt",
    "PreemptMode",
    "PreemptExemptTime",
    "GraceTime",
];
pub const ASSOCIATION: &[&str] = &[
    "Cluster",
    "Account",
    "Partition",
    "DefaultAccount",
    "QOS",
    "DefaultQOS",
    "MaxJobs",
    "MaxWall",
    "MaxTRES",
    "MaxTRESPerNode",
    "MaxTRESMins",
];
pub const PRIVILEGES: &[&str] = &["User", "AdminLevel", "Coordinators"];
pub const SHARE: &[&str] = &["Account", "FairShare"];

const TRES_LIMITS: [(&str, Reach); 6] = [
    ("MaxTRES", Reach::Job),
    ("MinTRES", Reach::JobMinimum),
    ("MaxTRESPerNode", Reach::Node),
    ("MaxTRESMins", Reach::JobMinutes),
    ("MaxTRESPU", Reach::Held(Among::User)),
    ("MaxTRESPA", Reach::Held(Among::Account)),
];
const JOB_LIMITS: [(&str, Among, Measure); 5] = [
    ("MaxJobs", Among::User, Measure::Jobs),
    ("MaxJobsPU", Among::User, Measure::Jobs),
    ("MaxJobsPA", Among::Account, Measure::Jobs),
    ("MaxSubmitJobsPU", Among::User, Measure::Submitted),
    ("MaxSubmitJobsPA", Among::Account, Measure::Submitted),
];

/// The columns of a QoS. `sacctmgr` refuses one that its release lacks.
pub fn qos_columns(version: Option<Version>) -> Vec<&'static str> {
    let mut columns = QOS.to_vec();
    if version >= Some(Version(21, 8)) {
        columns.push("LimitFactor");
    }
    columns
}

/// Reads a list such as `GANG,SUSPEND`. A QoS that leaves the mode to the cluster gives `None`.
pub fn preempt_mode(list: &str) -> Option<PreemptMode> {
    list.split(',').find_map(|word| match word.to_ascii_lowercase().as_str() {
        "off" => Some(PreemptMode::Off),
        "suspend" => Some(PreemptMode::Suspend),
        "cancel" | "requeue" => Some(PreemptMode::Stop),
        _ => None,
    })
}

/// Names each role of a user's that shows them more than others see, as in `an operator`.
pub fn privileges(layout: &ReplyLayout, stdout: &[u8]) -> Listing<Vec<String>> {
    layout.rows(stdout, |row| {
        let mut roles = Vec::new();
        match row.get(layout.column("AdminLevel")) {
            "None" | "Not Set" => {}
            "Operator" => roles.push("an operator".to_owned()),
            "Administrator" => roles.push("an administrator".to_owned()),
            _ => return None,
        }
        if let Some(accounts) = values::optional(row.bytes(layout.column("Coordinators"))) {
            roles.push(format!("a coordinator of {accounts}"));
        }
        Some(roles)
    })
}

/// The limits that are set in a row.
fn rules(layout: &ReplyLayout, row: &ReplyRow<'_>) -> Vec<Rule> {
    let field = |name| row.get(layout.column(name));
    let mut rules = Vec::new();
    if let Some(time) = values::duration(field("MaxWall")) {
        rules.push(Rule::new(Reach::Job, Measure::Wall, time.as_secs() / 60));
    }
    for (column, reach) in TRES_LIMITS {
        for (name, limit) in field(column).split(',').filter_map(tres_limit) {
            rules.push(Rule::new(reach, Measure::Tres(name.into()), limit));
        }
    }
    for (column, among, measure) in JOB_LIMITS {
        if let Ok(limit) = field(column).parse() {
            rules.push(Rule::new(Reach::Held(among), measure, limit));
        }
    }
    rules
}

/// Reads an item such as `gres/gpu=2`. Memory is given in MiB.
fn tres_limit(item: &str) -> Option<(&str, u64)> {
    let (name, value) = item.split_once('=')?;
    if name == "mem" {
        return Some((name, values::memory(value)?.0 >> 20));
    }
    let (_, limit) = values::scaled(value, 1).ok()?;
    Some((name, limit))
}

fn names(field: &str) -> Vec<Interned> {
    field.split(',').filter(|name| !name.is_empty()).map(Into::into).collect()
}

pub fn qos(layout: &ReplyLayout, stdout: &[u8]) -> Listing<Qos> {
    layout.rows(stdout, |row| {
        let field = |name| row.get(layout.column(name));
        let factor = |name| {
            field(name).parse::<f64>().ok().filter(|factor| factor.is_finite() && *factor >= 0.0)
        };
        Some(Qos {
            name: values::word(row.bytes(layout.column("Name")))?,
            flags: names(field("Flags")),
            rules: rules(layout, row),
            priority: values::count(field("Priority")).unwrap_or(0),
            usage_factor: factor("UsageFactor"),
            limit_factor: factor("LimitFactor").filter(|factor| *factor > 0.0),
            preempts: names(field("Preempt")),
            yielding: Yielding {
                mode: preempt_mode(field("PreemptMode")),
                exempt: values::duration(field("PreemptExemptTime")),
                grace: values::duration(field("GraceTime")).unwrap_or_default(),
            },
        })
    })
}

pub fn associations(layout: &ReplyLayout, stdout: &[u8]) -> Listing<Association> {
    layout.rows(stdout, |row| {
        let field = |name| row.get(layout.column(name));
        Some(Association {
            cluster: field("Cluster").into(),
            account: field("Account").into(),
            partition: values::word(field("Partition").as_bytes()),
            is_default: field("Account") == field("DefaultAccount"),
            qos: names(field("QOS")),
            default_qos: values::word(field("DefaultQOS").as_bytes()),
            rules: rules(layout, row),
        })
    })
}

pub fn shares(layout: &ReplyLayout, stdout: &[u8]) -> Listing<FairShare> {
    layout.rows(stdout, |row| {
        let field = |name| row.get(layout.column(name));
        let factor = field("FairShare").parse::<f64>().ok();
        Some(FairShare {
            account: field("Account").trim().into(),
            factor: factor.filter(|factor| factor.is_finite()),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_in_slurms_units() {
        let layout = ReplyLayout::barred(QOS);
        let reply = layout.print(&[
            ("Name", "dev"),
            ("MaxWall", "02:00:00"),
            ("MaxTRES", "mem=10G"),
            ("MaxTRESPU", "gres/gpu=2"),
            ("MaxJobsPU", "5"),
        ]);
        let limits: Vec<_> = qos(&layout, &reply).rows[0]
            .rules
            .iter()
            .map(|rule| (rule.reach, rule.limit))
            .collect();
        assert_eq!(
            limits,
            [
                (Reach::Job, 120),
                (Reach::Job, 10_240),
                (Reach::Held(Among::User), 2),
                (Reach::Held(Among::User), 5)
            ]
        );
    }
}
