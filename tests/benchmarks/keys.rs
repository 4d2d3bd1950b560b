//! How fast keys are answered on a queue larger than the lab can hold. The replay is generated: it
//! is a recording of the lab, with its rows thinned or repeated under new ids and names.

use std::fmt::Write;
use std::fs;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::bench::{Bench, key_to_screen, millis, percentile};
use crate::support::process::Process;

/// Long enough for new readings to arrive while keys are pressed.
const TYPING: Duration = Duration::from_secs(70);
const KEYS: [(&str, &[&str]); 3] = [
    ("moving", &["j", "j", "\x1b[6~", "G", "k", "g"]),
    ("sorting", &["s", "S"]),
    ("filtering", &["/", "r", "u", "n", "_", "1", " ", "b", "o", "b", "\x7f", "\x15", "\r"]),
];

fn resized(frame: &Value, count: usize) -> String {
    let token = frame["token"].as_str().unwrap();
    let mut lines = frame["stdout"].as_str().unwrap().lines();
    let mut reply = format!("{}\n", lines.next().unwrap());
    let rows: Vec<&str> = lines.collect();
    let copies = (1..).flat_map(|copy| rows.iter().map(move |row| (copy, row)));
    for (copy, row) in copies.step_by(rows.len().div_ceil(count)).take(count) {
        let [id, array, rest] = row.splitn(3, '\x1f').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let [id, array] = [id, array].map(|id| id.parse::<u32>().unwrap() + copy * 1_000_000);
        let up_to_the_name = rest.strip_suffix(token).unwrap();
        writeln!(reply, "{id}\x1f{array}\x1f{up_to_the_name}_{copy}{token}").unwrap();
    }
    reply
}

/// Writes a replay of `count` jobs, in which the queue is read again every ten seconds.
fn generate(bench: &Bench, count: usize) {
    let recorded = fs::read_dir(bench.home.path("recorded")).unwrap().next().unwrap().unwrap();
    let mut text = String::new();
    for line in fs::read_to_string(recorded.path()).unwrap().lines() {
        let mut frame: Value = serde_json::from_str(line).unwrap();
        if frame["query"] != "all_jobs" {
            writeln!(text, "{line}").unwrap();
            continue;
        }
        frame["stdout"] = resized(&frame, count).into();
        let time: DateTime<Utc> = frame["time"].as_str().unwrap().parse().unwrap();
        for seconds in (0..100).step_by(10) {
            frame["time"] = (time + Duration::from_secs(seconds)).to_rfc3339().into();
            writeln!(text, "{frame}").unwrap();
        }
    }
    bench.home.write(&format!("{count}/slurmtop-generated.jsonl"), text);
}

pub fn on_large_replays(bench: &Bench) {
    bench.run("slurmtop --all --plain --record recorded");
    for count in [10_000, 100_000] {
        generate(bench, count);
        let (mut terminal, first) = bench.dashboard(&format!("slurmtop --all --replay {count}"));
        let began = Instant::now();
        let mut times = KEYS.map(|_| Vec::new());
        while began.elapsed() < TYPING {
            for ((_, keys), times) in KEYS.iter().zip(&mut times) {
                times.extend(keys.iter().map(|key| key_to_screen(&mut terminal, key)));
            }
            terminal.press("g");
            std::thread::sleep(Duration::from_millis(100));
        }
        let peak = Process(terminal.pid()).mebibytes("VmHWM");
        println!(
            "replay of {count} jobs: first screen {:.0} ms, {peak:.1} MiB at most",
            millis(first)
        );
        let kinds = KEYS.iter().map(|(kind, _)| *kind).zip(times.clone());
        for (kind, times) in kinds.chain([("all", times.concat())]) {
            let [median, high, most] =
                [50, 99, 100].map(|percent| millis(percentile(times.clone(), percent)));
            println!(
                "  {kind:10} {:5} keys: median {median:5.1} ms, 99th percentile {high:5.1} ms, \
                 slowest {most:5.1} ms",
                times.len()
            );
        }
    }
}
