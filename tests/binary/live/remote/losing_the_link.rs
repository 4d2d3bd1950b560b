//! A link that is killed or frozen, in the middle of a launch and of a wait.

use nix::sys::signal::Signal;

use super::{await_no_process, reach};
use crate::live::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::relay::Relay;
use crate::support::until;

/// Makes the second real call of `sbatch` wait for the file `go`.
fn hold_second_sbatch(lab: &Lab) {
    let hold = "if [ -e ~/first ]; then touch ~/held; until [ -e ~/go ]; do sleep 0.1; done; fi; touch ~/first";
    lab.home.stand_in(
        "sbatch",
        &format!("case \"$*\" in *--test-only*) ;; *) {hold};; esac\nexec sbatch \"$@\""),
    );
}

fn sweep<'a>(name: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [
        &[
            "-H", "jz", "sweep", "-p", "gpu_p2", "--time", "5", "-n", name, "echo a", "echo b",
            "echo c",
        ],
        more,
    ]
    .concat()
}

fn jobs_named(lab: &Lab, name: &str) -> usize {
    lab.admin(&["squeue", "--noheader", "--array", "--states=all", "--name", name]).lines().count()
}

#[test]
#[ignore]
fn a_sweep_whose_link_is_killed_goes_in_whole_and_once() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    hold_second_sbatch(&lab);
    let running = lab.start(&mut laptop.slurmtop(&sweep("link-killed", &[])));
    until("the second call", || lab.home.path("held").exists());
    node.relay.cut();
    running.finish().exits(2).says("do not make it again: `slurmtop -H jz runs ");
    lab.home.write("go", "");
    await_no_process(&laptop, &node);
    assert_eq!(jobs_named(&lab, "link-killed"), 3);
}

#[test]
#[ignore]
fn a_sweep_whose_link_freezes_is_waited_for_to_its_end() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    hold_second_sbatch(&lab);
    let running = lab.start(&mut laptop.slurmtop(&sweep("link-frozen", &["--until-empty"])));
    until("the second call", || lab.home.path("held").exists());
    node.relay.freeze();
    lab.home.write("go", "");
    until("every job", || jobs_named(&lab, "link-frozen") == 3);
    running.wait_for("jz has stopped answering while run");
    node.relay.mend();
    running.finish().exits(0).prints("3 completed");
    assert_eq!(jobs_named(&lab, "link-frozen"), 3);
}

#[test]
#[ignore]
fn a_launch_that_was_not_yet_confirmed_submits_nothing() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    let mut terminal = Terminal::sized(&laptop.slurmtop(&sweep("link-unconfirmed", &[])), 160, 24);
    terminal.wait_for("[y/N]");
    node.relay.cut();
    terminal.press("y\r");
    assert_eq!(terminal.exit_status(), 2);
    terminal.wait_for("nothing was changed");
    await_no_process(&laptop, &node);
    assert_eq!(jobs_named(&lab, "link-unconfirmed"), 0);
}

#[test]
#[ignore]
fn ctrl_c_stops_a_sweep_on_the_far_side() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    hold_second_sbatch(&lab);
    let running = lab.start(&mut laptop.slurmtop(&sweep("link-interrupted", &[])));
    until("the second call", || lab.home.path("held").exists());
    running.signal(Signal::SIGINT);
    running.finish().exits(130).says("`slurmtop -H jz retry ");
    await_no_process(&laptop, &node);
    assert_eq!(jobs_named(&lab, "link-interrupted"), 1);
}

fn a_wait_outlasts(fault: fn(&Relay), message: &str) {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    let id = lab.submit("link-wait", "", "exit 7");
    let running = lab.start(&mut laptop.slurmtop(&["-H", "jz", "--jobs", &id, "--until-empty"]));
    running.wait_for("RUNNING");
    fault(&node.relay);
    lab.open_gate();
    running.wait_for(message);
    lab.await_state(&id, "FAILED");
    assert!(!running.process().has_ended());
    node.relay.mend();
    running.finish().exits(1).says("the data is stale").prints("exit code 7");
    await_no_process(&laptop, &node);
}

#[test]
#[ignore]
fn a_wait_outlasts_a_killed_link() {
    a_wait_outlasts(Relay::cut, "cannot log in to jz");
}

#[test]
#[ignore]
fn a_wait_outlasts_a_frozen_link() {
    a_wait_outlasts(Relay::freeze, "jz has stopped answering");
}

#[test]
#[ignore]
fn a_followed_log_goes_on_where_it_was() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    let id = lab.submit_as(
        "alice",
        "link-log",
        "",
        "echo one; until [ -e gate ]; do sleep 0.2; done; echo two",
    );
    let running = lab.start(&mut laptop.slurmtop(&["-H", "jz", "logs", "-f", &id]));
    running.wait_for("one");
    node.relay.cut();
    lab.open_gate();
    running.wait_for("cannot log in to jz");
    node.relay.mend();
    assert_eq!(running.finish().exits(0).stdout, "one\ntwo\n");
}

#[test]
#[ignore]
fn a_link_that_needs_a_password_waits_for_the_user() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &["PubkeyAuthentication=no"]);
    let id = lab.submit("link-password", "", "true");
    for (options, keys) in [(&[][..], "r"), (&["--plain"][..], "r\r")] {
        let mut terminal = Terminal::sized(
            &laptop.slurmtop(&[&["-H", "jz", "--jobs", &id, "--until-empty"], options].concat()),
            140,
            30,
        );
        terminal.wait_for("password:");
        terminal.press("sesame\r");
        terminal.wait_for("link-password");
        node.relay.cut();
        node.relay.mend();
        let screen = terminal.wait_for("to log in");
        assert!(
            screen.contains("press r")
                && screen.contains("stale")
                && screen.contains("link-password"),
            "{screen}"
        );
        assert_eq!(terminal.raw().matches("password:").count(), 1);
        terminal.press(keys);
        terminal
            .wait_until("a second prompt", |_| terminal.raw().matches("password:").count() == 2);
        terminal.press("sesame\r");
        terminal.wait_until("fresh data", |screen| {
            screen.contains("answers again")
                || (screen.contains("Partitions") && !screen.contains("stale"))
        });
        terminal.press("\x03");
        assert_eq!(terminal.exit_status(), 130);
    }
    assert!(!node.log().contains("Failed password"), "{}", node.log());
}

#[test]
#[ignore]
fn a_shell_says_that_it_ended_with_its_link() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    let id = lab.submit("link-shell", "", "true");
    lab.await_state(&id, "RUNNING");
    let mut terminal = Terminal::sized(&laptop.slurmtop(&["-H", "jz", "shell", &id]), 140, 30);
    terminal.press("echo in-$SLURM_JOB_ID\r");
    terminal.wait_for(&format!("in-{id}"));
    node.relay.cut();
    terminal.wait_for("the shell has ended: the link to jz was lost");
    assert_eq!(terminal.exit_status(), 2);
}
