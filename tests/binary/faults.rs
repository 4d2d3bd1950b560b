//! Slurm commands that are missing, broken or stuck. Stand-ins inject the faults.

use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

use crate::support::process::Process;
use crate::support::pty::Terminal;
use crate::support::{BINARY, Home, Ran, run, until};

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
    run(&["jobs", "-M", "all"]).exits(2).says("name each one");
}

const STUCK: &str = "[ \"$1\" = --version ] && exit; sleep 1000 & echo $! > pid; wait";

fn wait_for_the_stuck_child_to_die(home: &Home) {
    let child = Process(home.read("pid").trim().parse().unwrap());
    until("the child to die", || child.has_ended());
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

#[test]
fn a_hang_up_takes_the_stuck_child_along_unless_it_is_ignored() {
    for (prefix, signals, status) in [
        ("--default-signal=HUP", &[Signal::SIGHUP][..], 129),
        ("--ignore-signal=HUP", &[Signal::SIGHUP, Signal::SIGTERM], 143),
    ] {
        let home = Home::new();
        home.stand_in("squeue", STUCK);
        let mut terminal = Terminal::open(home.command("/usr/bin/env").args([
            prefix,
            BINARY,
            "--until-empty",
            "--plain",
        ]));
        until("squeue to start", || !home.read("pid").is_empty());
        signals.iter().for_each(|&signal| terminal.signal(signal));
        assert_eq!(terminal.exit_status(), status);
        wait_for_the_stuck_child_to_die(&home);
    }
}

/// A parent cannot reap a child that is traced, which is how one that cannot be killed looks to it.
#[test]
fn a_command_that_cannot_be_killed_is_not_started_again() {
    let home = Home::new();
    home.stand_in("squeue", "[ \"$1\" = --version ] && exit; echo $$ >> pids; exec sleep 1000");
    home.write("config.toml", "command_timeout = 3\nmin_interval = 0.1\ninterval = 0.1");
    let terminal = Terminal::sized(&home.slurmtop(&["--config", "config.toml"]), 120, 24);
    let last = || home.read("pids").lines().last().map(|pid| Pid::from_raw(pid.parse().unwrap()));
    let traced = crate::support::eventually(|| {
        last()
            .filter(|&pid| ptrace::seize(pid, ptrace::Options::empty()).is_ok())
            .ok_or("squeue to start".into())
    });
    terminal.wait_for(&format!("(process {traced}) is stuck"));
    assert_eq!(last(), Some(traced));
    waitpid(traced, None).unwrap();
    until("another call", || last() != Some(traced));
}

/// Runs with 1 GiB of address space, as some login nodes allow.
fn under_a_cap(home: &Home, args: &[&str]) -> Ran {
    Ran::of(home.command("/usr/bin/prlimit").args(["--as=1073741824", BINARY]).args(args)).exits(2)
}

#[test]
fn endless_output_is_refused_within_a_cap_on_memory() {
    let home = Home::new();
    home.stand_in("squeue", "[ \"$1\" = --version ] && exit; exec cat /dev/zero");
    under_a_cap(&home, &["jobs"]).says("squeue: its reply is too large: 256M or more");
    home.stand_in("squeue", "[ \"$1\" = --version ] && exit; head -c 1500M /dev/zero >&2; printf '\\nlast words\\n' >&2; exit 1");
    under_a_cap(&home, &["jobs"]).says("last words");
}

#[test]
fn huge_files_and_lists_are_refused_within_a_cap_on_memory() {
    let home = Home::new();
    under_a_cap(&home, &["--demo", "--config", "/dev/zero"]).says("larger than 16 MiB");
    under_a_cap(&home, &["--demo", "-w", "a[1-60000]b[1-60000]"]).says("more than 1000000 nodes");
    let tasks = format!("7_[{}0]", "0-4000000:2,".repeat(5000));
    under_a_cap(&home, &["--demo", "why", &tasks]).says("is not a job id");
    let sparse =
        |name| std::fs::File::create(home.write(name, "")).unwrap().set_len(8 << 30).unwrap();
    sparse("huge/slurmtop-generated.jsonl");
    under_a_cap(&home, &["--replay", "huge"]).says("line 1: it is larger than 500 MiB");
    sparse(".local/state/slurmtop/runs/huge/attempt-1.jsonl");
    home.stand_in("squeue", "exit 1");
    under_a_cap(&home, &["runs", "huge"]).says("larger than 500 MiB");
}

#[test]
fn doctor_names_what_is_missing_and_asks_a_silent_controller_once() {
    let home = Home::new();
    home.run(&["doctor"])
        .exits(2)
        .prints("there is no program \"squeue\"")
        .prints("everything but --demo");
    for tool in ["squeue", "sinfo", "scontrol"] {
        home.stand_in(
            tool,
            "echo $0 $1 >> calls; echo 'Unable to contact slurm controller' >&2; exit 1",
        );
    }
    home.run(&["doctor"]).exits(2).prints("squeue: Unable to contact").prints("sbatch: launches");
    assert_eq!(home.read("calls").lines().filter(|call| !call.ends_with("--version")).count(), 1);
}
