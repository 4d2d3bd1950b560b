//! A job that is not found may still exist, or have run. Stand-ins wrap the real `sbatch` to inject faults.

use std::fs;

use super::identity::first_id;
use super::lab::{Lab, NO_ACCOUNTING};
use super::launch_faults::{break_second_call, only_run};
use super::launching::words;
use crate::support::{Ran, texts, until};

const SWEEP: &str = "sweep --gpus 0 'echo a >> ran' 'echo b >> ran'";
const PIPELINE: &str = "[[node]]\nname = 'a'\ncommand = 'echo a >> ran'\n[[node]]\nname = 'b'\ncommand = 'echo b >> ran'\nafter = 'a'";
const KILLED_AFTER: &str = "sbatch \"$@\" >/dev/null; kill -9 $PPID; exit";
const REPLACE_COMMENT: &str =
    "function slurm_job_submit(job) job.comment = 'site'; return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end";

#[test]
#[ignore = "needs the lab"]
fn a_job_whose_comment_the_site_replaced_is_found_by_its_script() {
    let lab = Lab::own("");
    lab.control(&format!("filter {}", lab.home.write("filter.lua", REPLACE_COMMENT).display()));
    lab.home.write("p.toml", PIPELINE);
    break_second_call(&lab, KILLED_AFTER);
    lab.run(&["pipeline", "p.toml"]);
    assert_eq!(lab.admin(&["squeue", "--noheader", "--format=%k"]), "site\nsite");
    lab.run(&["retry", &only_run(&lab), "--until-empty"]).exits(0).prints("2 completed");
    assert_eq!(
        lab.admin(&["squeue", "--noheader", "--states=all", "--format=%T"]),
        "COMPLETED\nCOMPLETED"
    );
    assert_eq!(lab.home.read("ran"), "a\nb\n");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_ran_and_was_forgotten_is_not_sent_again() {
    let lab = Lab::own(&format!("{NO_ACCOUNTING} MinJobAge=2"));
    break_second_call(&lab, KILLED_AFTER);
    lab.run_line(SWEEP);
    lab.home.write("calls", "\n");
    lab.home.write("job.sh", "#!/bin/sh\necho c >> ran\n");
    lab.run_line("submit --script job.sh");
    until("the controller to forget them", || {
        lab.admin(&["squeue", "--noheader", "--states=all"]).is_empty()
    });
    assert_eq!(lab.lines("ran"), ["a", "b", "c"]);
    // An earlier look could have seen the jobs end, and kept that.
    let listed = lab.run(&["runs", "--json"]).json();
    let [script, sweep] = [0, 1].map(|index| texts(&listed["runs"], "run")[index].to_owned());

    let first: u32 = first_id(&lab).parse().unwrap();
    assert_eq!(texts(&lab.run_jobs(&sweep), "id"), [first, first + 1].map(|id| id.to_string()));
    for run in [&sweep, &script] {
        lab.run(&["retry", run]).says("whose outcome is unknown; --unknown takes them too");
    }
    assert_eq!(lab.admin(&["squeue", "--noheader", "--states=all"]), "");
    // Otherwise the controller may forget the new job too, before the wait has seen how it ended.
    lab.set("MinJobAge", "300");
    lab.run(&["retry", &script, "--unknown", "--until-empty"]).exits(0);
    assert_eq!(lab.lines("ran"), ["a", "b", "c", "c"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_turns_up_after_its_retry_does_not_run() {
    let lab = Lab::shared();
    // The request is on its way, as from another login node or in a frozen controller's backlog.
    break_second_call(&lab, "printf '%s\\0' \"$@\" > late; kill -9 $PPID; exit");
    lab.run_line(SWEEP);
    lab.run(&["retry", &only_run(&lab), "--until-empty"]).exits(0).prints("2 completed");
    let late = Ran::of(lab.command("alice", "xargs").args(["-0", "-a", "late", "/usr/bin/sbatch"]));
    lab.await_state(late.exits(0).stdout.trim(), "FAILED");
    assert_eq!(lab.lines("ran"), ["a", "b"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_reset_connection_is_no_refusal() {
    let lab = Lab::shared();
    break_second_call(
        &lab,
        "sbatch \"$@\" >/dev/null; echo 'sbatch: error: Batch job submission failed: Connection reset by peer' >&2; exit 1",
    );
    lab.run_line(&format!("{SWEEP} --until-empty")).exits(0).prints("2 completed");
    assert_eq!(lab.lines("ran"), ["a", "b"]);
}

#[test]
#[ignore = "needs the lab"]
fn what_sbatch_plainly_refuses_reads_as_refused() {
    for (option, words) in [
        ("--time=x", "Invalid --time specification"),
        ("--no-such", "unrecognized option"),
        ("--qos=none", "Invalid qos"),
    ] {
        let lab = Lab::shared();
        break_second_call(
            &lab,
            &format!("for last; do [ -f \"$last\" ] && exec sbatch {option} \"$last\"; done"),
        );
        let ran = lab.run_line(SWEEP).exits(2).says(words);
        assert!(!ran.stderr.contains("no clear answer"), "{}", ran.stderr);
        assert_eq!(lab.run_jobs(&only_run(&lab))[1]["submitted"], false);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_pipeline_that_a_full_disk_withdrew_is_sent_again() {
    let lab = Lab::shared();
    lab.home.write("p.toml", PIPELINE);
    // A limit on the size of files stands in for a full disk.
    break_second_call(
        &lab,
        "prlimit --pid $PPID --fsize=$(cat .local/state/slurmtop/runs/*/attempt-1.jsonl | wc -c)",
    );
    let mut command = lab.command("alice", "sh");
    command
        .args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"])
        .arg(lab.binary())
        .args(words("pipeline p.toml"));
    Ran::of(&mut command).exits(2).says("nothing has run");
    assert!(!fs::exists(lab.home.path("ran")).unwrap());
    lab.run(&["retry", &only_run(&lab), "--until-empty"]).exits(0).prints("2 completed");
    assert_eq!(lab.home.read("ran"), "a\nb\n");
}
