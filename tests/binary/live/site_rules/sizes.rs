//! The rules by which a job gets other than what it asks for, or less room than a node has.

use serde_json::json;

use super::{Lab, assert_has};
use crate::support::Ran;

/// Asks `free` about a request that fits, and compares what it promises with what Slurm allocates.
fn assert_allocated_as_promised(lab: &Lab, options: &str, for_sbatch: &str) {
    let fit = lab.free(options);
    assert_eq!(fit["verdict"], "now", "{options}: {fit:#}");
    let id = lab.running("alice", &format!("--nodes=1 --ntasks-per-node=1 {for_sbatch}"));
    let job = &lab.run_line(&format!("jobs --json -j {id}")).json()["jobs"][0];
    let [nodes, cpus, memory, gpus] =
        ["nodes", "cpus", "memory_bytes", "gpus"].map(|key| &job[key]);
    let given = json!({"nodes": nodes, "cpus": cpus, "memory_bytes": memory, "gpus": gpus});
    assert_eq!(fit["allocation"], given, "{options}");
}

#[test]
#[ignore = "needs the lab"]
fn a_cap_on_memory_for_each_cpu_raises_the_cpus() {
    let lab = Lab::own("");
    lab.root("scontrol update partition=cpu_p1 MaxMemPerCPU=2000");
    assert_allocated_as_promised(&lab, "-p cpu_p1 --mem 40G", "--mem=40G");
    assert_allocated_as_promised(
        &lab,
        "-p cpu_p1 --cpus 2 --mem-per-cpu 5G",
        "-c2 --mem-per-cpu=5G",
    );
    let fit = lab.free("-p cpu_p1 --mem 40G");
    assert_eq!(fit["verdict"], "full");
    assert_has(&fit["reason"], &["21 CPUs (raised to cover its memory)"]);
    lab.held_up("--ntasks-per-node=1 --mem=40G", "Resources");
    assert_eq!(lab.free("-p cpu_p1 --mem 100G")["verdict"], "never");
}

#[test]
#[ignore = "needs the lab"]
fn defaults_for_each_gpu_count() {
    let lab = Lab::own("");
    lab.root("scontrol update partition=gpu_p5 JobDefaults=DefCpuPerGPU=20,DefMemPerGPU=100000");
    if !lab.is_at_least("21.08") {
        // It cannot fit a single task to that default, and a launch passes its refusal on.
        lab.run_line("submit -p gpu_p5 --gpus 2 --tasks-per-node 1 -- true")
            .exits(2)
            .says("Requested node configuration is not available");
        return;
    }
    assert_allocated_as_promised(&lab, "-p gpu_p5 --gpus 2", "-p gpu_p5 --gres=gpu:2");
    assert_eq!(lab.free("-p gpu_p5 --gpus 2")["verdict"], "full");
    assert_eq!(lab.free("-p gpu_p5 --gpus 3 --cpus 1")["verdict"], "full");
    assert_eq!(lab.free("-p gpu_p5 --gpus 5 --cpus 1")["verdict"], "never");
    assert_allocated_as_promised(&lab, "-p gpu_p5 --gpus 2 --cpus 1", "-p gpu_p5 --gres=gpu:2 -c1");
}

#[test]
#[ignore = "needs the lab"]
fn caps_for_each_node_and_nodes_of_one_user_count() {
    let lab = Lab::own("");
    lab.root("scontrol update partition=cpu_p1 MaxCPUsPerNode=16 MaxMemPerNode=32000");
    assert_has(&lab.free("-p cpu_p1 --cpus 17")["reason"], &["allows 16"]);
    assert_eq!(lab.free("-p cpu_p1 --mem 40G")["verdict"], "never");
    lab.running("bob", "-c 10");
    assert_eq!(lab.free("-p cpu_p1 --cpus 7")["verdict"], "full");
    assert_allocated_as_promised(&lab, "-p cpu_p1 --cpus 6", "-c 6");

    lab.root("scontrol update partition=gpu_p5 ExclusiveUser=YES");
    let other = lab.running("bob", "-p gpu_p5 --gres=gpu:1");
    assert_has(&lab.free("-p gpu_p5 --gpus 1")["reason"], &["one user at a time"]);
    lab.root(&format!("scancel {other}"));
    lab.running("alice", "-p gpu_p5 --gres=gpu:1");
    assert_allocated_as_promised(&lab, "-p gpu_p5 --gpus 1", "-p gpu_p5 --gres=gpu:1");
}

#[test]
#[ignore = "needs the lab"]
fn with_no_default_memory_a_sweep_is_shown_the_option_that_fits_all_its_jobs() {
    let lab = Lab::own("DefMemPerCPU=");
    let sweep = |options: &str| {
        lab.run_line(&format!(
            "sweep -p gpu_p5 {options} --param x=601,602,603,604,605,606,607,608 'sleep {{x}}'"
        ))
    };
    sweep("--dry-run")
        .exits(0)
        .says("a whole node's memory")
        .says("with --mem-per-gpu 57G it would run 8");
    lab.running("bob", "--mem=1G");
    assert_eq!(lab.free("-p cpu_p1")["verdict"], "full");
    sweep("--yes --mem-per-gpu 57G").exits(0);
    crate::support::until("eight jobs at once", || {
        lab.root("squeue --noheader --states=R --user=alice").lines().count() == 8
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_may_preempt_starts_now() {
    let lab = Lab::own("PreemptType=preempt/partition_prio PreemptMode=CANCEL");
    lab.root("scontrol create PartitionName=urgent Nodes=cpu01 PriorityTier=10");
    lab.running("bob", "-c 40");
    assert_eq!(lab.free("-p cpu_p1 --cpus 8")["verdict"], "full");
    assert_allocated_as_promised(&lab, "-p urgent --cpus 8", "-p urgent -c 8");
}

#[test]
#[ignore = "needs the lab"]
fn a_qos_overrides_its_accounts_shared_limit() {
    let lab = Lab::own("");
    lab.account("modify account xyz@v100 set GrpTRES=gres/gpu=2", "gres/gpu=2(");
    lab.account("modify qos qos_gpu-t4 set GrpTRES=gres/gpu=7", "gres/gpu=7(");
    let request = "-p gpu_p5 -A xyz@v100 --gpus 4";
    assert_eq!(lab.free(&format!("{request} -q normal"))["verdict"], "never");
    let for_sbatch = "-p gpu_p5 --gres=gpu:4 -q qos_gpu-t4";
    assert_allocated_as_promised(&lab, &format!("{request} -q qos_gpu-t4"), for_sbatch);
}

#[test]
#[ignore = "needs the lab"]
fn an_empty_partition_is_not_full_just_after_a_restart() {
    let lab = Lab::own("");
    lab.control("crash");
    assert_eq!(lab.free("-p cpu_p1")["fits_now"], true);
    assert_eq!(lab.run_line("submit --dry-run -- true").exits(0).stderr, "");
    lab.running("alice", "");
}

#[test]
#[ignore = "needs the lab"]
fn a_move_tells_of_the_other_default_for_memory() {
    let lab = Lab::own("");
    lab.root("scontrol update partition=cpu_p1 DefMemPerNode=16000 MaxTime=5");
    lab.root("scontrol create partition=debug Nodes=cpu01");
    let id = lab.held_up("--cpus-per-task 4", "PartitionTimeLimit");
    let note = "f it asked for no memory, it then gets 1000M a CPU in place of 16G a node";
    assert_has(&lab.why(&id)["summary"], &["--partition debug", note]);

    // The job is read back while it still waits, with the totals of the old default.
    let blocker = lab.running("bob", "--exclusive --time 5");
    lab.run_line(&format!("edit {id} --partition debug --yes")).exits(0).says(note);
    lab.root(&format!("scancel {blocker}"));
    lab.await_state(&id, "RUNNING");
    assert!(lab.root(&format!("squeue -h -j {id} -O tres-alloc:0")).contains("mem=4000M"));
}

#[test]
#[ignore = "needs the lab"]
fn a_whole_node_needs_the_default_cpus_for_all_its_gpus() {
    let lab = Lab::own("");
    lab.root(
        "scontrol update partition=gpu_p5 JobDefaults=DefCpuPerGPU=10 OverSubscribe=EXCLUSIVE",
    );
    let fit = lab.free("-p gpu_p5 --gpus 1");
    assert_eq!(fit["verdict"], "never", "{fit:#}");
    assert_has(&fit["reason"], &["80 CPUs (the default for its GPUs)"]);
    Ran::of(lab.command("alice", "sbatch").args(["-p", "gpu_p5", "--gres=gpu:1", "--wrap=true"]))
        .exits(1)
        .says("Requested node configuration is not available");
    // Slurm 20.11 applies the default even to a job that names its CPUs.
    if lab.is_at_least("21.08") {
        assert_allocated_as_promised(
            &lab,
            "-p gpu_p5 --gpus 1 --cpus 2",
            "-p gpu_p5 --gres=gpu:1 -c2",
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_was_tried_in_an_exclusive_partition_keeps_its_whole_nodes_on_older_releases() {
    let lab = Lab::own("");
    lab.account("modify qos normal set MaxTRESPerJob=cpu=4", "MaxTRESPJ=cpu=4");
    lab.root("scontrol update partition=cpu_p1 OverSubscribe=EXCLUSIVE PriorityTier=2");
    lab.root("scontrol create partition=other Nodes=cpu01");
    let alone = lab.held_up("-p cpu_p1", "QOSMaxCpuPerJobLimit");
    let is_offered = lab.why(&alone)["fixes"].to_string().contains("--partition other");
    assert_eq!(is_offered, lab.is_at_least("23.11"));
    if is_offered {
        lab.take_fix(&format!("slurmtop edit {alone} --partition other"));
        return lab.await_state(&alone, "RUNNING");
    }

    let in_both = lab.held_up("-p cpu_p1,other", "QOSMaxCpuPerJobLimit");
    let why = lab.why(&in_both);
    assert_eq!(why["outlook"], "unknown", "{why:#}");
    assert_has(&why["summary"], &["tried it in partition cpu_p1", "allows 4 CPUs"]);
}
