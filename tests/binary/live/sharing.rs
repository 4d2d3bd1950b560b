//! One user's processes share their readings. The controller's own counts are the judge.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{Ran, texts, until};

pub const OWN_JOBS: &str = "REQUEST_JOB_USER_INFO";

impl Lab {
    pub fn configure(&self, text: &str) {
        self.home.write(".config/slurmtop/config.toml", text);
    }

    /// The controller's count of a kind of request, or of a user's requests.
    pub fn requests(&self, of: &str) -> u64 {
        let report = self.admin(&["sdiag"]);
        let line = report.lines().find(|line| line.split_whitespace().next() == Some(of));
        let count = line
            .and_then(|line| line.split_whitespace().find_map(|word| word.strip_prefix("count:")));
        count.map_or(0, |count| count.parse().unwrap())
    }

    pub fn ids_of(&self, line: &str) -> Vec<String> {
        let answer = self.run_line(&format!("{line} --json")).exits(0).json();
        texts(&answer["jobs"], "id").into_iter().map(str::to_owned).collect()
    }

    fn readings(&self) -> Vec<std::path::PathBuf> {
        let host = fs::read_dir(self.home.path(".cache/slurmtop/readings")).unwrap().next();
        fs::read_dir(host.unwrap().unwrap().path())
            .unwrap()
            .map(|file| file.unwrap().path())
            .collect()
    }
}

#[test]
#[ignore = "needs the lab"]
fn with_no_floor_a_command_and_a_wait_see_a_job_that_a_fresh_reading_of_the_dashboard_lacks() {
    let lab = Lab::own("");
    lab.configure("interval = '1h'");
    lab.submit("first", "--hold", "");
    let mut dashboard = Terminal::open(&lab.slurmtop(&[]));
    dashboard.wait_for("first");
    let id = lab.submit("second", "--hold", "");
    assert!(lab.ids_of("jobs").contains(&id));
    lab.run_line("--name second --until-empty --timeout 1").exits(124).prints("second");
    dashboard.press("q");
}

#[test]
#[ignore = "needs the lab"]
fn under_a_floor_a_loop_of_commands_asks_once_and_each_gives_the_age() {
    let lab = Lab::own("");
    lab.configure("min_interval = '1h'");
    let first = lab.submit("first", "--hold", "");
    let lines = [
        "jobs",
        "partitions",
        "history",
        "limits",
        "free",
        &format!("why {first}"),
        &format!("jobs -j {first}"),
    ];
    let read_times = || -> Vec<Value> {
        let answer = |line: &&str| lab.run_line(&format!("{line} --json")).exits(0).json();
        lines.iter().map(|line| answer(line)["read_time"].clone()).collect()
    };
    let before = read_times();
    let requests = lab.requests("alice");
    until("the age to show", || lab.run(&["jobs"]).stderr.contains("ago; min_interval is 1h here"));
    assert!(before.iter().all(Value::is_string));
    assert_eq!(read_times(), before);
    assert_eq!(lab.requests("alice"), requests);
}

#[test]
#[ignore = "needs the lab"]
fn under_a_floor_no_job_is_hidden_from_its_id_a_wait_or_what_follows_an_action() {
    let lab = Lab::own("");
    lab.configure("min_interval = '1h'");
    assert!(lab.ids_of("jobs").is_empty());
    let plain = lab.submit("plain", "--hold", "");
    assert!(lab.ids_of("jobs").is_empty());
    assert_eq!(lab.ids_of(&format!("jobs -j {plain}")), [plain.as_str()]);
    lab.run_line("--until-empty --timeout 1").exits(124).prints("plain");

    lab.launch("submit --directive=--hold -- true", 0);
    assert_eq!(lab.ids_of("jobs").len(), 2);
    lab.run(&["cancel", &plain]).exits(0);
    assert_eq!(lab.ids_of("jobs").len(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn a_damaged_reading_or_a_folder_that_cannot_be_written_costs_only_a_call() {
    let lab = Lab::own("");
    lab.configure("min_interval = '1h'");
    assert!(lab.ids_of("jobs").is_empty());
    lab.submit("first", "--hold", "");
    let readings = lab.readings();
    let folder = readings[0].parent().unwrap().to_str().unwrap();
    assert_eq!(lab.admin(&["find", folder, "-perm", "/077"]), "");
    for path in &readings {
        let bytes = fs::read(path).unwrap();
        fs::write(path, &bytes[..bytes.len().saturating_sub(1)]).unwrap();
    }
    assert_eq!(lab.ids_of("jobs").len(), 1);

    lab.admin(&["chmod", "-R", "a-w", folder]);
    lab.submit("second", "--hold", "");
    assert_eq!(lab.ids_of("jobs").len(), 2);
    lab.run(&["doctor"]).exits(0).prints("cannot keep readings");

    let runtime = lab.home.path("runtime");
    Ran::of(lab.command("alice", "mkdir").args(["-m", "700"]).arg(&runtime)).exits(0);
    Ran::of(lab.slurmtop(&["doctor"]).env("XDG_RUNTIME_DIR", &runtime)).prints("runtime/slurmtop");
}

#[test]
#[ignore = "needs the lab"]
fn a_process_that_is_stopped_or_killed_in_its_call_holds_no_other_up() {
    let lab = Lab::own("");
    lab.configure("min_interval = '1h'");
    let hangs_once = "if [ $1 != --version ] && rm hang 2>/dev/null; then\n\
        while [ ! -e gate ]; do sleep 0.1; done; fi; exec squeue \"$@\"";
    lab.home.stand_in("squeue", hangs_once);
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        let id = lab.submit("job", "--hold", "");
        lab.home.write("hang", "");
        let holder = lab.start(&mut lab.slurmtop(&["jobs"]));
        until("its call", || !lab.home.path("hang").exists());
        holder.signal(signal);
        assert_eq!(lab.ids_of("jobs"), [id.as_str()]);
        lab.run(&["cancel", &id]).exits(0);
    }
    lab.open_gate();
}

#[test]
#[ignore = "needs the lab"]
fn several_waits_make_the_calls_of_one_and_none_about_a_federation() {
    let lab = Lab::own("");
    lab.configure("interval = 2");
    let ids = [(); 4].map(|()| lab.submit("job", "--hold", ""));
    let waits = ids.each_ref().map(|id| {
        let mut command = lab.slurmtop(&["--jobs", id, "--until-empty", "--plain"]);
        Terminal::open(command.env("SLURMTOP_LOG", lab.home.path(&format!("log-{id}"))))
    });
    let took = |id: &String| {
        lab.home.read(&format!("log-{id}")).matches("took the reading my_jobs").count()
    };
    // Were nothing shared, no wait would ever take another's reading.
    until("each call to serve all", || ids.iter().map(took).sum::<usize>() >= 24);
    let calls = lab.requests(OWN_JOBS);
    assert!(calls <= 12, "{calls}");
    // Each wait's first call may come before any of them has learnt that there is none.
    assert!(lab.requests("REQUEST_FED_INFO") <= 5);
    lab.open_gate();
    lab.admin(&["scontrol", "release", &ids.join(",")]);
    for mut wait in waits {
        assert_eq!(wait.exit_status(), 0);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_wait_reads_once_more_when_its_time_is_up() {
    let lab = Lab::shared();
    let id = lab.submit("late", "--hold", "");
    let wait = lab.start(&mut lab.slurmtop(&[
        "-j",
        &id,
        "--until-empty",
        "--interval",
        "1h",
        "--timeout",
        "8s",
    ]));
    wait.wait_for("PENDING");
    wait.signal(Signal::SIGSTOP);
    lab.admin(&["scancel", &id]);
    wait.signal(Signal::SIGCONT);
    wait.finish().exits(1).prints("1 cancelled");
}

#[test]
#[ignore = "needs the lab"]
fn a_launch_plans_from_recent_limits_and_refuses_only_on_fresh_ones() {
    let lab = Lab::own("");
    lab.home.stand_in("sacctmgr", "echo $3 >>asked; exec sacctmgr \"$@\"");
    let set_limit = |minutes: &str| {
        lab.admin(&[
            "/usr/bin/sacctmgr",
            "-i",
            "modify",
            "qos",
            "normal",
            "set",
            &format!("MaxWall={minutes}"),
        ])
    };
    set_limit("10");
    for _ in 0..2 {
        lab.launch("submit --time 5 -- true", 0);
    }
    assert_eq!(lab.lines("asked"), ["qos", "user"]);
    set_limit("-1");
    lab.launch("submit --time 30 -- true", 0);
    assert_eq!(lab.lines("asked").len(), 4);
}

#[test]
#[ignore = "needs the lab"]
fn the_outcomes_of_many_runs_take_one_call() {
    let lab = Lab::own("");
    for _ in 0..3 {
        lab.launch("submit -- true", 0);
    }
    until("the records", || {
        lab.admin(&["sacct", "-anXo", "state"]).matches("COMPLETED").count() == 3
    });
    lab.control("forget");
    lab.home.stand_in("sacct", "echo call >>calls; exec sacct \"$@\"");
    assert_eq!(lab.run(&["runs", "--all"]).exits(0).stdout.matches("1 completed").count(), 3);
    assert_eq!(lab.lines("calls").len(), 1);
}
