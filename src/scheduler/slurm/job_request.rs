//! What Slurm keeps of a job's submission: its request in `scontrol show job`, and its script in accounting.

use std::collections::HashMap;

use memchr::memmem;

use super::directives::submit_line::SbatchOption;
use super::{gres, values};
use crate::model::detail::{Dependencies, Detail};
use crate::model::interned::Interner;
use crate::model::job::{Job, Resources};

/// The lines whose text is the user's own, and so may look like any field.
const FREE_TEXT: [&str; 8] = [
    "Comment=",
    "AdminComment=",
    "SystemComment=",
    "Extra=",
    "StdOut=",
    "StdErr=",
    "StdIn=",
    "WorkDir=",
];
const SCRIPT_HEADING: &[u8] = b"Batch Script for ";

/// The controller's account of what a job asks for, with any edits since it was submitted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobRequest {
    /// Those that ask for the same. A default may stand among them as if it had been asked for.
    pub options: Vec<SbatchOption>,
    pub is_array: bool,
    pub most_running: Option<u32>,
    /// Only the latest releases show it.
    pub submit_line: Option<String>,
}

/// Reads one job's record from the reply of `scontrol show job`, which has one for each task of an array.
pub fn read(reply: &str, raw_id: u32) -> Option<JobRequest> {
    let reply = format!("\n{reply}");
    let (_, record) = reply.split_once(&format!("\nJobId={raw_id} "))?;
    let record = record.split("\nJobId=").next()?;
    let (first_line, rest) = record.split_once('\n')?;
    let (head, command) = rest.split_once("\n   Command=")?;
    let (command, tail) = command.split_once("\n   WorkDir=")?;
    let lines = [first_line.split("JobName=").next()?].into_iter().chain(head.lines());
    let lines = lines.chain(tail.lines().skip(1)).map(str::trim);
    let mut fields = HashMap::new();
    for line in lines.filter(|line| !FREE_TEXT.iter().any(|key| line.starts_with(key))) {
        for (key, value) in line.split(' ').filter_map(|field| field.split_once('=')) {
            if !values::is_missing(value.as_bytes()) {
                fields.entry(key).or_insert(value);
            }
        }
    }
    let mut options = options_of(&fields);
    let input = tail.lines().find_map(|line| line.strip_prefix("   StdIn="));
    if let Some(path) = input.filter(|path| !matches!(*path, "" | "/dev/null")) {
        options.push(SbatchOption::new("input", path));
    }
    let line = command.split_once("\n   SubmitLine=").map(|(_, line)| line);
    Some(JobRequest {
        options,
        is_array: fields.contains_key("ArrayJobId"),
        most_running: fields.get("ArrayTaskThrottle").and_then(|most| values::count(most)),
        submit_line: line.and_then(|line| values::optional(line.as_bytes())).map(Into::into),
    })
}

fn options_of(fields: &HashMap<&str, &str>) -> Vec<SbatchOption> {
    let as_they_are = [
        ("NumNodes", "nodes"),
        ("NumTasks", "ntasks"),
        ("CPUs/Task", "cpus-per-task"),
        ("ReqNodeList", "nodelist"),
        ("ExcNodeList", "exclude"),
        ("Nice", "nice"),
        ("MinTmpDiskNode", "tmp"),
        ("MailUser", "mail-user"),
        ("MailType", "mail-type"),
        ("NtasksPerTRES", "ntasks-per-gpu"),
        ("Prefer", "prefer"),
        ("Container", "container"),
    ];
    let of_gpus = [
        ("TresPerJob", "gpus"),
        ("TresPerSocket", "gpus-per-socket"),
        ("TresPerTask", "gpus-per-task"),
        ("CpusPerTres", "cpus-per-gpu"),
    ];
    let field = |key: &str| fields.get(key).copied().filter(|value| !matches!(*value, "0" | "*"));
    let mut options = Vec::new();
    let mut add = |name: &str, value: Option<String>| {
        options.extend(value.map(|value| SbatchOption::new(name, value)));
    };
    for (key, name) in as_they_are {
        add(name, field(key).map(str::to_owned));
    }
    for (key, name) in of_gpus {
        add(name, field(key).and_then(gpu_counts));
    }
    add("gres", field("TresPerNode").map(|list| generic_resources(list).join(",")));
    let per_node = field("NtasksPerN:B:S:C").and_then(|counts| counts.split(':').next());
    add("ntasks-per-node", per_node.filter(|count| *count != "0").map(str::to_owned));
    match (field("MemPerTres").and_then(gpu_counts), field("MinMemoryCPU")) {
        (Some(size), _) => add("mem-per-gpu", Some(format!("{size}M"))),
        (None, Some(size)) => add("mem-per-cpu", Some(size.to_owned())),
        (None, None) => add("mem", fields.get("MinMemoryNode").map(|&size| size.to_owned())),
    }
    if fields.get("Requeue") == Some(&"0") {
        options.push(SbatchOption::flag("no-requeue"));
    }
    options
}

/// Turns a list such as `gres:gpu:2` or `cpu=4,gres/gpu=2` into what `--gres` takes.
fn generic_resources(list: &str) -> Vec<String> {
    let items =
        list.split(',').filter(|item| !item.starts_with("cpu=") && !item.starts_with("cpu:"));
    let bare =
        |item: &str| item.trim_start_matches("gres:").trim_start_matches("gres/").replace('=', ":");
    items.map(bare).collect()
}

/// The GPUs in such a list, as `--gpus` takes them.
fn gpu_counts(list: &str) -> Option<String> {
    let items = generic_resources(list);
    let counts: Vec<&str> = items.iter().filter_map(|item| item.strip_prefix("gpu:")).collect();
    if counts.is_empty() { None } else { Some(counts.join(",")) }
}

/// What a job asked for in all. Its row shows what it was given, which may be more.
pub fn totals(job: &Job, detail: &Detail) -> Resources {
    match &detail.request {
        Some(request) if job.batch.is_none() => gres::totals(request, &mut Interner::default()),
        _ => Resources { cpus: detail.asked_cpus.or(job.resources.cpus), ..job.resources.clone() },
    }
}

/// The value of `--dependency` for the conditions that can still be met, if there are any.
pub fn open_conditions(dependencies: &Dependencies) -> Option<String> {
    let separator = if dependencies.any { "?" } else { "," };
    let open = dependencies.text.split(separator).filter(|text| !text.ends_with("(failed)"));
    let open: Vec<String> =
        open.map(|text| text.trim_end_matches("(unfulfilled)").replace("_*", "")).collect();
    if open.is_empty() { None } else { Some(open.join(separator)) }
}

/// Finds the script in the reply of `sacct --batch-script`, which has a heading for each task of an
/// array, and the word `NONE` where the site keeps no scripts. It is empty if there is none.
pub fn stored_script(reply: &[u8]) -> Vec<u8> {
    let rule = format!("\n{}\n", "-".repeat(80));
    let mut rest = reply;
    while let Some(at) = memmem::find(rest, format!("{rule}#!").as_bytes()) {
        let heading = rest[..at].rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        rest = &rest[at + rule.len()..];
        if heading.starts_with(SCRIPT_HEADING) {
            let is_heading = |start: &usize| {
                let line_end = memchr::memchr(b'\n', &rest[*start..]);
                line_end.is_some_and(|end| rest[start + end..].starts_with(rule.as_bytes()))
            };
            let end = memmem::find_iter(rest, SCRIPT_HEADING).find(is_heading);
            let script = &rest[..end.unwrap_or(rest.len())];
            // Older releases add a line break.
            let has_extra = script.ends_with(b"\n\n");
            return script[..script.len() - usize::from(has_extra)].to_vec();
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_script_is_that_of_the_first_task_that_has_one() {
        let task =
            |id: &str, text: &str| format!("Batch Script for {id}\n{}\n{text}\n", "-".repeat(80));
        let script = "#!/bin/sh\necho Batch Script for you\n";
        let reply = [task("7_1", "NONE\n"), task("7_2", script), task("7_3", script)].concat();
        assert_eq!(stored_script(reply.as_bytes()), script.as_bytes());
        assert!(stored_script(task("7", "NONE\n").as_bytes()).is_empty());
    }

    #[test]
    fn conditions_lose_their_status_and_those_that_failed_are_left_out() {
        let text = "afterok:12_*(failed),after:13_*+10(unfulfilled),singleton(unfulfilled)";
        let dependencies = super::super::dependency::read(text).unwrap();
        assert_eq!(open_conditions(&dependencies).unwrap(), "after:13+10,singleton");
    }
}
