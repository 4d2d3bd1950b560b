"""Python functions as jobs."""

import concurrent.futures
import os
import threading
import time
from pathlib import Path

import nbformat
import pytest
from conftest import SCRIPT
from nbclient import NotebookClient

import slurmtop

SMALL = {"partition": "cpu_p1", "cpus": 1, "mem": "200M"}


def in_a_kernel(*cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=200).execute()
    return notebook.cells[-1].outputs[-1].text.strip()


def test_a_notebooks_function_runs_and_a_later_kernel_gets_the_mended_results(lab):
    define = """import os, slurmtop
class Unlucky(Exception): pass
def square(x):
    if x == 3 and not os.path.exists("mended"):
        raise Unlucky(x)
    open("ran", "a").write(f"{x}\\n")
    return x * x"""
    use = f"""got = []
with slurmtop.Executor(**{SMALL}) as pool:
    try:
        got.extend(pool.map(square, range(5)))
    except Unlucky as error:
        assert "in square" in str(error.__cause__), error.__cause__
assert got == [0, 1, 4], got
print(pool.run)"""
    run = in_a_kernel(define, use)
    lab.run("slurmtop", "--run", run, "--until-empty", status=1)
    lab.write("mended", "")
    assert [job.params for job in slurmtop.retry(run, mem="300M").jobs] == [{"call": "3"}]
    later = f"import slurmtop; print([each.result() for each in slurmtop.attach({run!r})])"
    assert in_a_kernel(later) == "[0, 1, 4, 9, 16]"
    assert sorted(Path("ran").read_text().split()) == list("01234")


def test_all_calls_are_one_run_of_standard_futures_with_private_files(lab):
    with slurmtop.Executor(**SMALL) as pool:
        assert isinstance(pool, concurrent.futures.Executor)
        futures = [pool.submit(pow, 2, exp=power) for power in range(4)]
        chunked = pool.map(divmod, range(5), [2] * 5, chunksize=3)
        done = concurrent.futures.as_completed(futures, timeout=150)
        assert sorted(future.result() for future in done) == [1, 2, 4, 8]
        assert list(chunked) == [divmod(number, 2) for number in range(5)]
    [run] = slurmtop.runs()
    assert (run.run, run.name, len(run.jobs)) == (pool.run, "pow", 6)
    assert len(slurmtop.attach("pow")) == 9
    [folder] = Path("slurm").glob("calls-*")
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}
    with pytest.raises(RuntimeError, match="shutdown"):
        pool.submit(abs, 1)


def test_what_cannot_be_pickled_or_placed_raises_before_anything_is_submitted(lab):
    with pytest.raises(TypeError, match="pickle"):
        slurmtop.Executor(**SMALL).map(id, [1, threading.Lock()])
    with pytest.raises(ValueError, match="nowhere"):
        slurmtop.Executor(partition="nowhere").submit(abs, 1)
    with pytest.raises(TypeError, match="'gpus'"):
        slurmtop.Executor(gpu=1)
    assert (lab.queue(), slurmtop.runs()) == ([], [])


def test_a_job_that_is_killed_raises_with_the_answer_of_why(lab):
    def hoard():
        kept = os.urandom(400 << 20)
        time.sleep(100)
        return len(kept)

    lab.use_own_cluster("JobAcctGatherParams=OverMemoryKill")
    with slurmtop.Executor(**{**SMALL, "mem": "100M"}) as pool:
        error = pool.submit(hoard).exception(150)
    assert isinstance(error, slurmtop.JobError)
    assert error.why.cause == "host_memory"
    assert error.why.summary in str(error)


def test_a_waiting_call_can_be_cancelled(lab):
    with slurmtop.Executor(**SMALL, directives="--hold") as pool:
        first, second = pool.submit(abs, 1), pool.submit(abs, 2)
        assert first.cancel()
        assert concurrent.futures.wait([first], timeout=150).done == {first}
        lab.until(lambda: second.job_id)
        pool.shutdown(cancel_futures=True)
    assert second.cancelled()
    lab.until(lambda: not lab.queue())


def test_an_old_call_cancels_no_job_that_has_its_id_now(lab):
    lab.use_own_cluster("")
    pool = slurmtop.Executor(**SMALL, directives="--hold")
    call = pool.submit(abs, 1)
    lab.until(lambda: call.job_id)
    pool.shutdown(cancel_futures=True)
    lab.admin(SCRIPT, "forget")
    base, _, task = call.job_id.partition("_")
    options = ["--parsable", "--hold", "--wrap=true", *([f"--array={task}"] if task else [])]
    lab.until(lambda: lab.run("sbatch", *options).stdout.strip() == base)
    others = lab.queue()
    slurmtop.attach(pool.run)[0].cancel()
    assert lab.queue() == others


def test_an_exception_that_does_not_pickle_keeps_its_type(lab):
    class Picky(Exception):
        def __init__(self, one, other):
            super().__init__(f"{one} and {other}")
            self.one = one

    def fail(kind, *args):
        raise kind(*(args or [threading.Lock()]))

    with slurmtop.Executor(**SMALL) as pool:
        picky, locked = pool.submit(fail, Picky, 1, 2), pool.submit(fail, ValueError)
    error = picky.exception()
    assert (type(error), str(error), error.one) == (Picky, "1 and 2", 1)
    with pytest.raises(ValueError, match="lock object"):
        locked.result()


def test_a_call_that_is_run_again_does_not_give_its_old_result(lab):
    with slurmtop.Executor(**SMALL) as pool:
        first = pool.submit(os.getenv, "SLURM_JOB_ID").result()
    lab.run("slurmtop", "--run", pool.run, "--until-empty")
    slurmtop.retry(pool.run, again=True)
    assert int(slurmtop.attach(pool.run)[0].result(150)) > int(first)
