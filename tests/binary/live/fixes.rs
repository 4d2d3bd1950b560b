//! The fixes that `why` offers, taken as a user would. The judge tries many more.

use serde_json::Value;

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::pty::Terminal;
use crate::support::{eventually, texts};

impl Lab {
    pub fn take_fix(&self, command: &str) {
        self.run_line(&format!("{} --yes", command.strip_prefix("slurmtop ").unwrap())).exits(0);
    }

    /// Waits until a job has an edit among its fixes, and gives them all.
    fn await_edits(&self, id: &str) -> Value {
        eventually(|| {
            let answer = self.run(&["why", id, "--json"]).json();
            if answer["fixes"][0]["starts"].is_string() {
                Ok(answer["fixes"].clone())
            } else {
                Err(answer.to_string())
            }
        })
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_job_is_fitted_into_the_window_before_a_wide_one_without_accounting() {
    let lab = Lab::own(NO_ACCOUNTING);
    let holder = lab.submit_as("bob", "holder", "-c 20 -t 120", "sleep 600");
    lab.await_state(&holder, "RUNNING");
    let wide = lab.submit_as("carol", "wide", "-c 40 -t 600", "true");
    lab.await_field(&wide, "SchedNodes", "cpu01");
    let id = lab.submit("narrow", "-c 4 -t 300", "");
    let fixes = lab.await_edits(&id);
    let commands =
        ["--time 1h55m", "--time-min 1h55m"].map(|change| format!("slurmtop edit {id} {change}"));
    assert_eq!(texts(&fixes, "command"), commands);
    lab.take_fix(&commands[1]);
    lab.await_state(&id, "RUNNING");
    assert_eq!(lab.state(&wide), "PENDING");
}

#[test]
#[ignore = "needs the lab"]
fn a_shorter_limit_stands_beside_the_users_record_and_is_one_key_away() {
    let lab = Lab::own("");
    let past = lab.submit_as("alice", "train", "", "sleep 2");
    lab.await_state(&past, "COMPLETED");
    let id = lab.submit("train", "-p gpu_p5 --gres=gpu:1 -t 2-0", "");
    lab.await_field(&id, "Reason", "PartitionTimeLimit");
    let fixes = eventually(|| {
        let fixes = lab.await_edits(&id);
        if fixes.to_string().contains("your last run of train took") {
            Ok(fixes)
        } else {
            Err(fixes.to_string())
        }
    });
    assert_eq!(
        texts(&fixes, "command"),
        [format!("slurmtop edit {id} --time 20h"), format!("slurmtop cancel {id}")]
    );

    let mut terminal = Terminal::sized(&lab.slurmtop(&["--jobs", &id]), 120, 40);
    terminal.wait_for("train");
    terminal.press("\r");
    terminal.wait_for(&format!("slurmtop edit {id} --time 20h"));
    terminal.press("F");
    terminal.wait_for("Your last run of train took");
    terminal.press("F");
    terminal.wait_for("Cancel 1 job?");
    terminal.press("F");
    terminal.wait_for_line(&["train", "time", "2d", "20h"]);
    terminal.press("y");
    lab.await_state(&id, "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn only_the_owner_of_a_job_is_offered_a_fix() {
    let lab = Lab::shared();
    let fixes = |id: &str| lab.run(&["why", id, "--json"]).json()["fixes"].clone();
    let theirs = lab.submit_as("bob", "theirs", "--hold", "true");
    assert_eq!(fixes(&theirs), Value::Array(Vec::new()));
    let own = lab.submit("own", "--hold", "");
    lab.take_fix(fixes(&own)[0]["command"].as_str().unwrap());
    lab.await_state(&own, "RUNNING");
    assert_eq!(fixes(&own), Value::Array(Vec::new()));
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_ran_out_of_memory_runs_again_with_more_by_one_key() {
    let lab = Lab::own("JobAcctGatherParams=OverMemoryKill");
    let hungry = "/usr/bin/python3 -c 'import time; data = b\"x\" * 200_000_000; time.sleep(6)'";
    let id = lab.submit_as("alice", "hungry", "--mem=150M", hungry);
    lab.await_state(&id, "FAILED");
    let fixes = lab.run(&["why", &id, "--json"]).json()["fixes"].clone();
    assert_eq!(texts(&fixes, "command"), [format!("slurmtop retry {id} --mem 512M")]);

    let mut terminal = Terminal::sized(&lab.slurmtop(&["--jobs", &id]), 120, 40);
    terminal.wait_for("hungry");
    terminal.press("F");
    terminal.wait_for("Submit 1 job");
    terminal.press("y");
    terminal.wait_for("1 job submitted");
    lab.run(&["--run", "last", "--until-empty"]).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_timed_out_is_offered_no_more_time_than_it_may_have() {
    let lab = Lab::own("");
    let id = lab.submit("slow", "-t 1", "");
    lab.await_state(&id, "TIMEOUT");
    let fixes = |minutes: u32| {
        lab.admin(&["scontrol", "update", "partition=cpu_p1", &format!("maxtime={minutes}")]);
        let fixes = lab.run(&["why", &id, "--json"]).json()["fixes"].clone();
        texts(&fixes, "command").join("; ")
    };
    assert_eq!(fixes(60), format!("slurmtop retry {id} --time 5m"));
    assert_eq!(fixes(3), format!("slurmtop retry {id} --time 3m"));
    assert_eq!(fixes(1), "");
    lab.admin(&["scontrol", "create", "PartitionName=long", "Nodes=cpu01", "MaxTime=60"]);
    let moved = fixes(1);
    assert_eq!(moved, format!("slurmtop retry {id} --partition long --time 5m"));
    lab.open_gate();
    lab.take_fix(&format!("{moved} --until-empty"));
}

#[test]
#[ignore = "needs the lab"]
fn a_job_is_not_sent_where_it_cannot_have_the_nodes_that_it_names() {
    let lab = Lab::own("");
    let holder = lab.submit_as("bob", "holder", "-c 40 -t 120", "sleep 600");
    lab.await_state(&holder, "RUNNING");
    lab.admin(&["scontrol", "create", "PartitionName=both", "Nodes=cpu01,a100-1"]);
    let free = lab.submit("free", "-t 300", "");
    let bound = ["-w cpu01", "-x a100-1"].map(|nodes| lab.submit("bound", nodes, ""));
    lab.await_edits(&free);
    for id in bound {
        assert_eq!(lab.run(&["why", &id, "--json"]).json()["fixes"], Value::Array(Vec::new()));
        lab.run_line(&format!("edit {id} -p gpu_p5 --yes")).exits(2).says("would never start");
    }
}
