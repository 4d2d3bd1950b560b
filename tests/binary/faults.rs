//! Slurm commands that are missing, broken or stuck. Stand-ins inject the faults.

use std::path::Path;

use crate::support::pty::Terminal;
use crate::support::{Home, run, until};

#[test]
fn without_slurm_it_suggests_the_demo() {
    for args in [&[][..], &["jobs"], &["partitions"], &["--until-empty"]] {
        run(args).exits(2).says("--demo");
    }
}

#[test]
fn a_failed_poll_is_not_an_empty_table() {
    let home = Home::new();
    home.stand_in("squeue", r"printf 'slurm_load_jobs error: Socket timed out\033[2J' >&2; exit 1");
    assert_eq!(home.run(&["jobs", "--json"]).exits(2).says(r"Socket timed out\x1b[2J").stdout, "");
}

#[test]
fn a_wrapper_that_ignores_the_format_is_not_an_empty_queue() {
    let home = Home::new();
    home.stand_in("squeue", "echo '12 gpu train alice R 0:05'");
    home.run(&["jobs"]).exits(2).says("name the real one under [commands]");
}

#[test]
fn a_wrapper_that_refuses_the_options_ends_the_wait_with_its_own_error() {
    let home = Home::new();
    home.stand_in("cached-squeue", "echo \"unrecognized option '--Format'\" >&2; exit 1");
    home.write("config.toml", "commands.squeue = './cached-squeue'");
    home.run(&["--until-empty", "--config", "config.toml"])
        .exits(2)
        .says("unrecognized option '--Format'");
}

#[test]
fn several_clusters_at_once_are_refused() {
    run(&["jobs", "-M", "north,south"]).exits(2).says("one at a time");
}

const STUCK: &str = "[ \"$1\" = --version ] && exit; sleep 1000 & echo $! > pid; wait";

fn wait_for_the_stuck_child_to_die(home: &Home) {
    let status = format!("/proc/{}/status", home.read("pid").trim().parse::<u32>().unwrap());
    until("the child to die", || {
        !Path::new(&status).exists() || home.read(&status).contains("zombie")
    });
}

#[test]
fn a_stuck_command_is_killed_with_its_children() {
    let home = Home::new();
    home.stand_in("squeue", STUCK);
    home.write("config.toml", "command_timeout = 2");
    home.run(&["jobs", "--config", "config.toml"]).exits(2).says("squeue: no reply within 2s");
    wait_for_the_stuck_child_to_die(&home);
}

#[test]
fn keys_and_other_panels_do_not_wait_for_a_stuck_poll() {
    let home = Home::new();
    home.stand_in("squeue", STUCK);
    home.write("config.toml", "command_timeout = '1h'");
    home.stand_in("sinfo", "echo 'slurm_load_node: Access/permission denied' >&2; exit 1");
    let mut terminal = Terminal::open(&home.slurmtop(&["--config", "config.toml"]));
    terminal.wait_for("Not available: sinfo: Access/permission denied");
    terminal.wait_for("Asking Slurm");
    until("squeue to start", || !home.read("pid").is_empty());
    terminal.press("?");
    terminal.wait_for("refresh now");
    terminal.press("qq");
    assert_eq!(terminal.exit_status(), 0);
    wait_for_the_stuck_child_to_die(&home);
}
