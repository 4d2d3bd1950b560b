//! Looks for leaks: the refresh key is held down for 10,000 polls, while jobs come and go.

use std::time::Duration;

use crate::bench::Bench;
use crate::support::process::Process;

pub fn polls(bench: &Bench) {
    bench.home.write("eager.toml", "min_interval = 0.001");
    bench
        .home
        .write("brief.sh", "#!/bin/sh\nfor i in 1 2 3; do echo step $i/3 loss=0.$i; sleep 1; done");
    let count = || bench.controller_count("REQUEST_JOB_USER_INFO", "count:");
    bench.run("sbatch -J timed brief.sh");
    let (mut terminal, _) = bench.dashboard("slurmtop --me --config eager.toml");
    // The list keeps the latest 1,000 jobs that have ended, and grows until it has them.
    bench.run("sbatch -J timed -p gpu_p2,gpu_p13 --mem=50M --array=1-1000 brief.sh");
    while !bench.command("squeue --me --noheader").output().unwrap().stdout.is_empty() {
        terminal.press("r");
        std::thread::sleep(Duration::from_millis(500));
    }
    let before = count();
    let process = Process(terminal.pid());
    for mark in [1000, 4000, 7000, 10_000] {
        while count() - before < mark {
            bench.run("sbatch -J timed --array=1-5 brief.sh");
            for _ in 0..100 {
                terminal.press("r");
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        // The least of several looks leaves out the calls that are in flight.
        let look = |_| {
            std::thread::sleep(Duration::from_millis(200));
            (process.descriptors(), process.children().len())
        };
        let (descriptors, children) = (0..10).map(look).min().unwrap();
        println!(
            "after {mark:5} polls: {:.1} MiB, {descriptors} descriptors, {children} children",
            process.mebibytes("VmRSS")
        );
    }
}
