//! Outages, and sites that hide things.

use super::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::texts;

#[test]
#[ignore = "needs the lab"]
fn an_outage_leaves_stale_data_on_screen_and_the_wait_goes_on() {
    let lab = Lab::alone();
    lab.submit("outage", "", "");
    let impatient = lab.client_conf("MessageTimeout", "3");
    let args = ["--name", "outage", "--until-empty"];
    let mut terminal = Terminal::open(lab.slurmtop(&args).env("SLURM_CONF", &impatient));
    let wait = lab.start(lab.slurmtop(&args).env("SLURM_CONF", &impatient));
    terminal.wait_for_line(&["outage", " R "]);
    wait.wait_for("RUNNING");
    lab.pause();
    terminal.wait_for_line(&["stale", "squeue: Socket timed out"]);
    terminal.wait_for_line(&["outage", " R "]);
    wait.wait_for("Socket timed out");
    lab.resume();
    terminal.wait_without("stale");
    lab.open_gate();
    assert_eq!(terminal.exit_status(), 0);
    wait.finish().exits(0);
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
