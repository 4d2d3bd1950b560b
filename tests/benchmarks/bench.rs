//! Runs and times commands on the lab, as alice.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::pty::Terminal;
use crate::support::{BINARY, Home, Ran};

const ROUNDS: usize = 21;
/// What the dashboard shows once both panels have rows.
pub const FIRST_SCREEN: [&str; 2] = ["NODES A/I/O/T", "WHERE OR WHY"];
/// Some monitors wait to be told where the cursor is, or what kind of terminal this is.
const ANSWERS: [(&str, &str); 2] = [("\x1b[6n", "\x1b[1;1R"), ("\x1b[c", "\x1b[?62c")];

/// The lab, and a home folder with a copy of slurmtop.
pub struct Bench {
    pub home: Home,
    pub conf: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        let lab = std::env::var_os("SLURMTOP_TEST_LAB").expect("benchmarks are run by tests/bench");
        let home = Home::new();
        fs::copy(BINARY, home.path("slurmtop")).unwrap();
        Self { home, conf: PathBuf::from(lab).join("slurm.conf") }
    }

    /// The figure after `key` in the line of `sdiag` that begins with `line`, or 0.
    pub fn controller_count(&self, line: &str, key: &str) -> u64 {
        self.controller_sum(&[line], key)
    }

    /// The same, added up over several lines.
    pub fn controller_sum(&self, lines: &[&str], key: &str) -> u64 {
        let report = self.as_root("sdiag");
        let is_wanted =
            |own: &&str| own.split_whitespace().next().is_some_and(|name| lines.contains(&name));
        let figure = |line: &str| {
            line.split_whitespace().find_map(|word| word.strip_prefix(key)?.parse::<u64>().ok())
        };
        report.lines().filter(is_wanted).filter_map(figure).sum()
    }

    pub fn as_root(&self, script: &str) -> String {
        let mut command = self.home.command("/bin/sh");
        command
            .args(["-c", script])
            .env("SLURM_CONF", &self.conf)
            .env("PATH", "/usr/sbin:/usr/bin");
        Ran::of(&mut command).exits(0).stdout
    }

    /// A command line, run as alice.
    pub fn command(&self, line: &str) -> Command {
        self.command_of("alice", line)
    }

    pub fn command_of(&self, user: &str, line: &str) -> Command {
        let mut command = self.home.command("/usr/bin/setpriv");
        command.args(["--reuid", user, "--regid", user, "--init-groups"]).args(line.split(' '));
        command.env("XDG_CACHE_HOME", self.home.path(&format!("cache-{user}")));
        // Login shells set the user's name, and seldom a time zone.
        command.env_remove("TZ").envs([("USER", user), ("LOGNAME", user)]);
        command
            .env("SLURM_CONF", &self.conf)
            .env("PATH", format!("{}:/usr/bin", self.home.path("").display()));
        command
    }

    pub fn run(&self, line: &str) -> Duration {
        let began = Instant::now();
        assert!(
            self.command(line)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .unwrap()
                .success(),
            "{line}"
        );
        began.elapsed()
    }

    /// Times a launch, and then cancels its jobs, so that each round meets the same queue.
    pub fn launch(&self, line: &str) -> Duration {
        let took = self.run(line);
        self.run("scancel --me --name=timed");
        took
    }

    /// Opens the dashboard, and returns it once both panels have rows.
    pub fn dashboard(&self, line: &str) -> (Terminal, Duration) {
        self.open(line, &FIRST_SCREEN)
    }

    /// Starts a program in a terminal, and returns it once all the texts show. It finds no reading
    /// that an earlier round has left.
    pub fn open(&self, line: &str, texts: &[&str]) -> (Terminal, Duration) {
        self.open_command(&self.command(line), texts)
    }

    pub fn open_command(&self, command: &Command, texts: &[&str]) -> (Terminal, Duration) {
        self.as_root("rm -rf cache-alice/slurmtop/readings .cache/slurmtop/readings");
        let began = Instant::now();
        let mut terminal = Terminal::sized(command, 120, 40);
        let mut answered = [0; ANSWERS.len()];
        loop {
            let written = terminal.written();
            let screen = terminal.screen();
            let raw = terminal.raw();
            for ((question, answer), answered) in ANSWERS.iter().zip(&mut answered) {
                let asked = raw.matches(question).count();
                terminal.press(&answer.repeat(asked - std::mem::replace(answered, asked)));
            }
            if texts.iter().all(|text| screen.contains(text)) {
                return (terminal, began.elapsed());
            }
            assert!(terminal.output_after(written, Duration::from_secs(60)).is_some(), "{screen}");
        }
    }
}

/// The time from a key to the first byte that follows it. The screen is then left to settle.
pub fn key_to_screen(terminal: &mut Terminal, key: &str) -> Duration {
    let written = terminal.written();
    let pressed = Instant::now();
    terminal.press(key);
    let answered = terminal.output_after(written, Duration::from_secs(20));
    std::thread::sleep(Duration::from_millis(40));
    answered
        .unwrap_or_else(|| panic!("no answer to {key:?} on\n{}", terminal.screen()))
        .saturating_duration_since(pressed)
}

pub fn percentile<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>, percent: usize) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_by(|left, right| left.partial_cmp(right).unwrap());
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// Prints the medians of two things measured in turn, and their ratio.
pub fn compare(
    name: &str,
    ours: impl Fn() -> Duration,
    baseline: &str,
    theirs: impl Fn() -> Duration,
) {
    let (left, right): (Vec<Duration>, Vec<Duration>) =
        (0..ROUNDS).map(|_| (ours(), theirs())).unzip();
    let left = percentile(left, 50);
    let right = percentile(right, 50);
    println!(
        "{name:42} {:5} ms  {:5.2} x {baseline} ({} ms)",
        left.as_millis(),
        left.div_duration_f64(right),
        right.as_millis()
    );
}
