//! The log that `SLURMTOP_LOG` asks for. Stand-ins inject the faults.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use regex::Regex;

use crate::journals::{SWEEP, holding};
use crate::support::pty::Terminal;
use crate::support::{Home, Ran, until};

const LOG: &str = "debug.log";
const STUCK: &str = "[ \"$1\" = --version ] && exit; echo > asked; exec sleep 1000";

fn logged(home: &Home, args: &[&str]) -> Command {
    let mut command = home.slurmtop(args);
    command.env("SLURMTOP_LOG", LOG);
    command
}

fn with_squeue(script: &str) -> Home {
    let home = Home::new();
    home.stand_in("squeue", script);
    home
}

#[track_caller]
fn assert_logged(home: &Home, pattern: &str) {
    let log = home.read(LOG);
    let line = Regex::new(pattern).unwrap();
    assert!(log.lines().any(|own| line.is_match(own)), "no {pattern:?} in\n{log}");
}

fn mode(home: &Home) -> u32 {
    fs::metadata(home.path(LOG)).unwrap().permissions().mode() & 0o777
}

#[test]
fn it_is_off_by_default_and_when_the_variable_is_empty() {
    let home = with_squeue("exit 1");
    let files = || {
        fs::read_dir(home.path("."))
            .unwrap()
            .flatten()
            .filter(|entry| entry.file_name() != ".cache")
            .count()
    };
    let before = files();
    let plain = home.run(&["jobs"]);
    let empty = Ran::of(home.slurmtop(&["jobs"]).env("SLURMTOP_LOG", ""));
    assert_eq!(files(), before);
    assert_eq!(
        plain.stderr,
        "slurmtop: cannot list the jobs: squeue: exit status 1, with no message\n"
    );
    assert_eq!(empty.stderr, plain.stderr);
}

#[test]
fn a_command_is_logged_with_its_time_and_status() {
    let home = with_squeue("sleep 0.2; echo 'only a remark' >&2");
    Ran::of(&mut logged(&home, &["jobs"]));
    assert_logged(
        &home,
        r"^\S+Z \[\d+\] INFO ran squeue --version \((0\.[2-9]|[1-9]\d*\.)\d+s\): status 0$",
    );
}

#[test]
fn a_failure_is_logged_with_its_last_line_of_errors() {
    let home = with_squeue(r"printf 'a banner\nSocket timed out\n\n' >&2; exit 3");
    Ran::of(&mut logged(&home, &["jobs"])).exits(2);
    assert_logged(&home, r"ran squeue .* --me \(.*s\): status 3: Socket timed out$");
}

#[test]
fn a_logged_command_can_be_typed_again() {
    let home = with_squeue(r#"printf '%s\n' "$@" > words; exit 1"#);
    Ran::of(&mut logged(&home, &["jobs"]));
    let words = home.read("words");
    let log = home.read(LOG);
    let line = &Regex::new(r"ran (squeue .*--Format.*) \(").unwrap().captures(&log).unwrap()[1];
    home.write("words", "");
    Ran::of(home.command("/bin/bash").args(["-c", line])).exits(1);
    assert_eq!(home.read("words"), words);
}

#[test]
fn variables_and_standard_output_stay_out() {
    let home = with_squeue("echo \"private $TOKEN\"; exit 1");
    Ran::of(logged(&home, &["jobs"]).env("TOKEN", "hunter2"));
    assert_logged(&home, "status 1$");
    assert!(!home.read(LOG).contains("private") && !home.read(LOG).contains("hunter2"));
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let home = with_squeue("exit 1");
    Ran::of(&mut logged(&home, &["partitions"]));
    assert_logged(&home, r"ran sinfo .*s\): not started: No such file");
}

#[test]
fn a_command_that_dies_names_the_signal() {
    let home = with_squeue("kill -9 $$");
    Ran::of(&mut logged(&home, &["jobs"]));
    assert_logged(&home, r"ran squeue .*s\): ended by signal: 9");
}

#[test]
fn a_command_that_is_killed_says_why() {
    let home = with_squeue(STUCK);
    home.write("config.toml", "command_timeout = 2");
    Ran::of(&mut logged(&home, &["jobs", "--config", "config.toml"]));
    assert_logged(&home, r"ran squeue .*s\): killed: no reply within 2s$");
}

#[test]
fn a_command_that_is_dropped_is_logged() {
    let home = with_squeue(STUCK);
    home.write("config.toml", "command_timeout = '1h'");
    let mut terminal = Terminal::open(&logged(&home, &["--config", "config.toml"]));
    until("the poll", || home.path("asked").exists());
    terminal.press("q");
    terminal.exit_status();
    assert_logged(&home, r"ran squeue .*s\): dropped before it ended$");
}

#[test]
fn an_error_that_is_not_shown_is_logged() {
    let home = holding(SWEEP, "outcomes", |_| "damaged".into());
    assert!(!Ran::of(&mut logged(&home, &["runs", SWEEP])).exits(0).stderr.contains("outcomes-"));
    assert_logged(&home, r"WARN cannot read \S+/outcomes-\S+: expected value");
}

#[test]
fn only_its_owner_can_read_it() {
    let home = Home::new();
    Ran::of(&mut logged(&home, &["jobs", "--demo"])).exits(0);
    assert_eq!(mode(&home), 0o600);
}

#[test]
fn a_file_that_was_there_is_added_to_and_closed_to_others() {
    let home = Home::new();
    fs::set_permissions(home.write(LOG, "earlier\n"), Permissions::from_mode(0o644)).unwrap();
    Ran::of(&mut logged(&home, &["jobs", "--demo"])).exits(0);
    assert_eq!(mode(&home), 0o600);
    assert!(home.read(LOG).starts_with("earlier\n"));
    assert_logged(&home, r"slurmtop \S+ started$");
}

#[test]
fn a_path_that_cannot_be_written_is_an_error() {
    Ran::of(Home::new().slurmtop(&["jobs", "--demo"]).env("SLURMTOP_LOG", "no/folder"))
        .exits(2)
        .says("SLURMTOP_LOG: cannot write no/folder: No such file");
}

#[test]
fn control_characters_are_spelled_out() {
    let home = with_squeue(r"printf 'red\033[2J\rover\007' >&2; exit 1");
    Ran::of(&mut logged(&home, &["jobs"]));
    assert_logged(&home, r"status 1: red\\x1b\[2J\\rover\\x07$");
    assert!(!home.read(LOG).contains(|c: char| c.is_control() && c != '\n'));
}
