//! Reads limits from `sacctmgr`, and fair share from `sshare`. Their fields are names that an
//! administrator chose, so a `|` is enough to part them.

use super::frame::{ReplyLayout, Row};
use super::values;
use crate::model::interned::Interned;
use crate::model::listing::Listing;
use crate::model::policy::{Association, FairShare, Measure, Qos, Reach, Rule};

pub const QOS: &[&str] = &[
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
pub const SHARE: &[&str] = &["Account", "FairShare"];

const TRES_LIMITS: [(&str, Reach); 6] = [
    ("MaxTRES", Reach::Job),
    ("MinTRES", Reach::JobMinimum),
    ("MaxTRESPerNode", Reach::Node),
    ("MaxTRESMins", Reach::JobMinutes),
    ("MaxTRESPU", Reach::User),
    ("MaxTRESPA", Reach::Account),
];
const JOB_LIMITS: [(&str, Reach); 3] =
    [("MaxJobs", Reach::User), ("MaxJobsPU", Reach::User), ("MaxJobsPA", Reach::Account)];

fn rules(layout: &ReplyLayout, row: &Row<'_>) -> Vec<Rule> {
    let field = |name| row.get(layout.column(name));
    let rule = |reach, measure, limit| Rule { reach, measure, limit, used: None };
    let wall = values::duration(field("MaxWall"))
        .map(|time| rule(Reach::Job, Measure::Wall, time.as_secs() / 60));
    let jobs = JOB_LIMITS
        .into_iter()
        .filter_map(|(name, reach)| Some(rule(reach, Measure::Jobs, field(name).parse().ok()?)));
    let resources = TRES_LIMITS.into_iter().flat_map(|(name, reach)| {
        field(name).split(',').filter_map(move |item| {
            let (name, value) = item.split_once('=')?;
            let limit = if name == "mem" {
                values::memory(value)?.0 >> 20
            } else {
                values::scaled(value, 1).ok()?.1
            };
            Some(rule(reach, Measure::Tres(name.into()), limit))
        })
    });
    wall.into_iter().chain(resources).chain(jobs).collect()
}

fn names(field: &str) -> Vec<Interned> {
    field.split(',').filter(|name| !name.is_empty()).map(Into::into).collect()
}

pub fn qos(layout: &ReplyLayout, stdout: &[u8]) -> Listing<Qos> {
    layout.rows(stdout, |row| {
        Some(Qos {
            name: values::word(row.bytes(layout.column("Name")))?,
            flags: names(row.get(layout.column("Flags"))),
            rules: rules(layout, row),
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
        let factor = row
            .get(layout.column("FairShare"))
            .parse()
            .ok()
            .filter(|factor: &f64| factor.is_finite());
        Some(FairShare { account: row.get(layout.column("Account")).trim().into(), factor })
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
            [(Reach::Job, 120), (Reach::Job, 10_240), (Reach::User, 2), (Reach::User, 5)]
        );
    }
}
