//! Launching, against the same work done with `sbatch`.

use crate::bench::{Bench, compare};

/// No job starts on either side: all are held.
pub fn launches(bench: &Bench) {
    let commands: Vec<String> = (0..200).map(|index| format!("true;{index}")).collect();
    let sweep =
        format!("slurmtop sweep -p gpu_p5 --name timed --directive=--hold {}", commands.join(" "));
    bench.home.write("job.sh", "#!/bin/sh\ntrue\n");
    let sbatch = "sbatch -J timed -p gpu_p5 --gres=gpu:1 -c 8 -t 120 --hold job.sh";
    bench.home.write("loop.sh", format!("for i in $(seq 200); do {sbatch}; done"));
    compare(
        "sweep of 200 jobs",
        || bench.launch(&sweep),
        "a loop of sbatch",
        || bench.launch("sh loop.sh"),
    );
    let ten = "0,1,2,3,4,5,6,7,8,9";
    let grid = format!(
        "slurmtop sweep -p gpu_p5 --name timed --directive=--hold \
         --param a={ten} --param b={ten} --param c={ten} true;{{a}}{{b}}{{c}}"
    );
    compare(
        "grid of 1,000 points",
        || bench.launch(&grid),
        "one sbatch",
        || bench.launch("sbatch -J timed -p gpu_p5 --hold --array=0-999 job.sh"),
    );
}

/// Each node has a file to its predecessor, and an edge to a node further back.
pub fn pipelines(bench: &Bench) {
    let node = |index: usize| {
        let edges =
            format!("inputs = ['out/{}']\nafter = ['n{}']\n", index.saturating_sub(1), index / 2);
        let edges = if index == 0 { "" } else { &edges };
        format!(
            "[[node]]\nname = 'n{index}'\ncommand = 'step {index}'\n\
             outputs = ['out/{index}']\n{edges}"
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
    samples(bench);
}

/// Five steps over 1,000 samples. No job starts.
fn samples(bench: &Bench) {
    let rows: String = (0..1000).map(|row| format!("s{row}\n")).collect();
    bench.home.write("samples.csv", format!("sample\n{rows}"));
    let mut file = "[sets]\nsamples = 'samples.csv'\n".to_owned();
    for step in 0..5 {
        file += &format!(
            "[[node]]\nname = 'n{step}'\nfor_each = 'samples'\ncommand = 'step {{sample}}'\n"
        );
        file += &format!("outputs = '{step}/{{sample}}'\n");
        if step > 0 {
            file += &format!("inputs = '{}/{{sample}}'\n", step - 1);
        }
    }
    bench.home.write("samples.toml", file);
    compare(
        "dry run of 1,000 samples by 5 steps",
        || bench.run("slurmtop pipeline samples.toml --missing --dry-run"),
        "1,000 plain nodes",
        || bench.run("slurmtop pipeline 1000.toml --dry-run"),
    );
    let calls = || bench.controller_count("REQUEST_SUBMIT_BATCH_JOB", "count:");
    let before = calls();
    let took = bench.launch("slurmtop pipeline samples.toml --name timed --directive=--hold");
    println!(
        "{:42} {:5} ms, in {} calls of sbatch",
        "their launch",
        took.as_millis(),
        calls() - before
    );
}
