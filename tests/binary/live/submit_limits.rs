//! A cluster that is full, and a user who may submit nothing.

use super::lab::{Lab, NO_ACCOUNTING};
use super::launching::words;
use crate::support::until;

fn grid(points: u32) -> String {
    let values: Vec<String> = (0..points).map(|value| value.to_string()).collect();
    format!("sweep --gpus 0 --directive=--hold --param n={} 'true {{n}}'", values.join(","))
}

fn queued(lab: &Lab) -> usize {
    lab.admin(&["squeue", "--noheader", "--array"]).lines().count()
}

#[test]
#[ignore = "needs the lab"]
fn a_grid_that_is_too_large_for_the_cluster_leaves_places_for_others() {
    let lab = Lab::own(&format!("{NO_ACCOUNTING} MaxJobCount=40"));
    lab.submit_as("bob", "first", "--hold --array=1-6", "true");
    lab.run_line(&grid(40)).exits(2).says("30 of 40 jobs went in").says("at most 40 jobs");
    assert_eq!(queued(&lab), 36);
    lab.submit_as("bob", "second", "--hold", "true");
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH --array=1-50\ntrue\n");
    lab.run_line("submit --script job.sh --until-empty").exits(2).says("can never fit");
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_that_is_full_of_hidden_jobs_is_said_to_be_before_sbatch_gives_up() {
    let lab = Lab::own(&format!("{NO_ACCOUNTING} MaxJobCount=40 PrivateData=jobs"));
    lab.submit_as("bob", "first", "--hold --array=1-35", "true");
    // This line is reached only if sbatch is left to try for its two minutes.
    lab.home.stand_in("sbatch", "sbatch \"$@\" && exit; touch gave-up; exit 1");
    lab.run_line(&grid(10)).exits(2).says("a submit limit is reached (MaxJobCount");
    assert!(!lab.home.path("gave-up").exists());
    assert_eq!(queued(&lab), 35);
}

#[test]
#[ignore = "needs the lab"]
fn a_wait_with_no_job_to_make_room_does_not_keep_calling_sbatch() {
    let lab = Lab::own("");
    lab.limit("user alice", "MaxSubmitJobs", "0");
    lab.home.stand_in(
        "sbatch",
        "case $* in *--test-only*) ;; *) echo >> calls;; esac; exec sbatch \"$@\"",
    );
    lab.home.stand_in("squeue", "echo >> polls; exec squeue \"$@\"");
    lab.run_line("sweep --gpus 0 --until-empty true").exits(2).says("allows 0 queued jobs");
    lab.home.write("polls", "");
    let line = "sweep --gpus 0 --force --until-empty true";
    let launch = lab.start(lab.slurmtop(&[]).args(words(line)));
    launch.wait_for("a submit limit is reached");
    until("many polls", || lab.home.read("polls").len() > 12);
    assert!(lab.home.read("calls").len() <= 2, "{} calls", lab.home.read("calls").len());
}
