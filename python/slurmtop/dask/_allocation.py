"""A cluster on the nodes that a job already holds."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from dask.system import CPU_COUNT
from distributed import Scheduler
from distributed.core import Status
from distributed.deploy.spec import ProcessInterface
from distributed.security import Security
from distributed.system import MEMORY_LIMIT

from .. import _checks as check
from .._errors import SlurmtopError
from ._base import ManagedCluster, check_interface, check_python, logger

# How long workers have to leave by themselves, which spares the job's log srun's complaints.
_GRACE = 5


def _level(value: object) -> str:
    if isinstance(value, str) and not value.isdecimal():
        level = logging.getLevelName(value.upper())
    else:
        level = int(check.word("silence_logs", value))
    if not isinstance(level, int):
        raise ValueError(f"silence_logs must be a level of logging, such as 20, not {value!r}")
    return str(logging.getLevelName(min(max((level + 9) // 10 * 10, 10), 50)))


class _Steps(ProcessInterface):
    """All the workers. They start and stop together."""

    def __init__(self, scheduler: str, cluster: DaskSlurmCluster, name: str) -> None:
        super().__init__()
        self._owner = cluster

    async def start(self) -> None:
        try:
            await self._owner._begin()
        except SlurmtopError as error:
            logger.warning("The cluster will not show among slurmtop's runs: %s", error)
        self._ending = asyncio.ensure_future(self._run())
        await super().start()

    def _show(self, line: str) -> None:
        """Passes on a line of the workers' output, but not their complaints of being closed."""
        if self._owner.status != Status.closing:
            print(line, file=sys.stderr)

    async def _run(self) -> None:
        cluster = self._owner
        try:
            words = await cluster._call_async("run_steps", self._show, contact=cluster._contact)
        except SlurmtopError as error:
            words = str(error)
        cluster._fail(SlurmtopError(words))

    async def close(self) -> None:
        scheduler = self._owner.scheduler
        if len(scheduler.workers) == len(self._owner._suffixes):
            for address in list(scheduler.workers):
                scheduler.close_worker(address)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(asyncio.shield(self._ending), _GRACE)
        await self._owner._call_async("close")
        await super().close()


class DaskSlurmCluster(ManagedCluster):
    """Starts workers with `srun` in the enclosing Slurm job, or on this machine if there is none.

    What is not given follows from what each node has in the allocation. `memory_per_worker` is
    bytes, a size such as "4GB", "auto" for an equal share, or None for all of the node's.
    """

    def __init__(
        self,
        nodes: int | None = None,
        workers_per_node: int | None = None,
        threads_per_worker: int | None = None,
        memory_per_worker: str | int | None = "auto",
        resources_per_worker: Mapping[str, float] | str | None = None,
        worker_scratch_directory: str | None = None,
        use_entry_node: bool = True,
        silence_logs: int | str = 20,
        name: str = "DaskSlurmCluster",
        *,
        interface: str | None = None,
        python: str | None = None,
        security: Security | bool | None = None,
        dashboard_address: str | None = None,
        asynchronous: bool = False,
        **ignored: Any,
    ) -> None:
        if ignored:
            warnings.warn(f"DaskSlurmCluster ignores {', '.join(ignored)}", stacklevel=2)
        if isinstance(resources_per_worker, Mapping):
            resources_per_worker = ",".join(f"{k}={v}" for k, v in resources_per_worker.items())
        arguments = [
            (check.whole, "nodes", nodes),
            (check.whole, "workers_per_node", workers_per_node),
            (check.whole, "threads_per_worker", threads_per_worker),
            (check.size, "memory_per_worker", memory_per_worker),
            (check.text, "resources_per_worker", resources_per_worker),
            (check.path, "worker_scratch_directory", worker_scratch_directory),
            (check.flag, "use_entry_node", use_entry_node),
            (check.text, "interface", interface),
            (check.path, "python", python or sys.executable),
        ]
        options: dict[str, Any] = {
            key: kind(key, value) for kind, key, value in arguments if value is not None
        }
        options["log_level"] = _level(silence_logs)
        check_interface(interface)
        check_python(options["python"])
        kind = {"allocation": [options, {"cpus": CPU_COUNT, "memory": MEMORY_LIMIT}]}
        shape = self._open(check.text("name", name), kind, security, protocol=None, folder=None)
        for warning in shape["warnings"]:
            logger.warning("%s", warning)
        self._suffixes: list[str] = shape["suffixes"]
        self._layout: list[str] = shape["lines"]
        host = "127.0.0.1" if shape["local"] and interface is None else None
        self._start_scheduler(
            Scheduler,
            {"interface": interface, "host": host, "dashboard_address": dashboard_address},
            workers={name: {"cls": _Steps, "options": {"cluster": self}, "group": self._suffixes}},
            asynchronous=asynchronous,
            silence_logs=logging.getLevelName(options["log_level"]),
            name=name,
        )

    def wait_for_all_workers(self, timeout: float | None = None) -> Any:
        """Raises `SlurmtopError`, with the end of their output, if they die instead."""
        return self.wait_for_workers(len(self._suffixes), timeout)

    def scale(self, n: int = 0, memory: object = None, cores: object = None) -> Any:
        """Only closing scales it."""
        if self.status not in (Status.closing, Status.closed):
            raise SlurmtopError("the workers of an allocation are fixed; SLURMCluster can scale")
        return super().scale(0)

    def adapt(self, *_: Any, **__: Any) -> Any:
        return self.scale()
