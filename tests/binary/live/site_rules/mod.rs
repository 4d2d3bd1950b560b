//! Rules that production sites have and the plain lab lacks. Each answer is checked against what
//! Slurm then does with the same request. `tests/judge` does that for sites drawn at random.

mod budgets;
mod launches;
mod reservations;
mod sizes;
mod waits;

use serde_json::Value;

use super::lab::Lab;
use crate::support::eventually;

const SAFE: &str = "AccountingStorageEnforce=associations,limits,qos,safe";

impl Lab {
    /// Runs a line as the administrator of a lab of the test's own, which needs no undoing.
    fn root(&self, line: &str) -> String {
        self.admin(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// Changes accounting, and waits until the controller shows `text` among its limits.
    fn account(&self, change: &str, text: &str) {
        self.root(&format!("sacctmgr -i {change}"));
        eventually(|| {
            let shown = self.root("scontrol --oneliner show assoc_mgr");
            if shown.contains(text) { Ok(()) } else { Err(format!("{text} in {shown}")) }
        });
    }

    /// The row of `free` for the one partition that the options name.
    fn free(&self, options: &str) -> Value {
        self.run_line(&format!("free --json {options}")).json()["partitions"][0].clone()
    }

    fn sleeper(&self, user: &str, options: &str) -> String {
        self.submit_as(user, "sleeper", options, "sleep 600")
    }

    fn running(&self, user: &str, options: &str) -> String {
        let id = self.sleeper(user, options);
        self.await_state(&id, "RUNNING");
        id
    }

    /// Submits a job as alice, and waits until Slurm's reason for holding it up has these words.
    fn held_up(&self, options: &str, reason: &str) -> String {
        let id = self.sleeper("alice", options);
        eventually(|| {
            let seen = self.root(&format!("squeue --noheader --jobs {id} --Format Reason:0"));
            if seen.contains(reason) { Ok(()) } else { Err(format!("{reason}, not {seen}")) }
        });
        id
    }

    fn why(&self, id: &str) -> Value {
        self.run_line(&format!("why --json {id}")).json()
    }

    /// Runs the command that `why` advises, as the job's owner.
    fn follow_advice(&self, why: &Value) {
        let command = why["advice"].as_str().unwrap().split('`').nth(1).unwrap();
        self.take_fix(command);
    }
}

#[track_caller]
fn assert_has(text: &Value, words: &[&str]) {
    for word in words {
        assert!(text.as_str().unwrap().contains(word), "no {word:?} in {text}");
    }
}
