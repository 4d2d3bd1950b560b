//! `submit`, `sweep`, `runs` and `retry`, with jobs that really run.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use super::lab::{GPU_COUNT, Lab};
use crate::support::pty::{ENTER, Terminal};
use crate::support::{Ran, texts, until};

const GATE: &str = "until [ -e gate ]; do sleep 0.3; done";

pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

impl Lab {
    pub fn run_line(&self, line: &str) -> Ran {
        Ran::of(self.slurmtop(&[]).args(words(line)))
    }

    /// Launches with `--json`, checks the exit status, and returns the run's id and the launch object.
    pub fn launch(&self, line: &str, status: i32) -> (String, Value) {
        let launch = self.run_line(&format!("--json {line}")).exits(status).json_lines().remove(0);
        (launch["run"].as_str().unwrap().to_owned(), launch)
    }

    pub fn run_jobs(&self, run: &str) -> Value {
        self.run(&["runs", run, "--json"]).json()["runs"][0]["jobs"].clone()
    }

    /// The lines that the jobs appended to a file, sorted.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let mut lines: Vec<String> = self.home.read(name).lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_idris_example_gives_its_fourteen_jobs_and_seven_lines() {
    let lab = Lab::alone();
    let parent = lab.submit("first", "--hold", "");
    let file = lab.home.write(
        "scaling.toml",
        format!(
            "\u{feff}{}",
            include_str!("../../../assets/sweeps/scaling.toml").replace('\n', "\r\n")
        ),
    );
    let stdout =
        lab.run(&["sweep", "--file", file.to_str().unwrap(), "--after", &parent]).exits(0).stdout;
    let mut lines = stdout.lines();
    for (index, gpus) in [1_u32, 2, 4, 8, 16, 32, 64].into_iter().enumerate() {
        let (nodes, each) = (gpus.div_ceil(8), gpus.min(8));
        let expected = format!(
            "batch job {}: {gpus} GPUs distributed on {nodes} nodes with {each} tasks / {each} gpus per node and 3 cpus per task",
            2 * index
        );
        assert_eq!(lines.next().unwrap(), expected);
        for id in
            lines.by_ref().take(2).map(|line| line.strip_prefix("Submitted batch job ").unwrap())
        {
            let seen = lab.admin(&[
                "squeue",
                "-h",
                "-j",
                id,
                "-O",
                "Name:0|,NumNodes:0|,NumTasks:0|,cpus-per-task:0|,tres-per-node:0|,TimeLimit:0",
            ]);
            assert_eq!(
                seen.replace("gres:", "").replace("gres/", ""),
                format!("Imagenet_resnet101|{nodes}|{gpus}|3|gpu:{each}|2:00:00")
            );
        }
    }
    // Beside the scripts are the folders of logs and of marks.
    assert_eq!(
        (lines.next(), fs::read_dir(lab.home.path("slurm")).unwrap().count()),
        (None, 14 + 2)
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_program_runs_once_with_its_arguments_and_name_untouched() {
    let lab = Lab::shared();
    let args: [&[u8]; 7] =
        [b"a b", b"$(touch hacked)", b"'\";", b"", b"two\r\n#SBATCH --hold", b"\xff*", b"--json"];
    let name = "a \"b\" #c/%j\nhetjob";
    let mut command = lab.slurmtop(&[
        "submit",
        "--until-empty",
        "--name",
        name,
        "-p",
        "gpu_p13",
        "--gpus",
        "2",
        "--",
    ]);
    command
        .args([
            "sh",
            "-c",
            &format!(
                "printf '<%s>' {GPU_COUNT} \"$SLURM_JOB_NAME\" \"$@\" >> seen; echo logged; exit 3"
            ),
            "sh",
        ])
        .args(args.map(OsStr::from_bytes));
    Ran::of(&mut command).exits(1).prints("exit code 3");
    let expected: Vec<u8> = [b"2", name.as_bytes()]
        .iter()
        .chain(&args)
        .flat_map(|arg| [b"<", *arg, b">"].concat())
        .collect();
    assert_eq!(fs::read(lab.home.path("seen")).unwrap(), expected);
    let paths = lab.run(&["logs", "--paths", "--contains", "1tasks*1nodes", "--json"]).json();
    assert_eq!(lab.home.read(paths["stdout"][0].as_str().unwrap()), "logged\n");
}

#[test]
#[ignore = "needs the lab"]
fn ranks_on_two_nodes_meet_at_the_master_address() {
    let lab = Lab::shared();
    let program = r#"import os, socket, time
e = os.environ
place = (e["MASTER_ADDR"], int(e["MASTER_PORT"]))
me = f"{e['RANK']} {e['LOCAL_RANK']} {e['SLURM_NODEID']}\n"
if e["RANK"] == "0":
    server = socket.create_server(place)
    others = [server.accept()[0].recv(99).decode() for _ in range(int(e["WORLD_SIZE"]) - 1)]
    open("met", "w").write(me + "".join(others))
else:
    while (peer := socket.socket()).connect_ex(place):
        time.sleep(0.1)
    peer.sendall(me.encode())
"#;
    lab.home.write("meet.py", program);
    lab.run_line("sweep -p gpu_p2 --gpus 4 --nodes 2 --until-empty meet.py")
        .exits(0)
        .prints("meet");
    assert_eq!(lab.lines("met"), ["0 0 0", "1 1 0", "2 0 1", "3 1 1"]);
    lab.run_line("submit -p gpu_p2 --gpus 4 --nodes 2 --own-ranks --until-empty -- sh -c 'echo $NODE_RANK $PET_NNODES $NPROC_PER_NODE >> launchers'").exits(0);
    assert_eq!(lab.lines("launchers"), ["0 2 2", "1 2 2"]);
}

#[test]
#[ignore = "needs the lab"]
fn one_failed_rank_ends_the_job_and_is_blamed() {
    let lab = Lab::shared();
    let (run, _) = lab.launch("sweep -p gpu_p2 --gpus 2 --until-empty '[ $RANK = 0 ] && exec sleep 600; echo bad input >&2; exit 6'", 1);
    let answer =
        lab.run(&["why", &run]).prints("bad input").prints("task 1: Exited with exit code 6");
    assert!(!answer.stdout.contains("SIGTERM"), "{answer:?}");
}

#[test]
#[ignore = "needs the lab"]
fn a_grid_is_split_into_arrays_that_take_turns() {
    let lab = Lab::alone();
    lab.set(
        "SchedulerParameters",
        "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=2,max_array_tasks=4",
    );
    let line = "sweep --gpus 0 --param 'a=1,$(x) y' --param b=p,q,r --max-running 1 --until-empty 'mkdir lock && printf \"%s|%s\\n\" {a} {b} >> points && rmdir lock'";
    let (_, launch) = lab.launch(line, 0);
    assert_eq!(lab.lines("points"), ["$(x) y|p", "$(x) y|q", "$(x) y|r", "1|p", "1|q", "1|r"]);
    let tasks: Vec<&str> =
        texts(&launch["jobs"], "id").iter().map(|id| id.split_once('_').unwrap().1).collect();
    assert_eq!(tasks, ["0", "1", "2", "3", "0", "1"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_real_module_is_loaded_and_comes_back_in_a_retry() {
    let lab = Lab::shared();
    lab.home.write("modules/tool/1.0.lua", "setenv('TOOL', 'loaded')");
    // A login shell sets both. Without the second, Lmod 6 replaces the first.
    let paths = ["MODULEPATH", "MODULEPATH_ROOT"].map(|name| (name, lab.home.path("modules")));
    let with_modules =
        |line: &str| Ran::of(lab.slurmtop(&[]).args(words(line)).envs(paths.clone()));
    with_modules("submit --module tool/1.0 --setup 'export MORE=too' --until-empty -- sh -c 'echo $TOOL $MORE >> seen'").exits(0);
    with_modules("submit --module missing/1.0 --until-empty -- touch ran").exits(1);
    assert!(!lab.home.path("ran").exists());

    let mut first = lab.slurmtop(&[
        "submit",
        "--json",
        "--until-empty",
        "--",
        "sh",
        "-c",
        "echo $VIRTUAL_ENV $TOOL >> seen; test -e gate",
    ]);
    let launch = Ran::of(first.envs([
        ("LOADEDMODULES", "tool/1.0"),
        ("VIRTUAL_ENV", "/v"),
        ("SECRET", "hunter2"),
    ]))
    .exits(1)
    .json_lines()
    .remove(0);
    let run = launch["run"].as_str().unwrap();
    lab.open_gate();
    Ran::of(lab.slurmtop(&["retry", run, "--until-empty"]).envs(paths).current_dir("/")).exits(0);
    assert_eq!(lab.lines("seen"), ["/v", "/v loaded", "loaded too"]);
    assert!(
        !lab.home
            .read(&format!(".local/state/slurmtop/runs/{run}/attempt-1.jsonl"))
            .contains("hunter2")
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_job_checkpoints_requeues_itself_and_finishes() {
    let lab = Lab::shared();
    lab.home.write("train.sh", "[ -e checkpoint ] && { echo resumed; exit; }\necho started\ntrap 'touch checkpoint; exit 0' USR1\nwhile :; do sleep 0.2; done");
    let (run, launch) =
        lab.launch("sweep --gpus 0 --time 2 --requeue 1 --signal USR1@110 'true; sh train.sh'", 0);
    let id = launch["jobs"][0]["id"].as_str().unwrap();
    lab.await_field(id, "RestartCnt", "1");
    lab.await_state(id, "PENDING");
    lab.restart_soon(id);
    lab.run(&["--run", &run, "--until-empty"]).exits(0);
    lab.run(&["logs", &run]).prints("started\nresumed\n");
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_takes_only_what_failed_with_new_resources() {
    let lab = Lab::shared();
    let (run, launch) = lab.launch(&format!("sweep --gpus 0 --time 5 --param n=0,1,2,3 'echo {{n}} >> ran; [ {{n}} = 0 ] && exit; [ {{n}} = 1 -a ! -e gate ] && exit 1; {GATE}'"), 0);
    let ids = texts(&launch["jobs"], "id");
    ids.iter()
        .zip(["COMPLETED", "FAILED", "RUNNING", "RUNNING"])
        .for_each(|(id, state)| lab.await_state(id, state));
    until("all to start", || lab.lines("ran").len() == 4);
    lab.run(&["cancel", ids[2]]).exits(0);
    lab.admin(&["scontrol", "update", &format!("job={}", ids[3]), "endtime=now+1"]);
    lab.run(&["--run", &run, "--until-empty"]).exits(1).says("ran out of time");
    lab.open_gate();
    lab.run(&["retry", &run, "--time", "20", "--until-empty"])
        .exits(1)
        .says("leaving out 1 job cancelled by you");
    assert_eq!(lab.lines("ran"), ["0", "1", "1", "2", "3", "3"]);
    assert_eq!(lab.run_jobs(&run)[3]["job"]["time_limit_seconds"], 1200);
    lab.run(&["retry", &run, "--cancelled", "--until-empty"]).exits(0);
    lab.run(&["retry", &run]).exits(0).says("nothing to retry");
}

#[test]
#[ignore = "needs the lab"]
fn a_snapshot_keeps_edits_from_a_waiting_job_and_a_retry_warns_of_them() {
    let lab = Lab::shared();
    let setup = "mkdir project && cd project && git init -q && echo 'cat data; echo old; exit 1' > job.sh && git add . && \
                 git -c user.name=a -c user.email=a@localhost commit -qm first && echo untracked > data";
    Ran::of(lab.command("alice", "sh").args(["-c", setup])).exits(0);
    let parent = lab.submit("first", "", "");
    let inside = |line: &str| {
        Ran::of(lab.slurmtop(&[]).args(words(line)).current_dir(lab.home.path("project")))
    };
    let runs = ["--snapshot", ""].map(|option| {
        inside(&format!("submit --json --after {parent} {option} -- sh job.sh")).json()["run"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    lab.home.write("project/job.sh", "echo new; exit 1");
    lab.open_gate();
    for (run, log) in runs.iter().zip(["untracked\nold\n", "new\n"]) {
        lab.run(&["--run", run, "--until-empty"]).exits(1);
        lab.run(&["logs", run]).prints(log);
    }
    lab.run(&["retry", &runs[1], "--dry-run"]).exits(0).says("with uncommitted changes");
}

#[test]
#[ignore = "needs the lab"]
fn a_script_goes_in_unchanged_and_a_kept_one_works_by_hand() {
    let lab = Lab::shared();
    let script = "#!/bin/sh\n#SBATCH -J own -t 7 -c 2 --comment=mine\necho $SLURM_JOB_NAME $SLURM_CPUS_PER_TASK \"$1\" >> seen\n";
    lab.home.write("job.sh", script);
    let (run, _) = lab.launch("submit --script job.sh --cpus 3 --until-empty -- '-a b'", 0);
    assert_eq!(lab.run_jobs(&run)[0]["job"]["time_limit_seconds"], 420);
    lab.launch("submit --name kept --until-empty -- sh -c 'echo kept >> seen'", 0);
    let kept = |start: &str| {
        fs::read_dir(lab.home.path("slurm"))
            .unwrap()
            .flatten()
            .find(|file| file.file_name().to_string_lossy().starts_with(start))
            .unwrap()
            .path()
    };
    assert_eq!(fs::read_to_string(kept("own@")).unwrap(), script);
    lab.await_state(&lab.submit_script("alice", kept("kept@").to_str().unwrap()), "COMPLETED");
    assert_eq!(lab.lines("seen"), ["kept", "kept", "own 3 -a b"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_site_profile_shapes_the_script() {
    let lab = Lab::shared();
    lab.home.write("images/torch.sif", "");
    let line = "sweep --site jean-zay -A xyz@a100 --gpus 2 --image torch.sif --verbose --email a@localhost --dry-run train.py";
    let plan = Ran::of(
        lab.slurmtop(&[]).args(words(line)).env("SINGULARITY_ALLOWED_DIR", lab.home.path("images")),
    )
    .exits(0)
    .stdout;
    let image = format!(
        "exec \"$SLURMTOP_GPU_FLAG\" {} bash -o pipefail -c 'python -u train.py'",
        lab.home.path("images/torch.sif").display()
    );
    for text in [
        "at most 4.0 GPU-hours",
        "--partition=gpu_p5",
        "--constraint=a100",
        "--cpus-per-task=8",
        "--hint=nomultithread",
        "train@JZ_",
        "--mail-type=END,FAIL",
        "module purge\nmodule load arch/a100 || exit 1\nmodule load singularity",
        "NCCL_DEBUG=INFO",
        &image,
    ] {
        assert!(plan.contains(text), "no {text} in {plan}");
    }
    lab.run_line("sweep --site jean-zay --mem 4G true").exits(2).says("does not take --mem");
    assert!(!lab.home.path("slurm").exists());
}

#[test]
#[ignore = "needs the lab"]
fn the_dashboard_launches_a_sweep_shows_its_grid_and_retries_it() {
    let lab = Lab::shared();
    lab.home.write("mine.toml", "name = 'formed'\ngpus = [1, 2]\npartition = 'gpu_p2'\ncommand = 'sleep 1; test -e gate -o $WORLD_SIZE = 1'");
    let mut terminal = Terminal::sized(&lab.slurmtop(&[]), 100, 30);
    terminal.wait_for("Partitions");
    terminal.press("n");
    terminal.wait_for("picks from mine.toml");
    terminal.press(&format!("\x1b[A\x1b[C{ENTER}"));
    terminal.wait_for("Submit 2 jobs, at most 6.0 GPU-hours?");
    terminal.press("y");
    terminal.wait_for_line(&["1 GPU", "2 GPU"]);
    terminal.wait_for_line(&["test -e gate", "CD ", "F "]);
    terminal.press(&format!("{ENTER}\x1b[C{ENTER}"));
    terminal.wait_for_line(&["FAILED", "formed"]);
    lab.open_gate();
    terminal.press("qR");
    terminal.wait_for("Submit 1 job");
    terminal.press("y");
    terminal.wait_for("SPEED-UP");
}

/// `SLURMTOP_TEST_TORCH` names the `bin` folder of an environment with PyTorch that everyone can read.
#[test]
#[ignore = "needs the lab and PyTorch"]
fn optional_real_torchrun_on_two_nodes() {
    let lab = Lab::shared();
    let bin = std::env::var("SLURMTOP_TEST_TORCH").unwrap();
    let program = "import torch, torch.distributed as d\nd.init_process_group('gloo')\ntotal = torch.tensor(d.get_rank() + 1)\n\
                   d.all_reduce(total)\nopen('sums', 'a').write(f'{d.get_rank()} {total.item()}\\n')\nd.barrier()\nd.destroy_process_group()";
    lab.home.write("reduce.py", program);
    for launcher in ["torchrun", "python"] {
        let options =
            "-p gpu_p2 --gpus 4 --nodes 2 --setup 'export GLOO_SOCKET_IFNAME=lo' --until-empty";
        lab.run_line(&format!("sweep {options} '{bin}/{launcher} reduce.py'")).exits(0);
    }
    assert_eq!(lab.lines("sums").join(","), "0 10,0 10,1 10,1 10,2 10,2 10,3 10,3 10");
}

#[test]
#[ignore = "needs the lab"]
fn a_sweep_that_is_cancelled_before_it_may_begin_is_cancelled_and_not_lost() {
    let lab = Lab::shared();
    lab.run_line(
        "sweep -n unbegun --gpus 0 -t 10 --directive=--begin=now+1hour --range n=1..2 {n}",
    )
    .exits(0);
    lab.run_line("cancel unbegun --yes").exits(0);
    lab.run_line("runs unbegun").exits(0).prints(": 2 cancelled\n");
    lab.run_line("retry unbegun --dry-run").says("--cancelled");
}
