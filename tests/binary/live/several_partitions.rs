//! Launches that name several partitions.

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::texts;

#[test]
#[ignore = "needs the lab"]
fn a_job_is_sized_to_fit_each_partition_that_can_hold_it() {
    let lab = Lab::shared();
    for (options, nodes, cpus, minutes, warning) in [
        ("-p gpu_p13,gpu_p2 --gpus 4", 1, 3, 120, ""),
        ("-p gpu_p2,gpu_p13 --gpus 8", 2, 3, 120, ""),
        ("-p gpu_p2,gpu_p13 --gpus 12", 3, 3, 120, "12 GPUs cannot use partition gpu_p13"),
        ("-p cpu_p1,gpu_p5", 1, 8, 120, "cannot use partition cpu_p1"),
        ("-p gpu_p5,debug", 1, 8, 30, ""),
        ("-p debug,gpu_p6 --time 2h", 1, 24, 120, "cannot use partition debug"),
    ] {
        let plan = lab.run_line(&format!("--json sweep --dry-run {options} true")).exits(0).json();
        let job = &plan["jobs"][0];
        let shape = ["nodes", "cpus_per_task", "time_limit_seconds"].map(|key| job[key].as_u64());
        assert_eq!(shape, [nodes, cpus, minutes * 60].map(Some), "{options}");
        let warnings = plan["warnings"].to_string();
        assert_eq!(warnings.contains("cannot use"), !warning.is_empty(), "{options}: {warnings}");
        assert!(warnings.contains(warning), "{options}: {warnings}");
    }
    lab.run_line("sweep -p gpu_p5,debug --time 30h true").exits(2).says("no partition fits");
    lab.launch("submit -p debug,cpu_p1 --time 2h --until-empty -- true", 0);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_starts_in_the_second_partition_while_the_first_is_closed() {
    let lab = Lab::alone();
    lab.change(
        &["scontrol", "update", "partition=gpu_p6", "state=down"],
        &["scontrol", "update", "partition=gpu_p6", "state=up"],
    );
    let (_, launch) = lab.launch("sweep -p gpu_p6,gpu_p2 --gpus 4 true", 0);
    assert_eq!(launch["warnings"].to_string(), "[]");
    lab.await_state(texts(&launch["jobs"], "id")[0], "COMPLETED");
    assert_eq!(lab.fields(&launch, "Partition"), ["gpu_p2"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_default_time_of_one_partition_does_not_bar_another() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.admin(&["scontrol", "update", "partition=cpu_p1", "defaulttime=2-0"]);
    assert_eq!(lab.launched_field("submit -p cpu_p1,gpu_p5 -- true", "TimeLimit"), "20:00:00");
}
