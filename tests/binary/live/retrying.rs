//! `retry JOB` and `--again`, on jobs that plain `sbatch` sent.

use std::fs::File;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::lab::{Lab, NO_ACCOUNTING};
use super::launching::words;
use crate::support::pty::Terminal;
use crate::support::{Ran, texts, until};

/// The refusal where accounting keeps no submit line, as before Slurm 21.08.
const NO_SUBMIT_LINE: &str = "no longer has its script, and does not say which file it was";
/// Notes its arguments, and fails until the gate is open.
const JOB: &str = "#!/bin/sh\n#SBATCH --time=7\n#SBATCH --mem-per-cpu=50\n\
    echo \"[$1][$2]$X\" >>ran; [ -e gate ]\n";
/// Of an array, the even tasks fail until the gate is open.
const TASK: &str =
    "echo $SLURM_ARRAY_TASK_ID >>tasks; [ -e gate ] || exit $((1 - SLURM_ARRAY_TASK_ID % 2))";

impl Lab {
    fn plain_job(&self, line: &str) -> String {
        let mut command = self.command("alice", "sbatch");
        Ran::of(command.arg("--parsable").args(words(line))).exits(0).stdout.trim().to_owned()
    }

    /// Retries, and returns the id of the new job.
    fn retried(&self, line: &str) -> String {
        let launch = self.launch(&format!("retry {line}"), 0).1;
        texts(&launch["jobs"], "id")[0].split('_').next().unwrap().to_owned()
    }

    fn shown(&self, id: &str, fields: &str) -> String {
        let format: Vec<String> = fields.split(' ').map(|field| format!("{field}:0|")).collect();
        self.admin(&["squeue", "-h", "--states=all", "-j", id, "-O", &format.join(",")])
    }

    /// The ids of the jobs in this test's folder, in any of these states.
    fn ids_here(&self, states: &str) -> Vec<String> {
        let queue = self.admin(&["squeue", "-hr", "-Si", "-t", states, "--format=%i %Z"]);
        let home = self.home.path("");
        let rows = queue.lines().filter_map(|line| line.split_once(' '));
        rows.filter(|(_, folder)| home == std::path::Path::new(folder))
            .map(|(id, _)| id.into())
            .collect()
    }

    fn await_all_ended(&self) {
        until("the jobs to end", || self.ids_here("PD,R,CG").is_empty());
    }

    fn await_all_forgotten(&self) {
        until("the controller to forget the jobs", || self.ids_here("all").is_empty());
    }

    fn only_run(&self) -> Value {
        let runs = self.run(&["runs", "--json"]).json()["runs"].take();
        assert_eq!(runs.as_array().unwrap().len(), 1, "{runs:#}");
        runs[0].clone()
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_failed_job_goes_in_again_once_with_its_options_and_the_changes() {
    let lab = Lab::shared();
    lab.home.write("job.sh", JOB);
    let id = lab.plain_job(
        "-J 'my job' -p gpu_p2 --gres=gpu:2 -c3 -o same.log --export=ALL,X=7 job.sh 'a;b'",
    );
    lab.await_state(&id, "FAILED");
    lab.home.write("same.log", "the cause");
    lab.home.write("job.sh", "#!/bin/sh\necho edited >>ran\n");
    lab.open_gate();
    let ran = lab.run_line(&format!("retry {id} --time 4:00:00 --mem 8G --until-empty")).exits(0);
    ran.says("the copy that the controller kept")
        .says("job.sh has changed since")
        .says("environment of this shell")
        .says("will overwrite");
    let new = lab.ids_here("CD").remove(0);
    assert_eq!(
        lab.shown(&new, "Name Partition TimeLimit MinMemory cpus-per-task"),
        "my job|gpu_p2|4:00:00|8G|3|"
    );
    assert!(lab.shown(&new, "tres-per-node").ends_with("gpu:2|"));
    for line in [format!("retry {id}"), format!("retry {id} --again --yes")] {
        lab.run_line(&line)
            .exits(0)
            .says(&format!("retried already, as {new}, which is COMPLETED"));
    }
    // `--export` is only in the submit line, which earlier releases do not keep.
    let again = if lab.is_at_least("21.08") { "[a;b][]7" } else { "[a;b][]" };
    assert_eq!(lab.lines("ran"), [again, "[a;b][]7"]);
    lab.run_line(&format!("retry {new}")).exits(0).says("--again runs those too");
    lab.run_line(&format!("retry {new} --again --until-empty")).exits(0).says("belongs to run");
    assert_eq!(lab.lines("ran").len(), 3);
    assert_eq!(lab.only_run()["attempts"], 3);
}

#[test]
#[ignore = "needs the lab"]
fn of_several_retries_of_a_job_at_once_only_one_submits() {
    let lab = Lab::shared();
    let id = lab.run_job("", "echo ran >>ran; [ -e gate ]", "FAILED");
    lab.open_gate();
    let mut commands: Vec<_> = (0..4).map(|_| lab.slurmtop(&["retry", &id, "--yes"])).collect();
    std::thread::scope(|scope| {
        for command in &mut commands {
            scope.spawn(|| Ran::of(command));
        }
    });
    lab.await_all_ended();
    assert_eq!(lab.lines("ran").len(), 2);
    lab.only_run();
}

#[test]
#[ignore = "needs the lab"]
fn a_guess_at_the_arguments_needs_a_yes_and_never_meets_a_shell() {
    let lab = Lab::shared();
    lab.home.write("job.sh", JOB);
    let id = lab.plain_job("job.sh '$(touch hit)'");
    lab.await_state(&id, "FAILED");
    lab.run(&["retry", &id])
        .exits(2)
        .says("is a guess")
        .says("job.sh '$(touch' 'hit)'")
        .says("add --yes");
    assert_eq!(lab.ids_here("all"), [id.as_str()]);
    assert_eq!(lab.run(&["runs", "--json"]).json()["runs"], Value::Array(Vec::new()));
    lab.run(&["retry", &id, "--yes", "--until-empty"]).exits(1);
    assert_eq!(lab.lines("ran"), ["[$(touch hit)][]", "[$(touch][hit)]"]);
    assert!(!lab.home.path("hit").exists());
}

#[test]
#[ignore = "needs the lab"]
fn what_is_not_the_user_s_own_ended_batch_job_is_refused() {
    let lab = Lab::shared();
    let others = lab.submit_as("bob", "his", "--hold", "true");
    lab.run(&["retry", &others, "--again", "--yes"]).exits(2).says("belongs to bob");
    let running = lab.submit("runs", "", "");
    lab.await_state(&running, "RUNNING");
    lab.run(&["retry", &running, "--again", "--yes"]).exits(2).says("still running");
    let waiting = lab.submit("waits", "--hold", "");
    lab.run(&["retry", &waiting, "--yes"]).exits(2).says("--again");
    let step =
        Ran::of(lab.command("alice", "srun").args(["sh", "-c", "echo $SLURM_JOB_ID; exit 1"]));
    lab.run(&["retry", step.stdout.trim(), "--yes"]).exits(2).says("no batch script");
    assert_eq!(lab.ids_here("all").len(), 4);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_of_a_run_is_retried_alone_within_that_run() {
    let lab = Lab::shared();
    lab.home.write("job.sh", format!("#!/bin/sh\n#SBATCH -a 1-4\n{TASK}\n"));
    let (run, launch) = lab.launch("submit --name grid --script job.sh --until-empty", 1);
    lab.open_gate();
    let second = texts(&launch["jobs"], "id")[1].to_owned();
    lab.run(&["retry", &second, "--until-empty"]).says(&format!("belongs to run {run}"));
    assert_eq!(lab.lines("tasks"), ["1", "2", "2", "3", "4"]);
    lab.run(&["retry", "last"]).exits(2).says(&format!("is run {run}")).says("add --yes");
    lab.run(&["retry", "grid", "--yes", "--until-empty"]).exits(0);
    assert_eq!(lab.lines("tasks"), ["1", "2", "2", "3", "4", "4"]);
    lab.run(&["retry", &run, "--again", "--until-empty"]).exits(0);
    assert_eq!(lab.lines("tasks").len(), 10);
    lab.only_run();
}

#[test]
#[ignore = "needs the lab"]
fn cancelling_by_name_asks_first() {
    let lab = Lab::shared();
    let (run, _) = lab.launch("submit --name waits --directive=--hold -- true", 0);
    lab.run(&["cancel", "waits"]).exits(2).says(&format!("is run {run}")).says("add --yes");
    assert_eq!(lab.ids_here("PD").len(), 1);
    lab.run(&["cancel", "last", "--yes"]).exits(0);
    assert_eq!(lab.ids_here("CA").len(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn a_waiting_job_is_replaced_with_its_edits_and_its_dependency_and_its_dependants_are_named() {
    let lab = Lab::shared();
    let parent = lab.submit("parent", "--hold", "");
    let old =
        lab.plain_job(&format!("-t 10 --mem=100 -d afterok:{parent} --wrap 'echo ran >>ran'"));
    let child = lab.submit("child", &format!("-d afterok:{old}"), "");
    lab.admin(&[
        "scontrol",
        "update",
        &format!("job={old}"),
        "MinMemoryNode=300",
        "Partition=gpu_p2",
    ]);
    let line = format!("{old} --again --time 2:00:00");
    lab.run_line(&format!("retry {line}")).exits(2).says(&format!("job {child} depends on"));
    assert_eq!(lab.state(&old), "PENDING");
    let new = lab.retried(&format!("{line} --yes"));
    assert_eq!(lab.state(&old), "CANCELLED");
    assert_eq!(
        lab.shown(&new, "TimeLimit MinMemory Partition Dependency"),
        format!("2:00:00|300M|gpu_p2|afterok:{parent}(unfulfilled)|")
    );
    lab.run_line(&format!("retry {line} --yes")).exits(0).says("retried already");
    lab.open_gate();
    lab.admin(&["scontrol", "release", &parent]);
    lab.await_state(&new, "COMPLETED");
    assert_eq!(lab.lines("ran").len(), 1);
}

/// Has a job start just as the real `sbatch` has made the one that is to replace it.
fn start_behind_sbatch(lab: &Lab, id: &str) {
    lab.home.stand_in(
        "sbatch",
        &format!(
            "sbatch \"$@\" || exit; [ \"$1\" = --test-only ] && exit\nscontrol release {id}\n\
             until squeue -hj {id} -t R | grep -q .; do sleep 0.1; done"
        ),
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_starts_while_it_is_being_replaced_runs_on_and_the_new_one_never_does() {
    let lab = Lab::shared();
    let old = lab.submit("races", "--hold", "echo ran >>ran");
    start_behind_sbatch(&lab, &old);
    lab.run(&["retry", &old, "--again", "--yes"]).exits(2).says("may have started meanwhile");
    assert_eq!(lab.state(&old), "RUNNING");
    lab.open_gate();
    lab.await_all_ended();
    lab.run(&["retry", &old, "--cancelled", "--yes"]).exits(0).says("nothing to retry");
    assert_eq!(texts(&lab.only_run()["jobs"], "id"), [old.as_str()]);
    assert_eq!(lab.lines("ran").len(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn of_a_waiting_array_only_the_tasks_that_never_started_are_replaced() {
    let lab = Lab::shared();
    let old = lab.submit(
        "races",
        "--hold --array=1-5",
        "echo $SLURM_ARRAY_TASK_ID:$SLURM_ARRAY_JOB_ID >>ran",
    );
    start_behind_sbatch(&lab, &format!("{old}_2"));
    let new = lab.retried(&format!("{old}_[1-3] --again --yes"));
    assert_eq!(
        lab.ids_here("PD").iter().filter(|id| id.starts_with(&format!("{old}_"))).count(),
        2
    );
    lab.open_gate();
    lab.admin(&["scontrol", "release", &format!("{old}_[4-5]")]);
    lab.await_all_ended();
    let ran = [(1, &new), (2, &old), (3, &new), (4, &old), (5, &old)];
    assert_eq!(lab.lines("ran"), ran.map(|(task, id)| format!("{task}:{id}")));
    assert_eq!(texts(&lab.only_run()["jobs"], "id"), ran.map(|(task, id)| format!("{id}_{task}")));
}

#[test]
#[ignore = "needs the lab"]
fn a_replacement_that_is_killed_half_way_is_finished_without_doubling() {
    for old_runs in [false, true] {
        let lab = Lab::shared();
        let old = lab.submit_as("alice", "old", "--hold", "echo $SLURM_JOB_ID >>ran");
        lab.home.stand_in("scancel", "touch reached; while [ -e reached ]; do sleep 0.1; done");
        let running = lab.start(&mut lab.slurmtop(&["retry", &old, "--again", "--yes"]));
        until("the cancel", || lab.home.path("reached").exists());
        running.signal(Signal::SIGKILL);
        running.finish();
        for name in ["scancel", "reached"] {
            std::fs::remove_file(lab.home.path(name)).unwrap();
        }
        let new = lab.ids_here("PD").remove(1);
        if old_runs {
            lab.admin(&["scontrol", "release", &old]);
            lab.await_state(&old, "COMPLETED");
        }
        lab.run(&["retry", &old, "--again", "--yes"]).says("an earlier retry was stopped");
        lab.await_all_ended();
        assert_eq!(lab.lines("ran"), [if old_runs { old } else { new }]);
        assert_eq!(texts(&lab.only_run()["jobs"], "state"), ["COMPLETED"]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_waiting_node_is_replaced_with_the_nodes_that_wait_for_it() {
    let lab = Lab::shared();
    let parent = lab.submit("parent", "--hold", "");
    lab.home.write(
        "two.toml",
        "[[node]]\nname = 'a'\ncommand = 'echo a >>order'\n\
         [[node]]\nname = 'b'\nafter = ['a']\ncommand = 'echo b >>order'",
    );
    let (run, launch) = lab.launch(&format!("pipeline two.toml --after {parent}"), 0);
    let first = texts(&launch["jobs"], "id")[0].to_owned();
    let again = lab.launch(&format!("retry {first} --again --time 3h"), 0).1;
    let limits: Vec<String> =
        texts(&again["jobs"], "id").iter().map(|id| lab.shown(id, "TimeLimit")).collect();
    assert_eq!(limits, ["3:00:00|", "1:00:00|"]);
    lab.open_gate();
    lab.admin(&["scontrol", "release", &parent]);
    lab.run(&["--run", &run, "--until-empty"]).exits(0);
    assert_eq!(lab.home.read("order"), "a\nb\n");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_the_controller_has_forgotten_is_recovered_from_its_submit_line_and_the_disk() {
    let lab = Lab::own("MinJobAge=2");
    for name in ["job.sh", "gone.sh"] {
        lab.home.write(name, JOB);
    }
    let from_file = lab.plain_job("-c2 --hold job.sh one");
    lab.admin(&[
        "scontrol",
        "update",
        &format!("job={from_file}"),
        "TimeLimit=5",
        "MinMemoryCPU=80",
    ]);
    lab.admin(&["scontrol", "release", &from_file]);
    let gone = lab.plain_job("gone.sh");
    let command = "printf '%s\\n' \"a  'b' \\\\ é\" >>wrapped\n[ -e gate ]";
    let wrapped = lab.submit_as("alice", "wrapped", "", command);
    let array = lab.submit_as("alice", "array", "--array=1-5%2", TASK);
    let unclear = lab.plain_job("--wrap 'false -n 30' -J last");
    lab.await_all_forgotten();
    lab.open_gate();
    std::fs::remove_file(lab.home.path("gone.sh")).unwrap();
    let file = File::options().append(true).open(lab.home.path("job.sh")).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();

    lab.run(&["retry", &gone, "--yes"]).exits(2).says("no longer has its script");
    if !lab.is_at_least("21.08") {
        lab.run(&["retry", &unclear]).exits(2).says(NO_SUBMIT_LINE);
        return;
    }
    lab.run(&["retry", &unclear]).exits(2).says("--job-name=last --wrap 'false -n 30'");
    let plan = lab.run(&["retry", &from_file, "--dry-run"]).exits(0).says("newer than the job");
    plan.prints("--cpus-per-task=2").prints("--time=5").prints("#SBATCH --mem-per-cpu=80M");
    for id in [&from_file, &wrapped, &array] {
        lab.run(&["retry", id, "--until-empty"]).exits(0);
        lab.run(&["retry", id]).exits(0).says("nothing to retry");
    }
    assert_eq!(lab.lines("ran"), ["[][]", "[one][]", "[one][]"]);
    assert_eq!(lab.lines("wrapped"), ["a  'b' \\ é"; 2]);
    assert_eq!(lab.lines("tasks"), ["1", "2", "2", "3", "4", "4", "5"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_script_comes_from_accounting_where_that_keeps_it_and_history_retries_with_a_key() {
    // Earlier releases have no such setting, and do not start with it.
    if !Lab::shared().is_at_least("21.08") {
        return;
    }
    let lab = Lab::own("MinJobAge=2 AccountingStoreFlags=job_script");
    lab.home.write("job.sh", JOB);
    let id = lab.plain_job("job.sh");
    lab.await_all_forgotten();
    std::fs::remove_file(lab.home.path("job.sh")).unwrap();
    lab.open_gate();
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 160, 40);
    terminal.wait_for("History");
    terminal.press("3");
    terminal.wait_for_line(&[&id, "job.sh", "FAILED"]);
    terminal.press("R");
    terminal.wait_for("the copy that accounting kept");
    terminal.press("y");
    terminal.wait_for("1 job submitted");
    lab.run(&["--run", "last", "--until-empty"]).exits(0);
    assert_eq!(lab.lines("ran").len(), 2);
}

#[test]
#[ignore = "needs the lab"]
fn without_accounting_the_queue_gives_the_request_and_the_journal_outlasts_it() {
    let lab = Lab::own(NO_ACCOUNTING);
    let options =
        "-p gpu_p5 -n2 -c3 --gres=gpu:a100:2 --mem=300 --nice=9 -o own-%A_%a.log --array=1-4%3";
    let id = lab.submit_as("alice", "array", options, TASK);
    let lone = lab.submit_as("alice", "lone", "", "false");
    lab.await_all_ended();
    lab.open_gate();
    let new = lab.retried(&format!("{id} --time 20"));
    lab.await_all_ended();
    let fields = "Partition NumTasks cpus-per-task tres-per-node MinMemory Nice";
    assert_eq!(lab.shown(&format!("{new}_2"), fields), lab.shown(&format!("{id}_2"), fields));
    assert_eq!(lab.shown(&format!("{new}_2"), "TimeLimit"), "20:00|");
    assert!(lab.home.path(&format!("own-{new}_4.log")).exists());
    lab.only_run();
    lab.set("MinJobAge", "2");
    lab.await_all_forgotten();
    lab.run(&["retry", &id, "--yes"]).exits(0).says("retried already");
    lab.run(&["retry", &lone, "--yes"]).exits(2).says("accounting");
    assert_eq!(lab.lines("tasks"), ["1", "2", "2", "3", "4", "4"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_task_that_goes_in_again_knows_the_extent_of_its_whole_array() {
    let lab = Lab::shared();
    let task = "srun printenv SLURM_ARRAY_TASK_COUNT SLURM_ARRAY_TASK_MIN SLURM_ARRAY_TASK_MAX \
        SLURM_ARRAY_TASK_STEP | xargs >>extents; [ -e gate -o $SLURM_ARRAY_TASK_ID != 4 ]";
    let id = lab.submit_as("alice", "shards", "--array=2-6:2", task);
    lab.await_all_ended();
    lab.open_gate();
    lab.run(&["retry", &id, "--until-empty"]).exits(0);
    assert_eq!(lab.lines("extents"), ["3 2 6 2"; 4]);
}

#[test]
#[ignore = "needs the lab"]
fn tasks_that_differ_are_not_made_alike_without_a_yes() {
    let lab = Lab::shared();
    let parent = lab.submit("parent", "--hold", "");
    for (change, what) in
        [("--mem 300M".into(), "memory"), (format!("--after {parent}"), "dependencies")]
    {
        let id = lab.submit("array", "--begin=now+1hour --array=0-3", "");
        lab.run_line(&format!("edit {id}_2 {change} --yes")).exits(0);
        lab.run(&["retry", &id, "--again"]).exits(2).says(&format!("differ in their {what}"));
    }
    let alike = lab.submit("array", "--begin=now+1hour --array=0-3%2", "");
    lab.run_line(&format!("retry {alike}_[0-1] --again")).exits(0).says("no more than 2 run");
}

#[test]
#[ignore = "needs the lab"]
fn a_script_that_a_comment_names_is_not_taken_for_the_one_that_ran() {
    let lab = Lab::own("MinJobAge=2 AccountingStoreFlags=");
    lab.home.write("job.sh", JOB);
    lab.home.write("other.sh", "#!/bin/sh\necho other >>ran\n");
    let ids = ["", "-J named "]
        .map(|name| lab.plain_job(&format!("{name}--comment 'see other.sh' job.sh")));
    let exporting = Ran::of(
        lab.command("alice", "sbatch").env("X", "7").args(words("--parsable --export=X job.sh")),
    );
    lab.await_all_forgotten();
    if !lab.is_at_least("21.08") {
        lab.run(&["retry", &ids[0], "--yes"]).exits(2).says(NO_SUBMIT_LINE);
        return;
    }
    lab.run(&["retry", &ids[0]]).exits(2).says("'--comment=see other.sh' job.sh");
    lab.run(&["retry", &ids[1]]).exits(2).says("is a guess");
    lab.run(&["retry", exporting.stdout.trim()]).exits(2).says("takes X from the shell");

    lab.open_gate();
    lab.run(&["retry", &ids[0], "--yes", "--until-empty"]).exits(0);
    assert_eq!(lab.lines("ran"), ["[][]", "[][]", "[][]", "[][]7"]);
    lab.control("stop slurmdbd");
    lab.run(&["retry", &ids[0], "--yes"]).exits(0).says("retried already");
}
