//! Comments, and waits for jobs that come in waves. The real managers are in the Python tests.

use serde_json::{Value, json};

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::pty::Terminal;
use crate::support::{eventually, texts};

const UUID: &str = "0c6f3c1e-8d0b-4a57-9f0e-2b7a41d5c9e3";

fn comment_in(lab: &Lab, command: &str, id: &str) -> Value {
    eventually(|| {
        let answer = lab.run_line(&format!("{command} --json")).json();
        let job = answer["jobs"].as_array().unwrap().iter().find(|job| job["id"] == id);
        job.map(|job| job["comment"].clone()).ok_or(format!("job {id} in {answer}"))
    })
}

#[test]
#[ignore = "needs the lab"]
fn a_comment_is_listed_found_and_described_even_without_accounting() {
    let lab = Lab::own(NO_ACCOUNTING);
    let id = lab.submit(UUID, "--hold --comment=rule_align_wildcards_liver", "");
    lab.submit(UUID, "--hold --comment=rule_align_wildcards_kidney", "");
    for command in ["jobs", "jobs --all"] {
        assert_eq!(comment_in(&lab, command, &id), "rule_align_wildcards_liver");
        lab.run_line(command).exits(0).prints(UUID).prints("rule_align_wildcards_liver");
    }
    Terminal::open(&lab.slurmtop(&["jobs"])).wait_for_line(&["0c6f3c1e…", "wildcards_liver"]);

    let mut terminal = Terminal::open(&lab.slurmtop(&[]));
    terminal.wait_for_line(&["0c6f3c1e…", "rule_align_wildcards_kid"]);
    terminal.press("/liver\r");
    terminal.wait_without("wildcards_kid");
    terminal.press("\r");
    terminal.wait_for_line(&["Comment", "rule_align_wildcards_liver"]);
}

#[test]
#[ignore = "needs the lab"]
fn history_has_the_comments_of_forgotten_jobs_and_never_a_tag() {
    let lab = Lab::own("");
    let launch = |lines: &str| {
        lab.home.write("job.sh", format!("#!/bin/sh\n{lines}\n"));
        let (_, launch) = lab.launch("submit --script job.sh --until-empty", 0);
        texts(&launch["jobs"], "id")[0].to_owned()
    };
    let tagged = launch("");
    assert!(!lab.run_line("jobs --states CD").exits(0).stdout.contains("COMMENT"));
    let own = launch("#SBATCH --comment='two words'");
    lab.home.write("job.sh", "#!/bin/sh\n#SBATCH --comment=plain\n");
    let plain = lab.submit_script("alice", "job.sh");
    lab.await_state(&plain, "COMPLETED");
    let assert_comments = |command: &str| {
        let comments = [&tagged, &own, &plain].map(|id| comment_in(&lab, command, id));
        assert_eq!(json!(comments), json!([null, "two words", "plain"]), "{command}");
    };
    assert_comments("jobs --states CD");
    assert_comments("history");
    lab.control("forget");
    assert_comments("history");
    lab.run_line("history").exits(0).prints("two words");

    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 120, 14);
    terminal.press("3");
    terminal.wait_for("plain");
    terminal.press("/two\r");
    terminal.wait_without("plain");
    terminal.wait_for("two words");
}

#[test]
#[ignore = "needs the lab"]
fn history_takes_a_comment_from_the_submit_line_where_the_site_stores_none() {
    let lab = Lab::own("AccountingStoreFlags=");
    let id = lab.run_job("--comment rule_sort -N1", "true", "COMPLETED");
    if lab.is_at_least("21.08") {
        assert_eq!(comment_in(&lab, "history", &id), "rule_sort");
        assert_eq!(lab.admin(&["sacct", "-nXj", &id, "-o", "Comment"]), "");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_wait_that_lingers_outlasts_a_gap_at_which_a_plain_one_ends_with_a_hint() {
    let lab = Lab::own(NO_ACCOUNTING);
    let first = lab.submit("nf-ALIGN_(1)", "", "");
    let wait = lab.start(&mut lab.slurmtop(&["--until-empty", "--linger", "15s", "--json"]));
    wait.wait_for("RUNNING");
    lab.open_gate();
    wait.wait_for("COMPLETED");
    lab.run(&["--until-empty"])
        .exits(0)
        .says("Nextflow submits its jobs in waves")
        .says("--linger");
    lab.submit("nf-MERGE", "", "exit 3");
    assert_eq!(lab.run(&["--jobs", &first, "--until-empty"]).exits(0).stderr, "");
    let ran = wait.finish().exits(1);
    assert_eq!(texts(&ran.json_lines().pop().unwrap()["jobs"], "state"), ["COMPLETED", "FAILED"]);
    assert!(!ran.stderr.contains("--linger"), "{}", ran.stderr);

    let mut terminal = Terminal::open(&lab.slurmtop(&["--until-empty", "--linger", "1h"]));
    terminal.wait_for("for more jobs");
    terminal.press("q");
    assert_eq!(terminal.exit_status(), 130);
}
