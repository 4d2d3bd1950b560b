//! `edit`, `hold`, `release` and `requeue`, on jobs that plain `sbatch` sent.

use serde_json::json;

use super::lab::{Lab, NO_ACCOUNTING};
use super::launch_faults::only_run;
use crate::support::pty::Terminal;
use crate::support::{texts, until};

impl Lab {
    /// Gives some fields of each task of a job, as `squeue` has them.
    fn of_tasks(&self, id: &str, format: &str) -> Vec<String> {
        let rows = self.admin(&["squeue", "-h", "--array", "--jobs", id, "--format", format]);
        rows.lines().map(str::to_owned).collect()
    }
}

#[test]
#[ignore = "needs the lab"]
fn each_field_is_shown_changed_and_read_back() {
    let lab = Lab::shared();
    let parent = lab.submit("parent", "--hold", "");
    let id = lab.submit_as("alice", "old", "--hold -t 30 -n2 -c2 --mem-per-cpu=100", "env > env");
    let changes = format!(
        "--time 20 --time-min 10m -p debug,cpu_p1 -q Five_Jobs -A xyz@a100 --mem 300M --cpus 3 --name 'a b=c' --after {parent}"
    );
    lab.run_line(&format!("edit {id} {changes}")).exits(2).says("add --yes");
    let planned = lab.run_line(&format!("edit {id} {changes} --dry-run --json")).json();
    assert_eq!(
        planned["jobs"][0]["changes"][0],
        json!({"field": "time", "before": "30m", "asked": "20m", "after": null})
    );
    assert_eq!(lab.of_tasks(&id, "%j %l"), ["old 30:00"]);

    let done = lab.run_line(&format!("edit {id} {changes} --yes --json")).json();
    let after = ["20m", "10m", "debug,cpu_p1", "five_jobs", "xyz@a100", "300M", "3", "a b=c"];
    let mut read = texts(&done["jobs"][0]["changes"], "after");
    assert_eq!(read.pop(), Some(format!("afterok:{parent}").as_str()));
    assert_eq!((read, &done["jobs"][0]["result"]), (after.to_vec(), &json!("changed")));
    assert_eq!(lab.of_tasks(&id, "%j %l %q %a %m %C"), ["a b=c 20:00 five_jobs xyz@a100 300M 6"]);

    lab.run_line(&format!("edit {id} --dependency none --time-min none --yes"))
        .exits(0)
        .says("replaces all");
    lab.run(&["release", &id]).exits(0).prints("1 job released");
    lab.await_state(&id, "COMPLETED");
    for line in ["SLURM_CPUS_PER_TASK=3", "SLURM_MEM_PER_NODE=300"] {
        assert!(lab.home.read("env").contains(line), "{line}");
    }
    lab.run_line(&format!("edit {id} --time 1h --yes"))
        .exits(2)
        .says(&format!("`slurmtop retry {id} --again --time 1h`"));
}

#[test]
#[ignore = "needs the lab"]
fn an_edit_that_would_strand_a_job_is_refused_unless_it_is_forced() {
    let lab = Lab::shared();
    let id = lab.submit_as("alice", "kept", "--hold -c4", "srun -c 4 true");
    for (change, words) in [
        ("--mem 9T", "would never start"),
        ("--partition debug --time 1h", "debug allows 30m"),
        ("--partition debgu", "did you mean \"debug\""),
        ("--qos nobodys", "does not exist"),
        ("--time-min 1h", "below its least time"),
        ("--cpus 2", "gives srun 4 CPUs"),
        ("--max-running 2", "it is no array"),
    ] {
        lab.run_line(&format!("edit {id} {change} --yes")).exits(2).says(words);
    }
    assert_eq!(lab.of_tasks(&id, "%P %l %C"), ["cpu_p1 10:00 4"]);
    lab.run_line(&format!("edit {id} --qos nobodys --yes --force"))
        .exits(2)
        .prints("failed: Invalid qos");
    let theirs = lab.submit_as("bob", "theirs", "--hold", "true");
    lab.run_line(&format!("edit {theirs} --time 5 --yes")).exits(2).prints("1 failed");
}

#[test]
#[ignore = "needs the lab"]
fn more_time_is_given_while_a_job_waits_and_not_once_it_runs() {
    let lab = Lab::shared();
    let id = lab.submit("longer", "--hold", "");
    lab.run_line(&format!("edit {id} --time 25h05m --yes")).exits(0).says("--again --time 25h05m");
    assert_eq!(lab.of_tasks(&id, "%l"), ["1-01:05:00"]);
    lab.run(&["release", &id]).exits(0);
    lab.await_state(&id, "RUNNING");
    lab.run_line(&format!("edit {id} --time 2d --yes"))
        .exits(2)
        .says("only an administrator")
        .says(&format!("`slurmtop retry {id} --again --time 2d`"));
}

#[test]
#[ignore = "needs the lab"]
fn only_the_named_tasks_that_wait_are_changed() {
    let lab = Lab::shared();
    let id = lab.submit("tasks", "--array=1-6%1", "");
    lab.await_state(&format!("{id}_1"), "RUNNING");
    lab.run_line(&format!("edit {id} --time 8 --yes"))
        .exits(0)
        .says("_1 is left out")
        .prints("5 jobs changed");
    let raised = lab.run_line(&format!("edit {id} --max-running 2 --yes --json")).json();
    assert_eq!(
        raised["jobs"][0]["changes"],
        json!([{"field": "max-running", "before": "1", "asked": "2", "after": "2"}])
    );
    lab.await_state(&format!("{id}_2"), "RUNNING");
    lab.run_line(&format!("edit {id}_[3,5] --time 6 --yes")).exits(0).prints("2 jobs changed");
    let mut limits = lab.of_tasks(&id, "%K %l");
    limits.sort();
    assert_eq!(limits, ["1 10:00", "2 8:00", "3 6:00", "4 8:00", "5 6:00", "6 8:00"]);
    // The queue joins those tasks in one row, with the values of only some.
    let planned = lab.run_line(&format!("edit {id} --time 5 --dry-run --json")).json();
    let mut ids = texts(&planned["jobs"], "id");
    ids.sort_unstable();
    assert_eq!(ids, ["1", "2", "[3,5]", "[4,6]"].map(|tasks| format!("{id}_{tasks}")));
}

#[test]
#[ignore = "needs the lab"]
fn what_a_filter_does_to_an_edit_is_reported_without_accounting() {
    let lab = Lab::own(NO_ACCOUNTING);
    // Without accounting, later releases at times refuse a change of partition.
    let (also, shown) = if lab.is_at_least("24.11") {
        ("pn_min_memory = 123", "123M")
    } else {
        ("partition = 'gpu_p5'", "gpu_p5")
    };
    let lua = format!(
        "function slurm_job_submit() return slurm.SUCCESS end
        function slurm_job_modify(change, job)
          if change.time_limit == 60 then change.time_limit = 45; change.{also} end
          if change.time_limit == 90 then return slurm.ESLURM_ACCESS_DENIED or slurm.ERROR end
          return slurm.SUCCESS
        end"
    );
    lab.control(&format!("filter {}", lab.home.write("filter.lua", lua).display()));
    let id = lab.submit("filtered", "--hold", "");
    lab.run_line(&format!("edit {id} --time 90 --yes"))
        .exits(2)
        .says("--again --time 1h30m")
        .prints("1 failed");
    lab.run_line(&format!("edit {id} --time 1h --yes"))
        .exits(2)
        .prints("not the 1h that was asked for")
        .prints(shown)
        .prints("changed by Slurm, unasked");
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_keeps_what_was_changed_of_a_run() {
    let lab = Lab::shared();
    let parent = lab.submit("parent", "", "");
    let command = "'echo $SLURM_CPUS_PER_TASK $SLURM_JOB_PARTITION >> ran; exit 1'";
    lab.run_line(&format!(
        "submit --name first --cpus 4 --time 9 --after {parent} -- sh -c {command}"
    ))
    .exits(0);
    let run = only_run(&lab);
    lab.run_line(&format!("edit {run} --cpus 2 --partition debug --name second --yes")).exits(0);
    lab.open_gate();
    lab.run(&["--run", &run, "--until-empty"]).exits(1);
    lab.run(&["retry", &run, "--until-empty"]).exits(1);
    assert_eq!(lab.lines("ran"), ["2 debug", "2 debug"]);
}

#[test]
#[ignore = "needs the lab"]
fn hold_release_and_requeue_give_a_result_for_each_job() {
    let lab = Lab::shared();
    let running = lab.submit("thrice", "", "");
    let waiting = lab.submit("thrice", "--begin=now+1hour", "");
    lab.await_state(&running, "RUNNING");
    let results = |line: &str, status| {
        let answer = lab.run_line(&format!("{line} --json")).exits(status).json_lines().remove(0);
        texts(&answer["jobs"], "result").join(" ")
    };
    lab.run_line("hold --name thrice").exits(2).says("Hold 1 job?").says("add --yes");
    assert_eq!(results(&format!("hold {waiting} {running}"), 2), "held refused");
    lab.await_field(&waiting, "Reason", "JobHeldUser");
    assert_eq!(results(&format!("hold {waiting}"), 0), "unchanged");
    assert_eq!(results("release --name thrice --yes", 0), "released");
    assert_eq!(results(&format!("requeue {running} {waiting}"), 0), "requeued unchanged");
    lab.await_field(&running, "RestartCnt", "1");

    let array = lab.submit("tasks", "--array=1-2", "");
    until("both tasks to run", || lab.of_tasks(&array, "%T") == ["RUNNING"; 2]);
    lab.run(&["requeue", &array]).exits(2).says("Requeue 2 jobs?");
}

#[test]
#[ignore = "needs the lab"]
fn marked_rows_are_edited_after_one_confirmation() {
    let lab = Lab::shared();
    let ids = ["marked_a", "marked_b"].map(|name| lab.submit(name, "--hold", "")).join(",");
    let mut terminal = Terminal::open(&lab.slurmtop(&["--jobs", &ids]));
    terminal.wait_for("marked_b");
    terminal.press("*E");
    terminal.wait_for("edit 2 jobs");
    terminal.press("--time x\r");
    terminal.wait_for("invalid value");
    terminal.press("\x7f7\r");
    terminal.wait_for_line(&["marked_b", "time", "10m", "7m"]);
    terminal.wait_for("only an administrator");
    assert_eq!(lab.of_tasks(&ids, "%l"), ["10:00"; 2]);
    terminal.press("y");
    terminal.wait_for("2 jobs changed");
    assert_eq!(lab.of_tasks(&ids, "%l"), ["7:00"; 2]);
}

#[test]
#[ignore = "needs the lab"]
fn a_dependency_that_slurm_would_drop_or_never_meet_is_refused() {
    let lab = Lab::shared();
    let failed = lab.run_job("", "false", "FAILED");
    let parent = lab.submit("parent", "--hold", "");
    let id = lab.submit("child", &format!("-d afterok:{parent}"), "");
    let edit = |dependency: &str| lab.run(&["edit", &id, "--dependency", dependency, "--yes"]);
    edit(&format!("afterok:{parent}:9999999")).exits(2).says("no job 9999999");
    edit(&format!("afterok:{failed}")).exits(2).says("never start");
    assert_eq!(lab.of_tasks(&id, "%E"), [format!("afterok:{parent}(unfulfilled)")]);
    edit(&format!("afterok:{failed}?afterok:{parent}")).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn an_edit_promises_no_start_before_its_time_and_advises_only_on_the_task_named() {
    let lab = Lab::shared();
    let later = lab.submit("later", "--begin=now+1hour", "");
    let shown = lab.run_line(&format!("edit {later} --time 5 --dry-run")).exits(0);
    assert!(!(shown.stdout + &shown.stderr).contains("should then start"));
    let array = lab.submit("array", "--hold --array=1-3", "");
    lab.run_line(&format!("edit {array}_2 --time 20 --yes"))
        .says(&format!("retry {array}_2 --again"));
}

#[test]
#[ignore = "needs the lab"]
fn the_requeue_of_an_array_asks_though_it_has_only_one_task() {
    let lab = Lab::shared();
    let id = lab.submit("array", "--array=1", "");
    lab.await_state(&format!("{id}_1"), "RUNNING");
    lab.run(&["requeue", &id]).exits(2).says("add --yes");
}
