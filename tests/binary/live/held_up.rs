//! Whatever holds slurmtop up, it says so, and the rest goes on. Stand-ins inject the faults.

use std::fs;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;

use super::lab::Lab;
use super::launch_faults::only_run;
use crate::support::process::Process;
use crate::support::pty::{ENTER, Terminal};
use crate::support::{Ran, texts, until};

/// Makes `squeue` fail with the words in the file `fault`, for as long as there is one.
fn squeue_fails_on_request(lab: &Lab) {
    lab.home
        .stand_in("squeue", "if cat fault >&2 2>/dev/null; then exit 1; fi\nexec squeue \"$@\"");
}

#[test]
#[ignore = "needs the lab"]
fn following_a_log_goes_on_through_an_outage_and_says_so() {
    let lab = Lab::shared();
    squeue_fails_on_request(&lab);
    let script = "echo first; until [ -e more ]; do sleep 0.3; done; echo second; until [ -e gate ]; do sleep 0.3; done";
    let id = lab.submit_as("alice", "followed", "", script);
    let follower = lab.start(&mut lab.slurmtop(&["logs", &id, "--follow"]));
    follower.wait_for("first");
    lab.home.write("fault", "Unable to contact slurm controller");
    follower.wait_for("Unable to contact slurm controller; still waiting");
    lab.home.write("more", "");
    follower.wait_for("second");
    fs::remove_file(lab.home.path("fault")).unwrap();
    lab.open_gate();
    follower.finish().exits(0).says("Slurm answers again");
}

#[test]
#[ignore = "needs the lab"]
fn following_a_log_outlasts_an_outage_at_its_start() {
    let lab = Lab::shared();
    squeue_fails_on_request(&lab);
    let id = lab.submit_as("alice", "followed", "", "echo first");
    lab.home.write("fault", "Unable to contact slurm controller");
    let follower = lab.start(&mut lab.slurmtop(&["logs", &id, "--follow"]));
    follower.wait_for("still waiting");
    fs::remove_file(lab.home.path("fault")).unwrap();
    follower.finish().exits(0).prints("first");
}

#[test]
#[ignore = "needs the lab"]
fn following_a_log_ends_at_an_error_that_will_not_pass() {
    for (options, first_words, fault) in [
        ("", "first", "Access/permission denied"),
        ("", "first", "Unable to process configuration file"),
        ("--hold", "waiting for job", "Access/permission denied"),
    ] {
        let lab = Lab::shared();
        squeue_fails_on_request(&lab);
        let id = lab.submit_as("alice", "followed", options, "echo first; sleep 600");
        let follower = lab.start(&mut lab.slurmtop(&["logs", &id, "--follow"]));
        follower.wait_for(first_words);
        lab.home.write("fault", fault);
        follower.finish().exits(2).says(fault);
    }
}

/// Kills a launch whose `sbatch` hangs until the gate opens, and returns that `sbatch`.
fn leave_a_call_behind(lab: &Lab) -> Process {
    lab.home.stand_in(
        "sbatch",
        "case $* in *--test-only*) exec sbatch \"$@\";; esac\necho $$ > pid\n\
         until [ -e gate ]; do sleep 0.2; done\nexec sbatch \"$@\" >/dev/null",
    );
    let launch = lab.start(&mut lab.slurmtop(&["sweep", "--gpus", "0", "echo a >> ran"]));
    until("sbatch to start", || lab.home.read("pid").ends_with('\n'));
    launch.signal(Signal::SIGKILL);
    launch.finish();
    Process(lab.home.read("pid").trim().parse().unwrap())
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_says_which_call_it_waits_for_and_takes_its_job() {
    let lab = Lab::shared();
    let call = leave_a_call_behind(&lab);
    let retry = lab.start(&mut lab.slurmtop(&["retry", &only_run(&lab), "--until-empty"]));
    retry.wait_for("an earlier launch is still submitting");
    retry.wait_for(&call.0.to_string());
    lab.open_gate();
    retry.finish().exits(0).says("there is nothing to retry");
    assert_eq!(lab.lines("ran"), ["a"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_gives_up_on_a_call_that_is_stuck_and_sends_nothing() {
    let lab = Lab::shared();
    let call = leave_a_call_behind(&lab);
    let run = only_run(&lab);
    let mut later = lab.command("alice", "faketime");
    later.args(["-f", "+1h"]).arg(lab.binary()).args(["retry", &run]);
    let ran = Ran::of(&mut later);
    call.kill();
    ran.exits(2).says("may yet submit that job").says(&call.0.to_string());
    assert!(!lab.home.path(&format!(".local/state/slurmtop/runs/{run}/attempt-2.jsonl")).exists());
}

/// Takes a lease on a file, which makes whoever opens it wait, as on a file server that has stalled.
const STALL: &str = "import fcntl, os, signal, sys
signal.signal(signal.SIGIO, lambda *_: open('opened', 'w').close())
fcntl.fcntl(os.open('train.py', os.O_RDWR), fcntl.F_SETLEASE, fcntl.F_WRLCK)
open('leased', 'w').close()
sys.stdin.read()";

#[test]
#[ignore = "needs the lab"]
fn keys_work_while_a_launch_waits_for_the_file_system() {
    let lab = Lab::shared();
    let setup = "git init --quiet --initial-branch=main . && git config --global safe.directory '*' && echo pass > train.py \
                 && git add train.py && git -c user.name=a -c user.email=a@example.org commit --quiet --message=a";
    Ran::of(lab.command("alice", "sh").args(["-c", setup])).exits(0);
    lab.home.write("slow.toml", "name = 'stalled'\ncommand = 'true'\ngpus = 0\nsnapshot = true");
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 100, 30);
    terminal.wait_for("Partitions");
    terminal.press("n");
    terminal.wait_for("picks from slow.toml");
    terminal.press(&format!("\x1b[A\x1b[C{ENTER}"));
    terminal.wait_for("Submit 1 job");
    let mut stall = Command::new("/usr/bin/python3");
    stall.args(["-c", STALL]).current_dir(lab.home.path("")).stdin(Stdio::piped());
    let mut stall = stall.spawn().unwrap();
    until("the lease", || lab.home.path("leased").exists());
    terminal.press("y");
    until("the launch to open the file", || lab.home.path("opened").exists());
    terminal.press("?");
    terminal.wait_for("refresh now");
    assert!(!lab.home.path(".local/state/slurmtop/runs").exists(), "the launch went on first");
    drop(stall.stdin.take());
    stall.wait().unwrap();
    terminal.press("?");
    terminal.wait_for("1 job submitted");
}

#[test]
#[ignore = "needs the lab"]
fn a_recording_holds_the_calls_that_are_made_without_one() {
    let lab = Lab::shared();
    let id = lab.submit("recorded", "--hold", "");
    // The token that ends each free text is random.
    lab.home.stand_in(
        "squeue",
        "echo \"$@\" | sed -E 's/[A-Za-z]{9,}//g' >> calls; exec squeue \"$@\"",
    );
    let calls = |args: &[&str]| {
        lab.run(args).exits(0).prints(&id);
        let calls = lab.home.read("calls");
        fs::remove_file(lab.home.path("calls")).unwrap();
        calls
    };
    assert_eq!(calls(&["jobs", "--all", "--record", "saved"]), calls(&["jobs", "--all"]));
    lab.run(&["jobs", "--all", "--replay", "saved"]).exits(0).prints(&id);
    let as_json =
        lab.run(&["jobs", "--all", "--json", "--replay", "saved"]).says("only the table's columns");
    assert!(texts(&as_json.json()["jobs"], "id").contains(&id.as_str()));
    lab.run(&["jobs", "--all", "--record", "shared", "--redact"]).exits(0);
    let redacted = lab.run(&["jobs", "--all", "--replay", "shared"]).exits(0).prints(&id);
    assert!(!redacted.stdout.contains("recorded") && !redacted.stdout.contains("alice"));
}
