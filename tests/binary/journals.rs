//! Journals that a newer slurmtop could have written. Each is an edited copy of a real one in
//! `fixtures/journal-1`.

use std::fs;

use crate::support::{Home, Ran, fixture};

pub const SWEEP: &str = "gw99wk";
const PIPELINE: &str = "zv8zxs";
const DASK: &str = "mg2jmh";
const CLOSED: &str = "{\"event\":\"closed\"}\n";
const UNKNOWN_EVENT: &str = "{\"event\":\"paused\",\"until\":[1]}\n";
const NEEDED_EVENT: &str = "{\"event\":\"moved\",\"needed\":true}\n";

/// Answers for an empty queue, with a heading that has the columns that were asked for.
const EMPTY_QUEUE: &str = r#"for word; do
    case $word in --Format=*) echo "${word#--Format=}" | sed 's/:0//g; s/,//g';; esac
done"#;

/// A home that holds a copy of a run, with `edit` applied to the files whose names start so.
pub fn holding(run: &str, names: &str, edit: impl Fn(&str) -> String) -> Home {
    let home = Home::new();
    home.stand_in("squeue", EMPTY_QUEUE);
    for file in fs::read_dir(fixture(&format!("journal-1/{run}"))).unwrap().flatten() {
        let name = file.file_name().into_string().unwrap();
        let mut text = fs::read_to_string(file.path()).unwrap();
        if name.starts_with(names) {
            let edited = edit(&text);
            assert_ne!(edited, text, "the edit of {name} did nothing");
            text = edited;
        }
        home.write(&format!(".local/state/slurmtop/runs/{run}/{name}"), text);
    }
    home
}

fn show(run: &str, names: &str, edit: impl Fn(&str) -> String) -> Ran {
    holding(run, names, edit).run(&["runs", run])
}

fn as_it_was(run: &str) -> String {
    show(run, "no file", str::to_owned).exits(0).stdout
}

#[test]
fn an_unknown_setting_is_passed_over() {
    for run in [SWEEP, PIPELINE] {
        let edit = |text: &str| text.replace("\"qos\":", "\"gang\":{\"size\":2},\"qos\":");
        assert_eq!(show(run, "attempt", edit).exits(0).stdout, as_it_was(run));
    }
}

#[test]
fn unknown_events_and_blank_lines_are_passed_over_in_every_file() {
    for run in [SWEEP, PIPELINE, DASK] {
        let edit = |text: &str| text.replace('\n', &format!("\r\n\r\n{UNKNOWN_EVENT}\n"));
        assert_eq!(show(run, "", edit).exits(0).stdout, as_it_was(run));
    }
}

#[test]
fn an_unknown_event_does_not_hide_that_the_writer_has_finished() {
    for ending in [[UNKNOWN_EVENT, CLOSED], [CLOSED, UNKNOWN_EVENT]] {
        let shown = show(SWEEP, "attempt-2", |text| text.replace(CLOSED, &ending.concat()));
        assert!(!shown.exits(0).stdout.contains("being submitted"));
    }
}

#[test]
fn an_unknown_event_does_not_stand_for_the_end() {
    show(SWEEP, "attempt-2", |text| text.replace(CLOSED, UNKNOWN_EVENT)).prints("being submitted");
}

#[test]
fn a_needed_event_is_refused_by_name_in_every_file() {
    for names in ["attempt", "outcomes", "dask"] {
        show(DASK, names, |text| format!("{text}{NEEDED_EVENT}"))
            .exits(2)
            .says("it needs the event \"moved\"")
            .says("use a newer slurmtop");
    }
}

#[test]
fn a_known_event_may_be_marked_as_needed() {
    let edit = |text: &str| text.replace("{\"event\":", "{\"needed\":true,\"event\":");
    assert_eq!(show(SWEEP, "attempt", edit).exits(0).stdout, as_it_was(SWEEP));
}

#[test]
fn what_a_header_needs_is_named_even_if_its_plan_cannot_be_read() {
    let edit = |text: &str| text.replace("\"plan\":", "\"needs\":[\"gangs\",\"racks\"],\"plans\":");
    show(SWEEP, "attempt-1", edit)
        .exits(2)
        .says("it needs \"gangs\", \"racks\"")
        .says("use a newer slurmtop");
}

#[test]
fn a_header_may_need_nothing() {
    show(SWEEP, "attempt", |text| text.replace("\"plan\":", "\"needs\":[],\"plan\":")).exits(0);
}

#[test]
fn an_unknown_kind_of_work_is_refused_by_name() {
    for (run, known, unknown) in [
        (SWEEP, "\"work\":\"sweep\"", "\"work\":\"ray\""),
        (PIPELINE, "{\"line\":", "{\"ray\":"),
        (DASK, "{\"dask\":", "{\"ray\":"),
        (DASK, "\"manager\":\"slurm\"", "\"manager\":\"ray\""),
    ] {
        show(run, "attempt", |text| text.replace(known, unknown))
            .exits(2)
            .says("\"ray\", which this version does not know; use a newer slurmtop");
    }
}

#[test]
fn a_damaged_event_is_an_error_with_its_attempt_and_line() {
    for damaged in [r#"{"event":"submitted","id":"x"}"#, r#"{"id":496}"#, r#"{"event":"pau"#] {
        show(SWEEP, "attempt-2", |text| text.replace(CLOSED, &format!("\n{damaged}\n")))
            .exits(2)
            .says("attempt 2, line 7");
    }
}

#[test]
fn a_known_setting_that_is_damaged_is_an_error() {
    show(SWEEP, "attempt-2", |text| text.replace("\"nodes\":null", "\"nodes\":\"many\""))
        .exits(2)
        .says("attempt 2, line 1");
}

/// Records a run, and replays it with one text in the JSON of the run replaced.
fn replayed(old: &str, new: &str) -> Ran {
    let home = holding(SWEEP, "no file", str::to_owned);
    home.run(&["runs", SWEEP, "--record", "saved"]).exits(0);
    let path = fs::read_dir(home.path("saved")).unwrap().next().unwrap().unwrap().path();
    let recording = fs::read_to_string(&path).unwrap();
    let escaped = |text: &str| text.trim().replace('"', "\\\"");
    assert!(recording.contains(&escaped(old)));
    fs::write(&path, recording.replace(&escaped(old), &escaped(new))).unwrap();
    home.run(&["runs", SWEEP, "--replay", "saved"])
}

#[test]
fn a_recorded_run_passes_over_what_a_journal_does() {
    for (old, new) in [
        ("\"qos\":", "\"gang\":2,\"qos\":"),
        (CLOSED, "{\"event\":\"paused\"},{\"event\":\"closed\"}"),
    ] {
        assert_eq!(replayed(old, new).exits(0).stdout, as_it_was(SWEEP));
    }
}

#[test]
fn a_recorded_run_refuses_what_a_journal_does() {
    for (old, new) in [
        (CLOSED, NEEDED_EVENT),
        ("\"plan\":", "\"needs\":[\"moved\"],\"plan\":"),
        ("\"work\":\"sweep\"", "\"work\":\"moved\""),
    ] {
        replayed(old, new).exits(2).says("\"moved\"").says("use a newer slurmtop");
    }
}

/// A home with the sweep and a copy of it, `copy22`, whose launch began a year later and ended first.
fn with_a_later_copy(edit: impl Fn(&str) -> String) -> Home {
    let home = holding(SWEEP, "no file", str::to_owned);
    let runs = ".local/state/slurmtop/runs";
    let original = home.read(&format!("{runs}/{SWEEP}/attempt-1.jsonl"));
    let (before, after) = original.split_once("\"started\":\"").unwrap();
    let year: u32 = after[..4].parse().unwrap();
    let later = format!("{before}\"started\":\"{}{}", year + 1, &after[4..]);
    let path = home.write(&format!("{runs}/copy22/attempt-1.jsonl"), edit(&later));
    let file = fs::File::options().append(true).open(path).unwrap();
    file.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    home
}

fn name_of(home: &Home, run: &str) -> String {
    home.run(&["runs", run, "--json"]).json()["runs"][0]["name"].as_str().unwrap().to_owned()
}

#[test]
fn last_and_a_name_stand_for_the_run_that_was_launched_last() {
    let home = with_a_later_copy(str::to_owned);
    for word in ["last", &name_of(&home, SWEEP)] {
        home.run(&["runs", word]).exits(0).prints("Run copy22").says("is run copy22");
        home.run(&["why", word]).says("is run copy22");
        home.run(&["jobs", "--run", word]).says("is run copy22");
    }
    home.run(&["runs", "lost"]).exits(2).says("there is no run \"lost\"");
}

#[test]
fn an_id_wins_over_a_name() {
    let name = name_of(&holding(SWEEP, "no file", str::to_owned), SWEEP);
    let home =
        with_a_later_copy(|text| text.replace(&format!("\"{name}\""), &format!("\"{SWEEP}\"")));
    assert_eq!(name_of(&home, "copy22"), SWEEP);
    home.run(&["runs", SWEEP]).exits(0).prints(&format!("Run {SWEEP}"));
}

#[test]
fn last_is_not_taken_for_an_older_run_when_the_newest_cannot_be_read() {
    let home = holding(SWEEP, "no file", str::to_owned);
    home.write(".local/state/slurmtop/runs/zz2222/attempt-1.jsonl", "damaged\n");
    home.run(&["cancel", "last", "--yes"]).exits(2).says("may be run zz2222");
}

#[test]
fn the_retry_of_a_plain_job_is_rehearsed_in_the_demo_and_leaves_no_journal() {
    let home = Home::new();
    let retry = |line: &str| home.run(&line.split(' ').collect::<Vec<_>>()).exits(0);
    retry("--demo retry 778317 --mem 8G --yes").prints("--mem=8G").prints("Nothing was submitted");
    retry("--demo retry 778316 --again --gpus 2 --yes").says("job 778316 will be cancelled");
    assert!(!home.path(".local/state/slurmtop/runs").exists());
}
