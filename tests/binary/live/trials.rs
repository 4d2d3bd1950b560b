//! What a launch makes of `sbatch --test-only`, which objects to more than `sbatch` does.

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::{Ran, until};

#[test]
#[ignore = "needs the lab"]
fn a_default_memory_that_no_node_has_is_refused_before_anything_is_sent() {
    let lab = Lab::own(&format!("DefMemPerCPU=10000 {NO_ACCOUNTING}"));
    // A node that is down elsewhere is no excuse.
    lab.admin(&["scontrol", "update", "nodename=cpu01", "state=drain", "reason=test"]);
    for ending in ["--dry-run", ""] {
        let line = format!("sweep -p gpu_p5 --gpus 1,8 --cpus-per-task 8 true {ending}");
        lab.run_line(&line).exits(2).says("--mem");
    }
    assert_eq!(lab.admin(&["squeue", "--noheader", "--states=all"]), "");
    lab.launch("sweep -p gpu_p5 --gpus 1,8 --cpus-per-task 8 --mem 400G true", 0);
    // CPUs that were not asked for give way instead.
    lab.run_line("sweep -p gpu_p5 --gpus 1,8 true").exits(0).says("5 CPUs for each task");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_reaches_into_a_hidden_reservation_goes_in_and_waits() {
    let lab = Lab::own(&format!("PrivateData=reservations {NO_ACCOUNTING}"));
    lab.admin(&["scontrol", "create", "partitionname=both", "nodes=cpu01,a100-1"]);
    let reserve = "scontrol create reservation nodes=cpu01 start=now+1hour duration=60 users=bob";
    lab.admin(&reserve.split(' ').collect::<Vec<_>>());
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH -p both -N 2 -t 300\ntrue\n");
    let trial = Ran::of(lab.command("alice", "sbatch").args(["--test-only", "job.sh"]));
    trial.exits(1).says("node configuration is not available");
    for line in ["--script job.sh", "-p both --nodes 2 --own-ranks --time 300 -- true"] {
        assert_eq!(lab.launched_field(&format!("submit {line}"), "State"), "PENDING");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_limit_on_the_rate_of_requests_does_not_hide_the_settings() {
    let rate = "SlurmctldParameters=rl_enable,rl_bucket_size=1,rl_refill_rate=1,rl_refill_period=1";
    let lab = Lab::own(&format!("{rate} {NO_ACCOUNTING}"));
    // Older releases have no such limit, and pass over the setting.
    if lab.is_at_least("23.02") {
        until("a ping that is turned away", || {
            Ran::of(lab.command("alice", "scontrol").args(["show", "config"])).status == Some(1)
        });
    }
    lab.run_line("submit --dry-run -- true").exits(0);
}
