//! The signal before a job's time limit, and the requeues that follow it.

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::{texts, until};

/// It notes each signal under its first argument. Its helper, like a data loader's worker, inherits
/// the handler, and must get none. It outlives the first signal, so that a second would be seen.
const COUNTER: &str = r#"import os, signal, sys, time
def note(file, text=""):
    with open(file, "a") as out:
        out.write(sys.argv[1] + text + "\n")
got = []
for name in ("SIGUSR1", "SIGINT", "SIGTERM"):
    signal.signal(getattr(signal, name), lambda *_, name=name: got.append(note("got", " " + name)))
helper = os.fork() if "helper" in sys.argv else -1
if helper:
    note("up")
while not got:
    time.sleep(0.1)
time.sleep(2)
if helper > 0:
    os.kill(helper, signal.SIGKILL)
print(sys.argv[1], "saved")
"#;

fn site(proctrack: &str) -> Lab {
    let lab = Lab::own(&format!("{NO_ACCOUNTING} ProctrackType=proctrack/{proctrack} KillWait=5"));
    lab.home.write("count.py", COUNTER);
    lab
}

fn first_job(lab: &Lab, line: &str) -> String {
    texts(&lab.launch(line, 0).1["jobs"], "id")[0].to_owned()
}

fn each_program_gets_its_signal_once(proctrack: &str) {
    let lab = site(proctrack);
    lab.home.write("plain.sh", "python3 count.py $1\necho after");
    lab.home.write("tidy.sh", "trap 'echo tidied' EXIT\npython3 count.py $1");
    lab.home.write(
        "forwards.sh",
        "trap 'kill -USR1 $!' USR1\npython3 count.py $1 &\nuntil wait; do :; done",
    );
    let node = |name: &str, line: &str| format!("[[node]]\nname = '{name}'\ncommand = '{line}'\n");
    let nodes = [
        node("line", "cd . && python3 count.py line"),
        node("step", "true; srun bash plain.sh step"),
    ];
    lab.home.write("nodes.toml", nodes.concat());
    let options = "--time 10 --cpus 1 --mem 100M";
    let sweep = format!("sweep --gpus 0 {options}");
    let lines = [
        format!("submit {options} --signal USR1@60 -- count.py submit helper"),
        format!("submit {options} --signal INT@60 -- count.py int"),
        format!("submit {options} --signal TERM@60 -- bash plain.sh term"),
        format!("pipeline {options} --signal USR1@60 nodes.toml"),
        format!("{sweep} --signal USR1@60 --tasks-per-node 2 --param n=1 'count.py ranks{{n}}'"),
        format!(
            "{sweep} --signal USR1@60 'count.py piped | cat >saved' 'count.py behind & wait' \
             'sh plain.sh plain' 'bash tidy.sh tidy' 'bash forwards.sh forwards'"
        ),
    ];
    let launches = lines.map(|line| lab.launch(&line, 0));
    let by_hand =
        first_job(&lab, &format!("{sweep} --signal USR1@60 'true; python3 count.py hand'"));
    let cancelled = first_job(&lab, &format!("submit {options} --requeue 1 -- count.py cancel"));
    until("every program to start", || lab.lines("up").len() == 14);

    lab.admin(&["scancel", "--signal=USR1", &by_hand]);
    lab.admin(&["scancel", &cancelled]);
    for id in launches.iter().flat_map(|(_, launch)| texts(&launch["jobs"], "id")) {
        lab.admin(&["scontrol", "update", &format!("job={id}"), "endtime=now+85"]);
    }
    for (run, _) in &launches {
        lab.run(&["--run", run, "--until-empty"]).exits(0);
    }
    lab.await_state(&by_hand, "COMPLETED");
    lab.await_state(&cancelled, "CANCELLED");
    let got = lab.lines("got").join(",").replace(" SIGUSR1", "");
    assert_eq!(
        got,
        "behind,cancel SIGTERM,forwards,hand,int SIGINT,line,piped,plain,ranks1,ranks1,step,submit,term SIGTERM,tidy"
    );
    assert_eq!(lab.home.read("saved"), "piped saved\n");
}

#[test]
#[ignore = "needs the lab"]
fn each_program_gets_its_signal_once_under_cgroups() {
    each_program_gets_its_signal_once("cgroup");
}

#[test]
#[ignore = "needs the lab"]
fn each_program_gets_its_signal_once_under_linuxproc() {
    each_program_gets_its_signal_once("linuxproc");
}

/// Sends what Slurm sends before the limit, without the wait for its next check of the limits.
fn warn(lab: &Lab, id: &str) {
    lab.admin(&["scancel", "--batch", "--signal=USR1", id]);
}

fn await_start(lab: &Lab, count: usize) {
    until("the program to start", || lab.lines("up").len() == count);
}

fn restart(lab: &Lab, id: &str, count: usize) {
    lab.await_state(id, "PENDING");
    lab.restart_soon(id);
    await_start(lab, count);
}

#[test]
#[ignore = "needs the lab"]
fn only_time_limits_count_whoever_requeues_the_job() {
    let preemption = "PreemptType=preempt/partition_prio PreemptMode=REQUEUE \
                      SlurmctldParameters=preempt_send_user_signal";
    let lab = Lab::own(&format!("{NO_ACCOUNTING} {preemption}"));
    lab.admin(&["scontrol", "update", "partition=cpu_p1", "GraceTime=30"]);
    lab.admin(&["scontrol", "create", "partition=urgent", "nodes=cpu01", "PriorityTier=10"]);
    // As Lightning does, it requeues the job on the signal.
    lab.home.write(
        "train.sh",
        "trap '[ $1 ] && scontrol update job=$SLURM_JOB_ID requeue=1; scontrol requeue $SLURM_JOB_ID; exit' USR1\n\
         echo >>up\nwhile :; do sleep 0.2; done",
    );
    let id = &first_job(&lab, "submit --time 20 --requeue 1 -- sh train.sh");
    await_start(&lab, 1);
    lab.admin(&["scontrol", "requeue", id]);
    restart(&lab, id, 2);
    lab.run_job("-p urgent --exclusive", "true", "COMPLETED");
    restart(&lab, id, 3);

    warn(&lab, id);
    restart(&lab, id, 4);
    warn(&lab, id);
    // Slurm 24.11 puts the failure down to the pre-emption of an earlier run.
    let remembers = lab.is_at_least("24.11") && !lab.is_at_least("25.05");
    lab.await_state(id, if remembers { "PREEMPTED" } else { "FAILED" });
    lab.run(&["logs", id, "--stderr"]).prints("could not be requeued again (at most 1 times)");

    // A job that is requeued all the same does not start its program again.
    let id = &first_job(&lab, "submit --time 20 --requeue 0 -- sh train.sh insist");
    await_start(&lab, 5);
    warn(&lab, id);
    lab.await_state(id, "PENDING");
    lab.restart_soon(id);
    lab.await_state(id, "FAILED");
    assert_eq!(lab.lines("up").len(), 5);
}

#[test]
#[ignore = "needs the lab"]
fn any_requeue_keeps_the_earlier_log() {
    let lab = Lab::shared();
    let program =
        "echo run ${SLURM_RESTART_COUNT:-0}; echo >>up; until [ -e gate ]; do sleep 0.2; done";
    let id = &first_job(&lab, &format!("sweep --gpus 0 '{program}'"));
    until("the log", || lab.run(&["logs", id]).stdout.contains("run 0"));
    lab.admin(&["scontrol", "requeue", id]);
    restart(&lab, id, 2);
    lab.open_gate();
    lab.await_state(id, "COMPLETED");
    lab.run(&["logs", id]).prints("run 0\nrun 1\n");
}

#[test]
#[ignore = "needs the lab and Lightning"]
fn optional_real_lightning_saves_and_stops_at_its_last_limit() {
    let lab = Lab::shared();
    let program = "import time, torch, lightning\nclass Model(lightning.LightningModule):\n\
        \x20 def __init__(self): super().__init__(); self.layer = torch.nn.Linear(1, 1)\n\
        \x20 def configure_optimizers(self): return torch.optim.SGD(self.parameters(), 0.1)\n\
        \x20 def on_train_start(self): open('up', 'a').write(f'{self.global_step > 0}\\n')\n\
        \x20 def training_step(self, x): time.sleep(0.1); return self.layer(x).sum()\n\
        lightning.Trainer(max_epochs=-1, logger=False).fit(Model(), torch.utils.data.DataLoader(torch.ones(5, 1)))";
    lab.home.write("fit.py", program);
    let bin = std::env::var("SLURMTOP_TEST_TORCH").unwrap();
    let line = format!("sweep --gpus 0 --requeue 1 --signal USR1@15 'cd . && {bin}/python fit.py'");
    let id = &first_job(&lab, &line);
    until("some training", || lab.home.path("checkpoints").exists());
    warn(&lab, id);
    restart(&lab, id, 2);
    warn(&lab, id);
    lab.await_state(id, "FAILED");
    assert_eq!(lab.lines("up"), ["False", "True"]);
    assert!(lab.home.path("hpc_ckpt_2.ckpt").exists());
}

#[test]
#[ignore = "needs the lab, PyTorch and Open MPI"]
fn optional_real_starters_leave_each_rank_one_signal() {
    let lab = site("cgroup");
    let bin = std::env::var("SLURMTOP_TEST_TORCH").unwrap();
    let lines = "'torchrun count.py torchrun' 'accelerate launch --multi_gpu count.py accelerate' \
                 'deepspeed --num_gpus 2 --no_local_rank count.py deepspeed' 'mpirun python count.py mpirun'";
    let options = format!("-p gpu_p5 --gpus 2 --signal USR1@60 --setup 'PATH={bin}:$PATH'");
    let (run, launch) = lab.launch(&format!("sweep {options} {lines}"), 0);
    await_start(&lab, 8);
    for id in texts(&launch["jobs"], "id") {
        warn(&lab, id);
    }
    lab.run(&["--run", &run, "--until-empty"]).exits(0);
    assert_eq!(
        lab.lines("got").join(",").replace(" SIGUSR1", ""),
        "accelerate,accelerate,deepspeed,deepspeed,mpirun,mpirun,torchrun,torchrun"
    );
}
