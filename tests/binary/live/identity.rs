//! An id is not an identity: the controller gives ids out again, and a federation moves jobs.

use super::lab::{Lab, NO_ACCOUNTING};
use super::launch_faults::only_run;
use super::launching::words;
use crate::support::{Ran, texts, until};

const GATED: &str = "until [ -e gate ]; do sleep 0.2; done";

fn states(lab: &Lab, run: &str) -> String {
    texts(&lab.run_jobs(run), "state").join(" ")
}

/// The id of a launch's first job on a new cluster, since its trial with `--test-only` takes one too.
pub fn first_id(lab: &Lab) -> &'static str {
    if lab.is_at_least("21.08") { "2" } else { "3" }
}

fn skip_to_first_id(lab: &Lab) {
    lab.submit_as("bob", "filler", "--hold", "true");
}

/// The record of a short job has no owner for its first few seconds.
fn on_record(lab: &Lab) -> String {
    lab.admin(&[
        "sacct",
        "-nXP",
        "--duplicates",
        "--user=alice",
        "--jobs",
        first_id(lab),
        "--format=state",
    ])
}

/// Makes the jobs of the calls before the `call`th wait in the queue, and that call wait for the file `resumed`.
fn pause_at_call(lab: &Lab, call: u32) {
    let script = format!(
        "case $* in *--test-only*) exec sbatch \"$@\";; esac\necho >> calls\n\
         [ $(wc -l < calls) -lt {call} ] && exec sbatch --hold \"$@\"\n\
         touch paused; until [ -e resumed ]; do sleep 0.1; done; exec sbatch \"$@\""
    );
    lab.home.stand_in("sbatch", &script);
}

/// Leaves the controller as a crash does: with the jobs that it had last saved.
struct SavedState<'a>(&'a Lab);

impl<'a> SavedState<'a> {
    fn of(lab: &'a Lab) -> Self {
        let saved = Self(lab);
        saved.copy("state/job_state", "saved");
        saved
    }

    fn restore(&self) {
        self.copy("saved", "state/job_state");
    }

    fn copy(&self, from: &str, to: &str) {
        let path = |name| self.0.conf().with_file_name(name);
        self.0.control("stop slurmctld");
        std::fs::copy(path(from), path(to)).unwrap();
        self.0.control("start slurmctld");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_gets_a_finished_runs_id_is_left_alone() {
    for settings in ["", NO_ACCOUNTING] {
        let lab = Lab::own(settings);
        let (run, launch) =
            lab.launch("sweep --gpus 0 --name twin --until-empty 'echo a >> ran'", 0);
        lab.control("forget");
        skip_to_first_id(&lab);
        let twin = lab.submit("twin", "", "exit 3");
        assert_eq!(texts(&launch["jobs"], "id"), [twin.as_str()]);
        lab.await_state(&twin, "RUNNING");

        lab.run(&["cancel", &run]).exits(0).says("nothing was cancelled");
        assert_eq!(
            lab.run(&["jobs", "--run", &run, "--json"]).json()["jobs"],
            serde_json::json!([])
        );
        lab.run(&["--run", &run, "--until-empty"]).exits(0).prints("1 completed");
        assert_eq!(lab.state(&twin), "RUNNING");

        lab.open_gate();
        lab.await_state(&twin, "FAILED");
        assert_eq!(states(&lab, &run), "COMPLETED");
        lab.run(&["retry", &run]).exits(0).says("there is nothing to retry");
        lab.run(&["why", &twin]).exits(0).prints("3");
        assert_eq!(lab.lines("ran"), ["a"]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_run_that_kept_no_outcome_finds_its_own_record_among_those_of_its_id() {
    let lab = Lab::own("");
    let (run, _) = lab.launch("sweep --gpus 0 --name twin true", 0);
    until("the record", || on_record(&lab) == "COMPLETED");
    lab.control("forget");
    skip_to_first_id(&lab);
    lab.submit_as("alice", "twin", "", "exit 3");
    until("the second record", || on_record(&lab) == "COMPLETED\nFAILED");
    assert_eq!(states(&lab, &run), "COMPLETED");
}

#[test]
#[ignore = "needs the lab"]
fn jobs_that_a_crash_loses_in_mid_sweep_read_as_lost_and_are_sent_again() {
    let lab = Lab::own("");
    let saved = SavedState::of(&lab);
    pause_at_call(&lab, 3);
    let line = "sweep --gpus 0 --until-empty 'echo a >> ran' 'echo b >> ran' 'echo c >> ran' 'echo d >> ran'";
    let launch = lab.start(lab.slurmtop(&[]).args(words(line)));
    until("the third call", || lab.home.path("paused").exists());
    saved.restore();
    lab.home.write("resumed", "");
    launch
        .finish()
        .exits(1)
        .says(&format!("given out the id {} again", first_id(&lab)))
        .prints("2 completed, 2 lost");

    let run = only_run(&lab);
    assert_eq!(states(&lab, &run), "LOST LOST COMPLETED COMPLETED");
    lab.run(&["why", &run]).exits(0).prints("without ever starting");
    lab.run(&["retry", &run, "--until-empty"]).exits(0).prints("4 completed");
    assert_eq!(lab.lines("ran"), ["a", "b", "c", "d"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_tasks_of_a_lost_array_are_not_taken_for_cancelled() {
    let lab = Lab::own("");
    let saved = SavedState::of(&lab);
    pause_at_call(&lab, 3);
    let (run, _) = lab.launch("sweep --gpus 0 --param n=1,2 'echo {n} >> ran'", 0);
    until("the record", || on_record(&lab) == "PENDING");
    saved.restore();
    assert_eq!(states(&lab, &run), "LOST LOST");
    // Starting with no state at all, the controller has accounting cancel what it had.
    lab.run(&["retry", &run]).exits(0);
    until("the second record", || on_record(&lab) == "PENDING\nPENDING");
    lab.control("forget");
    // Slurm 26.05 leaves them pending on record.
    until("the write-off", || lab.is_at_least("23.02") || !on_record(&lab).contains("PENDING"));
    assert_eq!(states(&lab, &run), "LOST LOST");
    lab.home.write("resumed", "");
    lab.run(&["retry", &run, "--until-empty"]).exits(0).prints("2 completed");
    assert_eq!(lab.lines("ran"), ["1", "2"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_pipeline_whose_root_is_lost_as_it_goes_in_runs_nothing() {
    let lab = Lab::own(NO_ACCOUNTING);
    let saved = SavedState::of(&lab);
    pause_at_call(&lab, 2);
    lab.home.write("p.toml", "[[node]]\nname = 'a'\ncommand = 'echo a >> ran'\n[[node]]\nname = 'b'\ncommand = 'echo b >> ran'\nafter = 'a'");
    let launch = lab.start(&mut lab.slurmtop(&["pipeline", "p.toml"]));
    until("the second call", || lab.home.path("paused").exists());
    saved.restore();
    std::fs::remove_file(lab.home.path("sbatch")).unwrap();
    skip_to_first_id(&lab);
    let stranger = lab.submit("a", "--hold", "");
    lab.home.write("resumed", "");
    launch.finish().exits(2).says(&format!("Slurm has lost job {}", first_id(&lab)));
    lab.await_field(&stranger, "Reason", "JobHeldUser");
    lab.run(&["retry", &only_run(&lab), "--until-empty"]).exits(0).prints("2 completed");
    assert_eq!(lab.home.read("ran"), "a\nb\n");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_a_crash_brings_back_without_its_script_is_not_taken_for_failed() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH --hold\necho a >> ran\n");
    let (run, _) = lab.launch("submit --script job.sh", 0);
    let saved = SavedState::of(&lab);
    lab.admin(&["scontrol", "release", first_id(&lab)]);
    lab.await_state(first_id(&lab), "COMPLETED");
    // The controller does this when it forgets the job.
    std::fs::remove_dir_all(
        lab.conf().with_file_name(format!("state/hash.{0}/job.{0}", first_id(&lab))),
    )
    .unwrap();
    saved.restore();
    assert_eq!(lab.state(first_id(&lab)), "FAILED");
    lab.run(&["--run", &run, "--until-empty"]).exits(3);
    lab.run(&["retry", &run]).says("whose outcome is unknown");
    assert_eq!(lab.lines("ran"), ["a"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_release_that_a_restart_undid_is_made_again_by_a_retry() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.home.write("p.toml", "[[node]]\nname = 'a'\ncommand = 'echo a >> ran'");
    // A launch in the second in which the controller started counts as one from before.
    let started = chrono::Utc::now().timestamp();
    until("the next second", || chrono::Utc::now().timestamp() > started);
    // The release is reported done, and is not in the state that the controller saves.
    lab.home.stand_in("scontrol", "[ $1 = release ] || exec scontrol \"$@\"");
    let (run, _) = lab.launch("pipeline p.toml", 0);
    std::fs::remove_file(lab.home.path("scontrol")).unwrap();
    lab.run(&["retry", &run]).exits(0).says("there is nothing to retry");
    lab.control("stop slurmctld");
    lab.control("start slurmctld");
    lab.run(&["runs", &run]).exits(0).prints("held until a retry");
    lab.run(&["retry", &run, "--until-empty"]).exits(0).prints("1 completed");
}

#[test]
#[ignore = "needs the lab"]
fn a_wait_for_a_run_takes_in_what_a_retry_adds_meanwhile() {
    let lab = Lab::shared();
    let (run, launch) = lab.launch(
        &format!("sweep --gpus 0 '{GATED}' 'mkdir first && exit 1; {GATED}; echo b >> ran'"),
        0,
    );
    lab.await_state(texts(&launch["jobs"], "id")[1], "FAILED");
    let wait = lab.start(&mut lab.slurmtop(&["--run", &run, "--until-empty"]));
    wait.wait_for("FAILED");
    lab.run(&["retry", &run]).exits(0);
    lab.open_gate();
    wait.finish().exits(0).prints("2 completed");
    assert_eq!(lab.lines("ran"), ["b"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_wait_for_an_id_does_not_pass_to_the_next_job_that_gets_it() {
    let lab = Lab::own(NO_ACCOUNTING);
    let id = lab.submit("twin", "--hold", "");
    let wait = lab.start(&mut lab.slurmtop(&["--jobs", &id, "--until-empty"]));
    wait.wait_for("PENDING");
    wait.signal(nix::sys::signal::Signal::SIGSTOP);
    lab.control("forget");
    assert_eq!(lab.run_job("-J twin", "true", "COMPLETED"), id);
    wait.signal(nix::sys::signal::Signal::SIGCONT);
    wait.finish().exits(3).prints("1 unknown");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_is_followed_to_the_cluster_of_its_federation_that_runs_it() {
    let lab = Lab::own("");
    lab.control("federate");
    lab.admin(&["scontrol", "update", "nodename=cpu01", "state=drain", "reason=test"]);
    let [(kept, _), (cancelled, launch)] = ["kept", "cancelled"]
        .map(|name| lab.launch(&format!("sweep --gpus 0 'echo {name} >> ran; {GATED}'"), 0));
    until("both to start", || lab.lines("ran").len() == 2);
    let id = texts(&launch["jobs"], "id")[0];
    until("the origin to hear", || {
        lab.admin(&["squeue", "-ah", "-tall", "-o%T"]) == "REVOKED\nREVOKED"
    });
    lab.run(&["jobs", "--run", &kept]).exits(0).prints("north01");
    lab.run(&["retry", &kept, "--unknown"]).exits(0).says("there is nothing to retry");

    lab.run(&["cancel", &cancelled]).exits(0).prints("1 job cancelled");
    until("the cancellation", || {
        lab.admin(&["squeue", "-M", "north", "-h", "-tall", "-j", id, "-o%T"])
            .ends_with("CANCELLED")
    });

    let wait = lab.start(&mut lab.slurmtop(&["--run", &kept, "--until-empty"]));
    wait.wait_for("RUNNING");
    lab.open_gate();
    wait.finish().exits(0).prints("1 completed");
    assert_eq!(lab.lines("ran"), ["cancelled", "kept"]);

    // Once both controllers have forgotten a job, its outcome is in the sibling's accounting.
    until("the record", || {
        lab.admin(&["sacct", "-M", "north", "-nXP", "-j", id, "-o", "state"])
            .starts_with("CANCELLED")
    });
    lab.home.stand_in("squeue", "case $* in *--jobs*) echo 'Invalid job id specified' >&2; exit 1;; esac; exec squeue \"$@\"");
    Ran::of(&mut lab.slurmtop(&["why", id])).exits(0).prints("cancelled");
}

#[test]
#[ignore = "needs the lab"]
fn a_pipeline_keeps_its_order_in_a_federation() {
    let lab = Lab::own("");
    lab.control("federate");
    let set_node =
        |state| lab.admin(&["scontrol", "update", "nodename=cpu01", state, "reason=test"]);
    set_node("state=drain");
    let node = |name, command, after| {
        format!(
            "[[node]]\nname = '{name}'\ncommand = '{command}; echo {name} >> ran'\nafter = [{after}]\n"
        )
    };
    lab.home.write(
        "first.toml",
        node("a", format!("touch began; {GATED}"), "") + &node("b", "true".into(), "'a'"),
    );
    lab.home.write("second.toml", node("c", "true".into(), ""));
    let (first, _) = lab.launch("pipeline first.toml", 0);
    let (second, _) = lab.launch(&format!("pipeline second.toml --after {first}"), 0);
    until("the first node", || lab.home.path("began").exists());
    // The sibling has had the chance to start whatever it was given before this.
    lab.run_line("sweep --gpus 0 --until-empty true").exits(0);
    assert_eq!(lab.home.read("ran"), "");
    set_node("state=resume");
    lab.open_gate();
    let waited = lab.run(&["--run", &second, "--until-empty"]).exits(0);
    assert!(!waited.stderr.contains("could not be read"), "{}", waited.stderr);
    assert_eq!(lab.home.read("ran"), "a\nb\nc\n");
}

#[test]
#[ignore = "needs the lab"]
fn a_name_with_a_comma_is_a_list_only_if_no_job_has_it() {
    let lab = Lab::shared();
    let [short, long, longer] =
        ["rn50", "rn50,lr=0.1", "rn50,lr=0.2"].map(|name| lab.submit(name, "--hold", ""));
    lab.run(&["cancel", "--name", "rn50,lr=0.1", "--exact", "--yes"])
        .exits(0)
        .prints("1 job cancelled");
    lab.run(&["cancel", "--name", "rn50,lr=*", "--yes"]).exits(0).prints("1 job cancelled");
    assert_eq!(
        [&short, &long, &longer].map(|id| lab.state(id)),
        ["PENDING", "CANCELLED", "CANCELLED"]
    );
    lab.run(&["cancel", "--name", "rn50,vit", "--yes"]).exits(0).prints("1 job cancelled");
}
