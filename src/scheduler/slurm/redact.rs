//! Rewrites replies for a recording that can be shared. Only the fields that are listed here are kept,
//! so a field that is added later is left out until it is listed.

use super::frame::ReplyLayout;
use super::{Tool, body, failure, scontrol, squeue, values};
use crate::model::aliases::{AliasKind, Aliases};
use crate::model::reason::Reason;
use crate::query::Query;
use crate::scheduler::Output;

/// Ids, states, times, resources and limits; and the names of clusters, partitions, QoS and nodes.
const KEPT: &str = "JobID JobIDRaw ArrayJobID ArrayTaskID HetJobID HetJobOffset HetJobIDSet QOS Partition \
    SubmitTime StartTime EndTime EligibleTime TimeLimit TimeUsed NumNodes NumTasks Sockets tres-alloc \
    tres-per-job tres-per-node tres-per-task tres-per-socket cpus-per-task NodeList exit_code BatchFlag \
    PriorityLong RestartCnt Dependency Feature Nodes StateLong StateComplete CPUsState Gres GresUsed \
    Available Time ExitCode Submit Eligible Start End ElapsedRaw Timelimit AllocTRES ReqTRES NTasks \
    TotalCPU MaxRSS TRESUsageInTot Flags MaxWall MaxTRES MaxTRESPerNode MinTRES MaxTRESMins MaxTRESPU \
    MaxJobsPU MaxTRESPA MaxJobsPA MaxJobs Cluster DefaultQOS FairShare NodeName Partitions \
    AvailableFeatures CPUEfctv CPUTot CoresPerSocket CoreSpecCount CPUAlloc RealMemory MemSpecLimit \
    AllocMem PartitionName Default Hidden RootOnly ReqResv OverSubscribe Exclusive AllowQos DenyQos QoS \
    MaxTime DefaultTime MinNodes MaxNodes DefMemPerCPU DefMemPerNode ClusterName GrpTRES GrpTRESMins \
    GrpJobs PrivateData AccountingStorageEnforce AccountingStorageTRES GresTypes JobAcctGatherType \
    SelectTypeParameters SchedulerParameters MaxArraySize";
const WITHHELD: &str = "(withheld)";

pub fn output(
    tool: Tool,
    query: &Query,
    layout: &ReplyLayout,
    output: &Output,
    aliases: &mut Aliases,
) -> Output {
    // In a reply that is not as expected, any field may hold any text.
    let is_sound = super::parse(tool, query, layout, output.clone()).is_ok_and(|answer| {
        layout.plain > 0 || !layout.headed || answer.rows().is_none_or(|(_, lost)| lost == 0)
    });
    let stdout = match body::of(tool, layout, &output.stdout).ok().filter(|_| is_sound) {
        _ if output.stdout.is_empty() => String::new(),
        // With no newline, this fails to be read too.
        None => WITHHELD.into(),
        Some(rows) if layout.headed => table(query, layout, rows, aliases),
        Some(text) => text_of(query, text, aliases),
    };
    let stderr = match failure::known_phrases(&output.stderr) {
        _ if output.stderr.is_empty() => String::new(),
        phrases if phrases.is_empty() => WITHHELD.into(),
        phrases => phrases.join("; "),
    };
    Output { ending: output.ending, stdout: stdout.into_bytes(), stderr }
}

fn table(query: &Query, layout: &ReplyLayout, rows: &[u8], aliases: &mut Aliases) -> String {
    let listing = layout.rows(rows, |row| {
        Some(layout.line(|name| {
            let value = row.text(layout.column(name));
            let kept = if *query == Query::Qos && name == "Name" {
                Some(value.to_string())
            } else {
                field(name, &value, aliases)
            };
            kept.unwrap_or_default()
        }))
    });
    let lost = [("\x1f", listing.broken_rows), (WITHHELD, listing.stray_lines)];
    let lost = lost.map(|(line, count)| format!("{line}\n").repeat(count)).concat();
    layout.line(str::to_owned) + &lost + &listing.rows.concat()
}

fn text_of(query: &Query, stdout: &[u8], aliases: &mut Aliases) -> String {
    let text = String::from_utf8_lossy(stdout);
    let lines_with = |part: &str| {
        text.lines().filter(|line| line.contains(part)).map(|line| format!("{line}\n")).collect()
    };
    match query {
        Query::Steps(_) => lines_with("|cpu="),
        Query::Gpus(..) if super::usage::gpus(stdout).broken_rows == 0 => text.to_string(),
        Query::Settings => {
            let pairs = text.lines().filter_map(|line| line.split_once('='));
            let line = |(key, value): (&str, &str)| {
                Some(format!("{key}= {}\n", field(key.trim(), value.trim(), aliases)?))
            };
            pairs.filter_map(line).collect()
        }
        _ => scontrol::rewritten(stdout, |key, value| field(key, value, aliases)),
    }
}

fn field(name: &str, value: &str, aliases: &mut Aliases) -> Option<String> {
    if KEPT.split(' ').any(|kept| kept == name) {
        return Some(value.into());
    }
    let is_blank = values::optional(value.as_bytes()).is_none();
    let mut each = |kind| match value {
        _ if is_blank || value == "ALL" => value.to_owned(),
        _ => {
            value.split(',').map(|item| aliases.of(kind, item.trim())).collect::<Vec<_>>().join(",")
        }
    };
    Some(match name {
        "Account" | "DefaultAccount" | "AllowAccounts" | "DenyAccounts" => each(AliasKind::Account),
        "AllowGroups" | "DenyGroups" => each(AliasKind::Group),
        "Reservation" => each(AliasKind::Reservation),
        "UserName" | "User" | "ParentAccount" | "Comment" | "Command" | "WorkDir" | "StdOut"
        | "StdErr"
            if is_blank =>
        {
            value.into()
        }
        // scontrol puts an id after a name: `alice(1001)`.
        "UserName" | "User" => aliases.of(AliasKind::User, value.split('(').next()?),
        "ParentAccount" => aliases.of(AliasKind::Account, value.split('(').next()?),
        "UserID" | "UID" => {
            value.parse().map_or_else(|_| String::new(), |uid| aliases.uid(uid).to_string())
        }
        "Name" | "JobName" => aliases.of(AliasKind::Job, value),
        "Comment" => WITHHELD.into(),
        "Command" if squeue::is_shell(value) => "sh".into(),
        "Command" | "WorkDir" | "StdOut" | "StdErr" => aliases.path(value),
        "State" => match value.split_once(" by ") {
            Some((state, uid)) => format!("{state} by {}", aliases.uid(uid.parse().ok()?)),
            None => value.into(),
        },
        "Reason" if value.starts_with("ReqNodeNotAvail") => value.into(),
        "Reason" if value.chars().all(|c| c.is_ascii_alphabetic() || c == ',') => value.into(),
        // Slurm's sentences may name accounts or reservations, and some releases join their words.
        "Reason" => Reason::read(&value.replace('_', " "))?.code().into(),
        _ => return None,
    })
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
