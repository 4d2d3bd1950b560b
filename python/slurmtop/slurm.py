"""Single jobs and their futures, with the interface of kedro-slurm's module of this name."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _checks as check
from ._bridge import Bridge
from ._launch import Launch, Settings

__all__ = ["Configuration", "Future", "Job", "Resources", "wait"]

# How often a wait asks the binary, which asks Slurm far less often.
_STATE_INTERVAL = 0.2
_USUAL_LOGS = "./logs/%j/"


def _memory(name: str, value: object) -> tuple[str, object]:
    size = check.optional(check.word, name, value)
    if value == 0:
        raise ValueError(f"{name} must be at least 1")
    return name, f"{size}G" if size and size.isdecimal() else size


@dataclass(frozen=True)
class Resources:
    """A job's needs. Memory is in GiB, or a size such as "500M".

    Give one of `memory`, `memory_per_cpu` and `memory_per_gpu`, or none for the default.
    """

    cpus: int
    memory: int | str | None = None
    gpus: int | None = None
    memory_per_cpu: int | str | None = None
    memory_per_gpu: int | str | None = None

    def __post_init__(self) -> None:
        self._settings()

    def _settings(self) -> Settings:
        cpus = check.whole("cpus", self.cpus)
        if cpus == 0:
            raise ValueError("cpus must be at least 1")
        return {
            "cpus": ("cpus", cpus),
            "mem": _memory("memory", self.memory),
            "mem_per_cpu": _memory("memory_per_cpu", self.memory_per_cpu),
            "mem_per_gpu": _memory("memory_per_gpu", self.memory_per_gpu),
            "gpus": ("gpus", None if self.gpus is None else [check.whole("gpus", self.gpus)]),
        }


@dataclass(frozen=True)
class Configuration:
    """Where a job runs, and for how long at most.

    `no_ranks` leaves `RANK` and its kin unset. `time_min` is the least time that will do, and
    `force` leaves it to Slurm to judge the job.
    """

    time_limit: str
    constraint: str | None = None
    account_name: str | None = None
    partition_name: str | None = None
    qos: str | None = None
    no_ranks: bool = False
    reservation: str | None = None
    time_min: str | None = None
    force: bool = False

    def __post_init__(self) -> None:
        check.text("time_limit", self.time_limit)
        self._settings()

    def _settings(self) -> Settings:
        names = {"time": "time_limit", "account": "account_name", "partition": "partition_name"}
        names |= {key: key for key in ("constraint", "qos", "reservation", "time_min")}
        texts = {
            key: (name, check.optional(check.text, name, getattr(self, name)))
            for key, name in names.items()
        }
        flags = {key: (key, check.flag(key, getattr(self, key))) for key in ("no_ranks", "force")}
        return {**texts, **flags}


class Future:
    """A submitted job, as `Job.submit` returns it. Its state is that of the last `update`."""

    def __init__(self, _bridge: Bridge, _job: dict[str, Any]) -> None:
        self._bridge = _bridge
        self._job = _job
        self._seen: dict[str, Any] = {"state": "PENDING", "queued": True}

    def __repr__(self) -> str:
        return f"<Future of job {self.job_id}: {self.state}>"

    @property
    def job_id(self) -> str:
        return str(self._job["id"])

    @property
    def stdout_path(self) -> Path:
        return Path(self._job["stdout"])

    @property
    def stderr_path(self) -> Path:
        return Path(self._job["stderr"])

    @property
    def notices(self) -> list[str]:
        """The lines that the site printed as the job went in."""
        return list(self._job["notices"])

    @property
    def state(self) -> str:
        """Slurm's word, or "UNKNOWN" for a job that left the queue with no record of how."""
        return str(self._seen["state"])

    # kedro-slurm keeps it under this name.
    _state = state

    @property
    def done(self) -> bool:
        """It has ended, in whatever way."""
        return bool(self._seen.get("done"))

    @property
    def failed(self) -> bool:
        """It has ended badly, by a time-out or a lost node too, but was not cancelled."""
        return bool(self._seen.get("failed"))

    @property
    def cancelled(self) -> bool:
        return bool(self._seen.get("cancelled"))

    @property
    def running(self) -> bool:
        return bool(self._seen.get("running"))

    @property
    def queued(self) -> bool:
        return bool(self._seen.get("queued"))

    def update(self) -> None:
        """Takes the latest state. Call it as often as you like: all futures share one poll."""
        _update([self])

    def cancel(self) -> bool:
        """Cancels the job, and returns False if it had already ended. `wait` sees it go."""
        return bool(self._bridge.call("cancel", jobs=[self.job_id], stoppable=False))

    def wait(self, timeout: float | None = None) -> Future:
        """Returns this future once it is done. `TimeoutError` leaves the job alone."""
        wait([self], _STATE_INTERVAL, timeout)
        return self


def _update(futures: Sequence[Future]) -> None:
    for bridge in {future._bridge for future in futures}:
        own = [future for future in futures if future._bridge is bridge]
        answer = bridge.call("states", jobs=[future.job_id for future in own])
        for future, seen in zip(own, answer["states"]):
            future._seen = seen or future._seen
        if answer["trouble"]:
            message = f"the states of jobs are stale: {answer['trouble']}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)


def wait(futures: Iterable[Future], interval: float = 5, timeout: float | None = None) -> None:
    """Returns when all are done, looking every `interval` seconds, or raises `TimeoutError`."""
    left = check.listed(lambda name, item: check.instance(name, item, Future), "futures", futures)
    interval = check.period("interval", interval)
    limit = check.optional(check.seconds, "timeout", timeout)
    deadline = float("inf") if limit is None else time.monotonic() + limit
    while True:
        _update(left)
        left = [future for future in left if not future.done]
        if not left:
            return
        if (remaining := deadline - time.monotonic()) <= 0:
            ids = ", ".join(future.job_id for future in left[:10])
            raise TimeoutError(f"not done after {timeout} s: job {ids}")
        time.sleep(min(interval, remaining))


def _dependency(name: str, item: object) -> str:
    return item.job_id if isinstance(item, Future) else check.word(name, item)


def _folder_for_logs(path: str) -> str:
    """In a folder that a group shares, a colleague may have made `logs` first."""
    if path == _USUAL_LOGS and os.path.isdir("logs") and not os.access("logs", os.W_OK | os.X_OK):
        return "./logs-%u/%j/"
    return os.path.expanduser(path)


class Job:
    """A shell line to run once.

    It starts only after its `dependencies` have completed, and is cancelled if one fails. Its logs
    go in the folder `path`, where `%j` stands for its id.
    """

    def __init__(
        self,
        resources: Resources,
        configuration: Configuration,
        name: str,
        command: str,
        dependencies: Iterable[Future | str | int] | Future | str | int | None = None,
        path: str | os.PathLike[str] = _USUAL_LOGS,
    ) -> None:
        self._resources = check.instance("resources", resources, Resources)
        self._configuration = check.instance("configuration", configuration, Configuration)
        self._name = check.text("name", name)
        self._command = check.text("command", command)
        self._dependencies = (
            [] if dependencies is None else check.listed(_dependency, "dependencies", dependencies)
        )
        self._path = check.path("path", path)

    @property
    def name(self) -> str:
        return self._name

    @property
    def command(self) -> str:
        return self._command

    @property
    def dependencies(self) -> list[str]:
        """Their ids."""
        return list(self._dependencies)

    @property
    def path(self) -> str:
        return self._path

    def submit(self) -> Future:
        """Each call submits another job. A refusal raises `SubmissionError`."""
        settings: Settings = {
            **self._resources._settings(),
            **self._configuration._settings(),
            "name": ("name", self._name),
            "commands": ("command", [self._command]),
            "after": ("dependencies", self._dependencies),
        }
        launch = Launch()
        # Dropped half-way, the job could stay held while its folder is made.
        launch.send({"line": {"logs": _folder_for_logs(self._path)}}, settings, stoppable=False)
        return Future(launch.bridge, {**launch.jobs[0], "notices": launch.notices})
