"""Dask on the nodes that a job holds, or on this machine: `slurmtop dask run` and its class."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from distributed import Client

from slurmtop import SlurmtopError
from slurmtop.dask import DaskSlurmCluster

COMPUTE = str(Path(__file__).with_name("compute.py"))
WRAPPER = str(Path(__file__).with_name("wrapper.py"))
RUN = ["slurmtop", "dask", "run", "--interface=lo"]
ONE = ["--workers-per-node=1", "--threads-per-worker=1"]


def seen():
    """Reading it as one object also shows that the program ran once."""
    return json.loads(Path("seen").read_text())


def column(key):
    return [worker[key] for worker in seen()["workers"]]


def assert_nothing_is_left(lab):
    lab.until(lambda: not lab.processes("dask_worker") and not lab.processes("python-bridge"))
    assert (lab.processes("multiprocessing"), lab.keys()) == ([], [])


def test_a_batch_job_computes_on_two_nodes_and_shares_its_gpus_out(lab):
    options = "--workers-per-node=2 --resources-per-worker=GPU=1 --scratch='$HOME/s p' --name=two"
    steps = "squeue --steps -j $SLURM_JOB_ID -ho %j >steps"
    script = f"{' '.join(RUN)} {options} -- {COMPUTE} 'a b' && {steps}"
    request = ["-N2", "-pgpu_p2", "--gres=gpu:3", "--ntasks-per-node=2", "-c2", "--mem=6G"]
    job = lab.batch(*request, "--wrap", script)
    assert (seen()["sum"], seen()["child"]) == (5050, "1024\n")
    assert seen()["arguments"] == ["a b", "--dask-scheduler", seen()["address"]]
    assert seen()["address"].startswith("tls://127.0.0.1:")
    assert (len(set(column("node"))), set(column("job"))) == (2, {job})
    assert (column("threads"), column("memory")) == ([2] * 4, [3 << 30] * 4)
    assert column("resources") == [{"GPU": 1}] * 4
    assert all(folder.startswith(f"{lab.home}/s p/") for folder in column("scratch"))
    first, second = (gpus.split(",") for gpus in column("gpus")[:2])
    assert (len(first), len(second), len({*first, *second})) == (1, 2, 3)
    assert Path("steps").read_text() == "batch\n"
    assert_nothing_is_left(lab)


def test_nodes_that_differ_under_salloc_get_workers_that_differ(lab):
    command = [*RUN, "--threads-per-worker=1", "--no-scheduler-option", "--", "python", COMPUTE]
    lab.run("salloc", "-N2", "-n3", "--distribution=cyclic", "--mem-per-cpu=1500", *command)
    assert sorted(map(column("node").count, set(column("node")))) == [1, 2]
    assert (column("memory"), seen()["arguments"]) == ([1500 << 20] * 3, [])
    assert_nothing_is_left(lab)


def test_the_class_can_leave_out_the_entry_node(lab):
    code = """import os
from distributed import Client
from slurmtop.dask import DaskSlurmCluster
with DaskSlurmCluster(1, 2, 1, "1GB", use_entry_node=False, interface="lo") as cluster:
    cluster.wait_for_all_workers()
    nodes = list(cluster.get_client().run(os.getenv, "SLURMD_NODENAME").values())
    assert len(nodes) == 2 and len(set(nodes)) == 1 and os.environ["SLURMD_NODENAME"] not in nodes
    assert Client(cluster.scheduler_address).submit(abs, -3).result() == 3"""
    script = f"python {lab.write('job.py', code)}"
    lab.batch("-N2", "-c2", "--mem=3G", "--wrap", script)
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(("around", "workers"), [(["salloc", "-N2"], 2), ([], 1)])
def test_a_wrapper_hands_the_cluster_to_a_program_that_takes_an_address(lab, around, workers):
    lab.run(*around, "python", WRAPPER, COMPUTE)
    assert (seen()["sum"], seen()["child"], len(seen()["workers"])) == (5050, "1024\n", workers)
    assert seen()["address"].startswith("tls://")
    assert_nothing_is_left(lab)


def test_workers_get_all_the_jobs_cores_where_tasks_are_bound_to_one(lab):
    lab.use_own_cluster("TaskPlugin=task/affinity")
    lab.admin("scontrol", "update", "partition=cpu_p1", "cpubind=core")
    cores = "python -c 'import os; print(sorted(os.sched_getaffinity(0)))' >cores"
    lab.batch("-c2", "--wrap", f"{cores}; {' '.join(RUN)} -- {COMPUTE}")
    assert column("cores") == [json.loads(Path("cores").read_text())] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--workers-per-node=3 --threads-per-worker=2", "3 workers x 2 threads = 6 CPUs, and cpu0"),
        (
            "--workers-per-node=2 --memory-per-worker=3GiB",
            "2 workers x 3.00GiB = 6.00GiB of memory",
        ),
        ("--nodes=1 --no-entry-node", "has 1, which leaves 0 without the entry node"),
        ("--memory-per-worker=lots", '"lots" is not a size'),
        ("--interface=nosuch0", "'nosuch0' is not a valid network interface"),
        ("--python=bare/bin/python", "has no usable Dask"),
    ],
)
def test_a_bad_request_starts_no_step(lab, options, message):
    lab.run("/usr/bin/python3", "-m", "venv", "--without-pip", "bare")
    interface = "" if "interface" in options else "--interface=lo"
    script = f"slurmtop dask run {interface} {options} -- touch ran; echo $?"
    lab.batch("-c4", "--mem=4G", "--wrap", f"{script}; srun printenv SLURM_STEP_ID")
    *said, status, next_step = Path("log").read_text().splitlines()
    assert message in "".join(said)
    assert (status, next_step, Path("ran").exists(), lab.keys()) == ("2", "0", False, [])


def test_a_binary_alone_on_a_machine_without_slurm_starts_a_local_cluster(lab):
    (lab.home / "bin").mkdir()
    shutil.copy(shutil.which("slurmtop"), "bin")
    (lab.home / "bin/bash").symlink_to("/bin/bash")
    # In this Python, the installed package cannot be imported.
    lab.write("hide/slurmtop.py", "raise ImportError")
    environment = {**os.environ, "PATH": f"{lab.home}/bin", "PYTHONPATH": f"{lab.home}/hide"}
    options = ["--workers-per-node=2", "--threads-per-worker=3", "--memory-per-worker=1GB"]
    options += [f"--python={sys.executable}", "--scheduler-option=-s", "--no-tls"]
    lab.run("slurmtop", "dask", "run", *options, "--", COMPUTE, env=environment)
    assert (seen()["sum"], column("threads"), column("memory")) == (5050, [3, 3], [10**9] * 2)
    assert (seen()["arguments"][0], seen()["address"][:16]) == ("-s", "tcp://127.0.0.1:")
    assert (seen()["listening"], column("http")) == (["127.0.0.1"], ["127.0.0.1"] * 2)
    assert_nothing_is_left(lab)


@pytest.mark.parametrize("name", ["INT", "TERM", "USR1"])
def test_a_signal_reaches_the_program_whose_status_is_kept(lab, name):
    program = f"trap 'exit 7' {name}; touch ready; while sleep 0.1; do :; done"
    wrapper = lab.start(*RUN, *ONE, "--", "bash", "-c", program, start_new_session=True)
    lab.until(Path("ready").exists)
    [folder] = lab.keys()
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0] * 4
    wrapper.send_signal(signal.Signals[f"SIG{name}"])
    assert wrapper.wait(90) == 7
    assert lab.processes("dask_worker") == []
    assert_nothing_is_left(lab)


def test_killing_the_wrapper_ends_its_step_while_the_job_goes_on(lab):
    script = f"{' '.join(RUN + ONE)} -- sh -c 'kill -9 $PPID'; touch killed; {lab.gated}"
    job = lab.run("sbatch", "--parsable", "--wrap", script).stdout.strip()
    lab.until(Path("killed").exists)
    assert_nothing_is_left(lab)
    lab.until(lambda: lab.admin("squeue", "--steps", f"-j{job}", "-ho%j") == "batch")


def test_workers_that_die_at_start_up_are_quoted(lab):
    python = lab.write("python", '#!/bin/sh\n[ "$1" = -c ] || { echo no luck >&2; exit 3; }', 0o755)
    with DaskSlurmCluster(1, 1, 1, interface="lo", python=python) as cluster:
        with pytest.raises(SlurmtopError, match=r"status 3\n  \| no luck"):
            cluster.wait_for_all_workers()
        with Client(cluster) as client, pytest.raises(Exception, match="no luck"):
            client.submit(abs, 1).result(120)
