//! Sweeps beyond a grid: tables, random draws, extension, and their results.

use std::collections::BTreeSet;

use super::lab::Lab;
use super::launch_faults::only_run;
use crate::support::Ran;

const SMALL: [&str; 8] = ["-p", "cpu_p1", "--gpus", "0", "--cpus", "1", "--mem", "50M"];

fn sweep(lab: &Lab, words: &[&str]) -> Ran {
    lab.run(&[&["sweep", "--until-empty"], &SMALL[..], words].concat())
}

#[test]
#[ignore = "needs the lab"]
fn a_random_search_grows_and_runs_each_point_once() {
    let lab = Lab::shared();
    let command = "echo {opt.lr} {seed} >>ran; printf 'step 1 loss=%s\\nstep 2 loss=9\\n' {opt.lr}";
    let search = ["--random", "opt.lr=1e-3..1:log", "--samples", "2", "--range", "seed=0..0"];
    sweep(&lab, &[&search[..], &[command]].concat()).exits(0).prints("opt.lr=");
    let run = only_run(&lab);
    lab.run_line(&format!("sweep --extend {run} --samples 1 --random-seed 5 --until-empty"))
        .exits(0);
    lab.run_line(&format!("sweep --extend {run} --range seed=0..1 --until-empty"))
        .exits(0)
        .says("leaving out 3 points that it has");
    lab.run_line(&format!("sweep --extend {run} --param seed=1")).exits(0).says("nothing to add");
    lab.run_line(&format!("sweep --extend {run} --param sed=1")).exits(2).says("\"seed\"?");
    let ran = lab.lines("ran");
    assert_eq!((ran.len(), BTreeSet::from_iter(&ran).len()), (6, 6));

    let table = lab.run(&["runs", &run, "--best", "--csv"]).exits(0).stdout;
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0].join(","), "job,opt.lr,seed,gpus,state,elapsed_seconds,loss,best_loss");
    let number = |text: &str| text.parse::<f64>().unwrap();
    for row in &rows[1..] {
        assert!(ran.contains(&format!("{} {}", row[1], row[2])), "{table}");
        assert_eq!((row[4], row[6], number(row[7])), ("COMPLETED", "9", number(row[1])));
    }
    assert!(rows.len() == 7 && rows[1..].is_sorted_by_key(|row| number(row[7])), "{table}");
    lab.run(&["runs", &run]).prints("--random-seed 5");
}

#[test]
#[ignore = "needs the lab"]
fn a_tables_values_reach_the_job_as_typed_and_a_retry_keeps_its_variables() {
    let lab = Lab::shared();
    lab.home
        .write("rows.csv", "\u{feff}py;text;note\r\n3.10;\"=$(touch no); 'a'\";x\r\n007;;y\r\n");
    let command = "[ -e mended ] || [ {py} = 007 ] || exit 3; echo {py} {text} $DATA $OTHER >>ran";
    let words =
        [&["sweep", "--until-empty", "--points", "rows.csv", "--env", "DATA", command], &SMALL[..]];
    Ran::of(lab.slurmtop(&words.concat()).env("DATA", "first").env("OTHER", "old"))
        .exits(1)
        .says("a retry would take $OTHER from");
    let run = only_run(&lab);
    lab.run(&["why", &run]).prints("(py=3.10 text=");
    lab.home.write("mended", "");
    let mut retry = lab.slurmtop(&["retry", &run, "--until-empty"]);
    Ran::of(retry.env("DATA", "second").env("OTHER", "new")).exits(0);
    assert_eq!(lab.lines("ran"), ["007  first old", "3.10 =$(touch no); 'a' first new"]);
    lab.run(&["runs", &run, "--csv"]).prints(",3.10,'=$(touch no); 'a',x,");
}

#[test]
#[ignore = "needs the lab"]
fn a_slip_is_refused_or_warned_of_before_anything_runs() {
    let lab = Lab::shared();
    lab.run_line("sweep --param lr=1,2 -- python t.py lr={lr}")
        .exits(2)
        .says("slurmtop sweep --param lr=1,2 'python t.py lr={lr}'");
    let slips = ["--dry-run", "--param", "seed=0..4", "--name", "a{seed}", "t.py {seed} {wd}"];
    sweep(&lab, &slips).exits(0).says("--range seed=0..4").says("{wd} reaches").says("jobs' name");
    assert!(!lab.home.path("slurm").exists());
}
