"""Jobs, partitions and history as records."""

import dataclasses
import json
import os
import sys
from datetime import datetime, timedelta, timezone

import pandas
import pytest

import slurmtop


def sbatch(lab, name, *options):
    return lab.run("sbatch", "--parsable", f"-J{name}", *options).stdout.strip()


def test_jobs_are_records_that_pandas_takes_and_that_show_as_text(lab):
    name = "<b>rec\x1b$x$"
    job = sbatch(lab, name, "--hold", "-pgpu_p2", "--gres=gpu:2", "--wrap=true")
    [record] = records = slurmtop.jobs(name=name, exact=True, states=["PD", "R"])
    assert (record.id, record.name, record.gpus, record.start_time) == (job, name, 2, None)
    assert abs(record.submit_time - datetime.now(timezone.utc)) < timedelta(hours=1)
    assert pandas.DataFrame(records).loc[0, ["id", "state", "gpus"]].tolist() == [job, "PENDING", 2]
    assert "&lt;b&gt;rec\ufffd<span>$</span>x" in records._repr_html_()
    assert "<b>rec\ufffd$x$" in repr(records)
    assert slurmtop.jobs(jobs=int(job)) == records
    assert slurmtop.jobs(jobs=job, user="bob") == []
    [printed] = json.loads(lab.run("slurmtop", "jobs", "--json", f"-j{job}").stdout)["jobs"]
    assert list(printed) == [field.name for field in dataclasses.fields(record)]


def test_partitions_are_flat(lab):
    frame = pandas.DataFrame(slurmtop.partitions(partition=["gpu_p2", "gpu_p5"])).set_index("name")
    assert frame.gpus_total.to_dict() == {"gpu_p2": 64, "gpu_p5": 8}
    assert frame.gpu_types["gpu_p5"] == ("a100",)


@pytest.mark.parametrize(
    "since", ["1h", timedelta(hours=1), datetime.now() - timedelta(hours=1)], ids=type
)
def test_history_has_what_a_job_used(lab, since):
    job = sbatch(lab, "past", "--wrap=exit 4")
    [record] = lab.until(lambda: slurmtop.history(since=since, jobs=job))
    assert (record.state, record.exit_code, record.gpu_hours) == ("FAILED", 4, 0)
    assert (record.never_used_gpu, record.gpu_efficiency, record.suggested_gpus) == (None,) * 3


@pytest.mark.parametrize(
    ("function", "argument", "value", "error"),
    [
        (slurmtop.jobs, "state", "R", TypeError),
        (slurmtop.jobs, "states", "RUNING", ValueError),
        (slurmtop.jobs, "jobs", "12x", ValueError),
        (slurmtop.jobs, "jobs", [], ValueError),
        (slurmtop.jobs, "name", 3, TypeError),
        (slurmtop.jobs, "all", "yes", TypeError),
        (slurmtop.jobs, "run", "nosuch", ValueError),
        (slurmtop.partitions, "partition", "gpu_p7", ValueError),
        (slurmtop.history, "since", "yesterday", ValueError),
        (slurmtop.history, "since", 7, TypeError),
        (slurmtop.search_log, "contains", ["1"], TypeError),
        (slurmtop.display_slurm_queue, "timestep", 0, ValueError),
        (slurmtop.display_slurm_queue, "timestep", "5", TypeError),
    ],
)
def test_a_wrong_argument_is_named(lab, function, argument, value, error):
    with pytest.raises(error, match=argument):
        function(**{argument: value})


def test_a_failed_poll_is_an_error_and_not_an_empty_list(lab, monkeypatch):
    lab.write(
        "faulty/squeue", "#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1", 0o755
    )
    monkeypatch.setenv("PATH", f"{lab.home}/faulty:{os.environ['PATH']}")
    with pytest.raises(slurmtop.SlurmtopError, match="Unable to contact"):
        slurmtop.jobs()


def test_a_machine_without_slurm_is_told_so(lab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(lab.home))
        for call in (slurmtop.jobs, slurmtop.display_slurm_queue):
            with pytest.raises(slurmtop.SlurmtopError, match="cannot find Slurm"):
                call()


def test_the_package_needs_nothing_else_and_ignores_another_slurmtop(lab):
    lab.write("site/slurmtop", "#!/bin/sh\nexit 9", 0o755)
    environment = {**os.environ, "PATH": f"{lab.home}/site:/usr/bin:/bin"}
    code = """import sys
before = set(sys.modules)
import slurmtop
assert slurmtop.partitions()
print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    assert lab.run(sys.executable, "-c", code, env=environment).stdout == "slurmtop\n"
    version = lab.run(sys.executable, "-m", "slurmtop", "--version", env=environment).stdout
    assert version.startswith("slurmtop 0.")


def test_under_a_floor_a_loop_gets_one_reading_and_its_time(lab):
    lab.write(".config/slurmtop/config.toml", "min_interval = '1h'")
    first = slurmtop.jobs()
    assert first.read_time.tzinfo is not None
    lab.until(lambda: datetime.now(timezone.utc) - first.read_time > timedelta(seconds=1))
    assert slurmtop.jobs().read_time == first.read_time
