"""The three functions that follow idr_pytools, outside a kernel."""

import inspect
import os
import pickle
import pty
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from slurmtop import SubmissionError, display_slurm_queue, gpu_jobs_submitter, search_log


def test_arguments_keep_their_places_and_defaults():
    parameters = inspect.signature(gpu_jobs_submitter).parameters.values()
    assert [(p.name, p.default) for p in parameters][1:16] == [
        ("n_gpu", 1),
        ("module", None),
        ("singularity", None),
        ("name", None),
        ("n_gpu_per_task", 1),
        ("time_max", "02:00:00"),
        ("qos", None),
        ("partition", None),
        ("constraint", None),
        ("cpus_per_task", None),
        ("exclusive", False),
        ("account", None),
        ("verbose", 0),
        ("email", None),
        ("addon", None),
    ]


@pytest.mark.alone
def test_a_sweep_is_submitted_watched_and_read(lab, capsys, monkeypatch):
    lab.write("modules/torch/2.4.lua", 'setenv("FROM_MODULE", "loaded")')
    monkeypatch.setenv("MODULEPATH", str(lab.home / "modules"))
    lab.write("fit.py", "import os, sys; print(os.environ['FROM_MODULE'], *sys.argv[1:])")
    commands = ["fit.py -b 64", "fit.py -b 128"]
    ids = gpu_jobs_submitter(commands, [1, 16], "torch/2.4", name="scale")
    layout = "GPUs distributed on {} nodes with {} tasks / {} gpus per node and 3 cpus per task"
    assert capsys.readouterr().out.splitlines() == [
        f"batch job 0: 1 {layout.format(1, 1, 1)}",
        *(f"Submitted batch job {job}" for job in ids[:2]),
        f"batch job 2: 16 {layout.format(2, 8, 8)}",
        *(f"Submitted batch job {job}" for job in ids[2:]),
    ]
    assert display_slurm_queue("scale", 0.5) is None
    assert capsys.readouterr().out.endswith("\nDone: 4 completed.\n")
    paths = search_log("scale")
    assert [re.fullmatch(r"\./slurm/log/scale@.*_(\d+)\.out", path)[1] for path in paths] == ids
    assert Path(paths[-1]).read_text() == "loaded -b 128\n" * 16
    assert search_log(contains="2nodes") == paths[2:]
    assert search_log(contains=int(ids[1]), with_err=True) == {
        "stdout": [paths[1]],
        "stderr": [paths[1].replace(".out", ".err")],
    }
    assert search_log("scal") == []


def test_jobs_get_the_folder_and_environment_of_each_call(lab, monkeypatch):
    for folder, value in (("one", "first"), ("two", os.fsdecode(b"not \xff text"))):
        (lab.home / folder).mkdir()
        monkeypatch.chdir(lab.home / folder)
        monkeypatch.setenv("MINE", value)
        gpu_jobs_submitter('printf %s "$MINE" >seen', partition="gpu_p2", name="inherit")
    display_slurm_queue("inherit", 0.5)
    assert (lab.home / "one/seen").read_bytes() == b"first"
    assert (lab.home / "two/seen").read_bytes() == b"not \xff text"


def test_tasks_can_be_bound_to_their_gpus_and_left_without_ranks(lab):
    line = "echo ${RANK-none} $CUDA_VISIBLE_DEVICES >>seen"
    options = {"n_gpu_per_task": 4, "partition": "gpu_p2", "bind_gpus": True, "no_ranks": True}
    gpu_jobs_submitter(line, 8, name="bound", **options)
    display_slurm_queue("bound", 0.5)
    assert sorted(Path("seen").read_text().splitlines()) == ["none 0,1,2,3", "none 4,5,6,7"]


def test_every_spelling_of_an_addon_reaches_the_script(lab):
    [job] = gpu_jobs_submitter(
        "echo $A $B >seen",
        partition="gpu_p2",
        name="addons",
        addon="export A=1\n  export A=$A-2",
        script_addon="export B=3",
        slurm_addon="#SBATCH --nice=7 --no-requeue\n",
    )
    display_slurm_queue("addons", 0.5)
    assert Path("seen").read_text() == "1-2 3\n"
    assert (lab.field(job, "Nice"), lab.field(job, "Requeue")) == ("7", "0")


def test_the_default_time_gives_way_to_the_partition_but_a_given_one_does_not(lab):
    [job] = gpu_jobs_submitter("true", partition="debug")
    assert lab.field(job, "TimeLimit") == "30:00"
    with pytest.raises(ValueError, match="time_max"):
        gpu_jobs_submitter("true", partition="debug", time_max="02:00:00")


@pytest.mark.parametrize(
    ("argument", "value", "error"),
    [
        ("srun_commands", [], ValueError),
        ("srun_commands", ["true", " "], ValueError),
        ("srun_commands", b"true", TypeError),
        ("n_gpu", "2", TypeError),
        ("n_gpu", [1, 2.0], TypeError),
        ("n_gpu", True, TypeError),
        ("n_gpu", -1, ValueError),
        ("n_gpu", [1, 12], ValueError),
        ("n_gpu_per_task", 0, ValueError),
        ("n_gpu_per_task", 3, ValueError),
        ("time_max", 2, TypeError),
        ("time_max", "soon", ValueError),
        ("name", "a\0b", ValueError),
        ("name", "\udcff", ValueError),
        ("partition", "gpu_p7", ValueError),
        ("account", "nobody", ValueError),
        ("cpus_per_task", 0, ValueError),
        ("exclusive", "no", TypeError),
        ("singularity", "missing.sif", ValueError),
        ("email", "a\nb", ValueError),
        ("addon", ["a"], TypeError),
        ("slurm_addon", "#SBATCH --output=x", ValueError),
    ],
    ids=ascii,
)
def test_a_wrong_argument_is_named_and_nothing_is_submitted(lab, argument, value, error):
    arguments = {"srun_commands": lab.gated, "partition": "gpu_p2", argument: value}
    with pytest.raises(error, match=argument) as raised:
        gpu_jobs_submitter(**arguments)
    assert "--" + argument not in str(raised.value)
    assert lab.queue() == []


@pytest.mark.alone
def test_a_refusal_half_way_carries_the_ids(lab):
    with pytest.raises(SubmissionError, match="submit limit") as raised:
        gpu_jobs_submitter([lab.gated] * 7, partition="gpu_p2", qos="five_jobs")
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.job_ids == sorted(lab.queue(), key=int)
    assert "QOSMaxSubmitJob" in error.cause
    assert len(error.job_ids) == 5
    assert f"slurmtop retry {error.run}" in str(error)


def test_the_name_is_matched_whole_and_an_early_failure_is_shown(lab, capsys):
    gpu_jobs_submitter(lab.gated, partition="gpu_p2", name="whole10")
    [job] = gpu_jobs_submitter("exit 3", partition="gpu_p2", name="whole1")
    lab.until(lambda: lab.field(job, "State") == "FAILED")
    capsys.readouterr()
    display_slurm_queue("whole1")
    shown = capsys.readouterr().out
    assert re.search(rf"^{job} +whole1 .*FAILED", shown, re.MULTILINE)
    assert "whole10" not in shown
    ended = lab.field(job, "EndTime")
    lab.until(lambda: time.strftime("%Y-%m-%dT%H:%M:%S") > ended)
    gpu_jobs_submitter("true", partition="gpu_p2", name="whole1")
    display_slurm_queue("whole1", 0.5)
    assert capsys.readouterr().out.endswith("\nDone: 1 completed.\n")
    display_slurm_queue("whole100")
    assert '"whole10"' in capsys.readouterr().out


@pytest.mark.alone
def test_the_display_waits_through_an_outage(lab):
    lab.write(".config/slurmtop/config.toml", "min_interval = 0.2\ncommand_timeout = 1\n")
    gpu_jobs_submitter(lab.gated, partition="gpu_p2", name="outage")
    code = "import slurmtop; slurmtop.display_slurm_queue('outage', 0.5)"
    watcher = lab.start(sys.executable, "-c", code)
    lab.until(lambda: "RUNNING" in lab.output())
    lab.pause()
    lab.until(lambda: "stale" in lab.output())
    assert watcher.poll() is None
    lab.resume()
    lab.open_gate()
    assert watcher.wait(120) == 0
    assert lab.output().endswith("\nDone: 1 completed.\n")


def test_a_terminal_is_redrawn_in_place_and_a_script_stops_at_ctrl_c(lab):
    name = "tty\x1b]0;owned\x07"
    [job] = gpu_jobs_submitter(lab.gated, partition="gpu_p2", name=name)
    ours, theirs = pty.openpty()
    code = f"import slurmtop; slurmtop.display_slurm_queue({name!r}, 0.3); print('went on')"
    watcher = lab.start(
        sys.executable, "-c", code, stdout=theirs, env={**os.environ, "TERM": "xterm"}
    )
    shown = b""
    while b"\x1b[3F" not in shown:
        shown += os.read(ours, 4096)
    assert job.encode() in shown
    assert b"\x1b]" not in shown
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(60) == -signal.SIGINT
    assert lab.queue() == [job]
