//! Reads what `scontrol show` prints: settings, nodes, partitions and shared limits.

use compact_str::CompactString;
use std::time::Duration;

use super::{gres, node_state, values};
use crate::model::cluster::ClusterSettings;
use crate::model::interned::Interned;
use crate::model::listing::Listing;
use crate::model::node::Node;
use crate::model::policy::{
    Access, DefaultMemory, GroupOf, LimitGroup, Measure, PartitionRules, Reach, Rule,
};
use crate::model::units::{Bytes, Limit, MINUTE};

const REASON: &str = " Reason=";
/// Keys whose values are an administrator's free text. They come last in a node's record.
const FREE_TEXT: [&str; 3] = [REASON, " Comment=", " Extra="];
/// Keys that may follow a node's reason, and so end it.
const AFTER_REASON: [&str; 4] = [" Comment=", " Extra=", " InstanceId=", " ReservationName="];

/// Slurm's default for `MaxArraySize`.
const DEFAULT_ARRAY_SIZE: u32 = 1001;

/// The most keys that are read from one record, which bounds the cost of looking one up.
const MOST_KEYS: usize = 1000;

/// One `--oneliner` record of `Key=value` words.
struct Record<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    free_text: &'a str,
}

impl<'a> Record<'a> {
    fn new(text: &'a str) -> Self {
        let (fixed, free_text) = text.split_at(first_of(&FREE_TEXT, text));
        let pairs = fixed.split_ascii_whitespace().filter_map(|word| word.split_once('='));
        Self { pairs: pairs.take(MOST_KEYS).collect(), free_text }
    }

    fn get(&self, wanted: &str) -> &'a str {
        self.pairs.iter().find(|(key, _)| *key == wanted).map_or("", |(_, value)| value)
    }

    fn optional(&self, key: &str) -> Option<Interned> {
        values::word(self.get(key).as_bytes())
    }

    fn count(&self, key: &str) -> Option<u32> {
        values::count(self.get(key))
    }

    /// A name without the id that follows it.
    fn name(&self, key: &str) -> Option<Interned> {
        self.optional(key).map(|name| without_id(&name).into())
    }

    fn list(&self, key: &str) -> Vec<Interned> {
        match self.optional(key) {
            Some(list) => list.split(',').map(Into::into).collect(),
            None => Vec::new(),
        }
    }

    fn access(&self, allow: &str, deny: &str) -> Access {
        match (self.get(allow), self.list(deny)) {
            ("" | "ALL", denied) if !denied.is_empty() => Access::Except(denied),
            ("" | "ALL", _) => Access::All,
            _ => Access::Only(self.list(allow)),
        }
    }
}

/// Where the first of these keys stands in the text, or the text's end if none does.
fn first_of(keys: &[&str], text: &str) -> usize {
    keys.iter().filter_map(|key| text.find(key)).min().unwrap_or(text.len())
}

/// Drops the id that `scontrol` puts after a name, as in `alice(1001)`.
pub fn without_id(name: &str) -> &str {
    name.split_once('(').map_or(name, |(name, _)| name)
}

/// Reads each record with `read`. A record runs from a line that opens with one of `starts` to the
/// next such line, since free text may hold newlines.
fn records<T>(
    stdout: &[u8],
    starts: &[&str],
    mut read: impl FnMut(&Record<'_>) -> Option<T>,
) -> Listing<T> {
    let text = String::from_utf8_lossy(stdout);
    let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let bounds: Vec<usize> = line_starts
        .filter(|&at| starts.iter().any(|start| text[at..].starts_with(start)))
        .chain([text.len()])
        .collect();
    let mut listing = Listing::default();
    for span in bounds.windows(2) {
        match read(&Record::new(&text[span[0]..span[1]])) {
            Some(row) => listing.rows.push(row),
            None => listing.broken_rows += 1,
        }
    }
    // Lines before the first record are a site's banner, but with no record they may be anything.
    let is_expected = |line: &str| line.starts_with("No ") || line.contains("Association");
    if bounds.len() == 1 && !text.lines().any(is_expected) {
        listing.stray_lines = text.lines().count();
    }
    listing
}

/// Writes the records again, with only the values that `keep` gives, and no free text.
pub fn rewritten(stdout: &[u8], mut keep: impl FnMut(&str, &str) -> Option<String>) -> String {
    let line = |record: &Record<'_>| {
        let mut words = Vec::new();
        for (key, value) in &record.pairs {
            if let Some(value) = keep(key, value) {
                words.push(format!("{key}={value}"));
            }
        }
        if record.free_text.contains(REASON) {
            words.push("Reason=(withheld)".to_owned());
        }
        Some(words.join(" ") + "\n")
    };
    records(stdout, &["NodeName=", "PartitionName=", "ClusterName=", "QOS="], line).rows.concat()
}

/// Reads a size of which zero means that none is set.
fn memory_limit(text: &str) -> Option<Bytes> {
    values::memory(text).filter(|bytes| bytes.0 > 0)
}

fn default_memory<'a>(get: impl Fn(&str) -> &'a str) -> DefaultMemory {
    let size = |key| memory_limit(get(key));
    if let Some(bytes) = size("DefMemPerCPU") {
        DefaultMemory::PerCpu(bytes)
    } else if let Some(bytes) = size("DefMemPerNode") {
        DefaultMemory::PerNode(bytes)
    } else {
        DefaultMemory::Unset
    }
}

/// Reads `scontrol show config`, or gives `None` if the reply names no cluster.
pub fn settings(stdout: &[u8]) -> Option<ClusterSettings> {
    let text = String::from_utf8_lossy(stdout);
    let get = |wanted: &str| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim() == wanted).map_or("", |(_, value)| value.trim())
    };
    let name = get("ClusterName");
    if name.is_empty() {
        return None;
    }
    let lists = |key, item| get(key).split(',').any(|listed| listed == item);
    Some(ClusterSettings {
        name: name.to_owned(),
        private_jobs: lists("PrivateData", "jobs"),
        has_gpus: lists("GresTypes", "gpu"),
        accounts_for_gpus: lists("AccountingStorageTRES", "gres/gpu"),
        measures_jobs: !matches!(get("JobAcctGatherType"), "" | "(null)" | "jobacct_gather/none"),
        enforces_limits: lists("AccountingStorageEnforce", "limits"),
        enforces_associations: lists("AccountingStorageEnforce", "associations"),
        has_submit_filter: ["JobSubmitPlugins", "CliFilterPlugins"]
            .into_iter()
            .any(|key| !matches!(get(key), "" | "(null)")),
        schedules_memory: get("SelectTypeParameters").to_ascii_uppercase().contains("MEMORY"),
        default_memory: default_memory(get),
        most_memory_per_cpu: memory_limit(get("MaxMemPerCPU")),
        selects_whole_nodes: get("SelectType") == "select/linear",
        overtime: overtime(get("OverTimeLimit")),
        largest_array: largest_array(get("MaxArraySize"), get("SchedulerParameters")),
        booted: values::instant(get("BOOT_TIME")),
        keeps_jobs_for: match values::count(get("MinJobAge").trim_end_matches(" sec")) {
            Some(0) => Duration::MAX,
            seconds => Duration::from_secs(seconds.unwrap_or(0).into()),
        },
        most_jobs: values::count(get("MaxJobCount")),
    })
}

/// Reads minutes, as in `5` or `5 min`.
fn overtime(text: &str) -> Option<Limit> {
    match text.split(' ').next()? {
        "UNLIMITED" => Some(Limit::Unlimited),
        minutes => Some(Limit::Of(MINUTE * values::count(minutes)?)),
    }
}

/// The most tasks in one array, which two settings limit.
fn largest_array(max_array_size: &str, scheduler_parameters: &str) -> u32 {
    let size = values::count(max_array_size).unwrap_or(DEFAULT_ARRAY_SIZE);
    let most_tasks = scheduler_parameters
        .split(',')
        .find_map(|item| values::count(item.strip_prefix("max_array_tasks=")?));
    most_tasks.map_or(size, |most| most.min(size))
}

/// Reads `scontrol show nodes`.
pub fn nodes(stdout: &[u8]) -> Listing<Node> {
    records(stdout, &["NodeName="], node)
}

fn node(record: &Record<'_>) -> Option<Node> {
    let memory = |key| values::memory(record.get(key));
    let cpus = record.count("CPUEfctv").or(record.count("CPUTot"))?;
    let system_memory = memory("MemSpecLimit").map_or(0, |bytes| bytes.0);
    Some(Node {
        name: record.get("NodeName").into(),
        state: node_state::read(record.get("State")),
        state_text: CompactString::from_str_to_lowercase(record.get("State")),
        partitions: record.list("Partitions"),
        features: record.optional("AvailableFeatures").unwrap_or_default(),
        cpus,
        cores: cores(record).unwrap_or(cpus).min(cpus),
        sockets: record.count("Sockets").unwrap_or(1),
        cpus_used: record.count("CPUAlloc")?,
        memory: Bytes(memory("RealMemory")?.0.saturating_sub(system_memory)),
        memory_used: memory("AllocMem")?,
        gpus: gres::node_gpus(record.get("Gres"), record.get("GresUsed")),
        reason: node_reason(record.free_text).map(str::to_owned),
    })
}

/// A node's cores, without those set aside for the system.
fn cores(record: &Record<'_>) -> Option<u32> {
    let all = record.count("Sockets")?.saturating_mul(record.count("CoresPerSocket")?);
    Some(all.saturating_sub(record.count("CoreSpecCount").unwrap_or(0)))
}

/// The administrator's words on why a node is out of service.
fn node_reason(free_text: &str) -> Option<&str> {
    let (_, rest) = free_text.split_once(REASON)?;
    let reason = rest[..first_of(&AFTER_REASON, rest)].trim_end();
    // Slurm appends `[user@time]`.
    match reason.rsplit_once(" [") {
        Some((words, stamp)) if stamp.contains('@') => Some(words),
        _ => Some(reason),
    }
}

/// Reads `scontrol show partitions`.
pub fn partitions(stdout: &[u8]) -> Listing<PartitionRules> {
    records(stdout, &["PartitionName="], |record| {
        Some(PartitionRules {
            name: record.get("PartitionName").into(),
            state: record.optional("State")?.to_lowercase().into(),
            is_default: record.get("Default") == "YES",
            hidden: record.get("Hidden") == "YES",
            root_only: record.get("RootOnly") == "YES",
            needs_reservation: record.get("ReqResv") == "YES",
            exclusive: record.get("OverSubscribe") == "EXCLUSIVE"
                || record.get("Exclusive") == "NODE",
            groups: record.access("AllowGroups", "DenyGroups"),
            accounts: record.access("AllowAccounts", "DenyAccounts"),
            qos: record.access("AllowQos", "DenyQos"),
            own_qos: record.optional("QoS"),
            max_time: values::limit(record.get("MaxTime")),
            default_time: values::duration(record.get("DefaultTime")),
            overtime: overtime(record.get("OverTimeLimit")),
            node_count: record.count("TotalNodes"),
            min_nodes: record.count("MinNodes").unwrap_or(0),
            max_nodes: record.count("MaxNodes"),
            default_memory: default_memory(|key| record.get(key)),
            most_memory_per_cpu: memory_limit(record.get("MaxMemPerCPU")),
        })
    })
}

/// Reads the limits that jobs share, from `scontrol show assoc_mgr`.
pub fn groups(stdout: &[u8]) -> Listing<LimitGroup> {
    records(stdout, &["ClusterName=", "QOS="], |record| {
        Some(LimitGroup { of: group_of(record)?, rules: group_rules(record) })
    })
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

fn group_rules(record: &Record<'_>) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (key, reach) in [("GrpTRES", Reach::Group), ("GrpTRESMins", Reach::Budget)] {
        for item in record.get(key).split(',') {
            if let Some((name, value)) = item.split_once('=')
                && let Some(rule) = group_rule(reach, Measure::Tres(name.into()), value)
            {
                rules.push(rule);
            }
        }
    }
    if let Some(rule) = group_rule(Reach::Group, Measure::Jobs, record.get("GrpJobs")) {
        rules.push(rule);
    }
    rules
}

/// Reads `limit(used)`. A limit of `N` is not set, and gives `None`.
fn group_rule(reach: Reach, measure: Measure, value: &str) -> Option<Rule> {
    let (limit, used) = value.strip_suffix(')')?.split_once('(')?;
    Some(Rule { reach, measure, limit: limit.parse().ok()?, used: used.parse().ok() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::node::NodeState;

    #[test]
    fn a_drain_reason_cannot_change_another_field() {
        let generated = "NodeName=n1 CPUAlloc=2 CPUTot=8 OS=Linux 6.1 #1 SMP RealMemory=1024 AllocMem=0 State=IDLE+DRAIN \
                         Partitions=a,b Reason=fan State=IDLE\nGres=gpu:9 [root@1800000000] Comment=x\nNodeName=n2 CPUTot=oops\n";
        let listing = nodes(generated.as_bytes());
        let node = &listing.rows[0];
        assert_eq!(
            (node.state, node.gpus.len(), node.partitions.len()),
            (NodeState::Unavailable, 0, 2)
        );
        assert_eq!(
            (node.reason.as_deref(), listing.broken_rows),
            (Some("fan State=IDLE\nGres=gpu:9"), 1)
        );
    }

    #[test]
    fn only_limits_that_are_set_become_rules() {
        let generated = "Association Records\nClusterName=c Account=lab UserName= ParentAccount=root(1) GrpJobs=N(3) \
                         GrpTRES=cpu=N(5),gres/gpu=16(12) GrpTRESMins=cpu=600(90)\nQOS Records\n";
        let listing = groups(generated.as_bytes());
        let rules: Vec<_> =
            listing.rows[0].rules.iter().map(|rule| (rule.reach, rule.limit, rule.used)).collect();
        assert_eq!(
            (rules, listing.unreadable()),
            (vec![(Reach::Group, 16, Some(12)), (Reach::Budget, 600, Some(90))], 0)
        );
    }
}
