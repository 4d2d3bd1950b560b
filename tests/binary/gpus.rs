//! The figures for GPUs that Slurm 24.11 prints, as `fixtures/record-gpus` recorded them.

use serde_json::Value;

use crate::support::{Home, Ran, fixture, named};

fn replay(line: &str) -> Ran {
    let home = Home::new();
    home.write(".config/slurmtop/config.toml", "progress.idle_after = '1m'");
    let folder = fixture("gpus");
    home.run(&line.split(' ').chain(["--replay", &folder]).collect::<Vec<_>>()).exits(0)
}

fn values(jobs: &Value, name: &str, keys: &str) -> String {
    let value = |key: &str| named(jobs, name).pointer(&format!("/{key}")).unwrap().to_string();
    keys.split(' ').map(value).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_running_job_shows_its_use_and_only_a_confirmed_zero_is_an_alert() {
    let jobs = &replay("jobs --progress --json").json()["jobs"];
    let of = |name| values(jobs, name, "gpu_percent gpu_memory_bytes alerts");
    assert_eq!(of("trains"), "80 42949672960 []");
    assert_eq!(of("uses_one"), "25 8589934592 []");
    assert_eq!(of("on_the_cpu"), r#"0 0 ["gpu_idle"]"#);
    assert_eq!(of("detached"), "null null []");
    replay("jobs --progress").prints("80% 40G").prints("Slurm has seen no work on its GPU.");
}

#[test]
fn history_tells_a_peak_from_a_mean_and_unused_from_unseen() {
    let jobs = &replay("history --json").json()["jobs"];
    let keys = "never_used_gpu gpu_efficiency peak_gpu_memory_bytes suggested/gpus";
    let of = |name| values(jobs, name, keys);
    assert_eq!(of("trains"), "false null 42949672960 null");
    assert_eq!(of("on_the_cpu"), "true null 0 0");
    assert_eq!(of("detached"), "null null null null");
    replay("history").prints("1 never used a GPU").prints("--gpus 0");
}
