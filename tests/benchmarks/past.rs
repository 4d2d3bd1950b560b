//! Many jobs that have ended: a long history, and a run with many failures.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::bench::{Bench, compare};
use crate::support::process::Process;
use crate::support::{Ran, until};

const ROWS: usize = 200_000;

/// Repeats the real reply for one job under new ids and names, with or without the row of its step.
const REPEAT: &str = r#"sacct "$@" | awk -v rows=ROWS -v each=EACH '
NR == 1 { print; match($0, /~[a-zA-Z]+JobIDRaw/); FS = OFS = substr($0, RSTART, RLENGTH - 8); next }
NR <= 1 + each { real[NR - 1] = $0 }
END { for (id = 1; id <= rows / each; id++) for (row = 1; row <= each; row++) {
  $0 = real[row]; sub(/^[0-9]+/, id, $1); sub(/^[0-9]+/, id, $2)
  gsub(/past/, "past" int(id / 10)); print } }'"#;

pub fn history(bench: &Bench) {
    bench.run("sbatch --wait -J past -o /dev/null --wrap=true");
    let line = "slurmtop history --name past";
    until("its record", || Ran::of(&mut bench.command(line)).stdout.contains("COMPLETED"));
    let id = Ran::of(&mut bench.command("sacct -nXP --name past -o jobid")).stdout;
    for (each, what) in [(2, "jobs and their steps"), (1, "jobs")] {
        let script = REPEAT.replace("ROWS", &ROWS.to_string()).replace("EACH", &each.to_string());
        let one_job = format!("sacct -j {} ", id.lines().last().unwrap());
        bench.home.stand_in("sacct", &script.replacen("sacct ", &one_job, 1));
        for option in ["", " --json"] {
            let (peak, lines) = peak_memory(bench, &format!("{line}{option}"));
            assert!(option == " --json" || lines > ROWS / each);
            println!("{:42} {peak:5.1} MiB at most", format!("history{option}, {ROWS} {what}"));
        }
    }
    std::fs::remove_file(bench.home.path("sacct")).unwrap();
}

/// Gives the most memory that a command held, and how many lines it printed.
fn peak_memory(bench: &Bench, line: &str) -> (f64, usize) {
    let mut child = bench.command(line).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut peak = 0.0;
    let mut lines = 0;
    // It cannot end while the pipe is full, so each look but the last few finds it alive.
    while let Ok(bytes @ [_, ..]) = stdout.fill_buf() {
        let length = bytes.len();
        lines += bytes.iter().filter(|&&byte| byte == b'\n').count();
        peak = Process(child.id()).mebibytes_if_alive("VmHWM").unwrap_or(peak);
        stdout.consume(length);
    }
    assert!(child.wait().unwrap().success());
    (peak, lines)
}

/// Each task prints an error, and fails. Hundreds at once would stall the lab's machine.
pub fn failures(bench: &Bench) {
    bench
        .home
        .write("fail.sh", "#!/bin/sh\necho 'RuntimeError: CUDA out of memory.' >&2; exit 1\n");
    for hundreds in [5, 20] {
        let values =
            |count: usize| Vec::from_iter((0..count).map(|value| value.to_string())).join(",");
        let sweep = format!(
            "slurmtop sweep -p gpu_p13,gpu_p2 --gpus 0 --cpus 1 --mem 50M --max-running 24 \
             --until-empty --param a={} --param b={} sh\tfail.sh\t{{a}}{{b}}",
            values(hundreds),
            values(100)
        );
        Ran::of(&mut bench.command(&sweep)).exits(1);
        let counted = format!("By cause: {hundreds}00 CUDA out of memory");
        let in_view = || -> Duration {
            let (mut terminal, _) = bench.open("slurmtop --me", &["NODES A/I/O/T"]);
            let began = Instant::now();
            terminal.press("4");
            while !terminal.screen().contains(&counted) {
                terminal.output_after(terminal.written(), Duration::from_millis(20));
            }
            began.elapsed()
        };
        let name = format!("Runs view, {hundreds}00 failures");
        compare(&name, in_view, "runs RUN", || bench.run("slurmtop runs last"));
    }
}
