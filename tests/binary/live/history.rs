//! What `history` measures and advises, and the memory alert.

use std::fs;

use serde_json::{Value, json};

use super::lab::Lab;
use crate::support::{Ran, eventually, named, until};

/// Rank 0 fills the MiB of its first argument, and each rank lives for the seconds of its second.
const LOPSIDED: &str = "import os, sys, time
block = b'x' * ((int(sys.argv[1]) if os.environ['SLURM_PROCID'] == '0' else 1) << 20)
time.sleep(int(sys.argv[2]))";

impl Lab {
    /// The job's row of the history, once accounting has it in this state.
    pub fn past_job(&self, id: &str, state: &str) -> Value {
        eventually(|| {
            let history = self.run(&["history", "--json", "--since", "1h", "-j", id]).json();
            match history["jobs"].as_array().unwrap().as_slice() {
                // Accounting's first record of a short job is a stand-in with this name.
                [job] if job["state"] == state && job["name"] != "allocation" => Ok(job.clone()),
                _ => Err(format!("one row that is {state}, in {history}")),
            }
        })
    }

    /// The options in the column NEXT TIME.
    pub fn advice(&self, id: &str) -> String {
        let table = self.run(&["history", "-j", id]).exits(0).stdout;
        let row = table.lines().find(|line| line.starts_with(id)).unwrap();
        row.find("--").map_or("", |start| row[start..].trim()).to_owned()
    }

    /// A cluster that kills for memory, and whose two nodes have two threads on each core.
    fn with_threads() -> Self {
        let lab = Self::own("JobAcctGatherParams=OverMemoryKill DefMemPerCPU=100");
        let conf = fs::read_to_string(lab.conf()).unwrap();
        let conf = conf.replace("CoresPerSocket=40", "CoresPerSocket=20 ThreadsPerCore=2");
        let conf = conf.replace("CoresPerSocket=64", "CoresPerSocket=32 ThreadsPerCore=2");
        fs::write(lab.conf(), conf + "PartitionName=both Nodes=ALL\n").unwrap();
        lab.control("stop slurmctld");
        lab.control("start slurmctld");
        lab.admin(&["scontrol", "reconfigure"]);
        lab
    }

    fn launch_job(&self, line: &str) -> (String, String) {
        let (run, _) = self.launch(line, 0);
        let id = self.run_jobs(&run)[0]["job"]["id"].as_str().unwrap().to_owned();
        (run, id)
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_job_runs_again_with_the_advice_that_it_was_given() {
    let lab = Lab::with_threads();
    lab.home.write("lopsided.py", LOPSIDED);
    let launch = |options: &str, mebibytes: u32, seconds: u32| {
        lab.launch_job(&format!(
            "submit -p both --nodes 2 --tasks-per-node 2 {options} -- /usr/bin/python3 lopsided.py {mebibytes} {seconds}"
        ))
    };
    // Advice on memory and CPUs takes a minute's run. The second has 400M on each node, by its CPUs.
    let (_, roomy) = launch("--cpus 4 --mem 4G --time 1h", 400, 61);
    let (_, snug) = launch("--cpus 2 --time 1h", 220, 61);
    let (_, killed) = launch("--mem 256M --time 5", 400, 61);
    let spin = "timeout 61 sh -c 'while :; do :; done'; true";
    let busy = lab.submit_as("alice", "busy", "-c1 --hint=nomultithread", spin);

    lab.past_job(&killed, "FAILED");
    let after_kill = eventually(|| {
        Some(lab.advice(&killed)).filter(|advice| !advice.is_empty()).ok_or_else(|| "advice".into())
    });
    let job = lab.past_job(&roomy, "COMPLETED");
    assert!((0.1..0.13).contains(&job["memory_efficiency"].as_f64().unwrap()), "{job:#}");
    assert_eq!(
        (&job["suggested"]["cpus_per_task"], &job["suggested"]["cpus_per_node"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(lab.advice(&roomy), "--time 5m --mem 768M --cpus-per-task 1");
    lab.past_job(&snug, "COMPLETED");
    assert_eq!(lab.advice(&snug), "--time 5m --mem 400M --cpus-per-task 1");

    // Slurm looks at memory every two seconds, which the killed job has shown to be enough.
    let again = [(lab.advice(&roomy), 400), (lab.advice(&snug), 220), (after_kill, 400)]
        .map(|(advice, mebibytes)| launch(&advice, mebibytes, 8));
    for (run, _) in &again {
        lab.run(&["--run", run, "--until-empty"]).exits(0);
    }
    assert_eq!(lab.past_job(&again[0].1, "COMPLETED")["cpus"], 4);

    // The host may give the loop less than a core, so the figure is checked against its CPU time.
    let job = lab.past_job(&busy, "COMPLETED");
    let cores = job["cpu_seconds"].as_f64().unwrap() / job["elapsed_seconds"].as_f64().unwrap();
    assert_eq!((&job["cpus"], &job["suggested"]["cpus_per_task"]), (&json!(2), &Value::Null));
    assert!((job["cpu_efficiency"].as_f64().unwrap() - cores).abs() < 0.03, "{job:#}");
}

#[test]
#[ignore = "needs the lab"]
fn a_requeued_job_counts_all_its_runs_and_is_told_what_stopped_it() {
    let lab = Lab::own("PreemptType=preempt/partition_prio PreemptMode=REQUEUE");
    lab.admin(&["scontrol", "create", "PartitionName=urgent", "Nodes=a100-1", "PriorityTier=10"]);
    let id = lab.submit("victim", "-p gpu_p5 --gres=gpu:2", "");
    let is_told = |words: &[&str]| {
        eventually(|| {
            let answer = lab.run(&["why", &id]).stdout;
            if words.iter().all(|word| answer.contains(word)) { Ok(()) } else { Err(answer) }
        });
    };
    let await_seconds_run = || {
        until("a run of some seconds", || {
            let job = &lab.run(&["jobs", "--json", "-j", &id]).json()["jobs"][0];
            job["state"] == "RUNNING" && job["elapsed_seconds"].as_u64() >= Some(3)
        });
    };
    await_seconds_run();
    let urgent = lab.submit_as("bob", "urgent", "-p urgent --exclusive -o /dev/null", "sleep 600");
    is_told(&["was pre-empted at ", " after ", "may not start before"]);
    let blind = lab.client_conf("AccountingStorageType", "accounting_storage/none");
    until("the notice in its log", || {
        Ran::of(lab.slurmtop(&["why", &id]).env("SLURM_CONF", &blind))
            .stdout
            .contains("was pre-empted, and")
    });
    lab.restart_soon(&id);
    is_told(&["was pre-empted at ", "waits for"]);
    lab.admin(&["scancel", &urgent]);
    await_seconds_run();
    is_told(&["was pre-empted at ", "is running on a100-1"]);
    lab.admin(&["scontrol", "requeue", &id]);
    lab.await_state(&id, "PENDING");
    lab.admin(&["scancel", &id]);
    is_told(&["was requeued at ", "number 2", "while it waited to run again"]);
    lab.run(&["jobs", "-j", &id]).prints("cancelled after a requeue");

    let job = lab.past_job(&id, "CANCELLED");
    let runs = lab.admin(&["sacct", "-DXn", "-o", "ElapsedRaw", "-j", &id]);
    let seconds: u32 = runs.split_whitespace().map(|run| run.parse::<u32>().unwrap()).sum();
    assert!(seconds >= 6, "{runs}");
    assert_eq!((&job["elapsed_seconds"], &job["requeues"]), (&json!(seconds), &json!(2)));
    assert!(
        (job["gpu_hours"].as_f64().unwrap() * 1800.0 - f64::from(seconds)).abs() < 0.01,
        "{job:#}"
    );
}

#[test]
#[ignore = "needs the lab"]
fn the_memory_alert_is_for_the_fullest_node_and_not_for_shared_pages() {
    let lab = Lab::shared();
    lab.home.write("lopsided.py", LOPSIDED);
    let forks =
        "import os, time\nblock = b'x' * (100 << 20)\nos.fork(); os.fork()\ntime.sleep(600)";
    lab.home.write("forks.py", forks);
    let ids = [
        lab.submit_as("alice", "shared", "--mem=200M", "srun /usr/bin/python3 forks.py"),
        lab.submit_as(
            "alice",
            "lopsided",
            "-N3 --mem=300M",
            "srun /usr/bin/python3 lopsided.py 270 600",
        ),
    ];
    until("the pages to be counted four times", || {
        let counted = lab.admin(&["sstat", "-anP", "--noconvert", "-o", "MaxRSS", "-j", &ids[0]]);
        counted.lines().any(|bytes| bytes.parse::<u64>().is_ok_and(|bytes| bytes > 400 << 20))
    });
    let jobs = eventually(|| {
        let jobs =
            lab.run(&["jobs", "--progress", "--json", "-j", &ids.join(",")]).json()["jobs"].clone();
        let is_alerted = named(&jobs, "lopsided")["alerts"] == json!(["near_memory_limit"]);
        if is_alerted { Ok(jobs) } else { Err(format!("an alert in {jobs}")) }
    });
    let alert = named(&jobs, "lopsided")["alert_details"][0].to_string();
    assert!(
        alert.contains("fullest node, where it has 300M") && !alert.contains("kill"),
        "{alert}"
    );
    assert_eq!(named(&jobs, "shared")["alerts"], json!([]));
}
