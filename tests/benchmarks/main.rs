//! Measures slurmtop against Slurm's own commands on the large lab. `tests/bench` runs it.
//! It prints figures and judges nothing, since times depend on the machine.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::print_stdout,
    reason = "a report that stops at any fault"
)]

#[path = "../binary/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use support::pty::Terminal;
use support::{BINARY, Home};

const ROUNDS: usize = 11;

struct Bench {
    home: Home,
    conf: PathBuf,
}

impl Bench {
    /// A command line, run as alice.
    fn command(&self, line: &str) -> Command {
        let mut command = self.home.command("/usr/bin/setpriv");
        command.args(["--reuid=alice", "--regid=alice", "--init-groups"]).args(line.split(' '));
        command
            .env("SLURM_CONF", &self.conf)
            .env("PATH", format!("{}:/usr/bin", self.home.path("").display()));
        command
    }

    fn run(&self, line: &str) -> Duration {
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
    fn launch(&self, line: &str) -> Duration {
        let took = self.run(line);
        self.run("scancel --me --name=timed");
        took
    }

    /// Opens the dashboard, and returns it once both panels have rows.
    fn dashboard(&self, line: &str) -> (Terminal, Duration) {
        let began = Instant::now();
        let terminal = Terminal::sized(&self.command(line), 120, 40);
        while !["gpu_p5", "WHERE OR WHY"].iter().all(|text| terminal.screen().contains(text)) {
            assert!(began.elapsed() < Duration::from_secs(60), "{}", terminal.screen());
            std::thread::sleep(Duration::from_millis(2));
        }
        (terminal, began.elapsed())
    }
}

/// Prints the medians of two things measured in turn, and their ratio.
fn compare(name: &str, ours: impl Fn() -> Duration, baseline: &str, theirs: impl Fn() -> Duration) {
    let (mut left, mut right): (Vec<Duration>, Vec<Duration>) =
        (0..ROUNDS).map(|_| (ours(), theirs())).unzip();
    left.sort();
    right.sort();
    let (left, right) = (left[ROUNDS / 2], right[ROUNDS / 2]);
    println!(
        "{name:42} {:5} ms  {:5.2} x {baseline} ({} ms)",
        left.as_millis(),
        left.div_duration_f64(right),
        right.as_millis()
    );
}

fn mebibytes(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// It must come first: the peak is that of the largest child so far.
fn logs(bench: &Bench) {
    let submitted =
        bench.command("sbatch --parsable --hold --output=huge.log --wrap=true").output().unwrap();
    let line = format!("slurmtop logs {}", String::from_utf8_lossy(&submitted.stdout).trim());
    for (name, text) in [
        ("many lines", "epoch 3 step 2051 loss=2.31 lr=0.001\n"),
        ("one line", "x"),
        ("one progress bar", "\r 41% 2051/5004 loss=2.31"),
    ] {
        let (mut file, block) = (
            fs::File::create(bench.home.path("huge.log")).unwrap(),
            text.repeat((1 << 20) / text.len() + 1),
        );
        (0..2048).for_each(|_| file.write_all(block.as_bytes()).unwrap());
        compare(
            &format!("logs, 2 GiB in {name}"),
            || bench.run(&line),
            "squeue --me",
            || bench.run("squeue --me"),
        );
    }
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() as f64 / 1024.0;
    println!("{:42} {peak:5.1} MiB at most, Slurm's commands included", "memory of slurmtop logs");
}

fn queue(bench: &Bench) {
    for line in [
        "slurmtop jobs --all",
        "slurmtop jobs --all --json",
        "slurmtop nodes",
        "slurmtop free --gpus 4",
    ] {
        compare(line, || bench.run(line), "squeue", || bench.run("squeue"));
    }
    compare(
        "slurmtop partitions",
        || bench.run("slurmtop partitions"),
        "sinfo",
        || bench.run("sinfo"),
    );
    compare(
        "first screen, own jobs",
        || bench.dashboard("slurmtop").1,
        "squeue",
        || bench.run("squeue"),
    );
    compare(
        "first screen, everyone's jobs",
        || bench.dashboard("slurmtop --all").1,
        "squeue",
        || bench.run("squeue"),
    );
    let dashboards = ["slurmtop", "slurmtop --all"].map(|line| (line, bench.dashboard(line).0));
    // Long enough for the once-a-minute reading to come round again.
    std::thread::sleep(Duration::from_secs(70));
    for (line, terminal) in dashboards {
        let [rest, peak] = ["VmRSS", "VmHWM"].map(|field| mebibytes(terminal.pid(), field));
        println!(
            "{:42} {rest:5.1} MiB at rest, {peak:.1} MiB at most",
            format!("memory of {line} after 70 s")
        );
    }
}

/// No job starts on either side: all are held.
fn launches(bench: &Bench) {
    let commands: Vec<String> = (0..200).map(|index| format!("true;{index}")).collect();
    let sweep =
        format!("slurmtop sweep -p gpu_p5 --name timed --directive=--hold {}", commands.join(" "));
    bench.home.write("job.sh", "#!/bin/sh\ntrue\n");
    bench.home.write("loop.sh", "for i in $(seq 200); do sbatch -J timed -p gpu_p5 --gres=gpu:1 -c 8 -t 120 --hold job.sh; done");
    compare(
        "sweep of 200 jobs",
        || bench.launch(&sweep),
        "a loop of sbatch",
        || bench.launch("sh loop.sh"),
    );
    let ten = "0,1,2,3,4,5,6,7,8,9";
    let grid = format!(
        "slurmtop sweep -p gpu_p5 --name timed --directive=--hold --param a={ten} --param b={ten} --param c={ten} true;{{a}}{{b}}{{c}}"
    );
    compare(
        "grid of 1,000 points",
        || bench.launch(&grid),
        "one sbatch",
        || bench.launch("sbatch -J timed -p gpu_p5 --hold --array=0-999 job.sh"),
    );
}

/// Each node has a file to its predecessor, and an edge to a node further back.
fn pipelines(bench: &Bench) {
    let node = |index: usize| {
        let edges =
            format!("inputs = ['out/{}']\nafter = ['n{}']\n", index.saturating_sub(1), index / 2);
        let edges = if index == 0 { "" } else { &edges };
        format!(
            "[[node]]\nname = 'n{index}'\ncommand = 'step {index}'\noutputs = ['out/{index}']\n{edges}"
        )
    };
    for count in [1000, 10_000, 100_000] {
        bench.home.write(&format!("{count}.toml"), (0..count).map(node).collect::<String>());
    }
    for count in [10_000, 100_000] {
        let plan = |count: usize| bench.run(&format!("slurmtop pipeline {count}.toml --dry-run"));
        compare(
            &format!("dry run of {count} nodes"),
            || plan(count),
            "a tenth of them",
            || plan(count / 10),
        );
    }
}

/// The process's own, without its children's. /proc counts in hundredths of a second.
fn cpu_time(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    Duration::from_millis(fields.map(|ticks| 10 * ticks.parse::<u64>().unwrap()).sum())
}

/// Each job redraws a bar twice a second, and prints a line of metrics as often.
fn watching(bench: &Bench) {
    let script = r#"#!/bin/bash
exec 3<> <(:)
for ((i = 1; ; i++)); do
  printf '\r %d%%|###   | %d/2000 [00:%02d<10:00, 2.00it/s, loss=%d.31]' $((i / 20)) $i $((i / 2)) $((900 / i)) >&2
  echo "step=$i loss=$((900 / i)).31 lr=0.001 acc=0.$i"
  read -rt 0.5 -u 3
done
"#;
    bench.home.write("writer.sh", script);
    bench.run("sbatch -J timed -p gpu_p2,gpu_p13 -t 30 --mem=50M --array=1-200 --error=%A_%a.err writer.sh");
    support::until("200 running jobs", || {
        let running = bench.command("squeue --me -h -t R -o x").output().unwrap();
        running.stdout.len() == 200 * "x\n".len()
    });
    let (mut terminal, _) = bench.dashboard("slurmtop --states running");
    terminal.press(support::pty::ENTER);
    terminal.wait_for("% · ~");
    let (began, before) = (Instant::now(), cpu_time(terminal.pid()));
    std::thread::sleep(Duration::from_secs(70));
    println!(
        "{:42} {:5.2}% of a core, {:.1} MiB at most",
        "dashboard, 200 jobs writing 400 logs",
        100.0 * (cpu_time(terminal.pid()) - before).div_duration_f64(began.elapsed()),
        mebibytes(terminal.pid(), "VmHWM")
    );
    bench.run("scancel --me --name=timed");
}

fn main() {
    let lab = PathBuf::from(
        std::env::var_os("SLURMTOP_TEST_LAB").expect("benchmarks are run by tests/bench"),
    );
    let bench = Bench { home: Home::new(), conf: lab.join("slurm.conf") };
    fs::copy(BINARY, bench.home.path("slurmtop")).unwrap();
    for part in std::env::args().skip(1) {
        match part.as_str() {
            "logs" => logs(&bench),
            "queue" => queue(&bench),
            "launches" => launches(&bench),
            "pipelines" => pipelines(&bench),
            "watching" => watching(&bench),
            other => assert!(other.starts_with("--"), "there is no benchmark {other}"),
        }
    }
}
