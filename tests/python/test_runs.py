"""Sweeps, and questions about them, from Python."""

import io

import pandas
import pytest

import slurmtop

SMALL = {"partition": "cpu_p1", "gpus": 0, "cpus": 1, "mem": "50M"}


def test_a_random_search_is_extended_and_read_into_pandas(lab):
    command = "printf 'step 1 loss=%s\\nstep 2 loss=7\\n' {opt.lr}; : {py}"
    search = {"random": {"opt.lr": "1e-4..1:log"}, "samples": 2, "random_seed": 1}
    launched = slurmtop.sweep(command, **search, params={"py": ["3.1", "3.10"]}, **SMALL)
    assert len(slurmtop.sweep(extend=launched, samples=3, random_seed=1).jobs) == 2
    lab.run("slurmtop", "--run", launched.run, "--until-empty")
    frame = pandas.DataFrame(slurmtop.runs(launched, metric="loss", best=True).jobs)
    columns = ["job", "opt.lr", "py", "gpus", "state", "elapsed_seconds", "loss", "best"]
    assert list(frame.columns) == columns
    assert (len(frame), set(frame.py), set(frame.loss)) == (6, {"3.1", "3.10"}, {7})
    assert list(frame.best) == list(frame["opt.lr"]) == sorted(frame.best)
    printed = lab.run("slurmtop", "runs", launched.run, "--csv").stdout
    assert sorted(pandas.read_csv(io.StringIO(printed))["opt.lr"]) == list(frame.best)


def test_a_failure_is_explained_read_retried_and_cancelled(lab):
    rows = pandas.DataFrame({"code": [0, 3], "text": ["a,b", "$(c) 'd'"]})
    run = slurmtop.sweep("echo {text}; exit {code}", points=rows, **SMALL).run
    lab.run("slurmtop", "--run", run, "--until-empty", status=1)
    why = slurmtop.why(run)
    assert (why.outlook, why.job.state, why.failures[0].count) == ("ended", "FAILED", 1)
    assert [log.text for log in slurmtop.logs(why.job.id)] == ["$(c) 'd'\n"]
    [again] = slurmtop.retry(run, directives="--hold").jobs
    assert again["code"] == 3
    assert slurmtop.why(again.id).fixes[0].command.startswith("slurmtop release")
    assert [job.result for job in slurmtop.cancel(run)] == ["cancelled"]


def test_room_is_asked_for_and_bad_arguments_are_named(lab):
    [room] = slurmtop.free(gpus=64, partition="gpu_p5")
    assert (room.name, room.fits_now, room.verdict) == ("gpu_p5", False, "never")
    plan = slurmtop.sweep("t {a}", params={"a": range(3)}, dry_run=True, **SMALL)
    assert (plan.run, [job["a"] for job in plan.jobs], lab.queue()) == (None, [0, 1, 2], [])
    with pytest.raises(ValueError, match="no run"):
        slurmtop.runs("absent")
    with pytest.raises(ValueError, match="samples"):
        slurmtop.sweep("t {a}", random={"a": "1..9"}, **SMALL)
    with pytest.raises(TypeError, match="'time'"):
        slurmtop.free(tim="1h")
