//! `slurmtop pipeline`, and retrying its runs.

use std::fs;

use super::lab::Lab;
use super::launch_faults::{break_second_call, only_run};
use crate::support::pty::{ENTER, Terminal};
use crate::support::{texts, until};

/// Each node notes that it ran. `left` fails until `mended` exists, and `right` waits for `gate`.
const DIAMOND: &str = r#"name = "diamond"
[defaults]
cpus = 1
mem = "100M"

[[node]]
name = "top"
command = "echo top >>ran; touch made"
outputs = ["made"]

[[node]]
name = "left"
command = "echo left >>ran; [ -e mended ]"
inputs = ["./made"]

[[node]]
name = "right"
command = "until [ -e gate ]; do sleep 0.3; done; echo right >>ran"
after = "top"

[[node]]
name = "join"
command = "echo join >>ran; grep -c right ran >joined"
after = ["left", "right"]

[[node]]
name = "last"
command = "echo last >>ran"
after = ["join"]
"#;

impl Lab {
    fn node(&self, run: &str, index: usize) -> String {
        self.run_jobs(run)[index]["id"].as_str().unwrap().to_owned()
    }

    /// The unfinished jobs of this test.
    fn queued(&self) -> usize {
        let home = self.home.path("");
        let folders = self.admin(&["squeue", "--noheader", "--format=%Z"]);
        folders.lines().filter(|folder| std::path::Path::new(folder).starts_with(&home)).count()
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_failed_side_skips_its_dependents_and_a_retry_runs_nothing_twice() {
    let lab = Lab::shared();
    lab.home.write("p.toml", DIAMOND);
    lab.open_gate();
    lab.run_line("pipeline p.toml --until-empty")
        .exits(1)
        .says("join was skipped, because left failed")
        .says("last was skipped, because join was skipped");
    assert_eq!((lab.lines("ran").join(" "), lab.queued()), ("left right top".into(), 0));
    let run = only_run(&lab);
    let jobs = lab.run_jobs(&run);
    assert_eq!((&jobs[3]["skipped"], &jobs[3]["skipped_for"]), (&true.into(), &"left".into()));
    lab.run(&["runs", &run]).prints("2 completed, 1 failed, 2 skipped").prints("SKIPPED");
    lab.run(&["why", &lab.node(&run, 3)]).prints("was skipped, because left failed");
    lab.run(&["logs", &run]).exits(0).says("the jobs that have not started have no log: 2 skipped");
    lab.home.write("mended", "");
    assert!(!lab.run(&["retry", &run, "--dry-run"]).exits(0).stderr.contains("has changed"));
    lab.home.write("p.toml", "edited");
    lab.run(&["retry", &run, "--time=7", "--until-empty"]).exits(0).says("p.toml has changed");
    assert_eq!(lab.lines("ran"), ["join", "last", "left", "left", "right", "top"]);
    let jobs = lab.run_jobs(&run);
    assert_eq!([1, 3].map(|node| jobs[node]["job"]["time_limit_seconds"].clone()), [420, 3600]);
    lab.run(&["retry", &run]).exits(0).says("nothing to retry");
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_waits_for_a_running_branch_and_not_for_a_forgotten_parent() {
    let lab = Lab::alone();
    lab.set("MinJobAge", "2");
    lab.home.write("p.toml", DIAMOND);
    let (run, launch) = lab.launch("pipeline p.toml", 0);
    let ids = texts(&launch["jobs"], "id");
    until("the controller to forget all but the running side", || {
        let known = lab.admin(&["squeue", "--noheader", "--states=all", "--format=%i"]);
        !known.lines().any(|id| [0, 1].iter().any(|&node| ids[node] == id))
    });
    // Nothing has kept their outcomes yet, so the dashboard has to ask accounting.
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 100, 30);
    terminal.wait_for("Partitions");
    terminal.press("4");
    terminal.wait_for_line(&["top", "COMPLETED"]);
    lab.home.write("mended", "");
    let (_, retry) = lab.launch(&format!("retry {run}"), 0);
    assert_eq!(texts(&retry["jobs"], "name"), ["left", "join", "last"]);
    until("the mended side", || lab.run_jobs(&run)[1]["state"] == "COMPLETED");
    assert_eq!(lab.state(&lab.node(&run, 3)), "PENDING");
    lab.open_gate();
    lab.run(&["--run", &run, "--until-empty"]).exits(0);
    assert_eq!(lab.lines("ran"), ["join", "last", "left", "left", "right", "top"]);
    assert_eq!(lab.lines("joined"), ["1"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_replaces_a_dependent_that_still_waits_for_a_failed_grid() {
    let lab = Lab::shared();
    let grid = r#"[[node]]
        name = "grid"
        command = "case {x} in a) [ -e mended ];; b) until [ -e gate ]; do sleep 0.3; done;; esac && echo {x} >>ran"
        params = { x = ["a", "b", "c"] }
        [[node]]
        name = "gather"
        command = "sort ran >>gathered"
        after = ["grid"]"#;
    lab.home.write("p.toml", grid);
    let (run, _) = lab.launch("pipeline p.toml", 0);
    until("one point to fail", || lab.run_jobs(&run)[0]["state"] == "FAILED");
    lab.home.write("mended", "");
    lab.run(&["retry", &run]).exits(0);
    until("that point to complete", || lab.run_jobs(&run)[0]["state"] == "COMPLETED");
    lab.open_gate();
    lab.run(&["--run", &run, "--until-empty"]).exits(0);
    assert_eq!((lab.home.read("gathered").as_str(), lab.queued()), ("a\nb\nc\n", 0));
}

#[test]
#[ignore = "needs the lab"]
fn a_cancelled_node_holds_its_dependents_back_from_a_retry() {
    let lab = Lab::shared();
    lab.home.write("p.toml", DIAMOND);
    let (run, _) = lab.launch("pipeline p.toml", 0);
    lab.await_state(&lab.node(&run, 1), "FAILED");
    lab.run(&["cancel", &run]).exits(0);
    lab.run(&["--run", &run, "--until-empty"]).exits(1);
    let retry =
        lab.run(&["retry", &run, "--dry-run", "--json"]).says("leaving out 2 jobs that would");
    assert_eq!(texts(&retry.json()["jobs"], "name"), ["left"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_limit_half_way_takes_everything_back() {
    let lab = Lab::alone();
    lab.home.write(
        "p.toml",
        format!("{DIAMOND}[[node]]\nname = 'sixth'\ncommand = 'echo sixth >>ran'"),
    );
    let (run, launch) = lab.launch("pipeline p.toml --qos five_jobs --until-empty", 2);
    assert!(launch["jobs"].as_array().unwrap().iter().all(|job| job["id"].is_null()));
    assert_eq!((lab.queued(), lab.home.path("ran").exists()), (0, false));
    lab.run(&["runs", &run]).prints("6 not submitted");
    lab.open_gate();
    lab.home.write("mended", "");
    lab.run(&["retry", &run, "--qos=normal", "--until-empty"]).exits(0);
    assert_eq!(lab.lines("ran"), ["join", "last", "left", "right", "sixth", "top"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_launch_killed_half_way_starts_nothing_until_a_retry_finishes_it() {
    let lab = Lab::shared();
    lab.home.write("p.toml", DIAMOND);
    lab.open_gate();
    lab.home.write("mended", "");
    break_second_call(&lab, "sbatch \"$@\"; kill -9 $PPID; exit");
    assert_eq!(lab.run_line("pipeline p.toml").status, None);
    let run = only_run(&lab);
    lab.await_field(&lab.node(&run, 0), "Reason", "JobHeldUser");
    lab.run(&["runs", &run]).prints("held until a retry");
    lab.run(&["retry", &run, "--until-empty"]).exits(0);
    assert_eq!(lab.lines("ran"), ["join", "last", "left", "right", "top"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_example_runs_in_its_own_folder_whole_or_in_part() {
    let lab = Lab::shared();
    let file = include_str!("../../../assets/pipeline/train.toml");
    lab.admin(&["install", "-d", "-o", "alice", "sub"]);
    lab.home.write("sub/train.toml", format!("\u{feff}{}", file.replace('\n', "\r\n")));
    lab.home.write("sub/steps.py", include_str!("../../../assets/pipeline/steps.py"));
    lab.run_line("pipeline sub/train.toml --from fit")
        .exits(2)
        .says("sub/train.toml:18: node \"fit\": its input \"data/points.json\" does not exist");
    lab.run_line("pipeline sub/train.toml --dry-run").exits(0).prints("longest path, at most 30m");
    lab.run_line("pipeline sub/train.toml --until-empty").exits(0);
    assert_eq!(lab.lines("sub/report.txt").last().unwrap(), "lr 0.1: slope 3.00");
    let (_, part) = lab.launch("pipeline sub/train.toml --from describe --until-empty", 0);
    assert_eq!(texts(&part["jobs"], "node"), ["describe", "report"]);
}

#[test]
#[ignore = "needs the lab"]
fn nodes_get_their_own_keys_then_the_defaults_and_a_script_keeps_its_directives() {
    let lab = Lab::shared();
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH --time=5\necho \"$1 $SLURM_JOB_NAME\" >>ran\n");
    let file = r#"defaults = { time = "9m", setup = "export SET=up", verbose = true }
        [[node]]
        name = "own script"
        script = "job.sh"
        args = ["a  b"]
        [[node]]
        name = "line"
        command = "echo $SET $NCCL_DEBUG $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE $CUDA_VISIBLE_DEVICES | tr -s 0-9, x >>ran"
        after = "own script"
        verbose = false
        gpus = 2
        partition = 'gpu_p2'"#;
    lab.home.write("p.toml", file);
    let (run, _) = lab.launch("pipeline p.toml --until-empty", 0);
    assert_eq!(lab.lines("ran"), ["a  b own script", "up x x x"]);
    let jobs = lab.run_jobs(&run);
    assert_eq!([0, 1].map(|node| jobs[node]["job"]["time_limit_seconds"].clone()), [300, 540]);
    let line = &jobs[1]["job"];
    assert_eq!([&line["cpus"], &line["gpus"], &line["memory_bytes"]], [4_u64, 2, 10 << 30]);
}

#[test]
#[ignore = "needs the lab"]
fn a_node_clears_the_default_modules_under_either_key() {
    let lab = Lab::shared();
    for (own, is_loaded) in [("", true), ("modules = []", false), ("module = []", false)] {
        let node = format!("[[node]]\nname = 'a'\ncommand = 'true'\n{own}");
        lab.home.write("p.toml", format!("defaults = {{ modules = ['torch'] }}\n{node}"));
        let plan = lab.run_line("pipeline p.toml --dry-run --json").exits(0).stdout;
        assert_eq!(plan.contains("module load torch"), is_loaded, "{own}: {plan}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn each_bad_file_gets_its_line_and_submits_nothing() {
    let lab = Lab::shared();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bad-pipelines")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let expected = text.lines().next().unwrap().strip_prefix("# ").unwrap();
        for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            lab.home.write("p.toml", text);
            lab.run_line("pipeline p.toml").exits(2).says(&format!("p.toml:{expected}"));
        }
    }
    assert!(!lab.home.path("slurm").exists());
}

#[test]
#[ignore = "needs the lab"]
fn the_dashboard_launches_a_pipeline_and_leads_to_a_nodes_log() {
    let lab = Lab::shared();
    lab.home.write("p.toml", DIAMOND.replace("[ -e mended ]", "echo no left turn; false"));
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 100, 30);
    terminal.wait_for("Partitions");
    terminal.press("n\x1b[A");
    terminal.wait_for("picks from p.toml");
    terminal.press(&format!("\x1b[C{ENTER}"));
    terminal.wait_for("Submit 5 jobs");
    terminal.press("y");
    terminal.wait_for("left failed");
    terminal.wait_for("longest path");
    terminal.press(&format!("{ENTER}jl"));
    terminal.wait_for("no left turn");
}
