"""`slurmtop.slurm`: single jobs and their futures."""

import re
import time
from pathlib import Path

import pytest
from conftest import SCRIPT

from slurmtop import SubmissionError, slurm

SMALL = slurm.Resources(cpus=1, memory=1)
SHORT = slurm.Configuration(time_limit="10:00")


def submit(command, **options):
    return slurm.Job(SMALL, SHORT, "future", command, **options).submit()


def reach(lab, future, state):
    lab.until(lambda: future.update() or future.state == state)


def test_a_job_gets_its_resources_and_a_log_folder_of_its_own(lab):
    lab.write("fit.py", "import sys; print('out'); print('err', file=sys.stderr)")
    future = slurm.Job(
        resources=slurm.Resources(cpus=8, memory=32, gpus=2),
        configuration=slurm.Configuration(time_limit="4:00:00", partition_name="gpu_p13"),
        name="50% a/b",
        command="python fit.py && srun nproc | wc -l",
        path="./logs/%j",
    ).submit()
    assert (future.queued, future.done, future._state) == (True, False, "PENDING")
    while not future.done:
        future.update()
    job = future.job_id
    assert (future._state, future.failed, future.running) == ("COMPLETED", False, False)
    assert future.stdout_path == lab.home / f"logs/{job}/{job}_50% a_b.out"
    assert future.stdout_path.read_text() == "out\n1\n"
    assert future.stderr_path.read_text() == "err\n"
    assert lab.field(job, "TimeLimit") == "4:00:00"
    assert {"cpu=8", "mem=32G", "gres/gpu=2"} <= set(lab.field(job, "tres-alloc").split(","))
    assert lab.run("slurmtop", "logs", job).stdout == "out\n1\n"


def test_every_way_of_ending_is_done(lab):
    late, failing, unwanted = submit("sleep 600"), submit("exit 3"), submit("sleep 600")
    reach(lab, late, "RUNNING")
    lab.admin("scontrol", "update", f"job={late.job_id}", "endtime=now+1")
    assert unwanted.cancel()
    slurm.wait([late, failing, unwanted], interval=0.2)
    seen = [(f.state, f.done, f.failed, f.cancelled) for f in (late, failing, unwanted)]
    assert seen == [
        ("TIMEOUT", True, True, False),
        ("FAILED", True, True, False),
        ("CANCELLED", True, False, True),
    ]
    assert not failing.cancel()


def test_a_paused_or_requeued_job_is_not_done(lab):
    future = submit(lab.gated)
    reach(lab, future, "RUNNING")
    for pause, state, resume in [
        (("scontrol", "suspend"), "SUSPENDED", ("scontrol", "resume")),
        (("scancel", "--full", "--signal=STOP"), "STOPPED", ("scancel", "--full", "--signal=CONT")),
    ]:
        lab.admin(*pause, future.job_id)
        reach(lab, future, state)
        assert (future.done, future.running) == (False, False)
        lab.admin(*resume, future.job_id)
        reach(lab, future, "RUNNING")
    lab.admin("scontrol", "requeue", future.job_id)
    lab.until(lambda: future.update() or future.done or future.queued)
    assert not future.done
    with pytest.raises(TimeoutError, match=future.job_id):
        future.wait(timeout=0.1)
    assert lab.queue() == [future.job_id]


def test_dependencies_are_futures_or_ids(lab):
    first, broken = submit(f"{lab.gated}; echo first >>order"), submit(f"{lab.gated}; false")
    second = submit("echo second >>order", dependencies=[first])
    third = submit("echo third >>order", dependencies=[second.job_id, int(first.job_id)])
    never = submit("echo never >>order", dependencies=broken)
    lab.open_gate()
    slurm.wait([third, never], 0.2)
    assert (Path("order").read_text(), never.cancelled) == ("first\nsecond\nthird\n", True)
    with pytest.raises(SubmissionError, match=f"{broken.job_id}, which is FAILED"):
        submit("true", dependencies=[broken])


def test_the_usual_log_folder_gives_way_to_a_colleagues(lab):
    lab.admin("install", "-d", "-o", "bob", str(lab.home / "logs"))
    future = submit("echo ran")
    slurm.wait([future], interval=0.2)
    assert future.stdout_path.parent == lab.home / f"logs-alice/{future.job_id}"
    assert future.stdout_path.read_text() == "ran\n"


def test_a_log_folder_that_cannot_be_made_leaves_no_job(lab):
    lab.write("logs", "a file")
    with pytest.raises(SubmissionError, match="cannot create .*logs"):
        submit(lab.gated)
    lab.until(lambda: not lab.queue())


@pytest.mark.alone
def test_a_hundred_futures_in_a_tight_loop_share_one_poll(lab):
    def requests(kind):
        found = re.search(rf"{kind} .*count:(\d+)", lab.admin("sdiag"))
        return int(found[1]) if found else 0

    held = lab.run("sbatch", "--parsable", "--hold", "--wrap=true").stdout.strip()
    nodes_before = requests("REQUEST_NODE_INFO")
    began = time.monotonic()
    futures = [submit("true", dependencies=held) for _ in range(100)]
    assert requests("REQUEST_NODE_INFO") - nodes_before <= 4 * (1 + (time.monotonic() - began) / 60)
    before, began, rounds = requests("REQUEST_JOB_USER_INFO"), time.monotonic(), 0
    while rounds < 20 or requests("REQUEST_JOB_USER_INFO") < before + 3:
        rounds += 1
        for future in futures:
            future.update()
    assert requests("REQUEST_JOB_USER_INFO") - before <= 1 + (time.monotonic() - began) / 0.5
    assert all(future.queued for future in futures)


@pytest.mark.alone
def test_an_outage_is_a_warning_and_never_an_end(lab):
    config = "min_interval = 0.2\ninterval = 0.5\ncommand_timeout = 1\n"
    lab.write(".config/slurmtop/config.toml", config)
    future = submit(lab.gated)
    reach(lab, future, "RUNNING")
    lab.pause()
    with pytest.warns(RuntimeWarning, match="stale") as warned:
        lab.until(lambda: future.update() or len(warned))
        assert future.running
        lab.resume()
        lab.open_gate()
        assert future.wait().state == "COMPLETED"


@pytest.mark.parametrize(
    ("make", "error", "argument"),
    [
        (lambda: slurm.Resources("4", 1), TypeError, "cpus"),
        (lambda: slurm.Resources(0, 1), ValueError, "cpus"),
        (lambda: slurm.Resources(1, 1.5), TypeError, "memory"),
        (lambda: slurm.Resources(1, -1), ValueError, "memory"),
        (lambda: slurm.Resources(1, 1, [1]), TypeError, "gpus"),
        (lambda: slurm.Configuration(60), TypeError, "time_limit"),
        (lambda: slurm.Job(SHORT, SMALL, "n", "true"), TypeError, "resources"),
        (lambda: slurm.Job(SMALL, SHORT, "n", ["true"]), TypeError, "command"),
        (
            lambda: slurm.Job(SMALL, slurm.Configuration("x"), "n", "true").submit(),
            ValueError,
            "time_limit",
        ),
        (
            lambda: slurm.Job(slurm.Resources(1, "lots"), SHORT, "n", "true").submit(),
            ValueError,
            "memory",
        ),
        (lambda: submit("true", dependencies=[1.0]), TypeError, "dependencies"),
        (lambda: submit("true", dependencies=["1 2"]), ValueError, "dependencies"),
        (lambda: submit("true", dependencies=[999_999_99]), ValueError, "dependencies"),
        (lambda: submit("true", path="logs/%N"), ValueError, "path"),
        (lambda: slurm.wait(["12"]), TypeError, "futures"),
        (lambda: slurm.wait([], interval=0), ValueError, "interval"),
    ],
)
def test_a_wrong_argument_is_named(lab, make, error, argument):
    with pytest.raises(error, match=argument):
        make()
    assert lab.queue() == []


def test_a_job_can_be_left_without_ranks(lab):
    configuration = slurm.Configuration("10:00", no_ranks=True)
    future = slurm.Job(SMALL, configuration, "plain", "echo ${LOCAL_RANK-none}").submit()
    assert future.wait().stdout_path.read_text() == "none\n"


def test_a_new_job_is_not_taken_for_the_one_that_had_its_id(lab):
    lab.use_own_cluster("")
    first = submit("true").wait(120)
    lab.admin(SCRIPT, "forget")
    # The first launch's trial took an id, and the second launch makes no trial.
    lab.run("sbatch", "--hold", "--wrap=true")
    second = submit(lab.gated)
    assert second.job_id == first.job_id
    reach(lab, second, "RUNNING")
    assert second.cancel()
    assert second.wait(120).cancelled
