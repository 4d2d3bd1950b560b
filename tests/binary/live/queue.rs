//! Load, jobs and filters.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use super::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{Ran, named, texts, until};

fn capacity(used: u64, free: u64, unavailable: u64) -> Value {
    json!({"total": used + free + unavailable, "used": used, "free": free, "unavailable": unavailable})
}

#[test]
#[ignore = "needs the lab"]
fn load_follows_jobs_and_drained_nodes() {
    let lab = Lab::alone();
    lab.await_state(&lab.submit("load", "-p gpu_p13 -w v100-1 --gres=gpu:3 -c 10", ""), "RUNNING");
    lab.await_state(&lab.submit("load", "-p gpu_p2 -w octo1 --gres=gpu:2", ""), "RUNNING");
    lab.submit("load", "-p gpu_p2,gpu_p5 --hold --array=1-7", "");
    lab.change(
        &["scontrol", "update", "nodename=octo[1-2]", "state=drain", "reason=test"],
        &["scontrol", "update", "nodename=octo[1-2]", "state=resume"],
    );
    let all = lab.run(&["partitions", "--json"]).json();
    let partition = |name| named(&all["partitions"], name);
    assert_eq!(partition("gpu_p2")["gpus"], capacity(2, 48, 14));
    assert_eq!(partition("gpu_p2")["nodes"], capacity(0, 6, 2));
    assert_eq!(partition("debug")["cpus"], capacity(10, 110, 0));
    assert_eq!([&partition("gpu_p5")["jobs_waiting"], &partition("debug")["jobs_waiting"]], [7, 0]);
    assert_eq!(all["totals"]["gpus"], capacity(5, 65, 14));
}

#[test]
#[ignore = "needs the lab"]
fn gpus_are_right_however_they_were_asked_for() {
    let lab = Lab::shared();
    let requests = [
        ("--gres=gpu:v100:2", 2),
        ("--gpus=3", 3),
        ("-N2 --gpus-per-node=2", 4),
        ("-n5 --gpus-per-task=1", 5),
        ("", 0),
    ];
    for (request, gpus) in requests {
        let id = lab.submit("gpus", &format!("-p gpu_p2 --hold {request}"), "");
        let job = || lab.run(&["jobs", "--json", "--jobs", &id]).json()["jobs"][0].clone();
        assert_eq!(
            (&job()["gpus"], &job()["state"]),
            (&json!(gpus), &json!("PENDING")),
            "{request}"
        );
        lab.admin(&["scontrol", "release", &id]);
        lab.await_state(&id, "RUNNING");
        assert_eq!(job()["gpus"], gpus, "{request}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn ids_are_those_that_squeue_prints() {
    let lab = Lab::shared();
    let array = lab.submit("ids", "--array=1-77%2", "");
    let parts = lab.submit("ids", ": -J ids -t 10", "");
    lab.await_field(&array, "ArrayTaskID", "3-77%2");
    let jobs = lab.run(&["jobs", "--json", "--name", "ids", "--exact"]).json();
    let expected = [
        format!("{array}_1"),
        format!("{array}_2"),
        format!("{array}_[3-77%2]"),
        format!("{parts}+0"),
        format!("{parts}+1"),
    ];
    assert_eq!(texts(&jobs["jobs"], "id"), expected);
    assert_eq!(jobs["jobs"][2]["job_count"], 75);
}

#[test]
#[ignore = "needs the lab"]
fn filters_mean_the_same_live() {
    let lab = Lab::shared();
    let mine = lab.submit("Filter_mine", "-w cpu03", "");
    let bobs =
        lab.submit_as("bob", "filter_bobs", "--hold -p debug -A xyz@a100 -q five_jobs", "true");
    lab.await_state(&mine, "RUNNING");
    for (filter, expected) in [
        ("", vec![&mine]),
        ("--all", vec![&mine, &bobs]),
        ("-u bob", vec![&bobs]),
        (&format!("-j {bobs}"), vec![&bobs]),
        (&format!("--me -j {mine},{bobs}"), vec![&mine]),
        ("-j 9999999", vec![]),
        ("-a -t PD -p debug -A xyz@a100 -q five_jobs", vec![&bobs]),
        ("-a -w cpu[02-03]", vec![&mine]),
        ("-M lab", vec![&mine]),
    ] {
        let args: Vec<&str> = ["jobs", "--json", "--name", "filter_"]
            .into_iter()
            .chain(filter.split_whitespace())
            .collect();
        assert_eq!(texts(&lab.run(&args).json()["jobs"], "id"), expected, "{filter}");
    }
    lab.run(&["jobs", "-u", "nobody_here"]).exits(2).says("Invalid user: nobody_here");
    lab.run(&["--until-empty", "-M", "elsewhere"]).exits(2).says("elsewhere");
}

#[test]
#[ignore = "needs the lab"]
fn the_users_environment_changes_nothing() {
    let lab = Lab::shared();
    lab.submit("environment", "--hold --array=1-199:2,200-260", "");
    let args = ["jobs", "--json", "--name", "environment"];
    let variables = [
        ("SQUEUE_USERS", "bob"),
        ("SQUEUE_PARTITION", "gpu_p6"),
        ("SQUEUE_ARRAY", "1"),
        ("SQUEUE_FORMAT", "%j"),
        ("SINFO_PARTITION", "debug"),
        ("SLURM_TIME_FORMAT", "relative"),
        ("SLURM_BITSTR_LEN", "8"),
    ];
    let plain = lab.run(&args).json();
    assert_eq!(plain["jobs"][0]["job_count"], 161);
    assert_eq!(Ran::of(lab.slurmtop(&args).envs(variables)).json()["jobs"], plain["jobs"]);
    assert_eq!(
        texts(
            &Ran::of(lab.slurmtop(&["partitions", "--json"]).envs(variables)).json()["partitions"],
            "name"
        )
        .len(),
        6
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_hostile_name_survives_the_queue_and_a_recording() {
    let lab = Lab::shared();
    let name = [&b"a|b\n\x1b[31m\x1f\xff"[..], "\u{202e}名".as_bytes(), &[b'x'; 900]].concat();
    let id = lab.submit_as("alice", OsStr::from_bytes(&name), "--hold", "true");
    let live = lab.run(&["jobs", "--json", "-j", &id, "--record", "saved"]).json();
    assert_eq!(texts(&live["jobs"], "name"), [String::from_utf8_lossy(&name)]);
    assert_eq!(lab.run(&["jobs", "--json", "-j", &id, "--replay", "saved"]).json(), live);
}

#[test]
#[ignore = "needs the lab"]
fn a_user_with_no_jobs_sees_everyones_until_they_submit() {
    let lab = Lab::shared();
    lab.submit("someone_elses", "", "");
    let terminal = Terminal::sized(&lab.slurmtop_as("carol", &[]), 120, 200);
    terminal.wait_for("Everyone's jobs (you have none)");
    terminal.wait_for_line(&["someone_elses", "alice"]);
    lab.submit_as("carol", "her_first", "", "exit 4");
    terminal.wait_for_line(&["her_first", "exit code 4"]);
    // Her job may first show among everyone's.
    until("her own list", || {
        let screen = terminal.screen();
        screen.contains("My jobs") && !screen.contains("someone_elses")
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_dashboard_asks_for_everyones_jobs_far_less_often_than_its_own() {
    let lab = Lab::shared();
    lab.submit("polite", "--hold", "");
    for tool in ["squeue", "sinfo", "sacct"] {
        lab.home.stand_in(tool, &format!("echo {tool} \"$@\" >> calls; exec {tool} \"$@\""));
    }
    // Other tests' jobs may vanish from the queue, which is a good reason to ask accounting.
    let _terminal = Terminal::open(&lab.slurmtop(&["--name", "polite"]));
    let count = |wanted: fn(&str) -> bool| {
        lab.home.read("calls").lines().filter(|line| wanted(line)).count()
    };
    crate::support::until("four polls", || count(|line| line.ends_with("--me")) >= 4);
    assert_eq!(count(|line| line.starts_with("squeue --all") && !line.ends_with("--me")), 1);
    assert_eq!(count(|line| line.starts_with("sacct") || line.contains(" -N")), 0);
}

#[test]
#[ignore = "needs the lab"]
fn the_short_query_behind_the_table_of_everyone_gives_the_same_table() {
    let lab = Lab::shared();
    let running = lab.submit("roster", "-p gpu_p2 --gpus=2", "");
    lab.submit("roster", "--hold --array=1-9%2 -p gpu_p2 -n2 --gpus-per-task=v100:1", "");
    lab.await_state(&running, "RUNNING");
    // The time used goes on counting.
    let table = |owner| lab.run(&["jobs", owner, "--name", "roster"]).exits(0).stdout;
    crate::support::until("the same table", || table("--all") == table("--me"));
    assert_eq!(table("--all").lines().count(), 3);
}
