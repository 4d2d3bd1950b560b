//! What jobs do with what they hold, and the step that looks into them.

use serde_json::json;

use super::lab::{GPU_COUNT, Lab};
use crate::support::pty::{ESCAPE, Terminal};
use crate::support::{Ran, eventually, named, texts, until};

#[test]
#[ignore = "needs the lab"]
fn one_busy_cpu_of_many_is_told_from_a_launcher_that_waits() {
    let lab = Lab::shared();
    let serial = "srun sh -c 'echo $$ >pid; while :; do :; done'";
    let waits = lab.submit("waits", "--cpus-per-task=8", "true");
    let id = lab.submit_as("alice", "serial", "--cpus-per-task=8", serial);
    until("the loop", || lab.home.read("pid").ends_with('\n'));
    // The job needs a whole CPU, however many other tests run.
    lab.admin(&["chrt", "--rr", "--pid", "1", lab.home.read("pid").trim()]);
    let look = || lab.run(&["jobs", "--progress", "--json", "-j", &format!("{id},{waits}")]).json();
    lab.home.write(".config/slurmtop/config.toml", "progress.idle_after = '10s'");
    let jobs = eventually(|| match look()["jobs"].clone() {
        jobs if named(&jobs, "serial")["alerts"] == json!(["cpus_idle"]) => Ok(jobs),
        jobs => Err(format!("cpus_idle in {jobs}")),
    });
    assert_eq!(named(&jobs, "waits")["alerts"], json!([]));
    until("why", || lab.run(&["why", &id]).stdout.contains("about one of its 8 CPUs busy"));

    let mut terminal = Terminal::open(&lab.slurmtop(&["-j", &id]));
    terminal.wait_for_line(&["serial", "cpu0"]);
    terminal.press("t");
    terminal.wait_for_line(&["batch", "%"]);
    terminal.press(ESCAPE);
    terminal.wait_for_line(&["serial", "! CPUs idle"]);

    lab.home.write(".config/slurmtop/config.toml", "");
    assert_eq!(named(&look()["jobs"], "serial")["alerts"], json!([]), "it has only just begun");
}

#[test]
#[ignore = "needs the lab"]
fn a_step_sees_every_gpu_of_its_job_however_they_were_asked_for() {
    let lab = Lab::shared();
    // The lab has no device, so the step's only answer is the count of those that Slurm shows it.
    lab.home.stand_in("nvidia-smi", &format!("echo {GPU_COUNT} >>$HOME/seen; exit 9"));
    let inherited = [("SLURM_GPUS_PER_TASK", "1"), ("SLURM_GPU_BIND", "single:1")];
    for (options, nodes, gpus) in [
        ("--nodes=1 --ntasks=4 --gpus-per-task=1", 1, 4),
        ("--nodes=2 --ntasks=3 --gpus-per-task=1", 2, 3),
        ("--nodes=2 --gpus=3", 2, 3),
        ("--nodes=2 --gpus-per-node=2", 2, 4),
        ("--nodes=1 --gres=gpu:v100:3", 1, 3),
        ("--nodes=1 --gpus=2 --ntasks-per-gpu=2", 1, 2),
    ] {
        let id = lab.submit("holder", &format!("-p gpu_p2 {options}"), "true");
        lab.await_state(&id, "RUNNING");
        lab.home.write("seen", "");
        lab.admin(&["chmod", "666", lab.home.path("seen").to_str().unwrap()]);
        let mut terminal = Terminal::open(lab.slurmtop(&["-j", &id]).envs(inherited));
        terminal.wait_for_line(&["holder", "octo"]);
        terminal.press("t");
        until(options, || lab.lines("seen").len() == nodes);
        let seen: Vec<u32> = lab.lines("seen").iter().map(|line| line.parse().unwrap()).collect();
        assert_eq!(seen.iter().sum::<u32>(), gpus, "{options}");

        let mut command = lab.slurmtop(&["shell", &id]);
        let mut shell = Terminal::open(command.env("SHELL", "/bin/sh").envs(inherited));
        shell.wait_for("$");
        shell.press(&format!("echo {GPU_COUNT} >in_shell; exit\r"));
        assert_eq!(shell.exit_status(), 0);
        let in_shell: u32 = lab.home.read("in_shell").trim().parse().unwrap();
        assert!(seen.contains(&in_shell), "{options}: {in_shell} of {seen:?}");
        lab.admin(&["scancel", &id]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_mean_of_jobstats_is_read_from_accounting_and_other_comments_are_not() {
    let lab = Lab::shared();
    let stats = r#"{"nodes":{"n":{"gpu_utilization":{"0":80.5,"1":19.5},
        "gpu_used_memory":{"0":2147483648,"1":1073741824}}},"total_time":5,"gpus":2}"#;
    lab.home.write("stats", stats);
    let packed =
        Ran::of(lab.command("alice", "sh").args(["-c", "gzip <stats | base64 -w0"])).stdout;
    let comments = [("whole", format!("JS1:{packed}")), ("other", "a|private note".into())];
    let ids = comments.map(|(name, comment)| {
        let id = lab.submit(name, "-p gpu_p2 --gres=gpu:2", "sleep 1");
        lab.await_state(&id, "RUNNING");
        until("its record", || lab.admin(&["sacct", "-nXj", &id, "-o", "JobName"]).contains(name));
        lab.admin(&[
            "scontrol",
            "update",
            &format!("job={id}"),
            &format!("AdminComment={comment}"),
        ]);
        id
    });
    lab.open_gate();
    let ids = ids.join(",");
    let jobs =
        eventually(|| match lab.run(&["history", "--json", "-j", &ids]).json()["jobs"].clone() {
            jobs if texts(&jobs, "state") == ["COMPLETED"; 2] => Ok(jobs),
            jobs => Err(jobs.to_string()),
        });
    let figures = |name| {
        ["gpu_efficiency", "peak_gpu_memory_bytes", "never_used_gpu"]
            .map(|key| named(&jobs, name)[key].to_string())
    };
    assert_eq!(figures("whole"), ["0.5", "3221225472", "false"]);
    assert_eq!(figures("other"), ["null"; 3]);

    lab.run(&["history", "-j", &ids, "--record", "shared", "--redact"]).exits(0).prints("GPU-MEM");
    lab.run(&["history", "-j", &ids, "--replay", "shared"]).exits(0).prints("50%");
    Ran::of(lab.command("alice", "grep").args(["-r", "private note", "shared"])).exits(1);
}
