//! Never twice, never lost. Stand-ins wrap the real `sbatch` to inject each fault.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::Signal;

use super::lab::Lab;
use super::launching::words;
use crate::support::pty::Terminal;
use crate::support::{Ran, texts, until};

/// Three jobs, each of which notes that it ran.
const SWEEP: &str = "sweep --gpus 0 'echo a >> ran' 'echo b >> ran' 'echo c >> ran'";

/// Runs `fault` in place of the second real submission.
pub fn break_second_call(lab: &Lab, fault: &str) {
    let script = format!(
        "case $* in *--test-only*) exec sbatch \"$@\";; esac\necho >> calls\nif [ $(wc -l < calls) = 2 ]; then {fault}; fi\nexec sbatch \"$@\""
    );
    lab.home.stand_in("sbatch", &script);
}

pub fn only_run(lab: &Lab) -> String {
    texts(&lab.run(&["runs", "--json"]).json()["runs"], "run")[0].to_owned()
}

fn assert_each_ran_once(lab: &Lab) {
    lab.run(&["--run", &only_run(lab), "--until-empty"]).exits(0).prints("3 completed");
    assert_eq!(lab.lines("ran"), ["a", "b", "c"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_bad_plan_names_its_cause_and_submits_nothing() {
    let lab = Lab::shared();
    lab.home
        .stand_in("sbatch", "case $* in *--test-only*) exec sbatch \"$@\";; esac; touch submitted");
    lab.home.write("typo.toml", "command = 'true'\ngpu = 2");
    lab.home.write("type.toml", "command = 'true'\n\ngpus = ['two']");
    lab.home.write("dos.sh", "#!/bin/sh\r\ntrue\r\n");
    lab.home.write("vast.sh", "#!/bin/sh\n#SBATCH --array=0-999999\ntrue\n");
    lab.home.write("thrifty.toml", "max_gpu_hours = 10");
    let thousand = (0..1000).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    for (line, message) in [
        ("sweep -p gpu_p2 --gpus 1,12 true", "the nearest counts that do are 8 and 16"),
        ("sweep -p gpu_p2 --gpus 1,72 true", "needs 9 nodes"),
        ("sweep -p gpu_p7 true", "partition \"gpu_p7\" does not exist (did you mean"),
        ("sweep true", "choose one with --partition: gpu_p13, gpu_p2, gpu_p5, gpu_p6, debug"),
        ("sweep -p gpu_p5 --time 2d true", "partition gpu_p5 allows 20h"),
        ("sweep -p gpu_p2 --gpus 1,4 --qos two_gpus true", "QoS two_gpus allows 2 GPUs per user"),
        ("sweep -p gpu_p2 --account nobody true", "nobody is not one of your accounts"),
        ("sweep -p gpu_p2 --directive=--no-such-option true", "no-such-option"),
        ("sweep -p gpu_p2 --gpus 8 --config thrifty.toml true", "may cost 16.0 GPU-hours"),
        ("sweep -p gpu_p2 --param lr=1,2 true", "no command uses {lr}"),
        (
            &format!("sweep --param a={thousand} --param b={thousand} 'true {{a}} {{b}}'"),
            "1000000 jobs, and the limit is 100000",
        ),
        ("sweep --file typo.toml", "typo.toml:2: unknown key \"gpu\" (did you mean \"gpus\"?)"),
        ("sweep --file type.toml", "type.toml:3: invalid type"),
        ("submit -p gpu_p2 --gpus 16 -- true", "say how its tasks are laid out"),
        ("submit --script dos.sh", "DOS line breaks"),
        ("submit --after 9999999 -- true", "there is no job 9999999"),
        ("sweep --gpus 0 --directive=--clusters=north true", "names the cluster north"),
        ("sweep -p gpu_p2 --gpus 4000000000 true", "--gpus must be at most 1000000"),
        ("sweep -p gpu_p2 --directive=--time=999 --config thrifty.toml true", "cost"),
        ("cancel 1 --run other", "cannot be used with"),
        ("submit --script vast.sh", "1000000 jobs, and the limit is 100000"),
        ("submit --site ./NONE.TOML -- true", "cannot read"),
        ("retry nothing", "there is no run"),
    ] {
        lab.run_line(line).exits(2).says(message);
    }
    assert!(!lab.home.path("submitted").exists() && !lab.home.path("slurm").exists());
    lab.run_line("sweep --gpus 32 --dry-run true").exits(0).prints("--partition=gpu_p2");
}

#[test]
#[ignore = "needs the lab"]
fn a_partition_that_is_down_is_only_a_warning() {
    let lab = Lab::alone();
    lab.change(
        &["scontrol", "update", "partition=gpu_p6", "state=down"],
        &["scontrol", "update", "partition=gpu_p6", "state=up"],
    );
    lab.run_line("sweep -p gpu_p6 true").exits(0).says("gpu_p6 is down");
    lab.run(&["cancel", &only_run(&lab)]).exits(0).prints("1 job cancelled");
}

#[test]
#[ignore = "needs the lab"]
fn a_script_for_nodes_that_are_drained_goes_in_and_waits() {
    let lab = Lab::own(super::lab::NO_ACCOUNTING);
    lab.admin(&["scontrol", "update", "nodename=cpu01", "state=drain", "reason=test"]);
    lab.home.write("job.sh", "#!/bin/sh\ntrue\n");
    let (_, launch) = lab.launch("submit --script job.sh", 0);
    assert_eq!(lab.state(texts(&launch["jobs"], "id")[0]), "PENDING");
}

#[test]
#[ignore = "needs the lab"]
fn a_terminal_is_asked_once_before_several_jobs() {
    let lab = Lab::shared();
    for (answer, status) in [("n\r", 2), ("y\r", 0)] {
        let mut terminal = Terminal::open(lab.slurmtop(&[]).args(words(SWEEP)));
        terminal.wait_for("Submit 3 jobs, with no GPU? [y/N]");
        terminal.press(answer);
        assert_eq!(terminal.exit_status(), status);
    }
    assert_each_ran_once(&lab);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_whose_reply_was_lost_is_found_by_its_tag() {
    let lab = Lab::shared();
    break_second_call(
        &lab,
        "sbatch \"$@\" >/dev/null; echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1",
    );
    assert_eq!(lab.run_line(SWEEP).exits(0).stdout.matches("Submitted batch job").count(), 3);
    assert_each_ran_once(&lab);
}

#[test]
#[ignore = "needs the lab"]
fn a_time_out_that_made_no_job_stops_the_launch_and_retry_finishes_it() {
    let lab = Lab::shared();
    break_second_call(
        &lab,
        "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1",
    );
    lab.run_line(SWEEP).exits(2).says("1 of 3 jobs went in");
    lab.run(&["retry", &only_run(&lab)]).exits(0);
    assert_each_ran_once(&lab);
}

#[test]
#[ignore = "needs the lab"]
fn after_kill_9_and_a_torn_line_two_retries_at_once_finish_the_run_once() {
    let lab = Lab::shared();
    break_second_call(
        &lab,
        "sbatch \"$@\" >/dev/null; touch reached; until [ -e gate ]; do sleep 0.1; done; exit",
    );
    let launch = lab.start(lab.slurmtop(&[]).args(words(SWEEP)));
    until("the second call", || lab.home.path("reached").exists());
    let run = only_run(&lab);
    lab.run(&["retry", &run]).exits(2).says("is submitting it now");
    launch.signal(Signal::SIGKILL);
    launch.finish();
    lab.open_gate();
    let journal = lab.home.path(&format!(".local/state/slurmtop/runs/{run}/attempt-1.jsonl"));
    OpenOptions::new()
        .append(true)
        .open(journal)
        .unwrap()
        .write_all(b"{\"event\":\"submi")
        .unwrap();
    let submitted: Vec<_> = lab
        .run_jobs(&run)
        .as_array()
        .unwrap()
        .iter()
        .map(|job| job["submitted"].as_bool())
        .collect();
    assert_eq!(submitted, [Some(true), Some(true), Some(false)]);
    let retries = [(); 2].map(|()| {
        lab.slurmtop(&["retry", &run]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    });
    assert!(retries.map(|mut retry| retry.wait().unwrap().success()).contains(&true));
    assert_each_ran_once(&lab);
}

#[test]
#[ignore = "needs the lab"]
fn a_journal_that_can_grow_no_more_stops_the_launch_and_loses_nothing() {
    let lab = Lab::shared();
    // A limit on the size of files stands in for a full disk. It is reached just after the second job goes in.
    break_second_call(
        &lab,
        "prlimit --pid $PPID --fsize=$(($(cat .local/state/slurmtop/runs/*/attempt-1.jsonl | wc -c) + 10))",
    );
    let mut command = lab.command("alice", "sh");
    command
        .args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"])
        .arg(lab.conf().with_file_name("slurmtop"))
        .args(words(SWEEP));
    Ran::of(&mut command).exits(2).says("went in, but its id is not saved");
    lab.run(&["retry", &only_run(&lab)]).exits(0);
    assert_each_ran_once(&lab);
}

#[test]
#[ignore = "needs the lab"]
fn at_a_submit_limit_the_rest_is_left_for_retry_or_fed_in() {
    let lab = Lab::alone();
    let values = "--param n=0,1,2,3,4,5,6,7,8,9,a,b";
    let (run, launch) = lab.launch(&format!("sweep --gpus 0 --qos five_jobs {values} 'until [ -e gate ]; do sleep 0.2; done; echo {{n}} >> ran'"), 2);
    assert_eq!(
        launch["jobs"].as_array().unwrap().iter().filter(|job| job["id"].is_string()).count(),
        5
    );
    let feeder = lab.start(&mut lab.slurmtop(&["retry", &run, "--until-empty"]));
    feeder.wait_for("must stay running");
    lab.open_gate();
    feeder.finish().exits(0).prints("12 completed");
    assert_eq!(lab.lines("ran").concat(), "0123456789ab");
}

#[test]
#[ignore = "needs the lab"]
fn banners_variables_and_an_enclosing_job_change_nothing() {
    let lab = Lab::shared();
    lab.home.stand_in(
        "sbatch",
        "echo 2026; echo 'You have 93 hours left' >&2; sbatch \"$@\" || exit; echo Goodbye",
    );
    let variables = [
        ("SBATCH_PARTITION", "gpu_p5"),
        ("SBATCH_JOB_NAME", "other"),
        ("SBATCH_WAIT", "1"),
        ("SBATCH_ARRAY_INX", "1-3"),
        ("SBATCH_EXPORT", "NONE"),
        ("SBATCH_ACCOUNT", "xyz@h100"),
        ("SLURM_JOB_ID", "1"),
        ("SLURM_ARRAY_TASK_ID", "7"),
        ("SLURM_NTASKS", "9"),
        ("SLURM_MEM_PER_NODE", "5"),
        ("SRUN_CPUS_PER_TASK", "40"),
        ("OWN", "kept"),
    ];
    let report = "echo $SLURM_JOB_NAME $SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT $SLURM_CPUS_PER_TASK $OWN $SLURM_ARRAY_TASK_ID >> seen";
    Ran::of(
        lab.slurmtop(&[
            "submit",
            "-p",
            "cpu_p1",
            "--name",
            "asked",
            "--cpus",
            "2",
            "--until-empty",
            "--",
            "sh",
            "-c",
            report,
        ])
        .envs(variables),
    )
    .exits(0);
    assert_eq!(
        fs::read_to_string(lab.home.path("seen")).unwrap(),
        "asked cpu_p1 xyz@h100 2 kept\n"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_scripts_own_dependency_holds_beside_after() {
    let lab = Lab::shared();
    let [own, other] = ["own", "other"].map(|name| lab.submit(name, "--hold", ""));
    lab.home.write("job.sh", format!("#!/bin/sh\n#SBATCH --dependency=afterany:{own}\ntrue\n"));
    let (_, launch) = lab.launch(&format!("submit --script job.sh --after {other}"), 0);
    let id = texts(&launch["jobs"], "id")[0];
    let dependency = lab.admin(&["squeue", "--noheader", "--jobs", id, "--format=%E"]);
    assert_eq!(dependency, format!("afterok:{other}(unfulfilled),afterany:{own}(unfulfilled)"));
}

#[test]
#[ignore = "needs the lab"]
fn a_scripts_own_array_is_never_divided() {
    let lab = Lab::own("");
    let script = "#!/bin/sh\n#SBATCH --array=1-6\necho $SLURM_ARRAY_TASK_COUNT >> counts\n";
    lab.home.write("job.sh", script);
    lab.run_line("submit --script job.sh --qos five_jobs --until-empty").exits(2);
    assert_eq!(lab.admin(&["squeue", "--noheader", "--states=all"]), "");
    lab.run_line("submit --script job.sh --until-empty").exits(0);
    assert_eq!(lab.lines("counts"), ["6"; 6]);
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_takes_its_turn_after_the_throttled_array() {
    let lab = Lab::shared();
    let line = "sweep --gpus 0 --param n=0,1 --max-running 1 '[ {n} = 1 ] && sleep 600; false'";
    let (run, launch) = lab.launch(line, 0);
    let ids = texts(&launch["jobs"], "id");
    lab.await_state(ids[0], "FAILED");
    lab.await_state(ids[1], "RUNNING");
    let (_, again) = lab.launch(&format!("retry {run}"), 0);
    lab.await_field(texts(&again["jobs"], "id")[0], "Reason", "Dependency");
}

#[test]
#[ignore = "needs the lab"]
fn a_wait_for_a_run_outlasts_an_outage_at_its_start() {
    let lab = Lab::shared();
    let (run, _) = lab.launch(SWEEP, 0);
    lab.home.stand_in(
        "squeue",
        "[ -e gate -o $1 = --version ] && exec squeue \"$@\"; echo 'Socket timed out' >&2; exit 1",
    );
    lab.run(&["--run", &run, "--until-empty", "--timeout", "1"]).exits(124);
    let wait = lab.start(&mut lab.slurmtop(&["--run", &run, "--until-empty"]));
    wait.wait_for("Socket timed out; still waiting");
    lab.open_gate();
    wait.finish().exits(0).prints("3 completed");
}

#[test]
#[ignore = "needs the lab"]
fn the_logs_of_a_run_cost_no_call_for_each_job() {
    let lab = Lab::shared();
    let (run, _) = lab.launch("sweep --gpus 0 --until-empty --param n=1,2,3,4 'echo word{n}'", 0);
    lab.home.stand_in("squeue", "[ $1 = --version ] || echo >> asked; exec squeue \"$@\"");
    lab.run(&["logs", &run]).exits(0).prints("word1").prints("word4");
    assert!(lab.home.read("asked").len() <= 1);
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_names_the_settings_of_a_newer_version_that_it_drops() {
    let lab = Lab::shared();
    lab.run_line("sweep --gpus 0 --until-empty 'test -e gate'").exits(1);
    let run = only_run(&lab);
    let journal = format!(".local/state/slurmtop/runs/{run}/attempt-1.jsonl");
    lab.home.write(&journal, lab.home.read(&journal).replace("\"qos\":", "\"gang\":2,\"qos\":"));
    lab.open_gate();
    lab.run(&["retry", &run, "--until-empty"]).exits(0).says("will not apply: gang");
}
