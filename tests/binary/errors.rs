//! With `--json`, an error is also an object on standard error.

use serde_json::{Value, json};

use crate::support::{Home, Ran, fixture, run};

/// The object, which follows the same words as text.
fn error_of(ran: Ran) -> Value {
    let ran = ran.exits(2);
    assert_eq!(ran.stdout, "");
    let (words, last) = ran.stderr.trim_end().rsplit_once('\n').unwrap();
    let line: Value = serde_json::from_str(last).unwrap();
    let message = line["error"]["message"].as_str().unwrap();
    assert!(words.contains(message.split(':').next().unwrap()), "{ran:#?}");
    assert_eq!(line["format"], 1);
    line["error"].clone()
}

fn on_the_demo(line: &str) -> Value {
    error_of(run(&["--demo", "--json"].into_iter().chain(line.split(' ')).collect::<Vec<_>>()))
}

#[test]
fn a_bad_option_is_named() {
    for (line, option) in [
        ("jobs --states RUNING", "--states"),
        ("jobs --jobs 12x", "--jobs"),
        ("jobs --nodelist a[", "--nodelist"),
        ("jobs --user=", "--user"),
        ("jobs --me --user bob", "--me"),
        ("jobs --bogus", "--bogus"),
        ("--all jobs", "--all"),
        ("jobs --record saved", "--record"),
        ("partitions -p gpu_p55", "--partition"),
        ("history --since yesterday", "--since"),
        ("history --since 2999-01-01", "--since"),
        ("free --mem 16", "--mem"),
        ("free --gpu-type a1000", "--gpu-type"),
        ("sweep -p gpu_p55 true", "--partition"),
        ("sweep -p gpu_p2 --nodes 0 true", "--nodes"),
        ("submit --script missing.sh", "--script"),
        ("retry lr_scan --cause oom", "--cause"),
    ] {
        let error = on_the_demo(line);
        assert_eq!([&error["kind"], &error["option"]], ["bad_request", option], "{line}: {error}");
    }
}

#[test]
fn a_fault_in_a_file_gives_the_file_and_the_line() {
    let home = Home::new();
    home.write("a:b.toml", "[[node]]\nname = 'fit'\ncommand = 'true'\nafter = 'fitt'\n");
    assert_eq!(
        error_of(home.run(&["pipeline", "a:b.toml", "--demo", "--json"])),
        json!({
            "kind": "bad_request",
            "message": "cannot submit the pipeline: a:b.toml:4: node \"fit\": there is no node \"fitt\" (did you mean \"fit\"?)",
            "option": null,
            "file": "a:b.toml",
            "line": 4,
        })
    );
    home.write("config.toml", "\nintervall = 3\n");
    let error = error_of(home.run(&["jobs", "--config", "config.toml", "--json"]));
    assert_eq!((&error["file"], &error["line"]), (&json!("config.toml"), &json!(2)));
}

#[test]
fn a_recording_that_cannot_be_used_blames_its_option() {
    let home = Home::new();
    home.stand_in("squeue", "exit 1");
    home.write("saved/slurmtop-edited.jsonl", "junk\n");
    let error = error_of(home.run(&["jobs", "--replay", "saved", "--json"]));
    assert_eq!(
        error["message"],
        "cannot replay saved: slurmtop-edited.jsonl: line 1: it is not valid JSON"
    );
    assert_eq!(error["option"], "--replay");
    assert_eq!(error_of(home.run(&["jobs", "--record", "saved", "--json"]))["option"], "--record");
}

#[test]
fn nothing_unlike_is_suggested() {
    let error = error_of(Home::new().run(&["jobs", "--demo", "--states", "XX", "--json"]));
    assert_eq!(error["message"], "--states: \"XX\" is not a job state");
}

#[test]
fn a_failed_call_says_whether_to_try_again() {
    let kind = |words: &str| {
        let home = Home::new();
        home.stand_in("squeue", &format!("echo '{words}' >&2; exit 1"));
        error_of(home.run(&["jobs", "--json"]))["kind"].clone()
    };
    assert_eq!(kind("Unable to contact slurm controller"), "outage");
    assert_eq!(kind("Access/permission denied"), "withheld");
    assert_eq!(error_of(run(&["jobs", "--json"]))["kind"], "setup");
    let unrecorded = run(&["nodes", "--json", "--replay", &fixture("format-1")]);
    assert_eq!(error_of(unrecorded)["kind"], "not_recorded");
}

#[test]
fn only_a_run_that_does_not_exist_is_the_requests_fault() {
    let home = Home::new();
    home.stand_in("squeue", "exit 1");
    home.write(".local/state/slurmtop/runs/torn/attempt-1.jsonl", "nonsense\n");
    let error = |run| error_of(home.run(&["jobs", "--run", run, "--json"]));
    assert_eq!([&error("none")["kind"], &error("none")["option"]], ["bad_request", "--run"]);
    assert_eq!(error("torn")["kind"], "setup");
    assert_eq!(error_of(home.run(&["runs", "none", "--json"]))["option"], Value::Null);
}

#[test]
fn without_json_there_are_only_words() {
    assert_eq!(run(&["jobs", "--demo", "--user="]).exits(2).stderr, "slurmtop: --user is empty\n");
    let passed_on = run(&["submit", "--bogus", "--", "train", "--json"]).exits(2);
    assert!(!passed_on.stderr.contains('{'), "{passed_on:#?}");
}

#[test]
fn a_host_is_never_read_as_an_option_or_as_shell() {
    let home = Home::new();
    home.stand_in("ssh", "touch ~/ran");
    for host in ["-oProxyCommand=id", "alice@-oX", "jz;id", "$(id)", "jz,", "a b"] {
        home.run(&[&format!("--host={host}"), "jobs"]).exits(2).says("is not a host");
    }
    home.write(".config/slurmtop/config.toml", "hosts = ['-v']");
    home.run(&["jobs"]).exits(2).says("config.toml").says("is not a host");
    assert!(!home.path("ran").exists());
}
