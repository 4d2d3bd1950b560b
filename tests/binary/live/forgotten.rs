//! Jobs from plain `sbatch`, once the controller has forgotten them or some of their tasks.

use serde_json::Value;

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::pty::{ESCAPE, Terminal};
use crate::support::{texts, until};

const FORGETFUL: &str = "MinJobAge=2";

/// Tasks 1 and 3 fail, and task 4 runs until the gate opens.
const ARRAY: &str = "#!/bin/sh
#SBATCH --array=0-4 --time=10 --mem=100
#SBATCH --output=task-%A_%a.txt
case $SLURM_ARRAY_TASK_ID in
  1|3) echo 'No space left on device'; exit 1;;
  4) echo 'epoch 1 loss=0.5'; until [ -e gate ]; do sleep 0.3; done;;
  *) echo \"epoch 1 loss=0.$((9 - 3 * SLURM_ARRAY_TASK_ID))\";;
esac
";

impl Lab {
    /// Waits until the controller has only these rows.
    fn await_queue(&self, ids: &[&str]) {
        until("the controller to forget", || {
            let rows = self.admin(&["squeue", "--noheader", "--states=all", "--format=%i"]);
            rows.lines().eq(ids.iter().copied())
        });
    }

    /// Submits `ARRAY`, and waits until only its last task is left.
    fn half_forgotten_array(&self) -> String {
        self.home.write("array.sh", ARRAY);
        let id = self.submit_script("alice", "array.sh");
        self.await_queue(&[&format!("{id}_4")]);
        id
    }

    fn listed(&self, ids: &str) -> Value {
        self.run(&["jobs", "-j", ids, "--json"]).json()["jobs"].take()
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_array_counts_whole_while_the_controller_has_only_a_part() {
    let lab = Lab::own(FORGETFUL);
    let id = lab.half_forgotten_array();
    let states = ["COMPLETED", "FAILED", "COMPLETED", "FAILED", "RUNNING"];
    until("accounting to have each task", || texts(&lab.listed(&id), "state") == states);
    assert_eq!(texts(&lab.listed(&format!("{id}_[1-2]")), "state"), states[1..3]);
    lab.run(&["why", &id])
        .prints(&format!("Of the 5 parts of job {id}: 1 running, 2 completed, 2 failed."));

    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 160, 30);
    terminal.wait_for("array.sh");
    terminal.press("R");
    terminal.wait_for("Slurm has forgotten 2 failed tasks");
    terminal.wait_for(&format!("slurmtop retry {id}"));
    terminal.press(ESCAPE);
    let retry = format!("cannot requeue them; `slurmtop retry {id}` runs them");
    lab.run(&["requeue", "--name", "array.sh"]).exits(2).says(&retry);

    // The only task that the queue has left has completed, and the array has not.
    lab.set("MinJobAge", "300");
    lab.open_gate();
    lab.await_state(&id, "COMPLETED");
    let why = lab.run(&["why", &id, "--json"]).json();
    assert_eq!(why["job"]["id"], format!("{id}_1"));
    assert_eq!(why["failures"][0]["count"], 2);
}

#[test]
#[ignore = "needs the lab"]
fn without_accounting_a_part_of_an_array_is_called_a_part() {
    let lab = Lab::own(&format!("{FORGETFUL} {NO_ACCOUNTING}"));
    let id = lab.half_forgotten_array();
    let task = format!("{id}_4");
    lab.run(&["jobs", "-j", &id]).exits(0).prints(&task).says("may be missing");
    assert_eq!(lab.run(&["jobs", "-j", &task]).exits(0).stderr, "");
    lab.run(&["why", &id])
        .exits(0)
        .prints("still in the queue, which may not be all: 1 running.")
        .prints("the tasks that Slurm has forgotten (sacct: Slurm accounting storage is disabled)");

    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 160, 30);
    terminal.wait_for("array.sh");
    terminal.press("R");
    terminal.wait_for("Slurm may have forgotten failed tasks");

    // Nothing of an array can be forgotten until it is as old as `MinJobAge`.
    lab.set("MinJobAge", "300");
    let young = lab.submit("young", "--array=0-1 --hold", "");
    assert_eq!(lab.run(&["jobs", "-j", &young]).exits(0).stderr, "");
}
