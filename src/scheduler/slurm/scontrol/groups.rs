//! Reads the limits that jobs share, and their use, from `scontrol show assoc_mgr`.

use super::{Record, records, without_id};
use crate::model::interned::Interned;
use crate::model::limits::{
    Among, GroupMember, GroupOf, LimitGroup, Measure, MemberName, Reach, Rule,
};
use crate::model::listing::Listing;

const STARTS: [&str; 2] = ["ClusterName=", "QOS="];
/// A QoS's record ends with these two lists, of entries such as `name={MaxJobsPA=N(1) ...}`.
const ACCOUNTS: &str = " Account Limits=";
const USERS: &str = " User Limits=";

/// The keys that list trackable resources.
const TRES_LIMITS: [(&str, Reach); 11] = [
    ("GrpTRES", Reach::Held(Among::Group)),
    ("GrpTRESMins", Reach::Budget),
    ("GrpTRESRunMins", Reach::Booked(Among::Group)),
    ("MaxTRESPJ", Reach::Job),
    ("MaxTRESPN", Reach::Node),
    ("MaxTRESMinsPJ", Reach::JobMinutes),
    ("MinTRESPJ", Reach::JobMinimum),
    ("MaxTRESPU", Reach::Held(Among::User)),
    ("MaxTRESPA", Reach::Held(Among::Account)),
    ("MaxTRESRunMinsPU", Reach::Booked(Among::User)),
    ("MaxTRESRunMinsPA", Reach::Booked(Among::Account)),
];
const JOB_LIMITS: [(&str, Reach, Measure); 9] = [
    ("GrpJobs", Reach::Held(Among::Group), Measure::Jobs),
    ("GrpSubmitJobs", Reach::Held(Among::Group), Measure::Submitted),
    ("GrpWall", Reach::Budget, Measure::Jobs),
    ("MaxJobs", Reach::Held(Among::User), Measure::Jobs),
    ("MaxJobsPU", Reach::Held(Among::User), Measure::Jobs),
    ("MaxJobsPA", Reach::Held(Among::Account), Measure::Jobs),
    ("MaxSubmitJobs", Reach::Held(Among::User), Measure::Submitted),
    ("MaxSubmitJobsPU", Reach::Held(Among::User), Measure::Submitted),
    ("MaxSubmitJobsPA", Reach::Held(Among::Account), Measure::Submitted),
];

pub fn groups(stdout: &[u8]) -> Listing<LimitGroup> {
    records(stdout, &STARTS, |record| {
        let (own, lists) = split(record);
        let members = lists.map(|lists| {
            let member = |(who, record)| GroupMember { who, rules: rules(&record) };
            entries(lists).into_iter().map(member).collect()
        });
        Some(LimitGroup {
            of: group_of(&own)?,
            rules: rules(&own),
            accounts: accounts(own.get("Lineage")),
            members,
        })
    })
}

/// Writes the records again, with only the values that `keep` gives.
pub fn rewritten_groups(
    stdout: &[u8],
    mut keep: impl FnMut(&str, &str) -> Option<String>,
) -> String {
    let line = |record: &Record<'_>| {
        let (own, lists) = split(record);
        let line = own.rewritten(&mut keep);
        let Some(lists) = lists else { return Some(line + "\n") };
        let mut accounts = String::new();
        let mut users = String::new();
        for (who, entry) in entries(lists) {
            let (list, name) = match who {
                MemberName::Account(name) => (&mut accounts, keep("Account", &name)?),
                MemberName::User(uid) => (&mut users, keep("UID", &uid.to_string())?),
            };
            *list += &format!(" {name}={{{}}}", entry.rewritten(&mut keep));
        }
        Some(format!("{line}{ACCOUNTS}{accounts}{USERS}{users}\n"))
    };
    records(stdout, &STARTS, line).rows.concat()
}

/// Parts a record's own keys from its lists of accounts and of users, if it has those.
fn split<'a>(record: &Record<'a>) -> (Record<'a>, Option<(&'a str, &'a str)>) {
    match record.fixed.split_once(ACCOUNTS) {
        Some((own, lists)) => (Record::new(own), lists.split_once(USERS)),
        None => (Record::new(record.fixed), None),
    }
}

fn entries<'a>((accounts, users): (&'a str, &'a str)) -> Vec<(MemberName, Record<'a>)> {
    let named = |list: &'a str| list.split('}').filter_map(|entry| entry.trim().split_once("={"));
    let mut entries = Vec::new();
    for (name, text) in named(accounts) {
        entries.push((MemberName::Account(name.into()), Record::new(text)));
    }
    // Newer releases write `alice(1001)`, and older ones only the number.
    for (name, text) in named(users) {
        let number =
            name.strip_prefix(without_id(name)).filter(|id| !id.is_empty()).unwrap_or(name);
        if let Ok(uid) = number.trim_matches(['(', ')']).parse() {
            entries.push((MemberName::User(uid), Record::new(text)));
        }
    }
    entries
}

/// Reads the accounts in a path such as `/physics/astro/0-alice/gpu/`, which leaves out `root`.
fn accounts(lineage: &str) -> Vec<Interned> {
    let Some(path) = lineage.strip_prefix('/') else { return Vec::new() };
    let below_root = path.split('/').take_while(|name| !name.is_empty() && !name.starts_with("0-"));
    ["root"].into_iter().chain(below_root).map(Into::into).collect()
}

fn group_of(record: &Record<'_>) -> Option<GroupOf> {
    if let Some(qos) = record.name("QOS") {
        return Some(GroupOf::Qos(qos));
    }
    let account = record.name("Account")?;
    Some(match record.name("UserName") {
        Some(user) => GroupOf::UserInAccount { user, account, partition: record.name("Partition") },
        None => GroupOf::Account { name: account, parent: record.name("ParentAccount") },
    })
}

fn rules(record: &Record<'_>) -> Vec<Rule> {
    let items = |key| record.get(key).split(',').filter_map(|item| item.split_once('='));
    let mut rules = Vec::new();
    for (key, reach) in TRES_LIMITS {
        for (name, value) in items(key) {
            let (Some(limit), used) = limit_and_use(value) else { continue };
            let mut rule = Rule { used, ..Rule::new(reach, Measure::Tres(name.into()), limit) };
            if reach == Reach::Budget
                && let Some((_, booked)) = items("GrpTRESRunMins").find(|(same, _)| *same == name)
            {
                (_, rule.held) = limit_and_use(booked);
            }
            rules.push(rule);
        }
    }
    for (key, reach, measure) in JOB_LIMITS {
        if let (Some(limit), used) = limit_and_use(record.get(key)) {
            rules.push(Rule { used, ..Rule::new(reach, measure, limit) });
        }
    }
    rules
}

/// Reads `limit(used)`, or a limit alone. A limit of `N` is not set. A fraction of the use is dropped.
fn limit_and_use(value: &str) -> (Option<u64>, Option<u64>) {
    let (limit, used) = value.split_once('(').unwrap_or((value, ""));
    (limit.parse().ok(), used.split(['.', ')']).next().and_then(|whole| whole.parse().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(rules: &[Rule]) -> Vec<(Reach, u64, Option<u64>, Option<u64>)> {
        rules.iter().map(|rule| (rule.reach, rule.limit, rule.used, rule.held)).collect()
    }

    #[test]
    fn only_limits_that_are_set_become_rules() {
        let generated = "Association Records\nClusterName=c Account=lab UserName= ParentAccount=root(1) GrpJobs=N(3) \
            GrpTRES=cpu=N(5),gres/gpu=16(12) GrpTRESMins=cpu=600(90) GrpTRESRunMins=cpu=N(40)\nQOS Records\n";
        let listing = groups(generated.as_bytes());
        assert_eq!(
            figures(&listing.rows[0].rules),
            [
                (Reach::Held(Among::Group), 16, Some(12), None),
                (Reach::Budget, 600, Some(90), Some(40))
            ]
        );
        assert_eq!(listing.unreadable(), 0);
    }

    #[test]
    fn a_users_own_record_names_the_accounts_above_it() {
        assert_eq!(
            accounts("/physics/astro/0-alice/gpu/"),
            ["root", "physics", "astro"].map(Interned::from)
        );
        assert_eq!(accounts(""), Vec::<Interned>::new());
    }

    #[test]
    fn the_members_of_a_qos_are_read_in_both_spellings_and_survive_redaction() {
        let generated = "QOS=two(7) GrpJobs=N(1) Account Limits= sub={MaxJobsPA=3(1) MaxTRESPA=cpu=N(3)} \
            User Limits= 1001={MaxJobsPU=N(1) MaxTRESPU=cpu=N(3),gres/gpu=2(1)} bob(1002)={MaxTRESPU=gres/gpu=2(0)}\n";
        let group = groups(generated.as_bytes()).rows.remove(0);
        let members = group.members.as_deref().unwrap();
        let names: Vec<_> = members.iter().map(|member| member.who.clone()).collect();
        assert_eq!(
            names,
            [MemberName::Account("sub".into()), MemberName::User(1001), MemberName::User(1002)]
        );
        assert_eq!(figures(&members[1].rules), [(Reach::Held(Among::User), 2, Some(1), None)]);
        assert_eq!(group.rules, []);
        let again = rewritten_groups(generated.as_bytes(), |_, value| Some(value.to_owned()));
        assert_eq!(groups(again.as_bytes()).rows, [group]);
    }
}
