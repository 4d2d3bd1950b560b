//! Getting in: prompts, banners, start-up files, jump hosts, and a far side that lacks slurmtop.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::{await_no_process, reach};
use crate::live::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{Home, Ran};

#[test]
#[ignore]
fn passwords_are_asked_one_host_at_a_time_before_the_screen_opens() {
    let lab = Lab::shared();
    let banner = format!("Banner={}", lab.home.write("banner", "Welcome to the lab\n").display());
    let (laptop, _jz) = reach(&lab, &["PubkeyAuthentication=no", &banner]);
    let other = Home::new();
    let _mila =
        laptop.host("mila", &other, &lab.conf(), Duration::ZERO, &["PubkeyAuthentication=no"]);
    let mut terminal = Terminal::open(&laptop.slurmtop(&["-H", "jz,mila"]));
    let prompts = |terminal: &Terminal| terminal.raw().matches("password:").count();
    for turn in 1..=2 {
        terminal.wait_until("a prompt", |_| prompts(&terminal) == turn);
        assert_eq!(terminal.raw().matches("logging in to").count(), turn);
        terminal.press("sesame\r");
    }
    terminal.wait_for_line(&["jz", "alice@lab"]);
    terminal.wait_for_line(&["mila", "alice@lab"]);
    assert!(terminal.raw().contains("Welcome to the lab") && !terminal.raw().contains("sesame"));
    terminal.press("q");
    assert_eq!(terminal.exit_status(), 0);
    assert!(terminal.is_restored());
}

#[test]
#[ignore]
fn ctrl_c_at_a_prompt_ends_it_all_and_no_terminal_sends_no_password() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &["PubkeyAuthentication=no"]);
    let mut terminal = Terminal::open(&laptop.slurmtop(&["-H", "jz", "jobs"]));
    terminal.wait_for("password:");
    terminal.press("\x03");
    assert_eq!(terminal.exit_status(), 130);
    assert!(terminal.is_restored());

    let mut detached = laptop.command(Path::new("/usr/bin/setsid"));
    Ran::of(detached.arg("--wait").arg(lab.binary()).args(["-H", "jz", "jobs"]))
        .exits(2)
        .says("Permission denied");
    assert!(!node.log().contains("Failed password"), "{}", node.log());
    await_no_process(&laptop, &node);
}

#[test]
#[ignore]
fn start_up_files_may_print_read_and_replace_the_shell() {
    let lab = Lab::shared();
    let (laptop, _node) = reach(&lab, &[]);
    let id = lab.submit("remote-chatty", "--hold", "true");
    let usual = lab.home.read(".bash_profile");
    lab.home.write(".bashrc", "printf 'no newline'");
    for line in ["seq 50000; seq 500 >&2", "read -r answer", "(sleep 0.2; echo late) &", "exec sh"]
    {
        lab.home.write(".bash_profile", format!("{usual}{line}\n"));
        let ran = laptop.run(&["-H", "jz", "jobs", "--json", "--jobs", &id]);
        assert_eq!(ran.stderr, "", "{line}");
        assert_eq!(ran.json()["jobs"][0]["name"], "remote-chatty");
    }
}

#[test]
#[ignore]
fn a_jump_host_and_the_users_own_master_are_used() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &["MaxSessions=1"]);
    let gate_home = Home::new();
    laptop.configure_ssh(
        "ProxyJump gate\nControlMaster auto\nControlPath /tmp/slurmtop-test-%C\nControlPersist 2m",
    );
    laptop.configure_ssh("RemoteCommand tmux\nRequestTTY force");
    let gate = laptop.host("gate", &gate_home, &lab.conf(), Duration::ZERO, &[]);
    for _ in 0..2 {
        laptop.run(&["-H", "jz", "partitions"]).exits(0).prints("gpu_p2");
        crate::support::until("the end of its session", || node.processes().is_empty());
    }
    let logins = [&node, &gate].map(|node| node.log().matches("Accepted").count());
    Ran::of(laptop.command(&laptop.home.path("ssh")).args(["-O", "exit", "jz"])).exits(0);
    assert_eq!(logins, [1, 1]);
}

#[test]
#[ignore]
fn the_line_that_is_given_for_a_missing_or_old_slurmtop_installs_it() {
    let lab = Lab::shared();
    let (laptop, _node) = reach(&lab, &[]);
    fs::remove_file(lab.home.path("tools/slurmtop")).unwrap();
    laptop
        .run(&["-H", "jz", "jobs"])
        .exits(2)
        .says("slurmtop is not installed on jz")
        .says("[hosts.jz]");
    // The last release answers this.
    lab.home.stand_in("slurmtop", "echo \"error: unrecognized subcommand 'serve'\" >&2; exit 2");
    let ran = laptop.run(&["-H", "jz", "jobs"]).exits(2).says("too old");

    // sshd starts in the account's own home, which is not the test's.
    lab.home.write(".bashrc", "cd");
    let line = ran.stderr.split_once("installs one that works: ").unwrap().1;
    Ran::of(laptop.command(Path::new("/bin/sh")).args(["-c", line])).exits(0);
    laptop.run(&["-H", "jz", "jobs"]).exits(0);

    fs::rename(lab.home.path(".local/bin/slurmtop"), lab.home.path("tools/my copy")).unwrap();
    laptop.configure("[hosts.jz]\nprogram = '~/tools/my copy'");
    laptop.run(&["jobs"]).exits(0);
}
