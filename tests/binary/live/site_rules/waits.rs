//! Jobs that `why` must not call hopeless, and some that it must.

use super::{Lab, assert_has};
use crate::support::eventually;

#[test]
#[ignore = "needs the lab"]
fn a_job_over_a_time_limit_may_still_start() {
    let lab = Lab::own("");
    lab.root("scontrol update partition=gpu_p5 MaxTime=30");
    let fillers = [lab.running("bob", "-c 40"), lab.running("bob", "-p gpu_p5 -c 64")];
    let elsewhere = lab.sleeper("alice", "-p cpu_p1,gpu_p5 -t 60");
    let shortened = lab.held_up("-p gpu_p5 -t 60 --time-min=10", "PartitionTimeLimit");
    let raised = lab.held_up("-p gpu_p5", "");
    lab.root(&format!("scontrol update job={raised} timelimit=600"));
    let doomed = lab.held_up("-p gpu_p5 -t 60", "PartitionTimeLimit");
    for id in [&elsewhere, &shortened, &raised] {
        let why = lab.why(id);
        assert_ne!(why["outlook"], "never", "{why:#}");
    }
    assert_eq!(lab.why(&doomed)["outlook"], "never");
    lab.root(&format!("scancel {}", fillers.join(" ")));
    for id in [&elsewhere, &shortened, &raised] {
        lab.await_state(id, "RUNNING");
    }
    assert_eq!(lab.state(&doomed), "PENDING");
}

#[test]
#[ignore = "needs the lab"]
fn an_exclusive_job_is_counted_with_its_whole_node() {
    let lab = Lab::own("");
    let id = lab.held_up("-p gpu_p5 -q two_gpus --gres=gpu:1 --exclusive", "QOSMaxGRESPerUser");
    let why = lab.why(&id);
    assert_eq!(why["outlook"], "never");
    assert_has(&why["summary"], &["8 GPUs", "allows 2 GPUs per user"]);
    lab.start(&mut lab.slurmtop(&["--jobs", &id, "--until-empty"]))
        .wait_for("can never start: it asks for 8 GPUs");
}

#[test]
#[ignore = "needs the lab"]
fn an_array_that_partly_runs_is_explained_by_the_tasks_at_a_limit() {
    let lab = Lab::own("");
    let id = lab.held_up("-p gpu_p5 -q two_gpus --gres=gpu:1 --array=1-4", "QOSMaxGRESPerUser");
    assert_has(&lab.why(&id)["summary"], &["2 running, 2 waiting", "allows 2 GPUs per user"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_licence_is_named() {
    let lab = Lab::own("Licenses=matlab:1");
    lab.running("bob", "-L matlab");
    assert_has(&lab.why(&lab.held_up("-L matlab", "Licenses"))["summary"], &["matlab"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_limits_of_a_relative_qos_are_percentages() {
    let lab = Lab::own("");
    if !lab.is_at_least("23.11") {
        // Older releases have no such flag, and must be seen to refuse it.
        let change = ["-i", "modify", "qos", "qos_gpu-t4", "set", "Flags=Relative"];
        assert!(!lab.command("root", "sacctmgr").args(change).output().unwrap().status.success());
        return;
    }
    // Half of the cluster's 104 CPUs.
    lab.account("modify qos qos_gpu-t4 set Flags=Relative MaxTRES=cpu=50", "MaxTRESPJ=cpu=5");
    // 26.05 may apply the flag only as it reads its configuration.
    lab.root("scontrol reconfigure");
    eventually(|| {
        let shown = lab.root("scontrol --oneliner show assoc_mgr");
        if shown.contains("MaxTRESPJ=cpu=52") { Ok(()) } else { Err("52 CPUs".into()) }
    });
    let request = "-p gpu_p5 -q qos_gpu-t4 --cpus";
    assert_eq!(lab.free(&format!("{request} 53"))["verdict"], "never");
    lab.run_line(&format!("submit --dry-run {request} 52 -- true")).exits(0);
    let filler = lab.running("bob", "-p gpu_p5 -c 64");
    let id = lab.held_up("-p gpu_p5 -q qos_gpu-t4 -c 52", "Resources");
    assert_eq!(lab.why(&id)["outlook"], "will_start");
    lab.root(&format!("scancel {filler}"));
    lab.await_state(&id, "RUNNING");
}
