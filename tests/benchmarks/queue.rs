//! Each command, and the first screen, against the bare commands that give the same facts.

use std::time::{Duration, Instant};

use crate::bench::{Bench, compare};
use crate::sharing;
use crate::support::{process::Process, until};

const TWELVE_FIELDS: &str = "squeue -a -t all -O JobID:0,ArrayTaskID:0,Name:0,UserName:0,\
Partition:0,State:0,Reason:0,TimeUsed:0,TimeLimit:0,NumNodes:0,NodeList:0,tres-alloc:0";
const GROUPED_SINFO: &str =
    "sinfo -O Partition:0,Nodes:0,StateLong:0,CPUsState:0,Gres:0,GresUsed:0";

pub fn commands(bench: &Bench) {
    for (name, line) in [("grouped sinfo", GROUPED_SINFO), ("plain sinfo", "sinfo")] {
        compare(
            "first screen, own jobs",
            || bench.dashboard("slurmtop").1,
            name,
            || bench.run(line),
        );
    }
    let squeue = || bench.run(TWELVE_FIELDS);
    compare(
        "first screen, everyone's jobs",
        || bench.dashboard("slurmtop --all").1,
        "squeue",
        squeue,
    );
    compare("q, during a call that hangs", || leave(bench), "squeue", squeue);
    for line in [
        "slurmtop jobs --all",
        "slurmtop jobs --all --json",
        "slurmtop partitions",
        "slurmtop nodes",
        "slurmtop free --gpus 4",
    ] {
        compare(line, || bench.run(line), "squeue", squeue);
    }
    let (terminal, _) = bench.dashboard("slurmtop");
    std::thread::sleep(Duration::from_secs(45));
    let peak = Process(terminal.pid()).mebibytes("VmHWM");
    println!("{:42} {peak:5.1} MiB at most", "the default view, over 45 s");
    drop(terminal);
    let _publisher = sharing::publisher(bench);
    compare(
        "first screen, from a publisher",
        || bench.dashboard("slurmtop --config published.toml").1,
        "grouped sinfo",
        || bench.run(GROUPED_SINFO),
    );
}

/// Times `q` while a call of `squeue` hangs.
fn leave(bench: &Bench) -> Duration {
    let hangs = bench.home.path("hangs");
    bench.home.stand_in("squeue", "[ -e hangs ] && exec sleep 600; exec squeue \"$@\"");
    let (mut terminal, _) = bench.dashboard("slurmtop --all");
    std::fs::write(&hangs, "").unwrap();
    terminal.press("r");
    until("a call", || !Process(terminal.pid()).children().is_empty());
    let began = Instant::now();
    terminal.press("q");
    terminal.exit_status();
    let took = began.elapsed();
    std::fs::remove_file(hangs).unwrap();
    std::fs::remove_file(bench.home.path("squeue")).unwrap();
    took
}
