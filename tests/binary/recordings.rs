//! Recordings that are old, damaged or in the way. Those that are edited here start as copies of
//! `fixtures/format-1`, a real recording that is never made again.

use std::fs;

use crate::support::{Home, fixture, run, texts};

fn sample() -> String {
    let file = fs::read_dir(fixture("format-1")).unwrap().next().unwrap().unwrap();
    fs::read_to_string(file.path()).unwrap()
}

fn holding(recording: &str) -> Home {
    let home = Home::new();
    home.write("saved/slurmtop-edited.jsonl", recording);
    home
}

#[test]
fn format_1_opens_whole() {
    let all = run(&["--replay", &fixture("format-1"), "--json"]).json();
    assert_eq!(texts(&all["jobs"], "name")[5..7], ["学習ジョブ", "caf\u{fffd}"]);
    assert_eq!((texts(&all["jobs"], "id").len(), texts(&all["partitions"], "name").len()), (9, 6));
    assert_eq!(all["partitions"][0]["jobs_waiting"], 9);
}

#[test]
fn what_was_not_recorded_says_so() {
    run(&["jobs", "--all", "--replay", &fixture("format-1")]).exits(2).says("not recorded");
}

#[test]
fn a_newer_format_is_refused_by_number() {
    holding(&sample().replacen("\"format\":1", "\"format\":2", 1))
        .run(&["--replay", "saved"])
        .exits(2)
        .says("format 2");
}

#[test]
fn unknown_keys_and_kinds_of_line_are_passed_over() {
    let unknown = [
        "",
        r#"{"event":"resized","time":5,"format":"wide","query":[]}"#,
        r#"{"bookmark":1}"#,
        r#"{"query":"licences","time":"2020-01-01T00:00:00Z"}"#,
        "",
    ];
    let newer: String = sample()
        .lines()
        .map(|line| line.replacen('{', r#"{"later":{"stdout":"other"},"#, 1))
        .map(|line| format!("{line}\r\n{}\r\n", unknown.join("\r\n")))
        .collect();
    let shown = |recording: &str| holding(recording).run(&["--replay", "saved", "--json"]).json();
    assert_eq!(shown(&format!("\n{newer}")), shown(&sample()));
}

#[test]
fn a_needed_line_is_refused_by_name() {
    for line in [
        "{\"event\":\"moved\",\"needed\":true}\n",
        "{\"query\":\"moved\",\"time\":\"2020-01-01T00:00:00Z\",\"needed\":true}",
    ] {
        holding(&(sample() + line))
            .run(&["--replay", "saved"])
            .exits(2)
            .says("it needs the line \"moved\"")
            .says("use a newer slurmtop");
    }
}

#[test]
fn what_a_header_needs_is_refused_by_name() {
    holding(&sample().replacen('{', "{\"needs\":[\"deltas\"],", 1))
        .run(&["--replay", "saved"])
        .exits(2)
        .says("it needs \"deltas\"")
        .says("use a newer slurmtop");
}

#[test]
fn a_reply_without_a_time_is_damage() {
    let damaged = sample() + "{\"query\":\"my_jobs\"}\n";
    holding(&damaged).run(&["--replay", "saved"]).exits(2).says("it has no time");
}

#[test]
fn a_file_must_start_with_a_header() {
    let headless = sample().split_once('\n').unwrap().1.to_owned();
    holding(&headless).run(&["--replay", "saved"]).exits(2).says("line 1: it has no format number");
}

#[test]
fn a_torn_last_line_costs_only_itself() {
    holding(&(sample() + "{\"query\":\"my_jo"))
        .run(&["jobs", "--replay", "saved"])
        .exits(0)
        .prints("a|b");
}

#[test]
fn damage_elsewhere_gives_the_file_and_line() {
    let damaged = sample().replacen('\n', "\nnonsense\n", 1);
    holding(&damaged).run(&["--replay", "saved"]).exits(2).says("slurmtop-edited.jsonl: line 2");
}

#[test]
fn a_folder_without_a_recording_is_refused() {
    run(&["--replay", "."]).exits(2).says("make one with --record");
    run(&["--replay", "missing"]).exits(2).says("cannot replay missing");
}

#[test]
fn a_recording_is_never_overwritten() {
    let home = holding(&sample());
    home.stand_in("squeue", "exit 1");
    home.run(&["jobs", "--record", "saved"]).exits(2).says("already holds a recording");
    assert_eq!(home.read("saved/slurmtop-edited.jsonl"), sample());
}

#[test]
fn a_refused_command_leaves_no_recording() {
    for args in ["dask script", "free --gpus 3 --nodes 2", "cancel", "pipeline missing.toml"] {
        let home = Home::new();
        home.stand_in("squeue", "exit 1");
        let args: Vec<&str> = args.split(' ').chain(["--record", "saved"]).collect();
        home.run(&args).exits(2);
        assert!(!home.path("saved").exists(), "{args:?}");
    }
}
