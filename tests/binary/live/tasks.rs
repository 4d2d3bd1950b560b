//! How a job's tasks are started, and what they are told of their ranks and GPUs.

use std::fs;

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::texts;

const TWO_NODES: &str = "-p gpu_p2 --gpus 4 --nodes 2 --until-empty";

/// Puts a program in the jobs' `PATH` that notes how it was called, in a file of the same name.
fn noting(lab: &Lab, name: &str, what: &str) {
    lab.home.stand_in(name, &format!("echo {what} >>{name}.seen"));
}

#[test]
#[ignore = "needs the lab"]
fn a_commands_own_srun_starts_the_tasks() {
    let lab = Lab::shared();
    noting(&lab, "rank", "$1 $RANK/$WORLD_SIZE");
    lab.home.write("nested.sh", "srun rank nested");
    lab.home.write(
        "nodes.toml",
        "[[node]]\nname = 'a'\ntasks_per_node = 2\ncommand = 'srun rank node'",
    );
    let lines = [
        "submit -p gpu_p2 --gpus 2 -- /usr/bin/srun -u rank submit",
        "submit -- sh nested.sh",
        "sweep -p gpu_p2 --gpus 2 --nodes 2 'cd . && A=1 srun rank all; srun -N 1 -n1 rank one'",
        "pipeline nodes.toml",
    ];
    for (run, _) in lines.map(|line| lab.launch(line, 0)) {
        lab.run(&["--run", &run, "--until-empty"]).exits(0);
    }
    assert_eq!(
        lab.lines("rank.seen").join(","),
        "all 0/2,all 1/2,nested 0/1,node 0/2,node 1/2,one 0/1,submit 0/1"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_starter_runs_once_for_the_job_or_once_on_each_node() {
    let lab = Lab::shared();
    noting(&lab, "mpirun", "${SLURM_STEP_NUM_TASKS-batch} ${RANK-none} $SLURM_NTASKS");
    noting(&lab, "accelerate", "\"$@\"");
    noting(&lab, "deepspeed", "\"$@\" $(cat /dev/fd/9)");
    let lines = "'mpirun a' 'cd . && srun accelerate launch a.py' 'A=1 ./deepspeed a.py'";
    lab.run_line(&format!("sweep {TWO_NODES} {lines}")).exits(0);
    assert_eq!(lab.lines("mpirun.seen"), ["batch none 4"]);
    for (file, place, size) in [
        ("accelerate.seen", "--machine_rank", "--num_processes 4"),
        ("deepspeed.seen", "--node_rank", "a.py node1 slots=64 node2 slots=64"),
    ] {
        let calls = lab.lines(file);
        assert_eq!(calls.len(), 2, "{calls:?}");
        for (node, call) in calls.iter().enumerate() {
            assert!(call.contains(&format!("{place} {node} ")) && call.contains(size), "{call}");
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn gpus_are_bound_and_ranks_left_out_only_on_request() {
    let lab = Lab::shared();
    let seen = |name: &str, options: &str| {
        noting(&lab, name, "${RANK--} ${LOCAL_RANK--} ${WORLD_SIZE--} $CUDA_VISIBLE_DEVICES");
        let line = format!("submit -p gpu_p13 --gpus 4 {options} --until-empty -- {name}");
        let (_, launch) = lab.launch(&line, 0);
        (lab.lines(&format!("{name}.seen")).join("; "), launch["warnings"].to_string())
    };
    for (name, options, expected, advice) in [
        ("lone", "", "0 0 1 0,1,2,3", Some("--no-ranks")),
        ("bare", "--no-ranks", "- - - 0,1,2,3", None),
        ("pair", "--gpus-per-task 2", "0 0 2 0,1,2,3; 1 1 2 0,1,2,3", Some("--bind-gpus")),
        ("bound", "--gpus-per-task 2 --bind-gpus", "0 0 2 0,1; 1 0 2 2,3", None),
    ] {
        let (variables, warnings) = seen(name, options);
        assert_eq!(variables, expected);
        assert!(warnings.contains(advice.unwrap_or("")), "{warnings}");
        assert_eq!(warnings.contains("LOCAL_RANK"), advice.is_some(), "{warnings}");
    }
    lab.run_line("submit -p gpu_p13 --gpus 4 --tasks-per-node 3 --bind-gpus -- true")
        .exits(2)
        .says("cannot share 4 GPUs evenly among 3 tasks");
    lab.run_line("sweep -p gpu_p13 --gpus 4 --bind-gpus 'srun true'").exits(2).says("own srun");

    let node = "[[node]]\nname = 'a'\nbind_gpus = true\ncommand = 'echo ${RANK-none} >node'";
    lab.home.write("nodes.toml", format!("[defaults]\nno_ranks = true\n{node}"));
    lab.launch("pipeline nodes.toml --until-empty", 0);
    assert_eq!(lab.home.read("node"), "none\n");
}

#[test]
#[ignore = "needs the lab"]
fn srun_works_where_slurm_raises_the_cpus_to_cover_the_memory() {
    let lab = Lab::own(&format!("{NO_ACCOUNTING} MaxMemPerCPU=2000"));
    lab.home.write("nodes.toml", "[[node]]\nname = 'a'\ncommand = 'srun touch ran'");
    let (_, launch) = lab.launch("pipeline nodes.toml --until-empty", 0);
    // Slurm 20.11 raises only the least that a node must have.
    let raised = if lab.is_at_least("21.08") { "NumCPUs" } else { "MinCPUs" };
    lab.await_field(texts(&launch["jobs"], "id")[0], raised, "6");
    assert!(lab.home.path("ran").exists());
}

#[test]
#[ignore = "needs the lab"]
fn an_image_gets_the_flag_for_its_nodes_gpus() {
    let lab = Lab::own(NO_ACCOUNTING);
    // Before that, Slurm cannot be told whose the GPUs are.
    if !lab.is_at_least("21.08") {
        return;
    }
    lab.home.write("a.sif", "");
    noting(&lab, "singularity", "$2 $4");
    let line = "submit -p gpu_p5 --gpus 1 --image a.sif --until-empty --";
    lab.launch(&format!("{line} first"), 0);
    let gres = lab.conf().with_file_name("gres.conf");
    let of_amd = fs::read_to_string(&gres).unwrap().replace('\n', " Flags=amd_gpu_env\n");
    fs::write(gres, of_amd).unwrap();
    lab.control("stop slurmd-a100-1");
    lab.control("stop slurmctld");
    lab.control("start slurmctld");
    lab.admin(&["slurmd", "-N", "a100-1"]);
    lab.launch(&format!("{line} srun second"), 0);
    assert_eq!(lab.lines("singularity.seen"), ["--nv first", "--rocm second"]);
}

/// `SLURMTOP_TEST_TORCH` names the `bin` folder of an environment that everyone can read.
fn with_real_programs() -> String {
    let bin = std::env::var("SLURMTOP_TEST_TORCH").unwrap();
    format!("--setup 'export PATH={bin}:$PATH GLOO_SOCKET_IFNAME=lo'")
}

#[test]
#[ignore = "needs the lab, Accelerate and DeepSpeed"]
fn optional_real_accelerate_and_deepspeed_on_two_nodes() {
    let lab = Lab::shared();
    let program = "import sys, torch, torch.distributed as d\nd.init_process_group('gloo')\n\
                   total = torch.tensor(d.get_rank() + 1)\nd.all_reduce(total)\n\
                   open(sys.argv[-1], 'a').write(f'{d.get_rank()} {total.item()}\\n')\n\
                   d.barrier()\nd.destroy_process_group()";
    lab.home.write("reduce.py", program);
    let setup = with_real_programs();
    for (name, starter) in [
        ("a", "accelerate launch --multi_gpu"),
        ("b", "srun python -m accelerate.commands.launch --use_deepspeed"),
        ("c", "deepspeed"),
        ("d", "deepspeed --num_gpus 2"),
    ] {
        lab.run_line(&format!("submit {TWO_NODES} {setup} -- {starter} reduce.py {name}")).exits(0);
        assert_eq!(lab.lines(name), ["0 10", "1 10", "2 10", "3 10"], "{starter}");
    }
    let one_each = "-p gpu_p2 --gpus 2 --nodes 2 --until-empty";
    lab.run_line(&format!("sweep {one_each} {setup} 'accelerate launch reduce.py e'")).exits(0);
    assert_eq!(lab.lines("e"), ["0 3", "1 3"]);
}

#[test]
#[ignore = "needs the lab and Transformers"]
fn optional_real_trainer_is_not_distributed_without_ranks() {
    let lab = Lab::shared();
    let program = "import transformers\nmode = transformers.TrainingArguments(use_cpu=True).parallel_mode\n\
                   open('modes', 'a').write(mode.value + '\\n')";
    lab.home.write("mode.py", program);
    for options in ["", "--no-ranks"] {
        let setup = with_real_programs();
        lab.run_line(&format!("submit {setup} {options} --until-empty -- mode.py")).exits(0);
    }
    assert_eq!(lab.home.read("modes"), "distributed\nnot_parallel\n");
}

#[test]
#[ignore = "needs the lab and Open MPI"]
fn optional_real_mpirun_starts_a_rank_for_each_gpu() {
    let lab = Lab::shared();
    noting(&lab, "rank", "$OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE");
    let setup = with_real_programs();
    lab.run_line(&format!("sweep -p gpu_p2 --gpus 2 {setup} --until-empty 'mpirun rank'")).exits(0);
    assert_eq!(lab.lines("rank.seen"), ["0/2", "1/2"]);
}
