//! The ways to ask for memory, `--time-min`, `--reservation` and `--force`.

use serde_json::Value;

use super::lab::{Lab, NO_ACCOUNTING};
use super::launching::words;
use crate::support::{Ran, texts};

/// Notes each of the variables in which Slurm says how a job asked for memory.
const NOTE_MEMORY: &str =
    "echo $SLURM_JOB_NAME $(env | grep ^SLURM_MEM_PER_ | cut -c15- | sort) >> memory";

impl Lab {
    /// A field of squeue for each job of a launch.
    pub fn fields(&self, launch: &Value, field: &str) -> Vec<String> {
        let format = format!("--Format={field}:0");
        let read = |id| self.admin(&["squeue", "-h", "--states=all", "--jobs", id, &format]);
        texts(&launch["jobs"], "id").into_iter().map(read).collect()
    }

    /// Launches one job, and gives a field of squeue for it.
    pub fn launched_field(&self, line: &str, field: &str) -> String {
        self.fields(&self.launch(line, 0).1, field).remove(0)
    }

    /// Reserves a node for alice, for two hours.
    pub fn reserve_node(&self, name: &str, node: &str, start: &str) {
        let line = format!(
            "scontrol create reservation reservationname={name} nodes={node} start={start} duration=120 users=alice"
        );
        self.admin(&line.split(' ').collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_pipelines_default_memory_gives_way_to_any_other_kind() {
    let lab = Lab::shared();
    lab.home.write("job.sh", format!("#!/bin/sh\n#SBATCH --mem=300M\n{NOTE_MEMORY}\n"));
    let node = |name: &str, keys: &str| {
        format!("[[node]]\nname = '{name}'\ncommand = '{NOTE_MEMORY}'\n{keys}\n")
    };
    let gpu = "gpus = 1\npartition = 'gpu_p2'";
    let built_in = [
        node("a", ""),
        node("b", "mem_per_cpu = '100M'"),
        node("c", "directives = '--mem-per-cpu 200M'"),
    ];
    let by_gpu = [
        "[defaults]\nmem_per_gpu = '1G'\n".to_owned(),
        node("d", gpu),
        node("e", &format!("{gpu}\nmem = '2G'")),
        node("f", ""),
        "[[node]]\nname = 'g'\nscript = 'job.sh'\nmem_per_cpu = '400M'\n".to_owned(),
    ];
    for file in [built_in.concat(), by_gpu.concat()] {
        lab.home.write("steps.toml", file);
        lab.launch("pipeline steps.toml --until-empty", 0);
    }
    let expected = [
        "a NODE=10240",
        "b CPU=100",
        "c CPU=200",
        "d GPU=1024",
        "e NODE=2048",
        "f NODE=10240",
        "g CPU=400",
    ];
    assert_eq!(lab.lines("memory"), expected);
}

#[test]
#[ignore = "needs the lab"]
fn a_retry_replaces_the_memory_of_a_file_and_of_a_script() {
    let lab = Lab::shared();
    let failing = format!("{NOTE_MEMORY}; false");
    lab.home.write("sweep.toml", format!("command = '{failing}'\ngpus = 0\nmem = '1G'"));
    let line = "sweep --file sweep.toml -n file --directive=--mem-per-cpu=100M --until-empty";
    let (sweep, _) = lab.launch(line, 1);
    lab.launch(&format!("retry {sweep} --mem 2G --until-empty"), 1);
    lab.home.write("job.sh", format!("#!/bin/sh\n#SBATCH -J own --mem 300M\n{failing}\n"));
    let (script, _) = lab.launch("submit --script job.sh --until-empty", 1);
    lab.launch(&format!("retry {script} --mem-per-cpu 200M --until-empty"), 1);
    let expected = ["file CPU=100", "file NODE=2048", "own CPU=200", "own NODE=300"];
    assert_eq!(lab.lines("memory"), expected);
}

#[test]
#[ignore = "needs the lab"]
fn force_skips_neither_the_cost_ceiling_nor_the_checks_of_the_input() {
    let lab = Lab::shared();
    lab.home.write(".config/slurmtop/config.toml", "max_gpu_hours = 1");
    lab.home.write("forced.toml", "command = 'true'\nforce = true");
    for (line, words) in [
        ("-p gpu_p2 true", "max_gpu_hours is 1"),
        ("--gpus 0 --mem 1G --mem-per-cpu 1G true", "only one of --mem,"),
        ("--gpus 0 --mem 1G --directive=--mem-per-cpu=1G true", "only one of --mem,"),
        ("--gpus 0 --mem-per-gpu 1G true", "needs GPUs"),
        ("--gpus 0 --time 10 --time-min 20 true", "--time is only 00:10:00"),
        ("--file forced.toml", "force"),
    ] {
        lab.run_line(&format!("sweep --force {line}")).exits(2).says(words);
    }
}

#[test]
#[ignore = "needs the lab"]
fn force_sends_what_slurmtop_would_refuse_and_says_so() {
    let lab = Lab::shared();
    lab.home.stand_in("sbatch", "echo \"$1\" >> calls; exec /usr/bin/sbatch \"$@\"");
    lab.run_line("submit -p debug --time 1h -- true").exits(2);
    let (_, launch) = lab.launch("submit -p debug --time 1h --force -- true", 0);
    assert!(launch["warnings"].to_string().contains("without --force it would be refused"));
    lab.await_field(texts(&launch["jobs"], "id")[0], "Reason", "PartitionTimeLimit");
    assert_eq!(lab.lines("calls"), ["--job-name=true"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_least_time_lets_a_job_into_a_partition_that_allows_less_than_it_asks() {
    let lab = Lab::shared();
    let (_, launch) =
        lab.launch("submit -p debug --time 1h --time-min 10 --until-empty -- true", 0);
    // Slurm chooses the limit, from the least time up to the partition's.
    let limit = lab.fields(&launch, "TimeLimit").remove(0);
    assert!((10..=30).contains(&limit.trim_end_matches(":00").parse::<u32>().unwrap()), "{limit}");
}

#[test]
#[ignore = "needs the lab"]
fn an_account_and_a_qos_are_taken_in_any_case() {
    let lab = Lab::shared();
    let line = "--site jean-zay sweep -A XYZ@A100 -q QOS_GPU_A100-T3 --directive=--hold true";
    let (_, launch) = lab.launch(line, 0);
    assert_eq!(lab.fields(&launch, "Partition"), ["gpu_p5"]);
    assert_eq!(lab.fields(&launch, "Account"), ["xyz@a100"]);
    lab.run_line("sweep -p gpu_p2 --gpus 4 -q TWO_GPUS true").exits(2).says("two_gpus");
}

#[test]
#[ignore = "needs the lab"]
fn a_reservation_comes_from_the_option_or_the_variable_and_need_not_have_begun() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.reserve_node("now", "cpu01", "now");
    lab.reserve_node("later", "a100-1", "now+3hours");
    let (_, launch) = lab.launch("submit --reservation now --time 5 --until-empty -- true", 0);
    assert_eq!(launch["warnings"].to_string(), "[]");

    let mut command = lab.slurmtop(&["--json"]);
    command.args(words("sweep -p gpu_p5 true")).env("SBATCH_RESERVATION", "later");
    let launch = Ran::of(&mut command).exits(0).json();
    assert_eq!(lab.fields(&launch, "Reservation"), ["later"]);
    let run = launch["run"].as_str().unwrap();
    lab.run(&["cancel", run]).exits(0);
    lab.launch(&format!("retry {run} --cancelled --reservation '' --until-empty"), 0);

    lab.run_line("submit --reservation absent -- true").exits(2).says("reservation is invalid");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_names_no_partition_goes_where_its_reservation_is() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.reserve_node("own", "a100-1", "now");
    let line = "submit --reservation own --time 5 --until-empty -- true";
    assert_eq!(lab.launched_field(line, "Partition"), "gpu_p5");

    lab.admin(&["scontrol", "create", "partitionname=both", "nodes=cpu01,a100-1"]);
    lab.run_line(line).exits(2).says("several partitions fit");
    lab.run_line("submit --reservation own -p both --nodes 2 --own-ranks -- true")
        .exits(2)
        .says("has 1 for the reservation own");
    lab.admin(&["scontrol", "update", "reservationname=own", "partitionname=both"]);
    assert_eq!(lab.launched_field(line, "Partition"), "both");
}
