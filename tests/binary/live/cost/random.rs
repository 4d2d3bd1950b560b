//! Compares the cost of seeded random requests with what Slurm really allocates to them.
//! `SLURMTOP_TEST_REQUESTS` sets how many there are, and `SLURMTOP_TEST_SEED` which.

use std::collections::HashMap;
use std::fs;

use fastrand::Rng;
use serde_json::Value;

use super::requests::Request;
use crate::live::lab::Lab;
use crate::support::{Ran, until};

/// So many are in the queue together.
const ROUND: usize = 20;

/// Nodes that differ in sockets, threads, and the number and types of their GPUs.
const NODES: [(&str, &str); 9] = [
    ("quad1", QUAD),
    ("quad2", QUAD),
    ("quad3", QUAD),
    ("octo1", OCTO),
    ("octo2", OCTO),
    ("octo3", OCTO),
    ("both1", BOTH),
    ("both2", BOTH),
    ("plain1", "CoresPerSocket=16"),
];
const QUAD: &str = "Sockets=2 CoresPerSocket=6 Gres=gpu:v100:4 Features=small";
const OCTO: &str = "Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:a100:8 Features=big";
const BOTH: &str = "CoresPerSocket=8 Gres=gpu:v100:1,gpu:a100:2";
const PARTITIONS: &str = "
PartitionName=mixed Nodes=quad[1-3],octo[1-3],both[1-2],plain1 MaxTime=120 Default=YES
PartitionName=whole Nodes=quad[1-3],octo1 MaxTime=60 DefaultTime=15 OverSubscribe=EXCLUSIVE
PartitionName=narrow Nodes=quad[1-3],octo[1-3] MaxTime=30 MaxNodes=2 MaxMemPerCPU=1000
PartitionName=wide Nodes=octo[1-3],both[1-2] MaxTime=90 MinNodes=2 DefCpuPerGPU=2
";
const GPUS: &str = "
NodeName=quad[1-3] Name=gpu Type=v100 File=DEV[0-1] Cores=0-5
NodeName=quad[1-3] Name=gpu Type=v100 File=DEV[2-3] Cores=6-11
NodeName=octo[1-3] Name=gpu Type=a100 File=DEV[0-7]
NodeName=both[1-2] Name=gpu Type=v100 File=DEV0
NodeName=both[1-2] Name=gpu Type=a100 File=DEV[1-2]
";

fn uneven_cluster() -> Lab {
    let lab = Lab::own("AllowSpecResourcesUsage=YES");
    let mut conf = fs::read_to_string(lab.conf()).unwrap().replace(" Default=YES", "");
    let port = conf.lines().find_map(|line| line.strip_prefix("SlurmctldPort=")).unwrap();
    let first_port = port.parse::<u16>().unwrap() + 15;
    for ((name, shape), port) in NODES.into_iter().zip(first_port..) {
        conf += &format!(
            "NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} RealMemory=64000 {shape}\n"
        );
    }
    lab.control("stop slurmctld");
    fs::write(lab.conf(), conf + PARTITIONS).unwrap();
    let gres = lab.conf().with_file_name("gres.conf");
    let devices = lab.conf().with_file_name("dev/gpu");
    let gpus = fs::read_to_string(&gres).unwrap() + &GPUS.replace("DEV", devices.to_str().unwrap());
    fs::write(gres, gpus).unwrap();
    for line in [
        "add qos short MaxWall=20",
        "add qos lifted MaxWall=360 Flags=PartitionTimeLimit,PartitionMaxNodes",
        "modify user alice set qos+=short,lifted",
    ] {
        lab.admin(&[&["sacctmgr", "-i"], &line.split(' ').collect::<Vec<_>>()[..]].concat());
    }
    lab.control("start slurmctld");
    for (name, _) in NODES {
        lab.admin(&["slurmd", "-N", name]);
    }
    until("idle nodes", || lab.admin(&["sinfo", "-hp", "mixed", "-o", "%T"]) == "idle");
    lab
}

/// What Slurm gave a job, over all its components.
#[derive(Debug, Default)]
struct Given {
    gpus: u64,
    gpu_hours: f64,
}

/// Waits until no job can start any more, and returns what each that started was given.
fn run_the_queue(lab: &Lab) -> HashMap<String, Given> {
    // Some requests wait for ever, so the end is two turns of the backfill with nothing running.
    let turns = || {
        let report = lab.admin(&["sdiag"]);
        let (_, backfill) = report.split_once("Backfilling stats").unwrap();
        let (_, rest) = backfill.split_once("Total cycles:").unwrap();
        rest.split_whitespace().next().unwrap().parse::<u32>().unwrap()
    };
    let mut last_busy = turns();
    until("the queue to run dry", || {
        let queue = lab.admin(&["squeue", "-h", "-o", "%t %r"]);
        if queue.lines().any(|line| !line.starts_with("PD")) {
            last_busy = turns();
            return false;
        }
        let may_start = |line: &str| {
            ["None", "Resources", "Priority", "Nodes required"]
                .iter()
                .any(|reason| line.contains(reason))
        };
        !queue.lines().any(may_start) || turns() >= last_busy + 2
    });
    let fields = "JobID:0 ,HetJobID:0 ,TimeLimit:0 ,tres-alloc:0";
    let rows = lab.admin(&["squeue", "-h", "--states=completed", "--Format", fields]);
    lab.admin(&["scancel", "--user=alice"]);
    let mut given: HashMap<String, Given> = HashMap::new();
    for row in rows.lines() {
        let [id, leader, limit, resources] = row.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        let gpus = resources.split(',').find_map(|item| item.strip_prefix("gres/gpu="));
        let gpus: u64 = gpus.map_or(0, |count| count.parse().unwrap());
        let seconds = limit.split(':').fold(0, |sum, part| sum * 60 + part.parse::<u64>().unwrap());
        let job = given.entry(if leader == "N/A" { id } else { leader }.to_owned()).or_default();
        job.gpus += gpus;
        job.gpu_hours += (gpus * seconds) as f64 / 3600.0;
    }
    given
}

#[derive(Debug, Default)]
struct Tally {
    refused: usize,
    never_started: usize,
    started: usize,
    /// Those for which slurmtop named one count of GPUs.
    with_a_count: usize,
    /// Those that were given just what the bound allows.
    at_the_bound: usize,
    wrong: Vec<String>,
}

impl Tally {
    fn add(&mut self, request: &Request, launch: &Value, given: &Given) {
        self.started += 1;
        let count = launch["jobs"][0]["gpus"].as_u64();
        let bound = launch["max_gpu_hours"].as_f64();
        self.with_a_count += usize::from(count.is_some());
        self.at_the_bound +=
            usize::from(bound.is_some_and(|most| (most - given.gpu_hours).abs() < 1e-9));
        if count.is_some_and(|count| count != given.gpus)
            || bound.is_none_or(|most| most + 1e-9 < given.gpu_hours)
        {
            self.wrong
                .push(format!("{count:?} GPUs and {bound:?} hours, but {given:?}: {request:?}"));
        }
    }
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[test]
#[ignore = "needs the lab"]
fn no_random_request_is_given_more_than_its_stated_cost() {
    let lab = uneven_cluster();
    let mut rng = Rng::with_seed(setting("SLURMTOP_TEST_SEED", 1));
    let has_tres_per_task = lab.is_at_least("23.11");
    let requests: Vec<Request> = (0..setting("SLURMTOP_TEST_REQUESTS", 40))
        .map(|_| Request::random(&mut rng, has_tres_per_task))
        .collect();
    let mut tally = Tally::default();
    for round in requests.chunks(ROUND) {
        let mut launches = Vec::new();
        for request in round {
            lab.home.write("job.sh", &request.script);
            let mut submit = lab.slurmtop(&["--json", "submit", "--script=job.sh"]);
            let ran = Ran::of(submit.args(&request.options));
            assert!(matches!(ran.status, Some(0..=2)), "{request:?}: {}", ran.stderr);
            match ran.status {
                Some(0) => launches.push((request, ran.json())),
                _ => tally.refused += 1,
            }
        }
        let given = run_the_queue(&lab);
        for (request, launch) in launches {
            match given.get(launch["jobs"][0]["id"].as_str().unwrap()) {
                Some(given) => tally.add(request, &launch, given),
                None => tally.never_started += 1,
            }
        }
    }
    let wrong = std::mem::take(&mut tally.wrong);
    println!("{tally:?}");
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert!(
        tally.started * 3 > requests.len() && tally.at_the_bound * 3 > tally.started,
        "{tally:?}"
    );
}
