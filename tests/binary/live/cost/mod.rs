//! The cost that a launch states, and the ceiling on it.

mod random;
mod requests;

use super::lab::Lab;
use crate::support::{Ran, named};

impl Lab {
    /// Tries a script with these lines under a ceiling of 10 GPU-hours.
    fn under_a_ceiling(&self, lines: &str, options: &str) -> Ran {
        self.home.write("thrifty.toml", "max_gpu_hours = 10");
        self.home.write("job.sh", format!("#!/bin/sh\n#SBATCH -p gpu_p2\n{lines}\n"));
        self.run_line(&format!("submit --config thrifty.toml --dry-run --script job.sh {options}"))
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_ceiling_counts_all_that_a_script_would_get() {
    let lab = Lab::shared();
    for (lines, options, message) in [
        ("#SBATCH -t60 --ntasks=32 --ntasks-per-node=4 --gres=gpu:4", "", "may cost 32.0"),
        ("#SBATCH -t60 -N2 --exclusive", "", "may cost 16.0"),
        ("#SBATCH -t60 -n4 --gres=gpu:4", "", "from 4 to 16 GPUs"),
        ("#SBATCH -t60 -G4\n#PBS -t 1-4", "", "may cost 16.0"),
        ("#SBATCH -t60 -G8\n#SBATCH hetjob\n#SBATCH -p gpu_p5 -G4", "", "may cost 12.0"),
        ("#SBATCH -t60 --gres=gpu:4", "--directive=--nodel=octo[1-3]", "may cost 12.0"),
        ("#SBATCH -G1", "", "may cost 100"),
        ("#SBATCH -t0 -G1", "--force", "cannot be bounded: it has no time limit"),
        ("#SBATCH -t5 -G1 -F hosts", "", "cannot be bounded: its nodes are listed in a file"),
        ("#SBATCH -t5 -G1\nscontrol requeue $SLURM_JOB_ID", "", "any number of times"),
    ] {
        lab.under_a_ceiling(lines, options).exits(2).says(message);
    }
    for (lines, options, cost) in [
        ("#SBATCH -t60 -n8 --ntasks-per-node=4 --gres=gpu:1", "--gpus 8", "8.0 GPU-hours."),
        ("#SBATCH -t60 -G1 --no-requeue\nscontrol requeue 1", "", "1.0 GPU-hours."),
        ("#SBATCH -t60 -G1 --signal=USR1@90", "", "1.0 GPU-hours unless the program requeues"),
    ] {
        lab.under_a_ceiling(lines, options).exits(0).prints(&format!("at most {cost}"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_sites_rules_count_in_the_cost_and_in_free() {
    let lab = Lab::own("OverTimeLimit=30");
    let dry_run = || lab.run_line("submit --dry-run -p gpu_p5 --gpus 1 --time 1h -- true").exits(0);
    let room = || {
        let free = lab.run_line("free --json --gpus 1").json();
        named(&free["partitions"], "gpu_p5")["fits_now"].as_bool().unwrap()
    };
    let update = |setting| lab.admin(&["scontrol", "update", "PartitionName=gpu_p5", setting]);
    let other = lab.submit("other", "-p gpu_p5", "");
    lab.await_state(&other, "RUNNING");
    dry_run().prints("at most 1.5 GPU-hours");
    assert!(room());
    update("OverSubscribe=EXCLUSIVE");
    dry_run().prints("at most 12.0 GPU-hours");
    assert!(!room());
    update("OverTimeLimit=UNLIMITED");
    dry_run().prints("an unknown number of GPU-hours (the site lets jobs run past");
}
