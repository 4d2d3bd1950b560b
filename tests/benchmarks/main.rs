//! Measures slurmtop against Slurm's own commands and other monitors, on the lab.
//! `tests/bench` runs it. It prints figures and judges nothing, since times depend on the machine.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::print_stdout,
    reason = "a report that stops at any fault"
)]

#[path = "../binary/support/mod.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

mod bench;
mod keys;
mod launches;
mod logs;
mod past;
mod peers;
mod queue;
mod remote;
mod sharing;
mod soak;

fn main() {
    let bench = bench::Bench::new();
    for part in std::env::args().skip(1) {
        match part.as_str() {
            "logs" => logs::huge(&bench),
            "watching" => logs::watching(&bench),
            "queue" => queue::commands(&bench),
            "remote" => remote::dashboard(&bench),
            "peers" => peers::at_rest(&bench),
            "keys" => keys::on_large_replays(&bench),
            "sharing" => sharing::requests(&bench),
            "history" => past::history(&bench),
            "failures" => past::failures(&bench),
            "soak" => soak::polls(&bench),
            "launches" => launches::launches(&bench),
            "pipelines" => launches::pipelines(&bench),
            other => assert!(other.starts_with("--"), "there is no benchmark {other}"),
        }
    }
}
