//! Launches that `sbatch` accepts must go through, and run.

use super::Lab;

/// Launches a job and waits for it to complete. Gives the warnings.
fn runs(lab: &Lab, options: &str) -> String {
    lab.run_line(&format!("submit --yes --until-empty {options} -- true")).exits(0).stderr
}

#[test]
#[ignore = "needs the lab"]
fn the_association_for_the_partition_gives_the_default_qos() {
    let lab = Lab::own("");
    lab.account(
        "add user alice account=xyz@v100 partition=gpu_p5 defaultqos=two_gpus",
        "Partition=gpu_p5",
    );
    lab.account("modify qos two_gpus set MaxWall=5", "MaxWallPJ=5");
    runs(&lab, "-p cpu_p1 --time 60");
    lab.run_line("submit --dry-run -p gpu_p5 --gpus 1 --time 60 -- true")
        .exits(2)
        .says("QoS two_gpus allows 5m");
}

#[test]
#[ignore = "needs the lab"]
fn a_sub_account_is_admitted_where_slurm_admits_it() {
    let lab = Lab::own("");
    lab.root("sacctmgr -i add account team parent=xyz@a100");
    lab.account("add user alice account=team", "Account=team UserName=alice");
    lab.root("scontrol update partition=cpu_p1 AllowAccounts=xyz@a100");
    if lab.is_at_least("23.02") {
        runs(&lab, "-A TEAM");
    } else {
        lab.run_line("submit --dry-run -A TEAM -- true")
            .exits(2)
            .says("does not admit the account team");
        lab.held_up("-A team", "account not permitted");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_limit_factor_raises_the_accounts_limit() {
    let lab = Lab::own("");
    lab.account("modify account xyz@v100 set MaxTRES=cpu=4", "MaxTRESPJ=cpu=4");
    lab.run_line("submit --dry-run --cpus 8 -- true").exits(2).says("allows 4 CPUs per job");
    if lab.is_at_least("21.08") {
        lab.account("modify qos qos_gpu-t4 set LimitFactor=2 MaxWall=77", "MaxWallPJ=77");
        runs(&lab, "--cpus 8 -q qos_gpu-t4");
    }
}

#[test]
#[ignore = "needs the lab"]
fn where_a_filter_may_mend_the_job_a_doubt_is_only_a_warning() {
    let lab = Lab::own("");
    lab.account("modify qos normal set MaxWall=5", "MaxWallPJ=5");
    let filter = "function slurm_job_submit(job) job.qos = 'qos_gpu-t4' return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end";
    lab.control(&format!("filter {}", lab.home.write("filter.lua", filter).display()));
    assert!(runs(&lab, "--time 60").contains("unless the site's submit filter changes"));
    assert!(lab.run_line("free --json").json()["unchecked"].to_string().contains("submit filter"));
}

#[test]
#[ignore = "needs the lab"]
fn a_limit_that_refuses_in_one_of_several_partitions_keeps_the_whole_sweep_out() {
    let lab = Lab::own("");
    lab.root("scontrol create PartitionName=small Nodes=a100-1 QoS=two_gpus");
    lab.account("modify qos two_gpus set Flags=DenyOnLimit MaxWall=77", "MaxWallPJ=77");
    lab.run_line("sweep --yes -p small,gpu_p5 --gpus 1,6 --time 5 true")
        .exits(2)
        .says("QOSMaxGRESPerUser");
    assert_eq!(lab.root("squeue --noheader --states=all"), "");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_a_filter_sends_to_drained_nodes_goes_in() {
    let lab = Lab::own("");
    let filter = "function slurm_job_submit(job) job.partition = 'gpu_p5' return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end";
    lab.control(&format!("filter {}", lab.home.write("filter.lua", filter).display()));
    crate::support::until("idle nodes", || lab.root("sinfo --noheader --format=%T") == "idle");
    lab.root("scontrol update nodename=a100-1 state=drain reason=test");
    lab.run_line("submit -p cpu_p1 --time 20 --time 5 -- true").exits(0);
    assert_eq!(lab.root("squeue --noheader --format=%P,%l"), "gpu_p5,5:00");
}

#[test]
#[ignore = "needs the lab"]
fn what_slurmtop_chooses_itself_gives_way_to_a_limit() {
    let lab = Lab::own("");
    lab.account("modify qos normal set MaxWall=45 MaxTRES=cpu=5", "MaxWallPJ=45");
    let plan = lab.run_line("sweep --dry-run -p gpu_p5 true").exits(0).says("5 CPUs").says("45m");
    plan.prints("--cpus-per-task=5").prints("--time=00:45:00");
    lab.run_line("sweep --yes --until-empty -p gpu_p5 true").exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_at_a_limit_in_the_only_partition_that_fits_it_is_not_refused() {
    let lab = Lab::own("");
    lab.account("modify qos normal set GrpTRES=node=1", "node=1(");
    lab.root("scontrol update partition=cpu_p1 MaxCPUsPerNode=4");
    let holder = lab.running("bob", "-p cpu_p1");
    for partitions in ["cpu_p1,gpu_p5", "gpu_p5,cpu_p1"] {
        lab.run_line(&format!("submit --dry-run -p {partitions} --cpus 8 -- true")).exits(0);
    }
    let id = lab.sleeper("alice", "-p cpu_p1,gpu_p5 -c 8");
    lab.root(&format!("scancel {holder}"));
    lab.await_state(&id, "RUNNING");
}
