//! Cancelling, holding, releasing, requeueing and shells.

use super::lab::{GPU_COUNT, Lab};
use crate::support::pty::{ENTER, Terminal};
use crate::support::{Ran, texts};

#[test]
#[ignore = "needs the lab"]
fn seven_of_fourteen_jobs_are_cancelled_with_eight_keys_and_one_call() {
    let lab = Lab::shared();
    let ids: Vec<String> = (0..14)
        .map(|index| lab.submit(["batch_bad", "batch_good"][index % 2], "--hold", ""))
        .collect();
    lab.home.stand_in("scancel", "echo call >> calls; exec scancel \"$@\"");
    let mut terminal = Terminal::sized(&lab.slurmtop(&["--name", "batch_"]), 80, 50);
    terminal.wait_for("14 waiting");
    terminal.press("/bad\r*x");
    terminal.wait_for("Cancel 7 jobs?");
    let latecomer = lab.submit("batch_bad", "--hold", "");
    terminal.wait_for("8 waiting");
    terminal.press("y");
    terminal.wait_for("7 jobs cancelled");
    let states: Vec<String> = ids.iter().map(|id| lab.state(id)).collect();
    assert_eq!(states, ["CANCELLED", "PENDING"].repeat(7));
    assert_eq!(
        (lab.state(&latecomer), lab.home.read("calls")),
        ("PENDING".into(), "call\n".into())
    );
}

#[test]
#[ignore = "needs the lab"]
fn keys_hold_release_and_requeue() {
    let lab = Lab::shared();
    let parent = lab.submit("first", "", "");
    let id = lab.submit("handled", &format!("-d afterany:{parent}"), "");
    let mut terminal = Terminal::open(&lab.slurmtop(&["--jobs", &id]));
    terminal.wait_for("handled");
    terminal.press("u");
    terminal.wait_for("nothing to release: not held");
    terminal.press("hy");
    lab.await_field(&id, "Reason", "JobHeldUser");
    terminal.wait_for_line(&["handled", "PD", "held"]);
    lab.admin(&["scancel", &parent]);
    terminal.press("uy");
    terminal.wait_for_line(&["handled", " R "]);
    terminal.press("Ry");
    terminal.wait_for("1 job requeued");
    lab.await_field(&id, "RestartCnt", "1");
}

#[test]
#[ignore = "needs the lab"]
fn one_task_never_takes_its_array_with_it() {
    let lab = Lab::shared();
    let array = lab.submit("tasks", "--array=1-3", "");
    let task = |index: u32| format!("{array}_{index}");
    (1..=3).for_each(|index| lab.await_state(&task(index), "RUNNING"));
    // The last task's raw id is the array's own.
    lab.await_field(&task(3), "JobID", &array);
    let mut terminal = Terminal::open(&lab.slurmtop(&["--jobs", &array]));
    terminal.wait_for("3 R");
    terminal.press("\rGxy");
    lab.await_state(&task(3), "CANCELLED");
    lab.run(&["cancel", &task(1)]).exits(0).prints("1 job cancelled");
    lab.await_state(&task(1), "CANCELLED");
    assert_eq!(lab.state(&task(2)), "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn a_filter_cancels_whole_names_and_only_when_confirmed() {
    let lab = Lab::shared();
    let [one, ten] = ["run1", "run10"].map(|name| lab.submit(name, "--hold", ""));
    lab.run(&["cancel", "--name", "run1"]).exits(2).says("--yes");
    for (answer, status, state) in [("n", 2, "PENDING"), ("y", 0, "CANCELLED")] {
        let mut terminal = Terminal::open(&lab.slurmtop(&["cancel", "--name", "run1"]));
        terminal.wait_for("Cancel 1 job? [y/N]");
        terminal.press(&format!("{answer}{ENTER}"));
        assert_eq!((terminal.exit_status(), lab.state(&one).as_str()), (status, state));
    }
    assert_eq!(lab.state(&ten), "PENDING");
    lab.run(&["cancel", "--name", "run1?", "--yes"]).exits(0);
    assert_eq!(lab.state(&ten), "CANCELLED");
}

#[test]
#[ignore = "needs the lab"]
fn each_jobs_result_is_reported_whatever_the_environment() {
    let lab = Lab::shared();
    let (own, parts) =
        (lab.submit("results", "--hold", ""), lab.submit("results", "--hold : -J results", ""));
    let bobs = lab.submit_as("bob", "results", "--hold", "true");
    let ended = lab.run_job("", "true", "COMPLETED");
    let mut command = lab.slurmtop(&["cancel", "--json", &own, &parts, &bobs, &ended]);
    let report =
        Ran::of(command.env("SCANCEL_PARTITION", "gpu_p6").env("SCANCEL_INTERACTIVE", "1"))
            .exits(2)
            .json_lines()
            .remove(0);
    assert_eq!(
        texts(&report["jobs"], "result"),
        ["cancelled", "cancelled", "cancelled", "refused", "already_ended"]
    );
    assert_eq!(report["jobs"][3]["message"], "Access/permission denied");
    assert_eq!(
        [lab.state(&own), lab.state(&parts), lab.state(&bobs)],
        ["CANCELLED", "CANCELLED\nCANCELLED", "PENDING"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_key_opens_a_shell_in_the_job_and_the_dashboard_returns() {
    let lab = Lab::shared();
    let id = lab.submit("entered", "-p gpu_p2 --gres=gpu:2", "");
    let mut terminal = Terminal::open(lab.slurmtop(&["--jobs", &id]).env("SHELL", "/bin/sh"));
    terminal.wait_for_line(&["entered", " R "]);
    terminal.press("!");
    terminal.wait_for("$");
    terminal.press(&format!("echo job=$SLURM_JOB_ID gpus={GPU_COUNT}\r"));
    terminal.wait_for(&format!("job={id} gpus=2"));
    terminal.press("exit\r");
    terminal.wait_for("Partitions");
    terminal.press("q");
    assert_eq!((terminal.exit_status(), lab.state(&id).as_str()), (0, "RUNNING"));
}

#[test]
#[ignore = "needs the lab"]
fn a_new_shell_gets_its_resources_and_is_labelled() {
    let lab = Lab::shared();
    let mut shell = Terminal::open(
        lab.slurmtop(&["shell", "--gpus", "2", "-p", "gpu_p2", "--cpus", "3", "--time", "5m"])
            .env("SHELL", "/bin/sh"),
    );
    shell.wait_for("$");
    shell.press(&format!("echo gpus={GPU_COUNT} cpus=$SLURM_CPUS_PER_TASK\r"));
    shell.wait_for("gpus=2 cpus=3");
    let mut dashboard =
        Terminal::open(&lab.slurmtop(&["--name", "shell", "--exact", "--states", "R"]));
    dashboard.wait_for_line(&["shell", "interactive"]);
    dashboard.press("x");
    dashboard.wait_for("Cancel 1 job, including 1 interactive shell?");
    shell.press("exit 7\r");
    assert_eq!(shell.exit_status(), 7);
}
