"""Compares scripts and sizes with those of the real dask-jobqueue."""

import re
import sys

import dask.config
import pytest

import slurmtop.dask

QUIET = {"interface": "lo", "scheduler_options": {"dashboard_address": "127.0.0.1:0"}}
FULL = {
    "cores": 8,
    "memory": "24GB",
    "queue": "q",
    "walltime": "1:00:00",
    "job_name": "mine",
    "death_timeout": 15,
    "local_directory": "/scratch",
    "job_script_prologue": ["module load x", "export A=1"],
    "worker_extra_args": ["--resources", "GPU=1"],
    "shebang": "#!/bin/bash",
}
SIZES = [(1, "1GB"), (2, "1GB"), (5, "1.1GiB"), (6, "900 MB"), (24, "1TB"), (40, "96g"), (4, 2**33)]


@pytest.fixture
def theirs(lab):
    import dask_jobqueue  # It writes a file in the home folder as it is imported.

    return dask_jobqueue


def script(kind, **options):
    """Without the parts that differ between any two clusters."""
    no_tls = {"security": False} if kind.__module__.startswith("slurmtop") else {}
    with kind(**no_tls, **QUIET, **options) as cluster:
        text = cluster.job_script()
    return re.sub(r"--name \S+|(?<=127.0.0.1:)\d+| --dashboard-address 127.0.0.1:0", "", text)


@pytest.mark.parametrize(
    "options",
    [
        *({"cores": cores, "memory": memory} for cores, memory in SIZES),
        {**FULL, "account": "a", "log_directory": "logs", "job_extra_directives": ["-C x", "-N 1"]},
        {**FULL, "processes": 1, "nanny": False, "job_cpu": 16, "job_mem": "3G"},
        {**FULL, "processes": 3, "job_directives_skip": ["--mem"], "python": "env python"},
        {**FULL, "project": "a", "job_extra": ["--qos=x"], "header_skip": ["-n 1"]},
        {**FULL, "job_extra_directives": ["-N 2"]},
        {"cores": 2, "memory": "2GB", "env_extra": ["a"], "extra": ["--lifetime 1h"]},
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_slurm_scripts_are_the_same(theirs, options):
    expected = script(theirs.SLURMCluster, **options)
    if "#SBATCH -N" not in expected:
        expected = expected.replace("#SBATCH -n 1\n", "#SBATCH -N 1\n#SBATCH -n 1\n")
    assert script(slurmtop.dask.SLURMCluster, **options) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"cores": 4, "memory": "24GB", "memory_per_core_property_name": "memcore"},
        {**FULL, "project": "a", "job_extra_directives": ["-t besteffort", "-p cluster='x'"]},
        {**FULL, "resource_spec": "/host=1/gpu=1"},
    ],
)
@pytest.mark.filterwarnings("ignore:.*memory")
def test_oar_scripts_are_the_same(theirs, options):
    assert script(slurmtop.dask.OARCluster, **options) == script(theirs.OARCluster, **options)


def test_the_configuration_file_serves_the_classes_and_the_command(lab):
    keys = "cores: 6\nmemory: 12GB\nname: yaml\nwalltime: 1:30:00\njob-extra: [--nice]\nqueue: q"
    lab.write(".config/dask/jobqueue.yaml", "jobqueue:\n slurm:\n  " + keys.replace("\n", "\n  "))
    expected = [
        "-J yaml",
        "-p other",
        "-N 1",
        "-n 1",
        "--cpus-per-task=6",
        "--mem=12G",
        "-t 1:30:00",
        "--nice",
    ]
    code = """from slurmtop.dask import SLURMCluster
print(SLURMCluster(queue="other", interface="lo").job_script())"""
    for command in ([sys.executable, "-c", code], ["slurmtop", "dask", "script", "-p", "other"]):
        ended = lab.run(*command)
        assert re.findall("#SBATCH (.*)", ended.stdout) == expected
        assert "--nthreads 2 --memory-limit 3.73GiB --nworkers 3" in ended.stdout
        assert "job_extra is now called job_extra_directives" in ended.stderr
    assert lab.keys() == []


def test_sizes_become_jobs(lab):
    held = {"cores": 8, "memory": "24GB", "processes": 4, "job-extra-directives": ["--hold"]}
    with dask.config.set({"jobqueue.slurm": held}), slurmtop.dask.SLURMCluster(**QUIET) as cluster:
        for request, jobs in [
            ({"n": 2}, 1),
            ({"n": 6}, 2),
            ({"cores": 20}, 3),
            ({"memory": "48GB"}, 2),
            ({"jobs": 1, "cores": 25}, 4),
            ({"n": 0}, 0),
        ]:
            cluster.scale(**request)
            lab.until(lambda jobs=jobs: len(lab.queue()) == jobs)
        assert cluster.adapt(maximum_cores=32, minimum_memory="1B").maximum == 16


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"memory": "24 gigs"}, ValueError, "memory: .* is not a size"),
        ({"memory": 24}, ValueError, "a bare number is bytes"),
        ({"memory": None}, ValueError, "cores and memory"),
        ({"cores": "8"}, TypeError, "cores"),
        ({"processes": 9}, ValueError, "processes must be from 1 to"),
        ({"walltime": "soon"}, ValueError, "walltime"),
        ({"job_name": "a\n#SBATCH --x"}, ValueError, "job_name must be one line"),
        ({"interface": "nosuch0"}, ValueError, "interface: 'nosuch0'"),
        ({"python": "bare/bin/python"}, ValueError, "has no Dask"),
        ({"wall_time": "1"}, TypeError, "did you mean 'walltime'"),
        ({"dashboard_address": ":0"}, ValueError, "scheduler_options"),
    ],
)
def test_a_bad_argument_is_refused_at_once(lab, options, error, words):
    lab.run("/usr/bin/python3", "-m", "venv", "--without-pip", "bare")
    with pytest.raises(error, match=words):
        slurmtop.dask.SLURMCluster(1, **{"cores": 2, "memory": "2GB", **QUIET, **options})
    assert (lab.queue(), lab.keys()) == ([], [])
