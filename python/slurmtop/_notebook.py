"""The three functions of IDRIS's idr_pytools, with the same arguments, for any Slurm cluster."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Literal, overload

from . import _binary, _bridge
from . import _checks as check
from ._display import Display, in_notebook
from ._launch import Launch, Settings


class _Default(str):
    """Shows in the signature, and leaves the choice to the binary, which knows the partition."""


_DEFAULT_TIME = _Default("02:00:00")


def gpu_jobs_submitter(
    srun_commands: str | Iterable[str],
    n_gpu: int | Iterable[int] = 1,
    module: str | None = None,
    singularity: str | os.PathLike[str] | None = None,
    name: str | None = None,
    n_gpu_per_task: int = 1,
    time_max: str = _DEFAULT_TIME,
    qos: str | None = None,
    partition: str | None = None,
    constraint: str | None = None,
    cpus_per_task: int | None = None,
    exclusive: bool = False,
    account: str | None = None,
    verbose: int = 0,
    email: str | None = None,
    addon: str | None = None,
    script_addon: str | None = None,
    slurm_addon: str | None = None,
    *,
    bind_gpus: bool = False,
    no_ranks: bool = False,
    mem: str | None = None,
    mem_per_cpu: str | None = None,
    mem_per_gpu: str | None = None,
    time_min: str | None = None,
    reservation: str | None = None,
    force: bool = False,
) -> list[str]:
    """Submits a job for each GPU count and command, as `slurmtop sweep` does, and returns the ids.

    `addon` and `script_addon` are shell lines to run before the command, and `slurm_addon` is
    `#SBATCH` lines. With neither `module` nor `singularity`, the jobs run in this process's
    environment. A refusal raises `SubmissionError`.
    """
    texts = {"name": name, "qos": qos, "partition": partition, "constraint": constraint}
    texts |= {"account": account, "email": email, "time_min": time_min, "reservation": reservation}
    texts |= {"mem": mem, "mem_per_cpu": mem_per_cpu, "mem_per_gpu": mem_per_gpu}
    per_task = check.whole("n_gpu_per_task", n_gpu_per_task)
    time = None if time_max is _DEFAULT_TIME else check.optional(check.text, "time_max", time_max)
    settings: Settings = {
        **{key: (key, check.optional(check.text, key, value)) for key, value in texts.items()},
        "commands": ("srun_commands", check.some(check.text, "srun_commands", srun_commands)),
        "gpus": ("n_gpu", check.some(check.whole, "n_gpu", n_gpu)),
        "modules": ("module", (check.optional(check.text, "module", module) or "").split()),
        "image": ("singularity", check.optional(check.path, "singularity", singularity)),
        # One is what a sweep does anyway, except for a command that starts its own ranks.
        "gpus_per_task": ("n_gpu_per_task", None if per_task == 1 else per_task),
        "time": ("time_max", time),
        "cpus": ("cpus_per_task", check.optional(check.whole, "cpus_per_task", cpus_per_task)),
        "exclusive": ("exclusive", check.flag("exclusive", exclusive)),
        "verbose": ("verbose", check.flag("verbose", verbose)),
        "bind_gpus": ("bind_gpus", check.flag("bind_gpus", bind_gpus)),
        "no_ranks": ("no_ranks", check.flag("no_ranks", no_ranks)),
        "force": ("force", check.flag("force", force)),
        "directives": ("slurm_addon", None),
    }
    pieces = {"slurm_addon": slurm_addon, "addon": addon, "script_addon": script_addon}
    addons = [check.text(key, value) for key, value in pieces.items() if value is not None]
    launch = Launch()
    launch.send("sweep", settings, lambda text: print(text, end="", flush=True), addons=addons)
    return launch.ids


def display_slurm_queue(name: str | None = None, timestep: float | None = None) -> None:
    """Shows your jobs, or those with exactly this name, until they have all ended.

    It asks every `timestep` seconds. By default that is 5, and longer while nothing happens.
    Interrupting it leaves the jobs alone. In a notebook it then returns; in a script,
    `KeyboardInterrupt` goes on up.
    """
    name = check.optional(check.text, "name", name) or None
    seconds = check.optional(check.period, "timestep", timestep)
    display = Display()
    try:
        _bridge.shared().call(
            "watch", display.show, name=name, seconds=seconds, screen=display.screen
        )
    except KeyboardInterrupt:
        if not in_notebook():
            raise
        display.add_note("Interrupted; the jobs are left alone.")


@overload
def search_log(
    name: str | None = ..., contains: str | int | None = ..., with_err: Literal[False] = ...
) -> list[str]: ...
@overload
def search_log(
    name: str | None, contains: str | int | None, with_err: Literal[True]
) -> dict[str, list[str]]: ...
@overload
def search_log(
    name: str | None = ..., contains: str | int | None = ..., *, with_err: Literal[True]
) -> dict[str, list[str]]: ...
def search_log(
    name: str | None = "*", contains: str | int | None = "", with_err: bool = False
) -> list[str] | dict[str, list[str]]:
    """Returns the paths of the logs under `./slurm/log`, the oldest first.

    `contains` is a job's id, or any part of the file's name after the job's, with `*` for gaps.
    With `with_err`, it returns `{"stdout": [...], "stderr": [...]}`.
    """
    options = {
        "name": check.optional(check.text, "name", name),
        "contains": check.optional(check.word, "contains", contains),
    }
    both = check.flag("with_err", with_err)
    words = [f"--{option}={value}" for option, value in options.items() if value]
    [found] = _binary.ask_all(["logs", "--paths", "--with-err", *words])
    stdout: list[str] = found["stdout"]
    return {"stdout": stdout, "stderr": found["stderr"]} if both else stdout
