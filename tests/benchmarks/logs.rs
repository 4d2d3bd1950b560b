//! Reading logs: one that is huge, and many that grow.

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};

use crate::bench::{Bench, compare};
use crate::support::{self, process::Process};

/// It must come first: the peak is that of the largest child so far.
pub fn huge(bench: &Bench) {
    let submitted =
        bench.command("sbatch --parsable --hold --output=huge.log --wrap=true").output().unwrap();
    let line = format!("slurmtop logs {}", String::from_utf8_lossy(&submitted.stdout).trim());
    for (name, text) in [
        ("many lines", "epoch 3 step 2051 loss=2.31 lr=0.001\n"),
        ("one line", "x"),
        ("one progress bar", "\r 41% 2051/5004 loss=2.31"),
    ] {
        let mut file = fs::File::create(bench.home.path("huge.log")).unwrap();
        let block = text.repeat((1 << 20) / text.len() + 1);
        for _ in 0..2048 {
            file.write_all(block.as_bytes()).unwrap();
        }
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

/// Each job redraws a bar twice a second, and prints a line of metrics as often.
pub fn watching(bench: &Bench) {
    let script = r#"#!/bin/bash
exec 3<> <(:)
for ((i = 1; ; i++)); do
  printf '\r %d%%|###   | %d/2000 [00:%02d<10:00, 2.00it/s, loss=%d.31]' \
    $((i / 20)) $i $((i / 2)) $((900 / i)) >&2
  echo "step=$i loss=$((900 / i)).31 lr=0.001 acc=0.$i"
  read -rt 0.5 -u 3
done
"#;
    bench.home.write("writer.sh", script);
    bench.run(
        "sbatch -J timed -p gpu_p2,gpu_p13 -t 30 --mem=50M --array=1-200 \
         --error=%A_%a.err writer.sh",
    );
    support::until("200 running jobs", || {
        let running = bench.command("squeue --me -h -t R -o x").output().unwrap();
        running.stdout.len() == 200 * "x\n".len()
    });
    let (mut terminal, _) = bench.dashboard("slurmtop --states running");
    terminal.press(support::pty::ENTER);
    terminal.wait_for("% · ~");
    let began = Instant::now();
    let before = Process(terminal.pid()).own_cpu();
    std::thread::sleep(Duration::from_secs(70));
    println!(
        "{:42} {:5.2}% of a core, {:.1} MiB at most",
        "dashboard, 200 jobs writing 400 logs",
        100.0 * (Process(terminal.pid()).own_cpu() - before).div_duration_f64(began.elapsed()),
        Process(terminal.pid()).mebibytes("VmHWM")
    );
    bench.run("scancel --me --name=timed");
}
