"""Memory by CPU or GPU, reservations, force and the site's filter, from Python."""

import dask.config
import pytest
from conftest import SCRIPT

from slurmtop import SubmissionError, gpu_jobs_submitter, slurm
from slurmtop.dask import SLURMCluster

SMALL = {"cores": 1, "memory": "1GB", "interface": "lo"}
FILTER = """
function slurm_job_submit(job, partitions, uid)
    if job.tres_per_node then return slurm.ERROR end
    slurm.log_user("Be brief.")
    job.time_limit = 3
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def test_a_future_takes_memory_by_cpu_and_can_be_forced(lab):
    resources = slurm.Resources(cpus=2, memory_per_cpu="300M")
    long = {"time_limit": "1:00:00", "partition_name": "debug"}
    with pytest.raises(SubmissionError):
        slurm.Job(resources, slurm.Configuration(**long), "long", "true").submit()
    forced = slurm.Job(resources, slurm.Configuration(**long, force=True), "long", "true").submit()
    assert "mem=600M" in lab.field(forced.job_id, "tres-alloc").split(",")
    cut = slurm.Job(resources, slurm.Configuration(**long, time_min="5"), "cut", "true").submit()
    assert cut.wait(120).state == "COMPLETED"


def test_two_kinds_of_memory_are_refused_by_their_names(lab):
    resources = slurm.Resources(cpus=1, memory=1, memory_per_cpu=1)
    with pytest.raises(ValueError, match="only one of memory, memory_per_cpu and memory_per_gpu"):
        slurm.Job(resources, slurm.Configuration("5"), "both", "true").submit()
    with pytest.raises(ValueError, match="only one of job_mem"):
        SLURMCluster(**SMALL, job_mem="1G", mem_per_cpu="1G")


@pytest.mark.parametrize(
    ("options", "memory"),
    [
        ({}, "--mem=5G"),
        ({"mem_per_cpu": "2G"}, "--mem-per-cpu=2G"),
        ({"job_extra_directives": ["--mem-per-cpu=3G"]}, "--mem-per-cpu=3G"),
        ({"mem_per_gpu": "4G", "job_extra_directives": ["--mem=3G"]}, "--mem-per-gpu=4G"),
    ],
)
def test_a_dask_job_asks_for_memory_in_one_way(lab, options, memory):
    with (
        dask.config.set({"jobqueue.slurm.job-mem": "5G"}),
        SLURMCluster(**SMALL, **options) as made,
    ):
        lines = made.job_header.splitlines()
    assert [line for line in lines if line.startswith("#SBATCH --mem")] == [f"#SBATCH {memory}"]


def test_every_interface_runs_in_a_reservation_and_hears_of_the_filter(lab, capsys, caplog):
    lab.use_own_cluster("")
    lab.admin(SCRIPT, "filter", str(lab.write("filter.lua", FILTER)))
    lab.until(lambda: lab.admin("sinfo", "-ho%T") == "idle")
    reservation = "reservationname=own nodes=a100-1 start=now duration=60 users=alice"
    lab.admin("scontrol", "create", "reservation", *reservation.split())
    lab.write(".config/slurmtop/sites/lab.toml", "clusters = ['lab']\ngpu_option = 'gpus'")

    configuration = slurm.Configuration("20", partition_name="gpu_p5", reservation="own")
    future = slurm.Job(slurm.Resources(cpus=1), configuration, "told", "true").submit()
    assert future.notices == ["Be brief."]
    assert future.wait(120).state == "COMPLETED"
    assert "a time limit of 3m, not 20m" in capsys.readouterr().err

    ids = gpu_jobs_submitter(["true", "true"], reservation="own", mem_per_gpu="2G")
    assert capsys.readouterr().err.count("Be brief.") == 1
    assert lab.field(ids[0], "Reservation") == "own"

    options = {"queue": "gpu_p5", "reservation": "own", "job_extra_directives": ["--gres=gpu:1"]}
    with SLURMCluster(**SMALL, **options, time_min="2", mem_per_gpu="2G") as cluster:
        cluster.scale(jobs=2)
        cluster.wait_for_workers(2, timeout=120)
        held = set(lab.field(lab.queue()[0], "tres-per-job").replace("/", ":").split(","))
    assert held <= {"gres:gpu:1", "gres:gpu=1"}
    assert caplog.text.count("Be brief.") == 1
