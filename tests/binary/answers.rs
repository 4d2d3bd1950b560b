//! The answering subcommands, on recorded replies.

use crate::support::pty::Terminal;
use crate::support::{Home, fixture, run};

/// The keys are promises, so a change to one of these snapshots may only add.
#[test]
fn each_answer_keeps_its_json_keys() {
    fn shape(value: &serde_json::Value, path: &str, keys: &mut std::collections::BTreeSet<String>) {
        match value {
            serde_json::Value::Object(fields) => {
                fields.iter().for_each(|(key, value)| shape(value, &format!("{path}.{key}"), keys))
            }
            serde_json::Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|item| shape(item, &format!("{path}[]"), keys))
            }
            _ => _ = keys.insert(path.to_owned()),
        }
    }
    let mut keys = std::collections::BTreeSet::new();
    for line in [
        "why 778303",
        "logs 778303",
        "free --gpus 2",
        "limits",
        "nodes",
        "users",
        "history",
        "cancel 778303",
        "runs",
        "sweep -p gpu_p2 true",
        "logs --paths",
        "jobs --progress",
    ] {
        let args: Vec<&str> = line.split(' ').chain(["--demo", "--json"]).collect();
        shape(&run(&args).json(), args[0], &mut keys);
    }
    insta::assert_snapshot!(keys.into_iter().collect::<Vec<_>>().join("\n"));
}

#[test]
fn each_answer_has_a_table() {
    let printed =
        ["free --gpus 4 --time 1h", "nodes -p gpu_p13,cpu_p1", "users", "history"].map(|line| {
            format!(
                "$ {line}\n{}",
                run(&line.split(' ').chain(["--demo"]).collect::<Vec<_>>()).exits(0).stdout
            )
        });
    insta::assert_snapshot!(printed.join("\n"));
}

#[test]
fn why_gives_a_sentence_with_figures_and_a_command() {
    let ids = ["778290", "778292", "778293", "778294", "778295", "778300", "778301"];
    insta::assert_snapshot!(
        ids.map(|id| run(&["why", id, "--replay", &fixture("queue")]).exits(0).stdout).concat()
    );
}

#[test]
fn under_a_replay_an_action_shows_its_command_and_runs_nothing() {
    let home = Home::new();
    for tool in ["scancel", "scontrol", "srun"] {
        home.stand_in(tool, "touch ran");
    }
    let jobs = home.run(&["jobs", "--demo", "--name", "lr_scan", "--json"]).json();
    let tasks = format!("{}_[1-2]", &jobs["jobs"][0]["id"].as_str().unwrap()[..6]);
    home.run(&["cancel", "--demo", &tasks, "778303"])
        .exits(0)
        .prints(&format!("scancel --verbose 778303 '{tasks}'"));
    home.run(&["shell", "--demo", "778303"]).exits(0).prints("--overlap");
    let mut terminal = Terminal::open(&home.slurmtop(&["--demo"]));
    terminal.wait_for("Imagenet");
    terminal.press("Ry");
    terminal.wait_for("nothing was run");
    terminal.wait_for("778303");
    assert!(!home.path("ran").exists());
}

#[test]
fn bad_requests_name_the_cause() {
    for (line, message) in [
        ("cancel", "name the jobs to cancel"),
        ("cancel --yes", "name the jobs to cancel"),
        ("cancel 12x", "is not a job id"),
        ("why 12-3", "is not a job id"),
        ("free --mem 16", "write it with a unit"),
        ("free --gpus 3 --nodes 2", "cannot be spread evenly"),
        ("free --gpu-type a1000", "did you mean \"a100\""),
        ("free -p gpu_p55", "did you mean \"gpu_p5\""),
        ("history --since 3", "give 3 a unit"),
        ("history --since 2999-01-01", "in the future"),
        ("shell 778303 --gpus 1", "not both"),
        ("shell 778291", "it belongs to bob"),
    ] {
        run(&line.split(' ').chain(["--demo"]).collect::<Vec<_>>()).exits(2).says(message);
    }
}

#[test]
fn the_example_sweeps_plan_as_their_comments_say() {
    for (file, cost) in
        [("scaling", "14 jobs, at most 508 GPU-hours"), ("grid", "12 jobs, at most 6.0 GPU-hours")]
    {
        let path = format!("{}/assets/sweeps/{file}.toml", env!("CARGO_MANIFEST_DIR"));
        run(&["sweep", "--demo", "--file", &path])
            .exits(0)
            .prints(cost)
            .prints("Nothing was submitted");
    }
}
