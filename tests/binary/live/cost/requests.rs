//! Random requests, in every way that `sbatch` takes them.

use fastrand::Rng;

/// A batch script, and the options that slurmtop gets beside it.
#[derive(Debug)]
pub struct Request {
    pub script: String,
    pub options: Vec<String>,
}

/// Each line is a chance in 100, and the options of which one is then taken. `#` is a small number.
const SIZES: [(u8, &str); 13] = [
    (75, "-pmixed --part=mixed -pwhole -pnarrow -pwide -pnarrow,whole --partition=wide,mixed"),
    (40, "-N1 -N2 -N3 --nodes=1-3 --nodes=2-4 -N2-0"),
    (45, "-n# -n# --ntasks=6 -n8 -n12 -n24"),
    (
        35,
        "--ntasks-per-node=# --tasks-per-node=# --ntasks-per-n=# --ntasks-per-socket=# --ntasks-per-gpu=#",
    ),
    (
        90,
        "--gres=gpu --gres=gpu:# --gres=gpu:# --gres=gpu:a100:# --gres=gpu:v100:1,gpu:a100:1 -G# -G6 \
        --gpus=12 --gpus=v100:# --gpus-per-node=# --gpus-per-task=1 --gpus-per-t=2 --ntasks-per-gpu=2 \
        --gpus-per-socket=1+--sockets-per-node=1 --gpus-per-socket=2+--sockets-per-node=2",
    ),
    (10, "-G4 --gpus-per-node=2 --gpus-per-task=1 --gres=gpu:2 --gres=none"),
    (30, "-c# -c8 --cpus-per-gpu=# --cpus-per-gpu=12 --mincpus=10"),
    (15, "--exclusive --exclusi --exclusive=user -s -S1"),
    (12, "-wquad1 --nodelist=quad[1-2] -wocto1,quad3 -xocto[1-3] -Cbig --constraint=big|small"),
    (
        12,
        "--spread-job -O --use-min-nodes -B1:2 --cores-per-socket=2 --hint=nomultithread -mcyclic",
    ),
    (20, "--mem=8G --mem=8G --mem-per-cpu=2G --mem-per-gpu=4G"),
    (60, "-t# --time=25 -t10:30 --time=0-1 --time=5:00:00+--time-min=10 -t0+--time-min=5"),
    (20, "--qos=short -qlifted"),
];
const SINCE_23_11: (u8, &str) = (10, "--tres-per-task=gres/gpu:1 --tres-per-task=gres/gpu=2");
const FOREIGN: [&str; 7] = [
    "#PBS -l nodes=2:ppn=2,walltime=00:12:00",
    "#PBS -l select=2:ncpus=4:mpiprocs=2",
    "#PBS -q whole -l naccelerators=2",
    "#PBS -l nodes=quad1+quad2,accelerator=true",
    "#PBS -l nodes=3\n#SBATCH --ignore-pbs",
    "#BSUB -n 2,6 -W 14",
    "#BSUB -x -q mixed",
];
const OF_SLURMTOP: [&str; 5] =
    ["--gpus=2", "--nodes=2", "--time=7", "--exclusive", "--tasks-per-node=2"];

impl Request {
    pub fn random(rng: &mut Rng, has_tres_per_task: bool) -> Self {
        let mut lines = vec!["#!/bin/sh".to_owned(), "#SBATCH -o /dev/null".to_owned()];
        let mut options = Vec::new();
        for option in sizes(rng, has_tres_per_task) {
            if rng.u8(..100) < 10 {
                options.push(format!("--directive={option}"));
            } else {
                lines.push(format!("#SBATCH {option}"));
            }
        }
        match rng.u8(..100) {
            0..10 => lines.push(FOREIGN[rng.usize(..FOREIGN.len())].to_owned()),
            10..20 => options.push(OF_SLURMTOP[rng.usize(..OF_SLURMTOP.len())].to_owned()),
            20..25 => {
                lines.push("#SBATCH hetjob".to_owned());
                lines.push(format!("#SBATCH -pmixed -n{} --gres=gpu:1", rng.u8(1..=3)));
            }
            _ => {}
        }
        // Jobs that overlap leave each other scraps of nodes, over which Slurm must spread them.
        lines.push(format!("sleep 0.{}\n", rng.u8(..10)));
        Self { script: lines.join("\n"), options }
    }
}

fn sizes(rng: &mut Rng, has_tres_per_task: bool) -> Vec<String> {
    let mut kinds = SIZES.to_vec();
    if has_tres_per_task {
        kinds.push(SINCE_23_11);
    }
    let mut options = Vec::new();
    for (chance, choices) in kinds {
        let choices: Vec<&str> = choices.split_whitespace().collect();
        if rng.u8(..100) < chance {
            let choice =
                choices[rng.usize(..choices.len())].replace('#', &rng.u8(1..=4).to_string());
            options.extend(choice.split('+').map(str::to_owned));
        }
    }
    rng.shuffle(&mut options);
    options
}
