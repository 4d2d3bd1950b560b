//! Reads what `scontrol show` prints: settings, nodes, partitions and shared limits.

use compact_str::CompactString;

use super::{gres, node_state, values};
use crate::model::cluster::ClusterSettings;
use crate::model::interned::Interned;
use crate::model::listing::Listing;
use crate::model::node::Node;
use crate::model::policy::{
    Access, DefaultMemory, GroupOf, LimitGroup, Measure, PartitionRules, Reach, Rule,
};
use crate::model::units::Bytes;

/// Keys whose values are an administrator's free text. They come last in a node's record.
const FREE_TEXT: [&str; 3] = [" Reason=", " Comment=", " Extra="];

const MOST_KEYS: usize = 1000;

/// One `--oneliner` record of `Key=value` words.
struct Record<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    free_text: &'a str,
}

impl<'a> Record<'a> {
    fn new(text: &'a str) -> Self {
        let (fixed, free_text) = text.split_at(
            FREE_TEXT.iter().filter_map(|key| text.find(key)).min().unwrap_or(text.len()),
        );
        let pairs = fixed.split_ascii_whitespace().filter_map(|word| word.split_once('='));
        Self { pairs: pairs.take(MOST_KEYS).collect(), free_text }
    }

    fn get(&self, wanted: &str) -> &'a str {
        self.pairs.iter().find(|(key, _)| *key == wanted).map_or("", |(_, value)| value)
    }

    fn optional(&self, key: &str) -> Option<Interned> {
        values::word(self.get(key).as_bytes())
    }

    fn list(&self, key: &str) -> Vec<Interned> {
        self.optional(key).iter().flat_map(|list| list.split(',')).map(Into::into).collect()
    }

    fn access(&self, allow: &str, deny: &str) -> Access {
        match (self.get(allow), self.list(deny)) {
            ("" | "ALL", denied) if !denied.is_empty() => Access::Except(denied),
            ("" | "ALL", _) => Access::All,
            _ => Access::Only(self.list(allow)),
        }
    }
}

/// A record runs from a line that opens with one of `starts` to the next: free text may hold newlines.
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

/// The records again, with only the values that `keep` gives, and no free text.
pub fn rewritten(stdout: &[u8], mut keep: impl FnMut(&str, &str) -> Option<String>) -> String {
    let line = |record: &Record<'_>| {
        let pairs = record
            .pairs
            .iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", keep(key, value)?)));
        let reason =
            record.free_text.contains(FREE_TEXT[0]).then(|| "Reason=(withheld)".to_owned());
        Some(pairs.chain(reason).collect::<Vec<_>>().join(" ") + "\n")
    };
    records(stdout, &["NodeName=", "PartitionName=", "ClusterName=", "QOS="], line).rows.concat()
}

fn default_memory<'a>(get: impl Fn(&str) -> &'a str) -> DefaultMemory {
    let size = |key| values::memory(get(key)).filter(|bytes| bytes.0 > 0);
    size("DefMemPerCPU")
        .map(DefaultMemory::PerCpu)
        .or(size("DefMemPerNode").map(DefaultMemory::PerNode))
        .unwrap_or_default()
}

pub fn settings(stdout: &[u8]) -> Option<ClusterSettings> {
    let text = String::from_utf8_lossy(stdout);
    let get = |wanted: &str| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim() == wanted).map_or("", |(_, value)| value.trim())
    };
    let lists = |key, item| get(key).split(',').any(|listed| listed == item);
    Some(ClusterSettings {
        name: Some(get("ClusterName")).filter(|name| !name.is_empty())?.to_owned(),
        private_jobs: lists("PrivateData", "jobs"),
        has_gpus: lists("GresTypes", "gpu"),
        accounts_for_gpus: lists("AccountingStorageTRES", "gres/gpu"),
        measures_jobs: !matches!(get("JobAcctGatherType"), "" | "(null)" | "jobacct_gather/none"),
        enforces_limits: lists("AccountingStorageEnforce", "limits"),
        enforces_associations: lists("AccountingStorageEnforce", "associations"),
        schedules_memory: get("SelectTypeParameters").to_ascii_uppercase().contains("MEMORY"),
        default_memory: default_memory(get),
        largest_array: {
            let most_tasks = get("SchedulerParameters")
                .split(',')
                .find_map(|item| values::count(item.strip_prefix("max_array_tasks=")?));
            values::count(get("MaxArraySize")).unwrap_or(1001).min(most_tasks.unwrap_or(u32::MAX))
        },
    })
}

pub fn nodes(stdout: &[u8]) -> Listing<Node> {
    records(stdout, &["NodeName="], |record| {
        let memory = |key| values::memory(record.get(key));
        let reason = record.free_text.split_once(FREE_TEXT[0]).map(|(_, reason)| {
            let end = FREE_TEXT[1..]
                .iter()
                .chain(&[" InstanceId=", " ReservationName="])
                .filter_map(|key| reason.find(key))
                .min();
            let reason = reason[..end.unwrap_or(reason.len())].trim_end();
            // Slurm appends `[user@time]`.
            reason
                .rsplit_once(" [")
                .filter(|(_, stamp)| stamp.contains('@'))
                .map_or(reason, |(reason, _)| reason)
                .to_owned()
        });
        let number = |key| values::count(record.get(key));
        let cpus = number("CPUEfctv").or(number("CPUTot"))?;
        let cores = number("Sockets").zip(number("CoresPerSocket")).map(|(sockets, each)| {
            sockets.saturating_mul(each).saturating_sub(number("CoreSpecCount").unwrap_or(0))
        });
        Some(Node {
            name: record.get("NodeName").into(),
            state: node_state::read(record.get("State")),
            state_text: CompactString::from_str_to_lowercase(record.get("State")),
            partitions: record.list("Partitions"),
            features: record.optional("AvailableFeatures").unwrap_or_default(),
            cpus,
            cores: cores.unwrap_or(cpus).min(cpus),
            cpus_used: values::count(record.get("CPUAlloc"))?,
            memory: Bytes(
                memory("RealMemory")?
                    .0
                    .saturating_sub(memory("MemSpecLimit").map_or(0, |kept| kept.0)),
            ),
            memory_used: memory("AllocMem")?,
            gpus: gres::node_gpus(record.get("Gres"), record.get("GresUsed")),
            reason,
        })
    })
}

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
            min_nodes: values::count(record.get("MinNodes")).unwrap_or(0),
            max_nodes: values::count(record.get("MaxNodes")),
            default_memory: default_memory(|key| record.get(key)),
        })
    })
}

pub fn groups(stdout: &[u8]) -> Listing<LimitGroup> {
    records(stdout, &["ClusterName=", "QOS="], |record| {
        // Names are followed by their id: `alice(1001)`.
        let name = |key| {
            record
                .optional(key)
                .map(|name| Interned::from(name.split('(').next().unwrap_or_default()))
        };
        let of = match (name("QOS"), name("UserName")) {
            (Some(qos), _) => GroupOf::Qos(qos),
            (None, Some(user)) => GroupOf::UserInAccount {
                user,
                account: name("Account")?,
                partition: name("Partition"),
            },
            (None, None) => {
                GroupOf::Account { name: name("Account")?, parent: name("ParentAccount") }
            }
        };
        // Each is `limit(used)`, with `N` for no limit.
        let rule = |reach, measure, value: &str| {
            let (limit, used) = value.strip_suffix(')')?.split_once('(')?;
            Some(Rule { reach, measure, limit: limit.parse().ok()?, used: used.parse().ok() })
        };
        let by_resource = [("GrpTRES", Reach::Group), ("GrpTRESMins", Reach::Budget)]
            .into_iter()
            .flat_map(|(key, reach)| {
                let items = record.get(key).split(',').filter_map(|item| item.split_once('='));
                items
                    .filter_map(move |(name, value)| rule(reach, Measure::Tres(name.into()), value))
            });
        Some(LimitGroup {
            of,
            rules: by_resource
                .chain(rule(Reach::Group, Measure::Jobs, record.get("GrpJobs")))
                .collect(),
        })
    })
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
