//! What goes wrong on a login node. Each test holds the dashboard and a
//! wait to the same promises. Stand-ins wrap the real commands to inject the faults of commands.

use std::fs;
use std::process::Command;

use super::lab::{Lab, NO_ACCOUNTING, Running};
use crate::support::process::Process;
use crate::support::pty::Terminal;
use crate::support::{Ran, texts, until};

const ROW: [&str; 2] = ["steady", " R "];

/// A running job, with a dashboard that waits for it, a plain wait, and a dashboard to be quit.
struct Watchers<'a> {
    lab: &'a Lab,
    dashboard: Terminal,
    wait: Running<'a>,
    spare: Terminal,
}

impl<'a> Watchers<'a> {
    fn new(lab: &'a Lab) -> Self {
        Self::started_by(lab, |args| lab.slurmtop(args))
    }

    fn started_by(lab: &'a Lab, slurmtop: impl Fn(&[&str]) -> Command) -> Self {
        let name = format!("steady{}", lab.home.path("").file_name().unwrap().display());
        let name = name.replace("slurmtop-test", "");
        lab.submit(&name, "", "");
        let waiting = ["--name", &name, "--until-empty"];
        let open = |args: &[&str]| Terminal::sized(&slurmtop(args), 140, 24);
        let wait = lab.start(&mut slurmtop(&waiting));
        let watchers = Self { lab, dashboard: open(&waiting), wait, spare: open(&waiting[..2]) };
        watchers.dashboard.wait_for_line(&ROW);
        watchers.spare.wait_for_line(&ROW);
        watchers.wait.wait_for("RUNNING");
        watchers
    }

    /// The job stays on screen, marked stale; keys work; and `q` leaves no child behind.
    fn hold_on(&mut self, words: &str) {
        self.wait.wait_for(words);
        for terminal in [&self.dashboard, &self.spare] {
            terminal.wait_for_line(&["stale", "squeue", words]);
            terminal.wait_for_line(&ROW);
        }
        self.spare.press("r?");
        self.spare.wait_for("refresh now");
        let children = Process(self.spare.pid()).children();
        self.spare.press("qq");
        assert_eq!(self.spare.exit_status(), 0);
        until("its children to end", || children.iter().all(|child| child.has_ended()));
    }

    /// Neither wait has returned, and both go on to the job's true outcome.
    fn recover(mut self) {
        self.dashboard.press("r");
        self.dashboard.wait_without("stale");
        assert!(!self.wait.process().has_ended() && !Process(self.dashboard.pid()).has_ended());
        self.lab.open_gate();
        assert_eq!(self.dashboard.exit_status(), 0);
        self.wait.finish().exits(0).prints("1 job: 1 completed");
    }
}

fn impatient_lab() -> Lab {
    Lab::own("MessageTimeout=4")
}

#[test]
#[ignore = "needs the lab"]
fn the_controller_stops_and_is_started_again() {
    let lab = impatient_lab();
    let mut watchers = Watchers::new(&lab);
    lab.control("stop slurmctld");
    watchers.hold_on("Unable to contact slurm controller");
    lab.control("start slurmctld");
    watchers.recover();
}

#[test]
#[ignore = "needs the lab"]
fn the_controller_freezes() {
    let lab = impatient_lab();
    let mut watchers = Watchers::new(&lab);
    lab.control("pause");
    watchers.hold_on("Socket timed out");
    lab.control("resume");
    watchers.recover();
}

#[test]
#[ignore = "needs the lab"]
fn slurmdbd_goes_down() {
    let lab = impatient_lab();
    let id = lab.run_job("", "exit 3", "FAILED");
    until("its record", || lab.run(&["history"]).stdout.contains("FAILED"));
    let mut watchers = Watchers::new(&lab);
    watchers.spare = Terminal::sized(&lab.slurmtop(&[]), 140, 24);
    watchers.spare.wait_for_line(&ROW);
    watchers.spare.press("3");
    watchers.spare.wait_for_line(&[&id, "ran", "FAILED"]);
    lab.control("stop slurmdbd");
    until("the history to go stale", || {
        watchers.spare.press("r");
        watchers.spare.screen().lines().any(|line| line.contains("stale") && line.contains("sacct"))
    });
    watchers.spare.wait_for_line(&[&id, "ran", "FAILED"]);
    lab.run(&["why", &id]).exits(0).prints("exit code 3");
    lab.control("start slurmdbd");
    watchers.spare.wait_without("stale");
    watchers.recover();
}

/// From the moment that the file `broken` exists, `fault` runs before the real command.
fn breakable(lab: &Lab, tool: &str, fault: &str) {
    let real = format!("exec {tool} \"$@\"");
    lab.home.stand_in(
        tool,
        &format!("[ \"$1\" = --version ] && {real}\nif [ -e broken ]; then {fault}; fi\n{real}"),
    );
}

/// Without accounting, nothing else could tell a wait that its job still runs.
fn survives(fault: &str, words: &str) {
    let lab = Lab::own(NO_ACCOUNTING);
    breakable(&lab, "squeue", fault);
    let mut watchers = Watchers::new(&lab);
    lab.home.write("broken", "");
    watchers.hold_on(words);
    fs::remove_file(lab.home.path("broken")).unwrap();
    watchers.recover();
}

#[test]
#[ignore = "needs the lab"]
fn a_command_is_killed_in_the_middle_of_a_row() {
    survives("squeue \"$@\" | head -c -40; kill -9 $$", "SIGKILL");
}

#[test]
#[ignore = "needs the lab"]
fn a_wrapper_hides_that_its_command_died_in_the_middle_of_a_row() {
    survives("squeue \"$@\" | head -n 1; printf 1; exit 0", "in the middle of a row");
}

#[test]
#[ignore = "needs the lab"]
fn a_wrapper_hides_that_its_command_printed_nothing() {
    survives("exit 0", "but nothing");
}

#[test]
#[ignore = "needs the lab"]
fn commands_hang_and_do_not_pile_up() {
    let lab = Lab::shared();
    lab.home.write(
        ".config/slurmtop/config.toml",
        "min_interval = 0.1\ninterval = 0.1\ncommand_timeout = 4",
    );
    for tool in ["squeue", "sinfo"] {
        let hang = "case $* in *--me|--noconvert*) [ -e hung-$PPID-${0##*/} ] && kill -0 $(cat hung-$PPID-${0##*/}) && touch piled;\
            echo $$ > hung-$PPID-${0##*/}; echo >> hangs-$PPID;; esac; exec sleep 1000";
        breakable(&lab, tool, hang);
    }
    let mut watchers = Watchers::new(&lab);
    lab.home.write("broken", "");
    watchers.hold_on("no reply within 4s");
    let hangs = format!("hangs-{}", watchers.dashboard.pid());
    until("each command to hang again", || {
        watchers.dashboard.press("r");
        lab.home.read(&hangs).len() >= 4
    });
    assert!(!lab.home.path("piled").exists());
    fs::remove_file(lab.home.path("broken")).unwrap();
    watchers.recover();
}

#[test]
#[ignore = "needs the lab"]
fn a_banner_changes_no_answer_even_an_empty_one() {
    let lab = Lab::alone();
    let lines = [
        "jobs --all",
        "partitions",
        "nodes",
        "users",
        "free --gpus 4 --qos two_gpus",
        "history --jobs 9999999",
    ];
    let answers =
        || lines.map(|line| lab.run_line(line).exits(0)).map(|ran| (ran.stdout, ran.stderr));
    let before = answers();
    for tool in ["squeue", "sinfo", "sacct", "scontrol", "sacctmgr", "sshare"] {
        let banner = "printf '+--------+\\n| Notice | 3 days left |\\n\\033[1mWelcome\\033[0m\\n'; echo 'quota: 97%' >&2";
        lab.home.stand_in(tool, &format!("{banner}\nexec {tool} \"$@\""));
    }
    assert_eq!(answers(), before);
    lab.run(&["--until-empty", "--user", "carol"]).exits(0);
    Watchers::new(&lab).recover();
}

#[test]
#[ignore = "needs the lab"]
fn the_clock_jumps_ahead_and_back() {
    let lab = Lab::shared();
    breakable(&lab, "squeue", "exec sleep 1000");
    lab.home.write("clock", "+0");
    let library = lab.admin(&["faketime", "now", "printenv", "LD_PRELOAD"]);
    let clock = lab.home.path("clock");
    let watchers = Watchers::started_by(&lab, |args| {
        let mut command = lab.command("alice", "env");
        command.arg(format!("LD_PRELOAD={library}")).arg(lab.binary()).args(args);
        command.env("FAKETIME_TIMESTAMP_FILE", &clock);
        command.envs([("FAKETIME_NO_CACHE", "1"), ("DONT_FAKE_MONOTONIC", "1")]);
        command
    });
    let age = |screen: &str| {
        screen.lines().next().unwrap().rsplit_once("Limits").unwrap().1.trim().to_owned()
    };
    lab.home.write("broken", "");
    for jump in ["-3h", "+5h"] {
        lab.home.write("clock", jump);
        // The age goes on counting seconds: it neither stands at zero, nor leaps by hours.
        for _ in 0..2 {
            let before = age(&watchers.spare.wait_for("stale, "));
            let after =
                age(&watchers.spare.wait_until("a new age", |screen| age(screen) != before));
            assert!(after.starts_with("stale, ") && !after.contains('h'), "{after}");
        }
        watchers.spare.wait_for_line(&ROW);
    }
    fs::remove_file(lab.home.path("broken")).unwrap();
    for watcher in [Process(watchers.dashboard.pid()), watchers.wait.process()] {
        watcher.children().into_iter().for_each(Process::kill);
    }
    watchers.recover();
}

#[test]
#[ignore = "needs the lab"]
fn a_home_that_is_full_or_read_only_stops_only_launches() {
    for (spoil, words) in [
        ("{ cat /dev/zero > $HOME/ballast; } 2>/dev/null", "No space left on device"),
        ("mount -o remount,ro $HOME", "Read-only file system"),
    ] {
        let lab = Lab::shared();
        let id = lab.submit("homeless", "", "");
        // The mount lives in a namespace of its own, and goes with the command.
        let script =
            format!("mount -t tmpfs -o size=64k,mode=777 none $HOME || exit; {spoil}; exec \"$@\"");
        let there = |args: &[&str]| {
            let (inner, mut command) = (lab.slurmtop(args), lab.command("root", "unshare"));
            command
                .args(["--mount", "sh", "-c", &script, "-"])
                .arg(inner.get_program())
                .args(inner.get_args());
            command.env("HOME", lab.home.write("home/empty", "").parent().unwrap());
            command
        };
        let mut dashboard = Terminal::open(&there(&["--jobs", &id, "--until-empty"]));
        dashboard.wait_for_line(&["homeless", " R "]);
        Ran::of(&mut there(&["submit", "--name", "unjournalled", "--", "true"]))
            .exits(2)
            .says("cannot write the journal")
            .says(words);
        Ran::of(&mut there(&["doctor"])).exits(0).prints(words);
        assert!(
            texts(
                &lab.run(&["jobs", "-t", "all", "-n", "unjournalled", "--json"]).json()["jobs"],
                "id"
            )
            .is_empty()
        );
        lab.open_gate();
        assert_eq!(dashboard.exit_status(), 0);
    }
}
