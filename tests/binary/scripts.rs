//! Tables, JSON, filters and exit statuses, on recorded replies.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Home, Ran, fixture, named, run, texts};

fn replay(name: &str, args: &[&str]) -> Ran {
    run(&[args, &["--replay", &fixture(name)]].concat())
}

#[test]
fn piped_slurmtop_prints_once() {
    insta::assert_snapshot!(replay("queue", &[]).exits(0).stdout);
}

#[test]
fn a_job_keeps_its_json_keys() {
    insta::assert_snapshot!(format!(
        "{:#}",
        replay("queue", &["jobs", "--json", "--name", "resnet152,evaluate", "-t", "all"]).json()
    ));
}

#[test]
fn a_partition_keeps_its_json_keys() {
    insta::assert_snapshot!(format!(
        "{:#}",
        replay("queue", &["partitions", "--json", "-p", "gpu_p2"]).json()
    ));
}

#[test]
fn totals_count_a_node_once() {
    let all = replay("queue", &["partitions", "--json"]).json();
    assert_eq!(named(&all["partitions"], "debug")["nodes"]["total"], 3);
    assert_eq!([&all["totals"]["nodes"]["total"], &all["totals"]["gpus"]["total"]], [16, 84]);
}

#[test]
fn each_filter_picks_its_jobs() {
    for (filter, expected) in [
        ("--name IMAGENET_RESNET15", "Imagenet_resnet152_b"),
        ("--name *_long,h?ld", "too_long held"),
        ("--name Imagenet --exact", ""),
        ("--name held --exact", "held"),
        ("--user bob,carol", "md_protein llm_finetune"),
        ("--all --account xyz@h100", "llm_finetune"),
        ("--all --partition gpu_p6", "held llm_finetune"),
        ("--me --partition gpu_p6", "held"),
        ("--states cd,FAILED", "preprocess evaluate"),
        ("--qos two_gpus", ""),
        ("--all --nodelist h100-[1-3],v100-1", "coupled llm_finetune"),
        ("--jobs 778293_[2,50],778296+1", "lr_scan lr_scan coupled"),
    ] {
        let args: Vec<&str> = ["jobs", "--json"].into_iter().chain(filter.split(' ')).collect();
        assert_eq!(
            texts(&replay("queue", &args).json()["jobs"], "name").join(" "),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn job_filters_pick_the_partitions_that_hold_those_jobs() {
    let chosen = replay("queue", &["partitions", "--json", "--name", "coupled"]).json();
    assert_eq!(texts(&chosen["partitions"], "name"), ["cpu_p1", "gpu_p13"]);
}

#[test]
fn hostile_names_are_whole_in_json_and_harmless_everywhere() {
    let long = "x".repeat(900);
    let names = [
        "a|b",
        "two\nlines",
        "\x1b[2J\x1b]0;owned\x07",
        "unit\x1fseparator",
        "\u{202e}gpj.exe",
        "学習ジョブ",
        "caf\u{fffd}",
        "(null)",
        &long,
    ];
    let (as_json, table) =
        (replay("names", &["jobs", "--json"]), replay("names", &["jobs"]).exits(0));
    for output in [&as_json.stdout, &table.stdout] {
        assert!(!output.contains(['\x1b', '\x07', '\x1f', '\u{202e}']));
    }
    assert_eq!(texts(&as_json.json()["jobs"], "name"), names);
    insta::assert_snapshot!(table.stdout);
}

#[test]
fn bad_options_name_the_cause() {
    for (args, message) in [
        (&["--name", "x", "jobs"][..], "--name must come after the subcommand"),
        (&["submit", "job.sh"], "a batch script after `--script`"),
        (&["dask", "run", "python", "main.py"], "the program goes after `--`"),
        (&["--until-empty", "jobs"], "--until-empty cannot be used with"),
        (&["jobs", "--states", "runing"], "did you mean \"RUNNING\""),
        (&["jobs", "--jobs", "12x"], "\"12x\" is not a job id"),
        (&["jobs", "--nodelist", "gpu[1-"], "is not a list of nodes"),
        (&["--until-empty", "--name", ""], "--name is empty"),
        (&["--interval", "0"], "more than zero"),
        (&["--timeout", "soon"], "is not a time"),
        (&["--require-match"], "--until-empty"),
        (&["jobs", "--all", "--me"], "cannot be used with"),
        (&["--demo", "jobs"], "--demo cannot be used with --replay"),
        (&["partitions", "-p", "gpu_p55"], "did you mean \"gpu_p5\""),
    ] {
        assert_eq!(replay("queue", args).exits(2).says(message).stdout, "");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let home = Home::new();
    for (args, status) in
        [(&["jobs"][..], 0), (&["partitions", "--json"], 0), (&["--until-empty"], 141)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(home.slurmtop(args).arg("--demo").stdout(Stdio::from(writer)));
        assert_eq!(ran.exits(status).stderr, "");
    }
}

#[test]
fn outcomes_come_from_accounting_once_the_queue_has_forgotten() {
    let ran = replay("forgotten", &["--name", "sweep", "--until-empty", "--json"]).exits(1);
    let summary = ran.json_lines().pop().unwrap();
    assert_eq!(
        (&summary["format"], &summary["event"], &summary["exit_status"]),
        (&json!(1), &json!("summary"), &json!(1))
    );
    assert_eq!(
        texts(&summary["jobs"], "state"),
        ["COMPLETED", "COMPLETED", "COMPLETED", "FAILED", "COMPLETED"]
    );
    assert_eq!(summary["jobs"][3]["exit_code"], 7);
}

#[test]
fn a_wait_prints_each_change_and_a_summary() {
    let ran = replay("outage", &["--until-empty", "--interval", "2"])
        .exits(0)
        .says("stale")
        .says("Socket timed out")
        .says("answers again");
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn nothing_to_wait_for_names_the_nearest_jobs() {
    let args = ["--until-empty", "--name", "Imagnet"];
    replay("queue", &args).exits(0).says("nearest job names are \"Imagenet_resnet101\"");
    replay("queue", &[&args[..], &["--require-match"]].concat())
        .exits(2)
        .says("no unfinished job matches");
}

#[test]
fn a_wait_warns_once_about_each_job_that_cannot_end() {
    let ran = replay("queue", &["--until-empty", "--timeout", "1m"])
        .exits(124)
        .prints("Timed out; the jobs are left alone");
    assert_eq!(
        [ran.stderr.matches("is held").count(), ran.stderr.matches("can never start").count()],
        [1, 1]
    );
}

#[test]
fn a_recording_that_ends_first_does_not_wait_for_ever() {
    replay("queue", &["--until-empty"]).exits(2).says("the recording ends before its jobs do");
}

#[test]
fn the_demo_has_several_users_a_sweep_an_array_and_a_failure() {
    let all = run(&["--demo", "jobs", "--all", "--json"]).json();
    assert!(
        ["alice", "bob", "carol"].iter().all(|user| texts(&all["jobs"], "user").contains(user))
    );
    assert!(texts(&all["jobs"], "id").iter().any(|id| id.contains("_[")));
    run(&["--demo", "--name", "Imagenet", "--until-empty"])
        .exits(1)
        .prints("6 jobs: 5 completed, 1 failed");
    let watched = run(&["--demo", "jobs", "--progress", "--name", "vit", "--json"]).json();
    let job = &watched["jobs"][0];
    assert_eq!(job["alerts"], serde_json::json!(["will_time_out"]));
    assert!(job["progress"]["percent"].is_number() && job["metrics"]["loss"].is_number());
}
