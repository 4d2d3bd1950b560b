//! Sites that hide things, or do not collect them.

use serde_json::Value;

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::pty::Terminal;
use crate::support::{Ran, named, texts};

/// Launches, explains, waits and retries, which must all work however the site is set up.
/// Returns the id of a job that failed with two GPUs.
fn work_a_day(lab: &Lab) -> String {
    let line = "sweep -p gpu_p5 --gpus 2 --gpus-per-task 2 --name day 'until [ -e gate ]; do sleep 0.3; done; [ -e mended ] || exit 7'";
    let (run, launch) = lab.launch(line, 0);
    let id = texts(&launch["jobs"], "id")[0].to_owned();
    lab.await_state(&id, "RUNNING");
    let jobs = lab.run(&["jobs", "--json"]).json();
    assert_eq!(jobs["jobs"][0]["gpus"], 2);
    let table = lab.run(&["jobs", "--all"]).exits(0).stdout;
    assert_eq!(table.lines().nth(1).unwrap().split_whitespace().nth(6), Some("2"), "{table}");
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 120, 30);
    terminal.wait_for_line(&[&id, " R ", "a100-1"]);
    for (key, text) in
        [("2", "2/8 a100"), ("3", "╭ History"), ("4", &run), ("5", "GPUS ASKED"), ("6", "STARTS")]
    {
        terminal.press(key);
        terminal
            .wait_until(text, |screen| screen.contains(text) && !screen.contains("Asking Slurm"));
    }
    lab.open_gate();
    lab.run(&["--run", &run, "--until-empty"]).exits(1).prints("exit code 7");
    lab.run(&["why", &id]).exits(0).prints("exit code 7");
    lab.home.write("mended", "");
    lab.run(&["retry", &run, "--until-empty"]).exits(0);
    id
}

fn finding(lab: &Lab, check: &str) -> String {
    let report = lab.run(&["doctor", "--json"]).json();
    let check = named(&report["checks"], check);
    format!("{}: {}", check["result"].as_str().unwrap(), check["detail"].as_str().unwrap())
}

#[test]
#[ignore = "needs the lab"]
fn doctor_finds_nothing_missing_on_a_full_site() {
    let lab = Lab::shared();
    let report = lab.run(&["doctor", "--json"]).json();
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.iter().all(|check| check["result"] == "ok"), "{report:#}");
    assert!(named(&report["checks"], "own jobs")["took_seconds"].as_f64() > Some(0.0));
    let version = lab.admin(&["sinfo", "--version"]);
    assert!(finding(&lab, "version").contains(&version.split(' ').nth(1).unwrap()[..5]));
}

#[test]
#[ignore = "needs the lab"]
fn without_accounting_only_the_history_and_the_limits_are_missing() {
    let lab = Lab::own(NO_ACCOUNTING);
    work_a_day(&lab);
    lab.run(&["history"]).exits(2).says("accounting storage is disabled");
    lab.run(&["free", "--gpus", "8"]).exits(0).prints("gpu_p5");
    lab.run(&["users"]).exits(0);
    let finding = finding(&lab, "accounting");
    assert!(finding.starts_with("limited") && finding.contains("is disabled"), "{finding}");
}

#[test]
#[ignore = "needs the lab"]
fn gpus_that_accounting_does_not_track_are_unknown_there_and_not_zero() {
    let lab = Lab::own("AccountingStorageTRES=");
    let id = work_a_day(&lab);
    let record = crate::support::eventually(|| {
        let history = lab.run(&["history", "--jobs", &id, "--json"]).json();
        history["jobs"].get(0).cloned().ok_or_else(|| "its record".into())
    });
    assert!(record["gpus"].is_null() && record["gpu_hours"].is_null(), "{record:#}");
    assert_eq!(
        named(&lab.run(&["partitions", "--json"]).json()["partitions"], "gpu_p5")["gpus"]["total"],
        8
    );
    let finding = finding(&lab, "GPU tracking");
    assert!(
        finding.starts_with("limited") && finding.contains("AccountingStorageTRES"),
        "{finding}"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_site_that_keeps_jobs_and_usage_private_still_runs_a_day() {
    let lab = Lab::own("PrivateData=accounts,jobs,reservations,usage,users");
    lab.submit_as("bob", "secret", "--hold", "true");
    work_a_day(&lab);
    let everyone = lab.run(&["jobs", "--all"]).exits(0).says("keeps other users' jobs private");
    assert!(!everyone.stdout.contains("secret"));
    assert!(finding(&lab, "other users' jobs").starts_with("limited"));
}

#[test]
#[ignore = "needs the lab"]
fn private_data_is_missing_with_a_reason_and_the_rest_works() {
    let lab = Lab::alone();
    lab.submit("private", "--hold", "");
    lab.set("PrivateData", "jobs");
    let ran = lab.run(&["partitions", "--json"]).says("keeps other users' jobs private");
    assert!(ran.json()["partitions"][0]["jobs_waiting"].is_null());
    lab.set("PrivateData", "nodes");
    lab.run(&["partitions"]).exits(2).says("Access/permission denied");
    lab.run(&[]).exits(0).prints("private").says("Access/permission denied");
    let terminal = Terminal::open(&lab.slurmtop(&["--name", "private"]));
    terminal.wait_for("Access/permission denied");
    terminal.wait_for_line(&["private", "PD"]);
}

#[test]
#[ignore = "needs the lab"]
fn own_jobs_in_a_hidden_partition_are_listed() {
    let lab = Lab::alone();
    lab.change(
        &["scontrol", "update", "partition=gpu_p6", "hidden=yes"],
        &["scontrol", "update", "partition=gpu_p6", "hidden=no"],
    );
    let id = lab.submit("hidden", "-p gpu_p6 --hold", "");
    assert_eq!(texts(&lab.run(&["jobs", "--json"]).json()["jobs"], "id"), [&id]);
    assert!(!lab.run(&["partitions"]).exits(0).stdout.contains("gpu_p6"));
    lab.run(&["partitions", "--all"]).prints("gpu_p6");
}

#[test]
#[ignore = "needs the lab"]
fn a_redacted_recording_names_nobody_and_gives_the_same_answers() {
    let lab = Lab::alone();
    let options = "-p gpu_p5 --gres=gpu:2 -A xyz@a100 --comment=covert -o covert-%j.log";
    let running = lab.submit_as("alice", "covert\nname", options, "echo covert; sleep 600");
    let cancelled = lab.submit_as("bob", "covert", "--hold", "true");
    lab.submit_as(
        "bob",
        "covert_array",
        "--array=1-9%2 -p gpu_p2 -q two_gpus --gres=gpu:3",
        "true",
    );
    Ran::of(lab.command("bob", "scancel").arg(&cancelled)).exits(0);
    lab.change(
        &["scontrol", "update", "node=cpu04", "state=drain", "reason=covert"],
        &["scontrol", "update", "node=cpu04", "state=resume"],
    );
    lab.limit("account xyz@a100", "GrpJobs", "5");
    lab.await_state(&running, "RUNNING");
    for tool in ["squeue", "scontrol"] {
        lab.home.stand_in(tool, &format!("echo Hello alice; echo covert >&2; exec {tool} \"$@\""));
    }
    let why = format!("why {running}");
    let lines = [
        "doctor",
        "--all",
        "--user bob",
        "jobs --progress",
        "nodes",
        "users",
        "history --all",
        "free --gpus 4",
        &why,
    ];
    for (index, line) in lines.into_iter().enumerate() {
        let live = lab.run_line(&format!("{line} --json --record {index} --redact")).json();
        let file = std::fs::read_dir(lab.home.path(&index.to_string())).unwrap().next().unwrap();
        let recorded = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for secret in ["alice", "bob", "covert", "xyz@", "/tmp", "slurmtop-test"] {
            assert!(!recorded.contains(secret), "{secret} in {line}: {recorded}");
        }
        let replayed = lab
            .run_line(&format!("{} --json --replay {index}", line.replace("bob", "user2")))
            .json();
        if line != "doctor" {
            assert_eq!(figures(&replayed), figures(&live), "{line}");
        }
    }
}

/// The numbers and states in an answer, whatever the names.
fn figures(value: &Value) -> Vec<String> {
    let mut found: Vec<String> = match value {
        Value::Array(items) => items.iter().flat_map(figures).collect(),
        Value::Object(keys) => keys
            .iter()
            .flat_map(|(key, value)| match value {
                Value::Number(_) | Value::Bool(_) => vec![format!("{key}={value}")],
                _ if ["id", "state", "outlook", "partition", "verdict"].contains(&key.as_str()) => {
                    vec![format!("{key}={value}")]
                }
                _ => figures(value),
            })
            .collect(),
        _ => Vec::new(),
    };
    found.sort();
    found
}
