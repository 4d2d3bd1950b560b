//! `why`, with each case provoked on the lab.

use serde_json::Value;

use super::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{Ran, eventually};

fn why(lab: &Lab, id: &str) -> Value {
    lab.run(&["why", id, "--json"]).json()
}

#[track_caller]
fn assert_answer(answer: &Value, outlook: &str, words: &[&str]) {
    assert_eq!(answer["outlook"], outlook, "{answer:#}");
    for word in words {
        assert!(answer["summary"].as_str().unwrap().contains(word), "no {word:?} in {answer:#}");
    }
}

/// Accounting and the log may lag behind the queue.
#[track_caller]
fn assert_cause(lab: &Lab, id: &str, cause: &str, words: &str) {
    eventually(|| {
        let answer = why(lab, id);
        let holds = answer["outlook"] == "ended"
            && answer["cause"] == cause
            && answer["summary"].as_str().unwrap().contains(words);
        if holds { Ok(()) } else { Err(format!("{cause} with {words:?}, not {answer:#}")) }
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_job_behind_others_is_told_its_place_and_slurms_estimate() {
    let lab = Lab::alone();
    let options = "-p gpu_p6 --gres=gpu:4";
    let running = lab.submit("place", options, "");
    lab.await_state(&running, "RUNNING");
    assert_answer(&why(&lab, &running), "running", &["h100-1", "left of its 10m limit"]);
    let first = lab.submit("place", options, "");
    lab.submit("place", &format!("{options} --hold"), "");
    let second = lab.submit("place", &format!("{options} --nice=5000"), "");
    let answer = eventually(|| {
        Some(why(&lab, &first))
            .filter(|answer| !answer.to_string().contains("no estimate"))
            .ok_or_else(|| "an estimate".into())
    });
    assert_answer(&answer, "will_start", &["first in line in gpu_p6", "Slurm's estimate"]);
    assert_answer(&why(&lab, &second), "will_start", &["number 2 in line", "1 job ahead"]);
}

#[test]
#[ignore = "needs the lab"]
fn one_reason_code_is_told_apart_by_the_limit() {
    let lab = Lab::shared();
    let submit =
        |gpus: u32| lab.submit("limited", &format!("-p gpu_p2 -q two_gpus --gres=gpu:{gpus}"), "");
    let fillers = [submit(1), submit(1)];
    fillers.iter().for_each(|id| lab.await_state(id, "RUNNING"));
    let (small, large) = (submit(1), submit(4));
    [&small, &large].iter().for_each(|id| lab.await_field(id, "Reason", "QOSMaxGRESPerUser"));
    assert_answer(
        &why(&lab, &small),
        "will_start",
        &["QoS two_gpus allows 2 GPUs per user", &fillers[0], &fillers[1]],
    );
    assert_answer(
        &why(&lab, &large),
        "never",
        &["asks for 4 GPUs", "QoS two_gpus allows 2 GPUs per user"],
    );
    let terminal = Terminal::open(&lab.slurmtop(&["--name", "limited"]));
    terminal.wait_for_line(&[&large, "never: max 2 GPUs"]);
    terminal.wait_for_line(&[&small, "at limit: 2 GPUs"]);

    let without_accounting = lab.client_conf("AccountingStorageType", "accounting_storage/none");
    let blind =
        Ran::of(lab.slurmtop(&["why", &large, "--json"]).env("SLURM_CONF", without_accounting))
            .json();
    assert_answer(&blind, "unknown", &["QOSMaxGRESPerUser", "Could not check the QoS limits"]);
}

#[test]
#[ignore = "needs the lab"]
fn an_accounts_limits_are_read_and_compared() {
    let lab = Lab::alone();
    lab.limit("account xyz@h100", "GrpTRES=gres/gpu", "3");
    lab.limit("account xyz@h100", "MaxWall", "60");
    let bobs = lab.submit_as("bob", "group", "-A xyz@h100 -p gpu_p6 --gres=gpu:2", "sleep 600");
    lab.await_state(&bobs, "RUNNING");
    let shared = lab.submit("group", "-A xyz@h100 -p gpu_p6 --gres=gpu:2", "");
    let long = lab.submit("group", "-A xyz@h100 -t 90", "");
    lab.await_field(&shared, "Reason", "AssocGrpGRES");
    assert_answer(
        &why(&lab, &shared),
        "will_start",
        &["account xyz@h100 allows 3 GPUs in all", &bobs],
    );
    assert_answer(&why(&lab, &long), "never", &["1h30m", "account xyz@h100 allows 1h"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_longer_than_its_partition_allows_gets_both_times_and_advice_that_works() {
    let lab = Lab::shared();
    let id = lab.submit("long", "-p gpu_p5 -t 2-0", "");
    lab.await_field(&id, "Reason", "PartitionTimeLimit");
    let answer = why(&lab, &id);
    assert_answer(&answer, "never", &["asks for 2d", "gpu_p5 allows 20h"]);
    assert_eq!(answer["fixes"][0]["command"], format!("slurmtop edit {id} --time 20h"));
    lab.take_fix(answer["advice"].as_str().unwrap().split('`').nth(1).unwrap());
    lab.await_state(&id, "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn a_failed_dependency_names_the_parent_and_why_it_failed() {
    let lab = Lab::shared();
    let parent = lab.submit("parent", "", "/usr/bin/python3 -c 'import torch_not_here'");
    let child = lab.submit("child", &format!("-d afterok:{parent}"), "");
    let grandchild = lab.submit("grandchild", &format!("-d afterok:{child}"), "");
    lab.await_field(&child, "Reason", "Dependency");
    assert_answer(&why(&lab, &child), "will_start", &[&format!("job {parent} to succeed")]);
    lab.open_gate();
    lab.await_field(&child, "Reason", "DependencyNeverSatisfied");
    lab.await_state(&parent, "FAILED");
    for id in [&child, &grandchild] {
        assert_answer(&why(&lab, id), "never", &[&parent, "No module named 'torch_not_here'"]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_hold_says_who_can_release_it_and_how() {
    let lab = Lab::shared();
    let (own, admins) =
        (lab.submit("held", "--hold", ""), lab.submit("held", "--begin=now+3600", ""));
    assert_answer(
        &why(&lab, &own),
        "needs_action",
        &["You can release", &format!("slurmtop release {own}")],
    );
    assert_answer(&why(&lab, &admins), "will_start", &["may not start before"]);
    lab.admin(&["scontrol", "hold", &admins]);
    assert_answer(
        &why(&lab, &admins),
        "needs_action",
        &["Only an administrator", &format!("scontrol release {admins}")],
    );
}

#[test]
#[ignore = "needs the lab"]
fn an_unknown_id_is_refused_plainly() {
    let lab = Lab::shared();
    for command in ["why", "logs", "shell", "cancel"] {
        lab.run(&[command, "9999999"]).exits(2).says("there is no job 9999999");
    }
}

#[test]
#[ignore = "needs the lab"]
fn failures_are_found_in_the_log_or_in_its_absence() {
    let lab = Lab::shared();
    let cases = [
        ("", "/usr/bin/python3 -c '{}[\"lr\"]'", "python_exception", "KeyError: 'lr'"),
        (
            "-e errors.txt",
            "/usr/bin/python3 -c 'import torch_not_here'",
            "missing_module",
            "No module named",
        ),
        ("", "pyhton train.py", "missing_command", "pyhton: not found"),
        ("", "/bin/echo weights > /dev/full", "disk_full", "No space left on device"),
        ("", "kill -SEGV $$", "signal", "SIGSEGV"),
        // From 23.02, Slurm makes the folder if it may.
        ("-o /missing/out.txt", "true", "missing_log_folder", "missing, does not exist"),
        // The lab has no real GPU, so these two print what the libraries do.
        (
            "",
            "echo 'RuntimeError: CUDA out of memory. Tried to allocate 1 GiB'; exit 1",
            "cuda_out_of_memory",
            "Tried to allocate",
        ),
        (
            "",
            "echo 'RuntimeError: NCCL error: unhandled system error'; exit 1",
            "nccl",
            "unhandled system error",
        ),
    ];
    let ids = cases.map(|(options, script, ..)| lab.submit_as("alice", "failing", options, script));
    for (id, (_, _, cause, words)) in ids.iter().zip(cases) {
        assert_cause(&lab, id, cause, words);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_root_is_found_behind_all_that_the_other_ranks_print() {
    let lab = Lab::shared();
    let [working, cut_off] = ["ranks-work-on", "ranks-lose-peer"].map(|name| {
        let path = format!("{}/fixtures/programs/faults/{name}.sh", env!("CARGO_MANIFEST_DIR"));
        lab.home.write(name, std::fs::read_to_string(path).unwrap());
        let tasks = if name == "ranks-work-on" { "-n 4" } else { "-n 8" };
        lab.submit_as("alice", "ranks", tasks, &format!("PATH=/usr/bin:$PATH bash {name}"))
    });
    for id in [&working, &cut_off] {
        assert_cause(&lab, id, "python_exception", "KeyError: 'labels'");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_crash_is_blamed_though_slurm_terminated_the_other_task() {
    let lab = Lab::shared();
    let script =
        "nvidia-smi; srun -K sh -c '[ $SLURM_PROCID = 0 ] && exec sleep 600; kill -SEGV $$'";
    let id = lab.submit_as("alice", "crashing", "-n 2", script);
    assert_cause(&lab, &id, "signal", "SIGSEGV");
    assert_eq!(why(&lab, &id)["kind"], "segfault");
}

#[test]
#[ignore = "needs the lab"]
fn a_cancellation_names_who_did_it_and_a_time_out_the_limit() {
    let lab = Lab::shared();
    let [own, roots, late] = [(); 3].map(|()| lab.submit("stopped", "", ""));
    [&own, &roots, &late].iter().for_each(|id| lab.await_state(id, "RUNNING"));
    lab.run(&["cancel", &own]).exits(0);
    lab.admin(&["scancel", &roots]);
    lab.admin(&["scontrol", "update", &format!("job={late}"), "endtime=now+1"]);
    assert_cause(&lab, &own, "cancelled", "by alice");
    assert_cause(&lab, &roots, "cancelled", "by root");
    assert_cause(&lab, &late, "time_limit", "DUE TO TIME LIMIT");
}

#[test]
#[ignore = "needs the lab"]
fn a_lost_node_is_blamed_for_the_job_on_it_and_the_job_that_needs_it() {
    let lab = Lab::alone();
    let id = lab.submit("lost", "-p gpu_p13 -w v100-2 --no-requeue", "");
    lab.await_state(&id, "RUNNING");
    lab.change(
        &["scontrol", "update", "nodename=v100-2", "state=down", "reason=smoke"],
        &["scontrol", "update", "nodename=v100-2", "state=resume"],
    );
    // The lab returns a node that is merely down to service as soon as it answers.
    lab.admin(&["scontrol", "update", "nodename=v100-2", "state=drain", "reason=smoke"]);
    assert_cause(&lab, &id, "node_failure", "v100-2");
    assert_answer(
        &why(&lab, &lab.submit("lost", "-p gpu_p13 -N2", "")),
        "unknown",
        &["needs 2 nodes", "v100-2 (smoke)"],
    );
    lab.open_gate();
}

#[test]
#[ignore = "needs the lab"]
fn preemption_and_a_memory_kill_are_named() {
    let lab = Lab::alone();
    lab.set("JobAcctGatherParams", "OverMemoryKill");
    lab.set_all(&[("PreemptType", "preempt/partition_prio"), ("PreemptMode", "CANCEL")]);
    lab.change(
        &["scontrol", "create", "PartitionName=urgent", "Nodes=h100-1", "PriorityTier=10"],
        &["scontrol", "delete", "PartitionName=urgent"],
    );
    let greedy = lab.submit_as(
        "alice",
        "greedy",
        "--mem=50M",
        "/usr/bin/python3 -c 'import time; data = b\"x\" * 300_000_000; time.sleep(600)'",
    );
    let careless = lab.submit_as(
        "alice",
        "careless",
        "--mem=2G",
        "srun --mem=50M /usr/bin/python3 -c 'import time; data = b\"x\" * 300_000_000; time.sleep(600)'; true",
    );
    let victim = lab.submit("victim", "-p gpu_p6 -c 96", "");
    lab.await_state(&victim, "RUNNING");
    let urgent = lab.submit_as("bob", "urgent", "-p urgent -c 96", "true");
    assert_cause(&lab, &victim, "preempted", "preempted");
    assert_cause(&lab, &greedy, "host_memory", "of which it had 50M");
    lab.await_state(&urgent, "COMPLETED");
    lab.await_state(&careless, "COMPLETED");
    assert_answer(
        &why(&lab, &careless),
        "ended",
        &["completed", "ran out of host memory", "memory limit"],
    );
}
