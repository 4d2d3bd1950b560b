//! Endings that Slurm's own record makes easy to misread: exit codes, and time-outs.

use serde_json::{Value, json};

use super::lab::Lab;
use crate::support::{eventually, until};

/// Waits for `why` to give a cause, with these words.
fn await_cause(lab: &Lab, id: &str, cause: &str, words: &[&str]) -> String {
    eventually(|| {
        let answer = lab.run(&["why", id, "--json"]).json();
        let summary = answer["summary"].as_str().unwrap();
        if answer["cause"] == cause && words.iter().all(|word| summary.contains(word)) {
            return Ok(summary.to_owned());
        }
        Err(format!("{cause} with {words:?}, not {answer:#}"))
    })
}

#[test]
#[ignore = "needs the lab"]
fn an_exit_code_that_accounting_has_cut_is_not_taken_for_another() {
    let lab = Lab::own("");
    let scripts = [
        "exit 255",
        "exit 137",
        "srun sh -c 'exit 255'",
        "srun sh -c 'kill -9 $$'",
        "no_such_program",
    ];
    let [high, killed, step, killed_step, missing] =
        scripts.map(|script| lab.run_job("", script, "FAILED"));
    let (run, launch) = lab.launch("submit --time 5 --setup 'exit 255' -- true", 0);
    until("the end of every job", || {
        lab.admin(&["sacct", "-Xn", "-u", "alice", "-o", "State"]).matches("FAILED").count() == 6
    });
    lab.control("forget");

    await_cause(&lab, &killed_step, "signal", &["exit code 137", "SIGKILL"]);
    await_cause(&lab, &missing, "missing_command", &["exit code 127:"]);
    let codes = |job: &Value| (job["exit_code"].clone(), job["other_exit_code"].clone());
    assert_eq!(codes(&lab.past_job(&step, "FAILED")), (json!(255), Value::Null));
    let (words, expected) = if lab.is_at_least("25.11") {
        ("exit code 255", (json!(255), Value::Null))
    } else {
        ("exit code 127 or 255", (json!(127), json!(255)))
    };
    let answer = lab.run(&["why", &high]).exits(0).prints(words);
    assert!(!answer.stdout.contains("not found"), "{}", answer.stdout);
    lab.run(&["why", &killed]).prints("137").prints("SIGKILL");
    assert_eq!(codes(&lab.past_job(&high, "FAILED")), expected);
    // The second look is at what the journal kept of the first.
    for _ in 0..2 {
        assert_eq!(codes(&lab.run_jobs(&run)[0]["job"]), expected, "{launch}");
    }
    lab.run(&["--run", &run, "--until-empty"]).exits(1).prints(words);
}

#[test]
#[ignore = "needs the lab"]
fn a_time_out_is_blamed_on_the_budget_the_reservation_or_the_lowered_limit() {
    let lab = Lab::own("");
    let admin = |line: &str| lab.admin(&line.split(' ').collect::<Vec<_>>());
    admin(
        "scontrol create reservation reservationname=course users=alice nodes=a100-1 starttime=now duration=60",
    );
    let reserved = lab.submit("reserved", "-p gpu_p5 --reservation=course", "");
    let (run, _) = lab.launch("submit --time 1h -A xyz@a100 -- sleep 600", 0);
    let shared = lab.run_jobs(&run)[0]["job"]["id"].as_str().unwrap().to_owned();
    let unlogged = lab.submit("unlogged", "-A xyz@a100 -o /dev/null", "");
    let single = lab.submit("single", "-q qos_gpu-t4", "");
    let lowered = lab.submit("lowered", "", "");
    let (cut_run, _) = lab.launch("submit --time 1h -- sleep 600", 0);
    let cut = lab.run_jobs(&cut_run)[0]["job"]["id"].as_str().unwrap().to_owned();
    for id in [&reserved, &shared, &unlogged, &single, &lowered, &cut] {
        lab.await_state(id, "RUNNING");
    }
    admin("sacctmgr -i modify account xyz@a100 set GrpTRESMins=cpu=0");
    admin("sacctmgr -i modify qos qos_gpu-t4 set MaxTRESMinsPerJob=cpu=0");
    admin("scontrol update reservationname=course endtime=now+2");
    admin(&format!("scontrol update job={lowered},{cut} endtime=now+1"));

    let wait = lab.run(&["--run", &run, "--until-empty"]).exits(1).prints("stopped early");
    assert!(!wait.stderr.contains("--time"), "{}", wait.stderr);
    let budget = ["before its time limit", "account xyz@a100 has a budget of 0 CPU-minutes"];
    // Earlier releases give no reason in the log, and drop the reservation's name from the job.
    let (blamed, named) = if lab.is_at_least("22.05") {
        ("reservation_ended", "reservation")
    } else {
        ("stopped_early", "before its time limit")
    };
    for (id, cause, words) in [
        (&shared, "budget", &budget[..]),
        (&unlogged, "budget", &budget),
        (&single, "budget", &["the budget for one job", "QoS qos_gpu-t4"]),
        (&reserved, blamed, &[named]),
    ] {
        let summary = await_cause(&lab, id, cause, words);
        assert!(!summary.contains("--time"), "{summary}");
        lab.past_job(id, "TIMEOUT");
        assert_eq!(lab.advice(id), "");
    }
    let retry = lab.run(&["retry", &run, "--dry-run"]);
    assert!(!retry.stderr.contains("ran out of time"), "{}", retry.stderr);
    lab.run(&["--run", &cut_run, "--until-empty"]).exits(1).says("--time 1h");
    await_cause(&lab, &cut, "time_limit", &["lowered from the 1h that it asked for"]);
    // Earlier releases do not keep the command line.
    if lab.is_at_least("21.08") {
        await_cause(&lab, &lowered, "time_limit", &["lowered from the 10m that it asked for"]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_was_requeued_by_a_node_failure_is_told_so() {
    let lab = Lab::own("");
    let id = lab.submit("unlucky", "", "");
    lab.await_recorded_start(&id);
    lab.admin(&["scontrol", "update", "nodename=cpu01", "state=down", "reason=smoke"]);
    eventually(|| {
        let answer = lab.run(&["why", &id]).stdout;
        if answer.contains("was stopped by a node failure on cpu01 at ") {
            Ok(())
        } else {
            Err(answer)
        }
    });
}
