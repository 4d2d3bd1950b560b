//! Jobs from plain `sbatch`, once the controller has forgotten them or some of their tasks.

use serde_json::{Value, json};

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::pty::{ESCAPE, Terminal};
use crate::support::{Ran, named, texts, until};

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

    let ranked = lab.run(&["runs", &id, "--metric", "loss", "--json"]).json();
    assert_eq!(ranked["runs"][0]["ranking"]["order"], json!([2, 4, 0, 1, 3]));
    assert_eq!(ranked["runs"][0]["jobs"][2]["metrics"]["loss"], 0.3);
    lab.run(&["runs", &id])
        .prints("(array.sh): 1 running, 2 completed, 2 failed")
        .prints("By cause: 2 disk");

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
    lab.run(&["runs", &id, "--metric", "loss"]).prints("still in the queue").prints("loss=0.5");
    lab.run(&["logs"]).prints("loss=0.5").says("a later job may have left the queue");
    Ran::of(&mut lab.slurmtop_as("bob", &["why"])).exits(2).says("you have no job in the queue");

    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 160, 30);
    terminal.wait_for("array.sh");
    terminal.press("R");
    terminal.wait_for("Slurm may have forgotten failed tasks");

    // Nothing of an array can be forgotten until it is as old as `MinJobAge`.
    lab.set("MinJobAge", "300");
    let young = lab.submit("young", "--array=0-1 --hold", "");
    assert_eq!(lab.run(&["jobs", "-j", &young]).exits(0).stderr, "");
}

#[test]
#[ignore = "needs the lab"]
fn a_log_is_found_from_the_script_of_a_job_that_nobody_saw_run() {
    let lab = Lab::own(FORGETFUL);
    let script = |directives: &str| {
        format!(
            "#!/bin/sh\n#SBATCH --mem=100 {directives}\necho out; echo 'Disk quota exceeded' >&2; exit 1\n"
        )
    };
    let submit = |name: &str, directives: &str, line: &str| {
        lab.home.write(name, script(directives));
        lab.submit_script("alice", &line.replace("SCRIPT", name))
    };
    let plain = submit("plain.sh", "-o 'my %x-%j.txt' --err=%j.err", "SCRIPT -o results");
    let overridden = submit("overridden.sh", "-o unused.txt -e %j.err", "-o given-%j.txt SCRIPT");
    let edited = submit("edited.sh", "-o kept-%j.txt", "SCRIPT");
    let renamed = submit("renamed.sh", "", "SCRIPT");
    let shared = submit("shared.sh", "-o shared.txt", "SCRIPT");
    lab.admin(&["mkdir", "--mode=777", "scratch"]);
    let cleaned = submit("cleaned.sh", "-o scratch/%j.txt", "SCRIPT");
    lab.await_queue(&[]);
    if !lab.is_at_least("21.08") {
        // Without the submit line, the option that overrode the script is not known.
        lab.run(&["logs", &overridden]).exits(2).says("unused.txt is a guess");
        return;
    }
    lab.admin(&["rm", "-r", "scratch"]);
    let why = lab.run(&["why", &cleaned]).prints("scratch does not exist").prints("exit code 1");
    assert!(!why.stdout.contains("left no log"), "{}", why.stdout);
    lab.home.write("renamed.sh", script("-o shared.txt"));
    lab.admin(&["touch", "--date=+1 hour", "edited.sh", "renamed.sh", "shared.txt"]);

    for (id, name) in [
        (&plain, format!("my plain.sh-{plain}.txt")),
        (&overridden, format!("given-{overridden}.txt")),
        (&edited, format!("kept-{edited}.txt")),
        (&renamed, format!("slurm-{renamed}.out")),
    ] {
        let log = lab.run(&["logs", id, "--json"]).json();
        assert_eq!(log["path"], lab.home.path(&name).to_str().unwrap());
        assert_eq!(lab.run(&["why", id, "--json"]).json()["cause"], "disk_full", "{name}");
    }
    let why = lab.run(&["why", &shared]).prints("shared.txt was written after the job ended");
    assert!(!why.stdout.contains("quota"), "{}", why.stdout);
}

#[test]
#[ignore = "needs the lab"]
fn a_log_named_for_the_sluid_is_found_in_the_queue_and_in_accounting() {
    let lab = Lab::own(FORGETFUL);
    // Before 25.11 the two characters stay as they are.
    let id = lab.submit_as(
        "alice",
        "unique",
        "-o log-%S.txt",
        "echo said; until [ -e gate ]; do sleep 0.3; done; exit 3",
    );
    until("its log", || lab.run(&["logs", &id]).stdout == "said\n");
    lab.open_gate();
    lab.await_queue(&[]);
    assert_eq!(lab.run(&["logs", &id]).exits(0).stdout, "said\n");
    assert_eq!(lab.run(&["why", &id, "--json"]).json()["evidence"][0], "said");
    assert_eq!(lab.home.path("log-%S.txt").exists(), !lab.is_at_least("25.11"));
}

#[test]
#[ignore = "needs the lab"]
fn the_morning_after_needs_no_id_and_history_has_each_cause() {
    let lab = Lab::own(FORGETFUL);
    lab.run(&["why"]).exits(2).says("you have no job in the queue, or in the last 90 days");
    let older = lab.submit("older", "--hold", "");
    for (name, script) in [
        ("fine", "true"),
        ("silent", "exit 3"),
        ("raises", "python3 -c 'raise KeyError(1)'"),
        ("latest", "echo 'torch.OutOfMemoryError: CUDA out of memory.'; exit 1"),
    ] {
        lab.home.write(name, format!("#!/bin/sh\n#SBATCH --mem=100 -o %x.%j.txt\n{script}\n"));
        lab.submit_script("alice", name);
    }
    lab.submit_as("bob", "another's", "--mem=100", "exit 1");
    lab.await_queue(&[&older]);

    let why = lab.run(&["why", "--json"]).says("(latest), your latest").json();
    assert_eq!(why["cause"], "cuda_out_of_memory");
    // A job of `srun` has no log, so `logs` passes over it.
    Ran::of(lab.command("alice", "srun").args(["--mem=100", "true"])).exits(0);
    lab.run(&["logs"]).exits(0).prints("CUDA out of memory");
    lab.run(&["why"]).says("(true), your latest");
    lab.run(&["logs", "--name", "fine"]).exits(2).says("--paths");

    let history = lab.run(&["history", "--all", "--json"]).json();
    let causes = ["fine", "silent", "raises", "latest", "another's"]
        .map(|name| named(&history["jobs"], name)["cause"].as_str());
    assert_eq!(causes, [None, Some("exit_3"), Some("KeyError"), Some("cuda_out_of_memory"), None]);
    lab.run(&["history"]).prints("CUDA out of memory");
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 120, 30);
    terminal.wait_for("older");
    terminal.press("3");
    terminal.wait_for_line(&["raises", "FAILED", "KeyError"]);
}

/// A parent that fails, a child that Slurm removes, and one that its owner cancels.
const PIPELINE: &str = "[defaults]
mem = '100M'
[[node]]
name = 'fit'
command = 'until [ -e gate ]; do sleep 0.3; done; exit 1'
[[node]]
name = 'report'
after = ['fit']
command = 'true'
[[node]]
name = 'unwanted'
after = ['fit']
command = 'true'
";

#[test]
#[ignore = "needs the lab"]
fn a_job_that_is_skipped_in_one_place_is_skipped_in_all() {
    let lab = Lab::own("");
    lab.home.write("p.toml", PIPELINE);
    let launch = lab.run(&["pipeline", "p.toml", "--json"]).json();
    let run = launch["run"].as_str().unwrap();
    let [_, skipped, cancelled] = texts(&launch["jobs"], "id")[..] else { panic!("{launch}") };
    let wait = lab.start(&mut lab.slurmtop(&["--run", run, "--until-empty"]));
    wait.wait_for("RUNNING");
    lab.run(&["cancel", cancelled]).exits(0);
    lab.open_gate();
    let waited = wait.finish().exits(1).prints("1 failed, 1 cancelled, 1 skipped.");

    let agrees = |text: &str| {
        let states_of = |id: &str| -> Vec<&str> {
            let lines = text.lines().filter(|line| line.split(' ').take(3).any(|word| word == id));
            let words = lines.flat_map(|line| line.split(' '));
            let mut states =
                Vec::from_iter(words.filter(|word| ["SKIPPED", "CANCELLED"].contains(word)));
            states.dedup();
            states
        };
        assert_eq!(
            [states_of(skipped), states_of(cancelled)],
            [["SKIPPED"], ["CANCELLED"]],
            "{text}"
        );
    };
    agrees(&waited.stdout);
    agrees(&lab.run(&["jobs", "--run", run]).stdout);
    agrees(&lab.run(&["jobs", "--all", "--states", "all"]).stdout);
    assert_eq!(lab.listed(skipped)[0]["state"], "CANCELLED");
    for settings in ["MinJobAge=300", FORGETFUL] {
        lab.control(&format!("set {settings}"));
        if settings == FORGETFUL {
            lab.await_queue(&[]);
        }
        agrees(&lab.run(&["logs", run]).stdout);
        for command in ["runs", "why"] {
            lab.run(&[command, run]).prints("1 failed, 1 cancelled, 1 skipped");
        }
        // Accounting ties a job to its run only through the submit line, which older releases lack.
        let is_tied = settings != FORGETFUL || lab.is_at_least("21.08");
        let fate = if is_tied { "was skipped, because fit failed" } else { "was cancelled before" };
        lab.run(&["why", skipped]).prints(fate);
        lab.run(&["why", cancelled]).prints("was cancelled");
    }
    lab.run(&["runs", skipped]).prints(if lab.is_at_least("21.08") {
        "SKIPPED"
    } else {
        "CANCELLED"
    });
}
