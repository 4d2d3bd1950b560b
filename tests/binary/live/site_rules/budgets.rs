//! Budgets in `free`, launches and `why`.

use serde_json::json;

use super::{Lab, SAFE, assert_has};

const GPU: &str = "-p gpu_p5 -A xyz@v100";

fn with_budget(settings: &str) -> Lab {
    let lab = Lab::own(settings);
    lab.account("modify account xyz@v100 set GrpTRESMins=gres/gpu=600", "gres/gpu=600(");
    lab
}

#[test]
#[ignore = "needs the lab"]
fn a_job_must_fit_a_safe_budget_beside_what_running_jobs_hold() {
    let lab = with_budget(SAFE);
    let over = lab.free(&format!("{GPU} --gpus 4 --time 4h"));
    assert_eq!(over["verdict"], "never");
    assert_has(
        &over["reason"],
        &["960 GPU-minutes", "budget of 600 GPU-minutes", "2h30m would fit"],
    );
    assert_eq!(lab.free("-p gpu_p5 --gpus 4 --time 4h")["needs"], json!(["--account=xyz@a100"]));
    lab.run_line(&format!("submit --dry-run {GPU} --gpus 4 --time 4h -- true"))
        .exits(0)
        .says("960 GPU-minutes, and account xyz@v100 has a budget of 600 GPU-minutes");
    lab.run_line(&format!("sweep --dry-run {GPU} --time 2h --param x=1,2,3,4,5,6 'echo {{x}}'"))
        .exits(0)
        .says("the 6 jobs may use 720 GPU-minutes, and account xyz@v100 has a budget of 600");

    let doomed = lab.held_up(&format!("{GPU} --gres=gpu:4 -t 240"), "AssocGrpGRESMinutes");
    lab.start(&mut lab.slurmtop(&["--jobs", &doomed, "--until-empty"])).wait_for("budget of 600");

    let holder = lab.running("bob", &format!("{GPU} --gres=gpu:4 -t 120"));
    assert_eq!(lab.free(&format!("{GPU} --gpus 2 --time 100"))["verdict"], "limit");
    let id = lab.held_up(&format!("{GPU} --gres=gpu:2 -t 100"), "AssocGrpGRESMinutes");
    let why = lab.why(&id);
    assert_has(
        &why["summary"],
        &["budget of 600", &format!("480 GPU-minutes held by job {holder}")],
    );
    lab.follow_advice(&why);
    lab.await_state(&id, "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn a_safe_budget_lets_no_job_start_without_a_time_limit() {
    let lab = with_budget(SAFE);
    lab.root("scontrol update partition=gpu_p5 MaxTime=60");
    assert_has(&lab.free(&format!("{GPU} --gpus 1"))["reason"], &["needs a time limit"]);
    lab.home.write("job.sh", "#!/bin/sh\nsleep 600\n");
    let id = lab.submit_script("alice", &format!("{GPU} --gres=gpu:1 job.sh"));
    lab.await_field(&id, "Reason", "AssocGrpGRESMinutes");
    assert_eq!(lab.why(&id)["outlook"], "needs_action");
}

#[test]
#[ignore = "needs the lab"]
fn without_safe_a_job_over_its_budget_starts_and_is_warned() {
    let lab = with_budget("");
    let fit = lab.free(&format!("{GPU} --gpus 4 --time 4h"));
    assert_eq!(fit["verdict"], "now");
    assert_has(&fit["reason"], &["may be killed", "budget of 600 GPU-minutes"]);
    lab.run_line(&format!("submit --dry-run {GPU} --gpus 4 --time 4h -- true"))
        .exits(0)
        .says("may be killed");
    lab.running("alice", &format!("{GPU} --gres=gpu:4 -t 240"));
}

#[test]
#[ignore = "needs the lab"]
fn the_default_cpus_for_its_gpus_count_for_a_job_that_waits() {
    let lab = Lab::own(SAFE);
    lab.account("modify account xyz@v100 set GrpTRESMins=cpu=1000", "cpu=1000(");
    lab.root("scontrol update partition=gpu_p5 JobDefaults=DefCpuPerGPU=10");
    let id = lab.held_up(&format!("{GPU} --gres=gpu:1 -t 240"), "AssocGrpCPUMinutes");
    let why = lab.why(&id);
    assert_has(&why["summary"], &["2400 CPU-minutes", "budget of 1000 CPU-minutes"]);
    let fixes = why["fixes"].as_array().unwrap();
    let shorter = fixes.iter().find(|fix| fix["command"].as_str().unwrap().contains("--time "));
    lab.take_fix(shorter.unwrap()["command"].as_str().unwrap());
    lab.await_state(&id, "RUNNING");
}
