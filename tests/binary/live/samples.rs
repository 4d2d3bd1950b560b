//! Pipelines that run once for each row of a set, and `--missing`.

use std::collections::BTreeSet;

use super::lab::Lab;
use super::launch_faults::only_run;
use crate::support::pty::{ENTER, Terminal};
use crate::support::until;

/// A sample fails, with its output half written, while `bad-NAME` exists. It waits while `slow-NAME` does.
const STEPS: &str = r#"[defaults]
cpus = 1
mem = "50M"
partition = "cpu_p1"

[sets]
samples = { glob = "raw/{sample}.fq" }

[[node]]
name = "align"
for_each = "samples"
command = """
while [ -e slow-{sample} ]; do sleep 1; done
touch {sample}.bam; [ ! -e bad-{sample} ] && echo align {sample} >>ran"""
inputs = ["raw/{sample}.fq"]
outputs = ["{sample}.bam"]

[[node]]
name = "sort"
for_each = "samples"
command = "touch {sample}.sorted; echo sort {sample} >>ran"
inputs = ["{sample}.bam"]
outputs = ["{sample}.sorted"]

[[node]]
name = "call"
for_each = "samples"
command = "touch {sample}.vcf; echo call {sample} >>ran"
after = "sort"
outputs = ["{sample}.vcf"]

[[node]]
name = "merge"
command = "ls *.vcf >merged; echo merge $(wc -l <merged) >>ran"
inputs = ["{sample}.vcf"]
outputs = ["merged"]
"#;

fn add_samples(lab: &Lab, numbers: std::ops::Range<u32>) {
    lab.home.write("p.toml", STEPS);
    for number in numbers {
        lab.home.write(&format!("raw/s{number:02}.fq"), "");
    }
}

fn count(lab: &Lab, step: &str) -> usize {
    let ran = std::fs::read_to_string(lab.home.path("ran")).unwrap_or_default();
    ran.lines().filter(|line| line.starts_with(step)).count()
}

fn planned(lab: &Lab) -> usize {
    let plan = lab.run_line("pipeline p.toml --missing --dry-run --json").exits(0).json();
    plan["jobs"].as_array().unwrap().len()
}

fn assert_nothing_ran_twice(lab: &Lab, jobs: usize) {
    let ran = lab.lines("ran");
    assert_eq!((ran.len(), BTreeSet::from_iter(&ran).len()), (jobs, jobs), "{ran:?}");
}

#[test]
#[ignore = "needs the lab"]
fn thirty_samples_with_a_failure_a_retry_and_two_more_run_nothing_twice() {
    let lab = Lab::shared();
    add_samples(&lab, 0..30);
    let bad = lab.home.write("bad-s17", "");
    // By itself, Slurm would look at only ten waiting rows of an array.
    let slow: Vec<_> = (0..11).map(|row| lab.home.write(&format!("slow-s{row:02}"), "")).collect();
    lab.run_line("pipeline p.toml").exits(0);
    let run = only_run(&lab);
    until("the rows that nothing holds up", || count(&lab, "call") == 18);
    assert_eq!(planned(&lab), 4);

    let mut dashboard = Terminal::sized(&lab.slurmtop(&[]), 120, 40);
    dashboard.press("4");
    dashboard.wait_for_line(&["align", "11 running", "1 failed"]);
    dashboard.press(ENTER);
    dashboard.wait_for("18 of 30: align sample=s17");
    drop(dashboard);

    std::fs::remove_file(bad).unwrap();
    let retried = lab.run(&["retry", &run, "--json"]).exits(0).json();
    assert_eq!(retried["jobs"].as_array().unwrap().len(), 4);
    until("the retried row", || count(&lab, "call") == 19);
    assert_eq!(count(&lab, "merge"), 0);

    add_samples(&lab, 30..32);
    assert_eq!(planned(&lab), 7);
    let mut command = lab.slurmtop(&["pipeline", "p.toml", "--missing", "--until-empty"]);
    let more = lab.start(&mut command);
    until("the new rows", || count(&lab, "call") == 21);
    slow.iter().try_for_each(std::fs::remove_file).unwrap();
    more.finish().exits(0);
    assert_eq!((count(&lab, "merge 32"), planned(&lab)), (2, 0));
    let steps = lab.lines("ran").into_iter().filter(|line| !line.starts_with("merge"));
    assert_eq!((steps.collect::<BTreeSet<_>>().len(), count(&lab, "")), (96, 98));
}

#[test]
#[ignore = "needs the lab"]
fn what_a_failed_job_left_is_made_again_and_an_absent_output_is_named() {
    let lab = Lab::shared();
    add_samples(&lab, 0..2);
    let bad = lab.home.write("bad-s01", "");
    lab.run_line("pipeline p.toml --missing --until-empty")
        .exits(1)
        .says("sort was skipped for 1 of its 2 rows, because align failed");
    assert!(lab.home.path("s01.bam").exists());
    let first = only_run(&lab);
    std::fs::remove_file(bad).unwrap();
    lab.home.write("p.toml", STEPS.replace("[\"merged\"]", "[\"merged\", \"report\"]"));
    lab.run_line("pipeline p.toml --missing --until-empty")
        .exits(0)
        .says("merge completed, but its output report does not exist");
    lab.run(&["retry", &first]).exits(2).says("has done the work of 4 jobs since");
    assert_nothing_ran_twice(&lab, 7);
    lab.home.write("report", "");
    lab.run_line("pipeline p.toml --missing").exits(0).says("there is nothing to run");
}

#[test]
#[ignore = "needs the lab"]
fn the_example_runs() {
    let lab = Lab::shared();
    lab.home.write("pipeline.toml", include_str!("../../../assets/samples/pipeline.toml"));
    lab.home.write("samples.csv", include_str!("../../../assets/samples/samples.csv"));
    lab.run_line("pipeline pipeline.toml --until-empty").exits(0);
    assert_eq!(lab.lines("report.txt"), ["liver 19", "lung 271", "skin 1"]);
}
