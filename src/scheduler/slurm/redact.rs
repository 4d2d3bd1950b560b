//! Rewrites replies for a recording that can be shared. Only the fields that are listed here are kept,
//! so a field that is added later is left out until it is listed.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::frame::ReplyLayout;
use super::{Tool, body, failure, jobstats, log_path, scontrol, squeue, usage, values};
use crate::model::aliases::{AliasKind, Aliases};
use crate::model::reason::Reason;
use crate::query::Query;
use crate::scheduler::Output;

/// Ids, states, times, resources and limits; and the names of clusters, partitions, QoS and nodes.
const KEPT: &str = "JobID JobIDRaw ArrayJobID ArrayTaskID HetJobID HetJobOffset HetJobIDSet QOS \
    Partition SubmitTime StartTime EndTime EligibleTime TimeLimit TimeUsed NumNodes NumTasks \
    Sockets tres-alloc tres-per-job tres-per-node tres-per-task tres-per-socket cpus-per-task \
    NodeList exit_code BatchFlag PriorityLong RestartCnt Dependency Feature Nodes StateLong \
    StateComplete CPUsState Gres GresUsed Available Time ExitCode Submit Eligible Start End \
    ElapsedRaw Timelimit AllocTRES ReqTRES NTasks SLUID OriginalSLUID TRESUsageInMax \
    TRESUsageInMin DerivedExitCode JobAcctGatherFrequency TotalCPU MaxRSS TRESUsageInTot Flags \
    MaxWall MaxTRES MaxTRESPerNode MinTRES MaxTRESMins MaxTRESPU MaxJobsPU MaxTRESPA MaxJobsPA \
    MaxJobs Cluster DefaultQOS FairShare NodeName Partitions AvailableFeatures CPUEfctv CPUTot \
    CoresPerSocket CoreSpecCount CPUAlloc RealMemory MemSpecLimit AllocMem PartitionName Default \
    Hidden RootOnly ReqResv OverSubscribe Exclusive AllowQos DenyQos QoS MaxTime DefaultTime \
    MinNodes MaxNodes DefMemPerCPU DefMemPerNode ClusterName GrpTRES GrpTRESMins GrpJobs \
    PrivateData AccountingStorageType AccountingStorageEnforce AccountingStorageTRES GresTypes \
    JobAcctGatherType SelectType OverTimeLimit TotalNodes SelectTypeParameters \
    SchedulerParameters MaxArraySize BOOT_TIME MinJobAge MaxJobCount MaxMemPerCPU SLURM_VERSION \
    MaxMemPerNode JobDefaults ExclusiveUser TotalCPUs TRES MaxCPUsPerNode TRESBillingWeights \
    PriorityTier PriorityJobFactor GraceTime PreemptType PreemptMode PreemptExemptTime Preempt \
    Priority UsageFactor LimitFactor PriorityType PriorityFlags PriorityDecayHalfLife \
    PriorityUsageResetPeriod PriorityWeightFairShare PriorityWeightQOS PriorityWeightPartition \
    PriorityWeightAge GrpTRESRunMins GrpWall GrpSubmitJobs MaxTRESPJ MaxTRESPN MaxTRESMinsPJ \
    MinTRESPJ MaxTRESRunMinsPU MaxTRESRunMinsPA MaxSubmitJobs MaxSubmitJobsPU MaxSubmitJobsPA \
    CoreIDs AllowedPartitions ReqNodes MinTime MinMemory mem-per-tres SchedNodes Licenses \
    JobSubmitPlugins CliFilterPlugins";
const WITHHELD: &str = "(withheld)";

/// Redacts what one command printed.
pub fn output(
    tool: Tool,
    query: &Query,
    layout: &ReplyLayout,
    output: &Output,
    aliases: &mut Aliases,
) -> Output {
    Output {
        ending: output.ending,
        stdout: stdout(tool, query, layout, output, aliases).into_bytes(),
        stderr: stderr(&output.stderr),
    }
}

fn stdout(
    tool: Tool,
    query: &Query,
    layout: &ReplyLayout,
    output: &Output,
    aliases: &mut Aliases,
) -> String {
    if output.stdout.is_empty() {
        return String::new();
    }
    // In a reply that is not as expected, any field may hold any text.
    if is_sound(tool, query, layout, output)
        && let Ok(body) = body::of(tool, layout, &output.stdout)
    {
        if layout.headed {
            table(query, layout, body, aliases)
        } else {
            text_of(query, body, aliases)
        }
    } else {
        // With no newline, this fails to be read too.
        WITHHELD.into()
    }
}

/// Whether the reply can be read, with each field known to be in its own column.
fn is_sound(tool: Tool, query: &Query, layout: &ReplyLayout, output: &Output) -> bool {
    let Ok(answer) = super::parse(tool, query, layout, output.clone()) else { return false };
    // In a table with no plain columns, a row that lacks a field shifts all that follow it.
    let may_shift = layout.headed && layout.plain == 0;
    !may_shift || answer.rows().is_none_or(|(_, lost)| lost == 0)
}

fn stderr(message: &str) -> String {
    if message.is_empty() {
        return String::new();
    }
    let phrases = failure::known_phrases(message);
    if phrases.is_empty() { WITHHELD.into() } else { phrases.join("; ") }
}

/// Redacts a table. Lines that could not be read leave stand-ins, so that a replay counts as many.
fn table(query: &Query, layout: &ReplyLayout, rows: &[u8], aliases: &mut Aliases) -> String {
    let listing = layout.rows(rows, |row| {
        Some(layout.line(|name| {
            let value = row.text(layout.column(name));
            if *query == Query::Qos && name == "Name" {
                return value.into_owned();
            }
            field(name, &value, aliases).unwrap_or_default()
        }))
    });
    let heading = layout.line(str::to_owned);
    let broken_rows = "\x1f\n".repeat(listing.broken_rows);
    let stray_lines = format!("{WITHHELD}\n").repeat(listing.stray_lines);
    heading + &broken_rows + &stray_lines + &listing.rows.concat()
}

/// Redacts a reply that is not a table with a heading.
fn text_of(query: &Query, stdout: &[u8], aliases: &mut Aliases) -> String {
    let text = String::from_utf8_lossy(stdout);
    match query {
        Query::Steps(_) => {
            let steps = text.lines().filter(|line| line.contains("|cpu="));
            steps.map(|line| format!("{line}\n")).collect()
        }
        Query::Gpus(..) if usage::gpus(stdout).broken_rows == 0 => text.into_owned(),
        Query::Settings => settings(&text, aliases),
        Query::GroupLimits(_) => {
            scontrol::rewritten_groups(stdout, |key, value| field(key, value, aliases))
        }
        _ => scontrol::rewritten(stdout, |key, value| field(key, value, aliases)),
    }
}

fn settings(text: &str, aliases: &mut Aliases) -> String {
    let mut kept = String::new();
    for line in text.lines() {
        if let Some((key, value)) = line.split_once('=')
            && let Some(value) = field(key.trim(), value.trim(), aliases)
        {
            kept += &format!("{key}= {value}\n");
        }
    }
    kept
}

/// Whether a field names nobody, and holds no path or free text.
pub(super) fn is_impersonal(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| KEPT.split(' ').collect());
    NAMES.contains(name)
}

/// What to record in place of a field's value, or `None` to leave it out.
fn field(name: &str, value: &str, aliases: &mut Aliases) -> Option<String> {
    if is_impersonal(name) {
        return Some(value.into());
    }
    Some(match name {
        "Account" | "DefaultAccount" | "AllowAccounts" | "DenyAccounts" | "Accounts" => {
            list(AliasKind::Account, value, aliases)
        }
        "AllowGroups" | "DenyGroups" | "Groups" => list(AliasKind::Group, value, aliases),
        "Users" => list(AliasKind::User, value, aliases),
        "Reservation" | "ReservationName" => list(AliasKind::Reservation, value, aliases),
        "UserName" | "User" | "ParentAccount" | "Owner" | "MCS_label" | "Comment" | "Command"
        | "WorkDir" | "StdOut" | "StdErr"
            if values::is_missing(value.as_bytes()) =>
        {
            value.into()
        }
        "UserName" | "User" => aliases.of(AliasKind::User, scontrol::without_id(value)),
        "ParentAccount" => aliases.of(AliasKind::Account, scontrol::without_id(value)),
        "UserID" | "UID" => match value.parse() {
            Ok(uid) => aliases.uid(uid).to_string(),
            Err(_) => String::new(),
        },
        "Name" | "JobName" => aliases.of(AliasKind::Job, value),
        "Comment" | "Owner" | "MCS_label" => WITHHELD.into(),
        "Command" if squeue::is_shell(value) => "sh".into(),
        "Command" | "WorkDir" | "StdOut" | "StdErr" => aliases.path(value),
        "State" => match value.split_once(" by ") {
            Some((state, uid)) => format!("{state} by {}", aliases.uid(uid.parse().ok()?)),
            None => value.into(),
        },
        "SubmitLine" => {
            let minutes = log_path::time_in_submit_line(value)?.as_secs() / 60;
            format!("sbatch --time={minutes}")
        }
        "AdminComment" => jobstats::redacted(value)?,
        "Reason" => reason(value)?,
        _ => return None,
    })
}

/// Replaces each name in a list.
fn list(kind: AliasKind, value: &str, aliases: &mut Aliases) -> String {
    if values::is_missing(value.as_bytes()) || value == "ALL" {
        return value.to_owned();
    }
    // A reservation puts a minus before the names that it keeps out.
    let alias = |name: &str| match name.strip_prefix('-') {
        Some(name) => format!("-{}", aliases.of(kind, name)),
        None => aliases.of(kind, name.trim()),
    };
    value.split(',').map(alias).collect::<Vec<_>>().join(",")
}

/// Keeps a reason that is a code, and turns a sentence into its code.
fn reason(value: &str) -> Option<String> {
    let is_code = value.chars().all(|c| c.is_ascii_alphabetic() || c == ',');
    if is_code || value.starts_with("ReqNodeNotAvail") {
        return Some(value.into());
    }
    // Slurm's sentences may name accounts or reservations, and some releases join their words.
    Some(Reason::read(&value.replace('_', " "))?.code().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::CommandExit;

    #[test]
    fn sentences_and_errors_lose_their_names() {
        let mut aliases = Aliases::default();
        let reason = "Job's account not permitted to use this partition (gpu allows bio not chem)";
        assert_eq!(field("Reason", reason, &mut aliases).unwrap(), "AccountNotAllowed");
        assert_eq!(field("SubmitLine", "sbatch secret.sh", &mut aliases), None);
        let line = field("SubmitLine", "sbatch -J secret -t 2:00:00 secret.sh", &mut aliases);
        assert_eq!(line.unwrap(), "sbatch --time=120");
        assert_eq!(field("UserName", "zed(1007)", &mut aliases).unwrap(), "user1");
        let stderr =
            "squeue: error: Invalid user: zed, see /home/zed/notes (Access/permission denied)";
        let failed = Output {
            ending: CommandExit::Exited(1),
            stdout: b"Hello zed\n".to_vec(),
            stderr: stderr.into(),
        };
        let redacted =
            output(Tool::Squeue, &Query::Backlog, &ReplyLayout::default(), &failed, &mut aliases);
        assert_eq!(redacted.stderr, "Access/permission denied; Invalid user");
        assert_eq!(redacted.stdout, WITHHELD.as_bytes());
        let joined = reason.replace(' ', "_");
        assert_eq!(field("Reason", &joined, &mut aliases).unwrap(), "AccountNotAllowed");
    }

    #[test]
    fn a_message_that_is_not_slurms_own_is_withheld() {
        let failed = Output {
            ending: CommandExit::Exited(1),
            stdout: Vec::new(),
            stderr: "ask zed about project_x".into(),
        };
        let (layout, aliases) = (ReplyLayout::default(), &mut Aliases::default());
        assert_eq!(
            output(Tool::Squeue, &Query::Backlog, &layout, &failed, aliases).stderr,
            WITHHELD
        );
    }
}
