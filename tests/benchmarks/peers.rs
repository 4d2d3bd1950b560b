//! The dashboard and other monitors, each left at rest in a terminal with its default settings.

use std::time::{Duration, Instant};

use crate::bench::{Bench, key_to_screen, millis, percentile};
use crate::support::process::Process;

const REST: Duration = Duration::from_secs(45);
const ROUNDS: usize = 3;

/// Each command, with what shows once it has its first data.
const MONITORS: [(&str, &[&str]); 7] = [
    ("slurmtop", &["NODES A/I/O/T", "alice_run"]),
    ("slurmtop --all", &["NODES A/I/O/T", "bob_scan"]),
    ("turm", &["bob_scan"]),
    ("sqtop", &["cpu_p1"]),
    ("stama", &["alice_run"]),
    ("nodetop", &["cpu_p1"]),
    ("lazyslurm", &["alice_run"]),
];

const HEADINGS: [&str; 9] = [
    "first, s",
    "own, s",
    "children, s",
    "both, s",
    "at rest, %",
    "peak, MiB",
    "controller, s",
    "key, ms",
    "bytes/s",
];

/// CPU and controller time count from the start to the end of the rest.
fn visit(bench: &Bench, line: &str, texts: &[&str]) -> [f64; HEADINGS.len()] {
    let controller = || bench.controller_count("alice", "total_time:");
    let before = controller();
    let (mut terminal, first) = bench.open(line, texts);
    let process = Process(terminal.pid());
    let began = Instant::now();
    let cpu_at_first = process.own_cpu();
    let written = terminal.written();
    std::thread::sleep(REST);
    let own = process.own_cpu();
    let children = process.childrens_cpu();
    let rested = began.elapsed();
    let controller = controller() - before;
    let written = terminal.written() - written;
    let peak = process.mebibytes("VmHWM");
    let keys =
        ["\x1b[B", "\x1b[A"].repeat(5).into_iter().map(|key| key_to_screen(&mut terminal, key));
    [
        first.as_secs_f64(),
        own.as_secs_f64(),
        children.as_secs_f64(),
        (own + children).as_secs_f64(),
        100.0 * (own - cpu_at_first).div_duration_f64(rested),
        peak,
        Duration::from_micros(controller).as_secs_f64(),
        millis(percentile(keys, 50)),
        written as f64 / rested.as_secs_f64(),
    ]
}

/// The peers are looked for in the folder that `SLURMTOP_PEERS` names.
pub fn at_rest(bench: &Bench) {
    let folder = std::env::var("SLURMTOP_PEERS").expect("tests/bench installs the peers");
    let once = |(name, texts): (&str, &[&str])| {
        let line =
            if name.starts_with("slurmtop") { name.into() } else { format!("{folder}/{name}") };
        let figures = visit(bench, &line, texts);
        // What one leaves running, or leaves the controller to do, must not slow the next.
        std::thread::sleep(Duration::from_secs(if name == "sqtop" { 20 } else { 2 }));
        figures
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| MONITORS.map(once)).collect();
    println!("{:16}{}", "", HEADINGS.map(|heading| format!("{heading:>14}")).concat());
    for (index, (name, _)) in MONITORS.iter().enumerate() {
        let median =
            |column: usize| percentile(rounds.iter().map(|round| round[index][column]), 50);
        let figures = (0..HEADINGS.len()).map(|column| format!("{:14.2}", median(column)));
        println!("{name:16}{}", figures.collect::<String>());
    }
}
