//! One queue, recorded on each release of Slurm, must read the same.

use serde_json::Value;

use crate::support::{fixture, named, run};

/// The values under `keys`, a line for each object of a list.
fn lines(list: &Value, keys: &str) -> String {
    let line = |item: &Value| {
        let value = |key: &str| item.pointer(&format!("/{key}")).unwrap().to_string();
        keys.split(' ').map(value).collect::<Vec<_>>().join(" ").replace('"', "") + "\n"
    };
    list.as_array().unwrap().iter().map(line).collect()
}

fn reading(release: &str) -> String {
    let folder = fixture(&format!("slurm-{release}"));
    let ask = |line: &str| {
        let args: Vec<&str> = line.split(' ').chain(["--json", "--replay", &folder]).collect();
        let ran = run(&args);
        assert_eq!(ran.stderr, "", "{line} on {release}");
        ran.json()
    };
    let (jobs, history) = (&ask("jobs --all")["jobs"], &ask("history")["jobs"]);
    let why = |job: &Value| ask(&format!("why {}", job["id"].as_str().unwrap()));
    let explained = [named(jobs, "too_long"), named(jobs, "held"), named(history, "evaluate")];
    let resources = "job_count nodes cpus gpus memory_bytes time_limit_seconds node_list";
    [
        lines(jobs, &format!("name user partition state reason {resources}")),
        lines(
            &ask("partitions")["partitions"],
            "name nodes/free cpus/used cpus/unavailable gpus/used gpus/free jobs_waiting",
        ),
        lines(&ask("nodes")["nodes"], "name cpus/used gpus/used reason"),
        lines(&ask("users")["users"], "name"),
        lines(history, "name state exit_code"),
        lines(&explained.map(why).to_vec().into(), "job/name outlook"),
        lines(&ask("limits")["reservations"], "name nodes maintenance usable"),
        lines(&ask("limits")["limits"], "scope name resource per limit used"),
        lines(
            &ask("free --gpus 2 --time 30")["partitions"],
            "name allocation/cpus allocation/memory_bytes",
        ),
        lines(&ask("doctor")["checks"], "name result"),
    ]
    .join("\n")
}

#[test]
fn each_release_gives_the_same_answers() {
    let usual = reading("22.05");
    insta::assert_snapshot!(usual);
    for release in ["20.11", "24.11", "26.05"] {
        assert_eq!(reading(release), usual, "{release}");
    }
}
