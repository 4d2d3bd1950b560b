//! `free`, `nodes`, `users` and `history`.

use serde_json::{Value, json};

use super::lab::Lab;
use crate::support::{Ran, eventually, named, texts};

fn fit(lab: &Lab, partition: &str, options: &str) -> Value {
    let args: Vec<&str> =
        ["free", "--json"].into_iter().chain(options.split_whitespace()).collect();
    named(&lab.run(&args).json()["partitions"], partition).clone()
}

#[test]
#[ignore = "needs the lab"]
fn gpus_spread_over_nodes_are_no_room_for_a_job_on_one() {
    let lab = Lab::alone();
    let spread = lab.submit_as("bob", "spread", "-p gpu_p2 -N8 --gres=gpu:7", "sleep 600");
    lab.await_state(&spread, "RUNNING");
    let four = fit(&lab, "gpu_p2", "--gpus 4");
    assert_eq!((&four["verdict"], &four["fits_now"]), (&json!("full"), &json!(false)));
    assert_eq!(
        four["gpu_types"],
        json!([{"type": "v100", "free": 8, "total": 64, "most_free_on_one_node": 1}])
    );
    for (partition, options, verdict) in [
        ("gpu_p2", "--gpus 4 --nodes 4", "now"),
        ("gpu_p2", "--gpus 1 --exclusive", "full"),
        ("gpu_p2", "--gpus 1 --cpus 24", "full"),
        ("gpu_p2", "--gpus 1 --mem 400G", "never"),
        ("gpu_p13", "--gpus 8", "now"),
        ("gpu_p13", "--gpus 1 --constraint a100|h100", "never"),
        ("gpu_p5", "--gpu-type a100 --time 21h", "never"),
        ("gpu_p5", "--gpus 4 --qos two_gpus", "never"),
        ("cpu_p1", "--gpus 1", "never"),
    ] {
        assert_eq!(fit(&lab, partition, options)["verdict"], verdict, "{partition} {options}");
    }
    lab.await_state(&lab.submit("as_promised", "-p gpu_p2 -N4 --gres=gpu:1", ""), "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn room_that_a_waiting_job_needs_is_offered_only_to_a_short_job() {
    let lab = Lab::alone();
    lab.await_state(
        &lab.submit_as("bob", "half", "-p gpu_p6 --gres=gpu:2 -t 60", "sleep 600"),
        "RUNNING",
    );
    lab.submit_as("bob", "whole", "-p gpu_p6 --gres=gpu:4 -c 90 -t 600", "true");
    eventually(|| {
        Some(fit(&lab, "gpu_p6", "--gpus 1 --time 10m"))
            .filter(|fit| fit["verdict"] == "backfill")
            .ok_or_else(|| "an estimate".into())
    });
    let long = fit(&lab, "gpu_p6", "--gpus 1 --time 5h");
    assert_eq!((&long["verdict"], &long["jobs_in_line"]), (&json!("queue"), &json!(1)));
    lab.await_state(&lab.submit("short", "-p gpu_p6 --gres=gpu:1", ""), "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn only_what_this_user_may_use_is_offered() {
    let lab = Lab::alone();
    let restrict = |partition: &str, key: &str, value: &str| {
        let partition = format!("partition={partition}");
        lab.change(
            &["scontrol", "update", &partition, &format!("{key}={value}")],
            &["scontrol", "update", &partition, &format!("{key}=ALL")],
        );
    };
    restrict("gpu_p5", "AllowAccounts", "xyz@a100");
    restrict("gpu_p6", "AllowGroups", "bob");
    assert_eq!(fit(&lab, "gpu_p5", "--gpus 1")["needs"], json!(["--account=xyz@a100"]));
    assert_eq!(fit(&lab, "gpu_p5", "--gpus 1 --account xyz@v100")["verdict"], "never");
    assert_eq!(fit(&lab, "gpu_p6", "--gpus 1")["reason"], "it is closed to your groups");
    assert_eq!(texts(&lab.run(&["free", "--json"]).json()["gpu_types"], "type"), ["a100", "v100"]);
    lab.await_state(&lab.submit("filler", "-p gpu_p2 -q two_gpus --gres=gpu:2", ""), "RUNNING");
    assert_eq!(fit(&lab, "gpu_p2", "--gpus 1 --qos two_gpus")["verdict"], "limit");
}

#[test]
#[ignore = "needs the lab"]
fn nodes_and_users_show_who_holds_what() {
    let lab = Lab::alone();
    let id = lab.submit_as(
        "bob",
        "holder",
        "-A xyz@a100 -p gpu_p5 --gres=gpu:3 -c 6 --mem=2G",
        "sleep 600",
    );
    lab.submit("queued", "--hold -p gpu_p2 --gres=gpu:2 --array=1-5", "");
    lab.await_state(&id, "RUNNING");
    lab.change(
        &["scontrol", "update", "nodename=a100-1", "state=drain", "reason=fan | State=IDLE"],
        &["scontrol", "update", "nodename=a100-1", "state=resume"],
    );
    let nodes = lab.run(&["nodes", "--json", "--user", "bob"]).json();
    assert_eq!(texts(&nodes["nodes"], "reason"), ["fan | State=IDLE"]);
    let node = &nodes["nodes"][0];
    assert_eq!((&node["jobs"], &node["memory_bytes"]["used"]), (&json!([id]), &json!(2_u64 << 30)));
    assert_eq!(node["gpus"], json!({"total": 8, "used": 3, "free": 0, "unavailable": 5}));
    let users = lab.run(&["users", "--json"]).json();
    let (bob, alice) = (named(&users["users"], "bob"), named(&users["users"], "alice"));
    assert_eq!(
        [&bob["gpus"], &bob["cpus"], &alice["jobs_waiting"], &alice["gpus_waiting"]],
        [3, 6, 5, 10]
    );
    assert_eq!(named(&users["accounts"], "xyz@a100")["gpus"], 3);
    assert_eq!(texts(&users["fair_share"], "account").len(), 3);
}

#[test]
#[ignore = "needs the lab"]
fn history_measures_all_the_tasks_of_a_step() {
    let lab = Lab::shared();
    // Each task holds 100 MB until accounting has sampled it.
    let task = "import os, time\ndata = b'x' * 100_000_000\nwhile not os.path.exists('gate'): time.sleep(0.2)";
    lab.home.write("task.py", task);
    let id = lab.submit_as(
        "alice",
        "past_measured",
        "-p gpu_p13 -n2 --gres=gpu:2 --mem=1G -t 60",
        "srun /usr/bin/python3 task.py",
    );
    eventually(|| {
        let sampled = Ran::of(lab.command("alice", "sstat").args([
            "-nP",
            "--noconvert",
            "-o",
            "AveRSS",
            "-j",
            &format!("{id}.0"),
        ]))
        .stdout;
        let bytes = sampled.trim().parse::<u64>().ok();
        if bytes > Some(100_000_000) { Ok(()) } else { Err(format!("a sample, not {sampled}")) }
    });
    lab.open_gate();
    let history = |args: &[&str]| {
        lab.run(&[&["history", "--json", "--since", "1h"], args].concat()).json()["jobs"].clone()
    };
    let job = eventually(|| {
        history(&["--name", "past_measured", "-j", &id])
            .get(0)
            .cloned()
            .ok_or_else(|| "a record".into())
    });
    assert!((0.18..0.3).contains(&job["memory_efficiency"].as_f64().unwrap()), "{job:#}");
    assert_eq!(
        job["gpu_hours"].as_f64(),
        Some(2.0 * job["elapsed_seconds"].as_f64().unwrap() / 3600.0)
    );
    assert_eq!(job["suggested"]["time_limit_seconds"], 300);
    assert!(
        texts(&history(&[]), "id").contains(&id.as_str())
            && !texts(&history(&["--user", "bob"]), "id").contains(&id.as_str())
    );
    let without_accounting = lab.client_conf("AccountingStorageType", "accounting_storage/none");
    Ran::of(lab.slurmtop(&["history"]).env("SLURM_CONF", without_accounting))
        .exits(2)
        .says("accounting storage is disabled");
}
