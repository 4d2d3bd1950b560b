//! Finding, printing and following logs.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::{FileExt, PermissionsExt};

use super::lab::Lab;
use crate::support::pty::{ENTER, ESCAPE, Terminal};

#[test]
#[ignore = "needs the lab"]
fn a_log_is_found_wherever_slurm_put_it() {
    let lab = Lab::shared();
    fs::set_permissions(
        lab.home.write("sub/keep", "").parent().unwrap(),
        fs::Permissions::from_mode(0o777),
    )
    .unwrap();
    let script = "echo out $SLURM_JOB_ID; echo err $SLURM_JOB_ID >&2";
    let cases = [
        ("", ""),
        ("--array=6-7", "_6"),
        ("--array=6-7", "_7"),
        ("--array=6-7 -o sub/%x-%A-%3a-%j.log", "_6"),
        ("-D sub -o %u.%N.%j.%a", ""),
    ];
    for (options, task) in cases {
        let id = lab.submit_as("alice", "my log", options, script) + task;
        lab.await_state(&id, "COMPLETED");
        let raw =
            lab.admin(&["squeue", "--noheader", "--states=all", "--jobs", &id, "--format=%A"]);
        assert_eq!(
            lab.run(&["logs", &id]).exits(0).stdout,
            format!("out {raw}\nerr {raw}\n"),
            "{options}"
        );
    }
    let id = lab.run_job("-e %j.err", script, "COMPLETED");
    assert_eq!(lab.run(&["logs", &id, "--stderr"]).stdout, format!("err {id}\n"));
}

#[test]
#[ignore = "needs the lab"]
fn what_cannot_be_read_says_why_and_never_blocks() {
    let lab = Lab::shared();
    let id = lab.submit("unreadable", "--hold -o out.txt", "");
    lab.run(&["logs", &id]).exits(2).says("the job has not started");
    nix::unistd::mkfifo(&lab.home.path("out.txt"), nix::sys::stat::Mode::all()).unwrap();
    lab.run(&["logs", &id]).exits(2).says("not a regular file");
    fs::remove_file(lab.home.path("out.txt")).unwrap();
    fs::set_permissions(lab.home.write("out.txt", "secret"), fs::Permissions::from_mode(0o600))
        .unwrap();
    lab.run(&["logs", &id]).exits(2).says("Permission denied");
}

#[test]
#[ignore = "needs the lab"]
fn following_lasts_from_before_the_start_through_a_requeue_to_the_end() {
    let lab = Lab::shared();
    let script = "echo run ${SLURM_RESTART_COUNT:-0 with a longer line}; printf '\\033]0;title\\007\\033[31m 10%%\\r 50%%'; \
                  until [ -e gate ]; do sleep 0.3; done; printf '\\r100%%\\nno newline'";
    let id = lab.submit_as("alice", "followed", "--hold", script);
    let follower = lab.start(&mut lab.slurmtop(&["logs", &id, "--follow"]));
    follower.wait_for("waiting for job");
    lab.admin(&["scontrol", "release", &id]);
    follower.wait_for("run 0");
    lab.admin(&["scontrol", "requeue", &id]);
    lab.await_state(&id, "PENDING");
    lab.restart_soon(&id);
    follower.wait_for("run 1");
    lab.open_gate();
    let stdout = follower.finish().exits(0).says("truncated").stdout;
    assert!(
        stdout.ends_with("run 1\n100%\nno newline\n") && !stdout.contains('\x1b'),
        "{stdout:?}"
    );
}

#[test]
#[ignore = "needs the lab"]
fn the_viewer_scrolls_and_searches_a_log_far_larger_than_its_window() {
    let lab = Lab::shared();
    let id = lab.submit_as(
        "alice",
        "paged",
        "-o out.txt",
        "seq -f 'line %g.' 200000; until [ -e gate ]; do sleep 0.3; done; echo the end",
    );
    let mut terminal = Terminal::open(&lab.slurmtop(&["--jobs", &id]));
    terminal.wait_for("line 200000.");
    terminal.press("l");
    terminal.wait_for("following");
    terminal.press("g");
    terminal.wait_for("line 1.");
    terminal.press(&format!("/LINE 123456.{ENTER}"));
    terminal.wait_for("line 123456.");
    terminal.press("n");
    terminal.wait_for("no later line holds");
    // Each page is waited for, since the window moves in the background.
    for page in 1..=45 {
        terminal.press("\x1b[5~");
        terminal.wait_for(&format!("line {}.", 123_456 - 20 * page));
    }
    terminal.press("G");
    lab.open_gate();
    terminal.wait_for("the end");
    terminal.press(ESCAPE);
    terminal.wait_for("Partitions");
}

#[test]
#[ignore = "needs the lab"]
fn only_the_end_of_a_huge_line_is_printed() {
    let lab = Lab::shared();
    let id = lab.run_job("-o out.txt", "seq 5", "COMPLETED");
    assert_eq!(lab.run(&["logs", &id, "--lines", "2"]).stdout, "4\n5\n");
    OpenOptions::new()
        .write(true)
        .open(lab.home.path("out.txt"))
        .unwrap()
        .write_all_at(b"the end", 2 << 30)
        .unwrap();
    assert_eq!(lab.run(&["logs", &id]).exits(0).stdout, "...the end\n");
}

#[test]
#[ignore = "needs the lab"]
fn the_detail_shows_the_request_paths_and_script() {
    let lab = Lab::shared();
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:v100:1\necho 'a line of the script'");
    let parent = lab.submit("before", "--hold", "");
    let id = lab.submit_script(
        "bob",
        &format!("-J detailed -p gpu_p2 -d afterany:{parent} -o %x.log job.sh an_argument"),
    );
    let mut terminal = Terminal::sized(&lab.slurmtop(&["--all", "--name", "detailed"]), 100, 40);
    terminal.wait_for(&id);
    terminal.press(ENTER);
    let command = if lab.is_at_least("23.02") { "job.sh" } else { "job.sh an_argument" };
    for parts in [
        ["Request", "1 v100 GPU"],
        ["Depends on", &parent],
        ["Command", command],
        ["Stdout", "/detailed.log"],
    ] {
        terminal.wait_for_line(&parts);
    }
    terminal.wait_for_line(&["Not available", "script retrieval failed"]);
    let mut owners = Terminal::sized(&lab.slurmtop_as("bob", &["--jobs", &id]), 100, 40);
    owners.wait_for("detailed");
    owners.press(ENTER);
    owners.wait_for("echo 'a line of the script'");
}

#[test]
#[ignore = "needs the lab"]
fn stderr_is_offered_while_stdout_is_empty() {
    let lab = Lab::shared();
    let script = "echo only here >&2; until [ -e gate ]; do sleep 0.3; done; echo at last; \
                  until [ -e end ]; do sleep 0.3; done";
    let id = lab.submit_as("alice", "quiet", "-e %j.err", script);
    let mut terminal = Terminal::sized(&lab.slurmtop(&["--jobs", &id]), 160, 40);
    terminal.wait_for("only here");
    terminal.press("l");
    terminal.wait_for_line(&["stderr (stdout is empty)", "─"]);
    let hint = format!("`slurmtop logs {id} --stderr`");
    assert_eq!(lab.run(&["logs", &id]).exits(0).says(&hint).stdout, "");
    assert_eq!(lab.run(&["logs", &id, "--stderr"]).exits(0).stderr, "");
    lab.open_gate();
    assert!(!terminal.wait_for("at last").contains("stdout is empty"));
    assert_eq!(lab.run(&["logs", &id]).exits(0).stderr, "");
}
