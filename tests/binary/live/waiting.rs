//! `--until-empty`, on jobs that really run.

use std::process::Stdio;

use nix::sys::signal::Signal;

use super::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{eventually, texts};

#[test]
#[ignore = "needs the lab"]
fn the_dashboard_returns_when_the_named_jobs_are_gone() {
    let lab = Lab::shared();
    lab.await_state(&lab.submit_as("alice", "Imagenet_old", "", "exit 1"), "FAILED");
    lab.submit("Imagenet_resnet101", "-p gpu_p5 --gres=gpu:2", "");
    lab.submit("bystander", "--hold", "");
    let mut terminal = Terminal::open(&lab.slurmtop(&["--name", "Imagenet", "--until-empty"]));
    terminal.wait_for_line(&["Imagenet_resnet101", " R ", "a100-1"]);
    lab.submit("imagenet_late", "", "");
    terminal.wait_for("waiting for 2 jobs");
    lab.open_gate();
    assert_eq!(terminal.exit_status(), 0);
    assert!(
        terminal.is_restored() && terminal.screen().contains("2 jobs: 2 completed."),
        "{}",
        terminal.screen()
    );
}

#[test]
#[ignore = "needs the lab"]
fn one_failed_task_fails_the_wait() {
    let lab = Lab::shared();
    let array = lab.submit("one_bad_task", "--array=1-4%2", "exit $((SLURM_ARRAY_TASK_ID == 3))");
    let wait = lab.start(&mut lab.slurmtop(&["--name", "one_bad_task", "--until-empty", "--json"]));
    wait.wait_for("RUNNING");
    lab.open_gate();
    let summary = wait.finish().exits(1).json_lines().pop().unwrap();
    assert_eq!(texts(&summary["jobs"], "state"), ["COMPLETED", "COMPLETED", "FAILED", "COMPLETED"]);
    lab.run(&["--jobs", &format!("{array}_2"), "--until-empty"]).exits(0);
    lab.run(&["--jobs", &array, "--until-empty"]).exits(1);
}

#[test]
#[ignore = "needs the lab"]
fn a_requeued_job_is_still_waited_for() {
    let lab = Lab::shared();
    let id = lab.submit("requeued", "", "");
    let wait = lab.start(&mut lab.slurmtop(&["--name", "requeued", "--until-empty"]));
    wait.wait_for("RUNNING");
    lab.admin(&["scontrol", "requeuehold", &id]);
    wait.wait_for("is held");
    lab.await_state(&id, "PENDING");
    lab.open_gate();
    lab.admin(&["scontrol", "release", &id]);
    lab.restart_soon(&id);
    wait.finish().exits(0).prints("1 job: 1 completed");
}

#[test]
#[ignore = "needs the lab"]
fn jobs_that_cannot_end_are_pointed_out_and_left_alone() {
    let lab = Lab::shared();
    let never = lab.submit("stuck_long", "-p gpu_p5 -t 2-0", "");
    lab.submit("stuck_large", "-p gpu_p2 -q two_gpus --gres=gpu:3", "");
    let mut shell = lab
        .command("alice", "salloc")
        .args(["-Q", "-J", "stuck_shell", "sh"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let wait = lab.start(&mut lab.slurmtop(&["--name", "stuck_", "--until-empty"]));
    wait.wait_for("(stuck_long) can never start");
    wait.wait_for("QoS two_gpus allows 2 GPUs per user");
    wait.wait_for("is an interactive shell");
    wait.signal(Signal::SIGINT);
    wait.finish().exits(130);
    shell.wait().unwrap();
    lab.run(&["--jobs", &never, "--until-empty", "--timeout", "1"]).exits(124);
    lab.await_state(&never, "PENDING");
}

#[test]
#[ignore = "needs the lab"]
fn a_task_cancelled_before_it_started_fails_the_wait() {
    let lab = Lab::shared();
    let array = lab.submit("thinned", "--array=1-4%1", "");
    let wait = lab.start(&mut lab.slurmtop(&["--name", "thinned", "--until-empty"]));
    wait.wait_for("RUNNING");
    lab.admin(&["scancel", &format!("{array}_3")]);
    lab.open_gate();
    wait.finish().exits(1).prints("4 jobs: 3 completed, 1 cancelled");
}

#[test]
#[ignore = "needs the lab"]
fn an_id_that_nobody_knows_is_not_success() {
    let lab = Lab::shared();
    lab.run(&["--jobs", "9999999", "--until-empty"]).exits(3).says("no record of job 9999999");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_the_controller_has_forgotten_is_looked_up_in_accounting() {
    let lab = Lab::alone();
    lab.set("MinJobAge", "2");
    // Only having seen the job tells where this directive sends its log.
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH -o %x.%j.txt\nuntil [ -e gate ]; do sleep 0.3; done; echo last words; exit 5");
    let id = lab.submit_script("alice", "-J forgotten job.sh");
    let args = ["--name", "forgotten", "--until-empty"];
    let wait = lab.start(&mut lab.slurmtop(&args));
    let mut blind = Terminal::sized(
        lab.slurmtop(&args)
            .env("SLURM_CONF", lab.client_conf("AccountingStorageType", "accounting_storage/none")),
        160,
        24,
    );
    wait.wait_for("RUNNING");
    blind.wait_for_line(&["forgotten", " R "]);
    // Both are stopped, so that neither sees the job end.
    wait.signal(Signal::SIGSTOP);
    blind.signal(Signal::SIGSTOP);
    lab.open_gate();
    eventually(|| {
        let queue = lab.admin(&["squeue", "--noheader", "--states=all", "--name=forgotten"]);
        if queue.is_empty() { Ok(()) } else { Err(queue) }
    });
    wait.signal(Signal::SIGCONT);
    blind.signal(Signal::SIGCONT);
    wait.finish().exits(1).prints("exit code 5");
    assert_eq!(blind.exit_status(), 3);
    blind.wait_for("accounting storage is disabled");
    lab.run(&["--jobs", &id, "--until-empty"]).exits(1).prints("exit code 5");
    assert_eq!(lab.run(&["logs", &id]).exits(0).prints("last words").stderr, "");
    std::fs::remove_dir_all(lab.home.path(".cache")).unwrap();
    let unseen = lab.run(&["logs", &id]);
    if lab.is_at_least("24.05") {
        // Accounting keeps the path.
        unseen.exits(0).prints("last words");
    } else if lab.is_at_least("21.08") {
        // It keeps the submit line.
        unseen.exits(0).prints("last words").says("is a guess");
    } else {
        unseen.exits(2).says(&format!("slurm-{id}.out is a guess"));
    }
}
