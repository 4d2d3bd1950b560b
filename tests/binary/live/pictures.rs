//! The dashboard's pictures, against what the jobs really did.

use super::lab::Lab;
use crate::support::pty::{ESCAPE, Terminal};
use crate::support::{eventually, until};

fn open(lab: &Lab, options: &[&str]) -> Terminal {
    let terminal =
        Terminal::sized(&lab.slurmtop(&[options, &["--interval", "1"]].concat()), 140, 40);
    terminal.wait_for("NODES A/I/O/T");
    terminal
}

fn quit(mut terminal: Terminal) {
    terminal.press("q");
    assert_eq!(terminal.exit_status(), 0);
}

#[test]
#[ignore = "needs the lab"]
fn a_dashboard_opens_with_what_ended_since_the_last_and_the_timeline_has_it_too() {
    let lab = Lab::own("MinJobAge=2");
    let id = lab.submit("overnight", "", "/usr/bin/python3 -c 'import tokenizers'");
    let child = lab.submit_as(
        "alice",
        "child",
        &format!("-d afterok:{id} --kill-on-invalid-dep=yes"),
        "true",
    );
    let first = open(&lab, &[]);
    until("the first look", || lab.home.path(".local/state/slurmtop/looked-lab").exists());
    assert!(!first.screen().contains("Since you left"));
    quit(first);
    lab.open_gate();
    lab.past_job(&id, "FAILED");
    until("the controller to forget it", || lab.admin(&["squeue", "-h", "-t", "all"]).is_empty());

    let mut command = lab.slurmtop(&["--interval", "1"]);
    let mut second = Terminal::sized(command.env("SLURMTOP_LOG", "calls"), 140, 40);
    second.wait_for_line(&["Since you left", "1 failed", "1 cancelled"]);
    second.wait_for_line(&["CA ", &child, "child · "]);
    second.wait_for_line(&["F ", &id, "overnight · ", "tokenizers"]);
    assert_eq!(lab.home.read("calls").matches("--starttime").count(), 1);
    second.press("/overnight\rR");
    // Before that, accounting has no submit line, and so a forgotten job cannot be retried.
    if lab.is_at_least("21.08") {
        second.wait_for("Submit 1 job");
        second.press("n");
        second.wait_without("Submit 1 job");
    } else {
        second.wait_for("Slurm no longer has its script");
    }
    second.press(ESCAPE);
    second.wait_without("/overnight");
    second.press(ESCAPE);
    second.wait_without("Since you left");

    let running = lab.submit_as("alice", "today", "", "sleep 600");
    let held = lab.submit_as("alice", "later", "--hold", "true");
    second.press("7");
    second.wait_for_line(&[&id, "overnight", "■"]);
    second.wait_for_line(&[&running, "today", "■│·"]);
    second.wait_for_line(&[&held, "later", "─│ "]);
    lab.await_recorded_start(&running);
    lab.admin(&["scontrol", "requeue", &running]);
    lab.await_state(&running, "PENDING");
    eventually(|| {
        second.press("r");
        let screen = second.screen();
        if screen.lines().any(|line| line.contains("today") && line.contains("■─")) {
            Ok(())
        } else {
            Err(screen)
        }
    });
    second.press("/today\rxy");
    lab.await_state(&running, "CANCELLED");
    second.wait_for_line(&[&running, "today", "CA"]);
    quit(second);
}

#[test]
#[ignore = "needs the lab"]
fn a_sweep_is_a_matrix_whose_worst_jobs_are_the_ones_marked_after_a_ranking() {
    let lab = Lab::shared();
    let script = "for n in 3 2 1; do echo loss=$((n + {a} * 10 + {b})); done; sleep 600";
    let launch = lab
        .run(&[
            "sweep",
            "--gpus",
            "0",
            "-p",
            "cpu_p1",
            "--cpus-per-task",
            "1",
            "--time",
            "10",
            "--name",
            "matrix",
            "--param",
            "a=2,3,1",
            "--param",
            "b=1,2",
            "--json",
            script,
        ])
        .exits(0);
    let array =
        launch.json()["jobs"][0]["id"].as_str().unwrap().split('_').next().unwrap().to_owned();
    lab.adopt(&array);
    let mut terminal = open(&lab, &["--name", "matrix"]);
    terminal.press("4");
    terminal.wait_for_line(&["b=1", "b=2"]);
    for (row, first, second) in
        [("a=2", "R 22", "R 23"), ("a=3", "R 32", "R 33"), ("a=1", "R 12", "R 13")]
    {
        terminal.wait_for_line(&[row, first, second]);
    }
    terminal.press("\rv");
    terminal.wait_for_line(&["b=2", "R 23", "R 33", "R 13"]);
    terminal.press("S  c");
    terminal.wait_for_line(&["1 ── 32", "a=3 b=1"]);
    terminal.wait_for_line(&["2 ── 33", "a=3 b=2"]);
    terminal.press("x");
    terminal.wait_for("Cancel 2 jobs?");
    terminal.press("y");
    lab.await_state(&format!("{array}_2"), "CANCELLED");
    lab.await_state(&format!("{array}_3"), "CANCELLED");
    assert_eq!(lab.admin(&["squeue", "-h", "-j", &array, "-t", "R"]).lines().count(), 4);
}

#[test]
#[ignore = "needs the lab"]
fn the_longest_limit_that_is_drawn_starts_now_and_a_longer_one_waits() {
    let lab = Lab::own("");
    lab.admin(&[
        "scontrol",
        "create",
        "reservation=upgrade",
        "start=now+90minutes",
        "duration=60",
        "flags=maint",
        "nodes=ALL",
        "users=root",
    ]);
    let busy = lab.submit_as("bob", "busy", "-p gpu_p5 --gpus 5", "sleep 600");
    lab.await_state(&busy, "RUNNING");
    let mut terminal = open(&lab, &[]);
    terminal.press("6");
    let screen = terminal.wait_for("The longest limit that would start now");
    let row = screen.lines().find(|line| line.contains("gpu_p5")).unwrap();
    let cells: Vec<&str> =
        row.split_whitespace().filter(|word| word.starts_with(['1', '-'])).collect();
    assert!(cells[0].starts_with("1h2") && cells[1..] == [cells[0], "-", "-"], "{row}");

    let minutes = 60 + cells[0][2..4].parse::<u32>().unwrap();
    let longer = lab.submit_as(
        "alice",
        "longer",
        &format!("-p gpu_p5 --gpus 1 -t {}", minutes + 2),
        "sleep 600",
    );
    let fitting = lab.submit_as(
        "alice",
        "fitting",
        &format!("-p gpu_p5 --gpus 2 -t {}", minutes - 1),
        "sleep 600",
    );
    lab.await_state(&fitting, "RUNNING");
    assert_eq!(lab.state(&longer), "PENDING");
}

#[test]
#[ignore = "needs the lab"]
fn a_log_opens_in_the_pager_and_the_editor_whatever_its_name_and_its_path_is_copied() {
    let lab = Lab::shared();
    let name = "paged $(touch X) 'a";
    let id = lab.submit_as("alice", name, "--output=%x.out", "echo first words; sleep 600");
    let mut command = lab.slurmtop(&["--jobs", &id]);
    command.env("PAGER", "sed -n 'w paged'").env("EDITOR", "sed -i s/first/edited/");
    let mut terminal = Terminal::sized(&command, 140, 40);
    terminal.wait_for("first words");
    terminal.press("o");
    until("the pager", || lab.home.read("paged") == "first words\n");
    terminal.wait_for("Partitions");
    terminal.press("O");
    terminal.wait_for("edited words");
    terminal.press("Y");
    terminal.wait_for(&format!("sent {} to", lab.home.path(&format!("{name}.out")).display()));
    assert!(terminal.raw().contains("\x1b]52;c;") && !lab.home.path("X").exists());
}

#[test]
#[ignore = "needs the lab"]
fn an_arrays_failures_come_first() {
    let lab = Lab::shared();
    let id = lab.submit_as("alice", "mostly-well", "--array=1-6", "test $SLURM_ARRAY_TASK_ID != 5");
    lab.run(&["--jobs", &id, "--until-empty", "--interval", "1"]).exits(1);
    lab.past_job(&format!("{id}_5"), "FAILED");
    let listed = lab.run(&["runs", &id]).exits(0).stdout;
    assert!(listed.lines().nth(2).unwrap().starts_with(&format!("{id}_5 ")), "{listed}");
    let mut terminal = open(&lab, &["--jobs", &id]);
    terminal.wait_for("1 F · 5 CD");
    terminal.press("\rj");
    terminal.wait_for_line(&["▸", &format!("{id}_5")]);
}
