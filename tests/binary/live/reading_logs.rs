//! What the commands and the dashboard make of logs, in real jobs.

use serde_json::{Value, json};

use super::lab::Lab;
use crate::support::pty::Terminal;
use crate::support::{eventually, named};

/// What real Lightning printed, up to the middle of the third of its four epochs.
fn lightning() -> &'static str {
    let log = include_str!("../../../fixtures/logs/lightning-tqdm-healthy/stdout");
    &log[..log.find("\rEpoch 2:  55%").unwrap()]
}

impl Lab {
    /// The jobs, once each has shown its progress or its stage.
    fn read_jobs(&self, ids: &[String]) -> Value {
        eventually(|| {
            let jobs = self.run(&["jobs", "--progress", "--json", "-j", &ids.join(",")]).json();
            let is_read = |job: &Value| job["metrics"] != json!({});
            let rows = jobs["jobs"].as_array().unwrap();
            if rows.len() == ids.len() && rows.iter().all(is_read) {
                Ok(jobs["jobs"].clone())
            } else {
                Err(format!("every log in {jobs}"))
            }
        })
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_total_that_the_log_lacks_comes_from_the_command_or_else_the_stage_is_shown() {
    let lab = Lab::shared();
    lab.home.write("recorded", lightning());
    lab.home.write("train.sh", "cat recorded; exec sleep 600");
    lab.home.write("told.sh", "#!/bin/sh\nsh train.sh --max_epochs 4\n");
    lab.home.write("looped.sh", "#!/bin/sh\nfor s in 1 2; do\n sh train.sh --max_epochs 4\ndone\n");
    let (run, _) =
        lab.launch("submit --name launched --time 9 -- sh train.sh trainer.max_epochs=4", 0);
    let ids = [
        lab.submit_script("alice", "-J told -t 9 told.sh"),
        lab.submit_script("alice", "-J looped -t 9 looped.sh"),
        lab.run_jobs(&run)[0]["job"]["id"].as_str().unwrap().to_owned(),
        lab.submit_as("alice", "wrapped", "", "sh train.sh --epochs 5"),
    ];
    lab.adopt(&ids[2]);
    let jobs = lab.read_jobs(&ids);
    assert_eq!(named(&jobs, "told")["progress"]["percent"], 62.5);
    assert_eq!(named(&jobs, "wrapped")["progress"]["percent"], 50.0);
    // srun holds back the end of an unfinished line.
    let launched = named(&jobs, "launched")["progress"]["percent"].as_f64().unwrap();
    assert!((50.0..=62.5).contains(&launched), "{launched}");
    let looped = named(&jobs, "looped");
    assert_eq!(looped["progress"], Value::Null);
    assert_eq!(looped["stage"], json!({"name": "epoch 2", "percent": 50.0}));
    lab.run(&["jobs", "--progress", "-j", &ids[1]]).exits(0).prints("(epoch 2, 50%)");

    let mut terminal = Terminal::open(&lab.slurmtop(&["-j", &ids[1]]));
    terminal.wait_for("epoch 2, 50%");
    terminal.press("c");
    terminal.wait_for("2.5 epochs");
    Terminal::open(&lab.slurmtop(&["-j", &ids[3]])).wait_for("· 50% · ~");
}

#[test]
#[ignore = "needs the lab"]
fn the_limit_after_a_time_out_comes_from_how_far_the_job_came() {
    let lab = Lab::shared();
    lab.home.write("slow.sh", "echo step 22/1000; exec sleep 600");
    let (run, _) = lab.launch("submit --time 1 -- sh slow.sh", 0);
    // It ran for a minute or two, and so needs about an hour. Twice its limit would be 5m.
    let minutes = |text: &str| -> u32 {
        let time = text.rsplit_once("--time ").unwrap().1.split([' ', '\n', ',']).next().unwrap();
        let (hours, minutes) = time.split_once('h').unwrap_or(("0", time));
        60 * hours.parse::<u32>().unwrap() + minutes.trim_end_matches('m').parse().unwrap_or(0)
    };
    let id = lab.run_jobs(&run)[0]["job"]["id"].as_str().unwrap().to_owned();
    lab.await_state(&id, "RUNNING");
    let suggested = minutes(&lab.run(&["--run", &run, "--until-empty"]).exits(1).stderr);
    assert!((55..=150).contains(&suggested), "{suggested}");
    assert_eq!(minutes(&lab.run(&["retry", &run, "--dry-run"]).stderr), suggested);
    assert_eq!(minutes(&lab.run(&["why", &id]).stdout), suggested);
    eventually(|| {
        let history = lab.run(&["history", "--json", "-j", &id]).json();
        let seconds = &history["jobs"][0]["suggested"]["time_limit_seconds"];
        if seconds == 60 * suggested {
            Ok(())
        } else {
            Err(format!("{suggested} minutes in {history}"))
        }
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_ranking_says_its_way_can_be_turned_and_puts_a_diverged_job_last() {
    let lab = Lab::shared();
    lab.home.write(
        "train.sh",
        r#"echo "{'loss': '0.9', 'grad_norm': 'inf'}"; echo "final mape=0.$1 knack $1"
[ $1 != 1 ] || echo "{'loss': '0', 'grad_norm': 'nan'}""#,
    );
    let (run, _) = lab.launch("sweep --gpus 0 --param n=3,1,2 --until-empty 'sh train.sh {n}'", 0);
    for (options, best, order) in [
        ("mape", "lowest", [2, 0, 1]),
        ("MAPE --maximize", "highest", [0, 2, 1]),
        ("knack --minimize", "lowest", [2, 0, 1]),
    ] {
        let answer = lab.run_line(&format!("runs {run} --json --metric {options}")).json();
        let ranking = &answer["runs"][0]["ranking"];
        assert_eq!(
            (&ranking["best"], &ranking["order"]),
            (&json!(best), &json!(order)),
            "{options}"
        );
    }
    lab.run_line(&format!("runs {run} --metric knack"))
        .prints("knack=1 (diverged)")
        .prints("lowest first, which is a guess; --maximize");
    lab.run_line(&format!("runs {run} --metric mapee")).says("mape");
    lab.run_line(&format!("runs {run} --metric mape --maximize --minimize")).exits(2);
}
