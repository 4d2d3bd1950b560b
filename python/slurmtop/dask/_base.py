"""What every kind of cluster shares: a scheduler in this process, and workers that the binary
holds and clears away."""

from __future__ import annotations

import asyncio
import logging
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

import distributed.exceptions
from dask.utils import parse_timedelta
from distributed import Scheduler, SpecCluster
from distributed.core import Status
from distributed.deploy.cluster import Cluster
from distributed.utils import format_dashboard_link, get_ip_interface

from .. import _bridge
from .._errors import Refusal, SlurmtopError, UnfitRequest
from . import _security

logger = logging.getLogger("slurmtop.dask")

_TICK = 0.5
# A wait is explained after this many seconds, and then at most this often.
_PATIENCE, _REPEAT = 3.0, 30.0


# Older releases of Dask raise the plain one.
_DasksTimeout: Any = getattr(distributed.exceptions, "WorkerStartTimeoutError", TimeoutError)


class WorkersLate(_DasksTimeout):  # type: ignore[misc]
    """Dask's own time-out, with a message that says why the workers have not come."""

    message = ""

    def __str__(self) -> str:
        return self.message


def check_interface(name: str | None) -> None:
    if name is not None:
        try:
            get_ip_interface(name)
        except ValueError as error:
            raise ValueError(f"interface: {error}") from None


def check_python(python: str) -> None:
    """Refuses a Python without Dask. One that is not on this machine may be on the nodes."""
    if python == sys.executable or shutil.which(python) is None:
        return
    probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('distributed'))"
    if subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode != 0:
        raise ValueError(
            f"python: {shlex.quote(python)} has no Dask; install dask[distributed] there"
        )


class ManagedCluster(SpecCluster):
    """A cluster whose workers the binary holds.

    A subclass calls `_open`, then `_start_scheduler`.
    """

    # Dask looks at this in an object whose constructor has failed.
    status = Status.closed
    scheduler: Any
    loop: Any
    run: str | None = None
    _error: SlurmtopError | None = None
    _why_waiting = ""
    _waiters = 0
    _supervisor: asyncio.Future[None] | None = None

    def _open(
        self, name: str, kind: object, security: object, protocol: str | None, folder: str | None
    ) -> Any:
        """Has the binary check and size the workers, and returns their shape."""
        self._bridge = _bridge.shared()
        self._key = uuid.uuid4().hex
        request = {"name": name, "kind": kind, "security": _security.wanted(security, protocol)}
        try:
            opened = self._call("open", caller=_bridge.caller(), key_folder=folder, **request)
        except Refusal as refusal:
            raise (UnfitRequest if refusal.unfit else SlurmtopError)(str(refusal)) from None
        self.security, self._tls = _security.settle(security, opened["tls"])
        return opened["shape"]

    def _start_scheduler(
        self, cls: type[Scheduler], options: dict[str, Any], **others: Any
    ) -> None:
        usual = {"port": 0, "dashboard_address": _security.dashboard_address()}
        usual["protocol"] = "tls://" if self._tls else "tcp://"
        given = {key: value for key, value in options.items() if value is not None}
        scheduler = {"cls": cls, "options": {**usual, "security": self.security, **given}}
        try:
            super().__init__(scheduler=scheduler, security=self.security, **others)
        except BaseException:
            self._call("close")
            raise

    def _call(self, action: str, **fields: Any) -> Any:
        return self._bridge.call(
            "dask", stoppable=False, cluster=self._key, action=action, **fields
        )

    async def _call_async(
        self, action: str, on_event: Callable[[Any], object] = print, **fields: object
    ) -> Any:
        return await self._bridge.call_async(
            "dask", on_event, cluster=self._key, action=action, **fields
        )

    @property
    def _contact(self) -> dict[str, object]:
        if self.scheduler is None:
            return {"address": "SCHEDULER_ADDRESS", "tls": self._tls}
        address = getattr(self.scheduler, "contact_address", None) or self.scheduler.address
        return {"address": address, "tls": self._tls}

    async def _begin(self) -> None:
        self.run = self.run or await self._call_async("begin", contact=self._contact)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that let another process connect: the scheduler's address, and the keys.

        Add them to a child's own, as in `env={**os.environ, **cluster.environment}`.
        """
        if self.status != Status.running:
            raise SlurmtopError("the cluster is not running, so nothing can connect to it")
        return _security.client_environment(self.scheduler_address, self.security)

    @property
    def dashboard_link(self) -> str:
        server = getattr(self.scheduler, "http_server", None)
        if server is not None and server.address == "127.0.0.1":
            return str(format_dashboard_link(server.address, server.port))
        return str(super().dashboard_link)

    async def _start(self) -> None:
        await super()._start()
        if self._supervisor is None:
            _security.remember(self.scheduler_address, self.security)
            self._supervisor = asyncio.ensure_future(self._supervise())

    def _update_worker_status(self, op: str, msg: Any) -> None:
        """Unlike SpecCluster, it does not take a lost worker for a lost job: it asks."""
        if op != "remove" or msg in self.scheduler_info["workers"]:
            Cluster._update_worker_status(self, op, msg)

    def _counts(self) -> dict[str, int]:
        workers = self.scheduler.workers.values()
        counts = {"workers": len(workers), "threads": sum(worker.nthreads for worker in workers)}
        states = {"waiting": ("waiting", "queued", "no-worker")}
        groups = self.scheduler.task_groups.values()
        for name in ("waiting", "processing", "memory", "erred"):
            own = states.get(name, (name,))
            counts[name] = sum(group.states.get(state, 0) for group in groups for state in own)
        return counts

    async def _check_on_workers(self, counts: dict[str, int], explain: bool) -> str | None:
        """With `explain`, returns why workers have not come."""
        await self._call_async("poll", counts=counts, connected=[], explain=explain)
        return None

    async def _supervise(self) -> None:
        explain_at = time.monotonic() + _PATIENCE
        while self.status == Status.running:
            counts = self._counts()
            now = time.monotonic()
            starved = counts["workers"] == 0 and counts["waiting"] > 0
            if not (starved or self._waiters):
                explain_at = now + _PATIENCE
            explain = now >= explain_at
            try:
                why = await self._check_on_workers(counts, explain)
            except Refusal as refusal:
                self._fail(SlurmtopError(str(refusal)))
                why = None
            if explain:
                explain_at = now + _REPEAT
                if why and why != self._why_waiting:
                    logger.warning("Waiting for Dask workers. %s", why)
                self._why_waiting = why or ""
            if starved and self._error is not None and not self._expects_workers():
                self._cancel_futures(str(self._error))
            await asyncio.sleep(_TICK)

    def _expects_workers(self) -> bool:
        return False

    def _fail(self, error: SlurmtopError) -> None:
        if self._error is None and self.status == Status.running:
            self._error = error
            logger.error("%s", error)

    def _cancel_futures(self, message: str) -> None:
        """Cancels every client's futures, which with no worker to come would wait for ever."""
        for name, client in list(self.scheduler.clients.items()):
            keys = [task.key for task in client.wants_what if task.state != "erred"]
            if keys:
                self.scheduler.stimulus_cancel(
                    keys=keys, client=name, force=True, reason="no-workers", msg=message
                )

    async def _wait_for_workers(self, n_workers: int = 0, timeout: Any = None) -> None:
        deadline = time.monotonic() + parse_timedelta(timeout) if timeout else float("inf")
        self._waiters += 1
        try:
            while (arrived := self._arrived()) < n_workers:
                if self._error is not None:
                    raise self._error
                if self.status != Status.running:
                    raise SlurmtopError("the cluster was closed before its workers came")
                if time.monotonic() > deadline:
                    late = WorkersLate(arrived, n_workers, timeout)
                    why = await self._check_on_workers(self._counts(), explain=True) or ""
                    late.message = f"Only {arrived}/{n_workers} workers came in time. {why}"
                    raise late
                await asyncio.sleep(0.05)
        finally:
            self._waiters -= 1

    def _arrived(self) -> int:
        known = self.scheduler_info["workers"]
        return sum(worker.address in known for worker in self.scheduler.running)

    async def _close(self) -> None:
        if self._supervisor is not None:
            self._supervisor.cancel()
        _security.forget(self.scheduler_address)
        try:
            await super()._close()
        finally:
            if self._bridge.alive:
                await self._call_async("close")
