"""Clusters whose workers are jobs of Slurm or OAR."""

from __future__ import annotations

import asyncio
import itertools
import math
import os
import threading
import time
import uuid
from collections.abc import Iterable
from typing import Any, ClassVar

from dask.utils import parse_bytes
from distributed import Scheduler
from distributed.core import Status
from distributed.deploy.adaptive import Adaptive
from distributed.deploy.spec import ProcessInterface
from distributed.security import Security
from distributed.utils import NoOpAwaitable

from .. import _checks as check
from .._errors import SlurmtopError, SubmissionError
from . import _options
from ._adaptive import JobAdaptive, job_of
from ._base import ManagedCluster, check_interface, logger

# At a submit limit, the jobs that are left are offered again this often.
_OFFER_EVERY = 15.0
_OVER = (Status.closing, Status.closed)


class _Job(ProcessInterface):
    """One job of workers, which Dask starts and closes. `replaces` is a lost job's number."""

    def __init__(
        self, scheduler: str, cluster: QueueCluster, name: str, number: int, replaces: int | None
    ) -> None:
        super().__init__()
        self._owner = cluster
        self.name = name
        self.number = number
        self.replaces = replaces
        self.job_id: str | None = None

    async def start(self) -> None:
        await self._owner._submit(self)
        await super().start()

    async def close(self) -> None:
        if self.status != Status.closed:
            await self._owner._withdraw(self)
            await super().close()


class QueueCluster(ManagedCluster):
    """A cluster that submits its workers as jobs to the scheduler that `_manager` names."""

    _manager: ClassVar[str]

    def __init__(
        self,
        n_workers: int = 0,
        *,
        loop: Any = None,
        security: Security | bool | None = None,
        shared_temp_directory: str | None = None,
        silence_logs: int | str = "error",
        name: str | None = None,
        asynchronous: bool = False,
        scheduler_options: dict[str, Any] | None = None,
        scheduler_cls: type[Scheduler] = Scheduler,
        interface: str | None = None,
        protocol: str | None = None,
        config_name: str | None = None,
        **job_options: Any,
    ) -> None:
        for key in ("host", "dashboard_address"):
            if key in job_options:
                raise ValueError(f"{key} belongs in scheduler_options={{{key!r}: ...}}")
        section = config_name or self._manager
        count = check.whole("n_workers", n_workers)
        interface = interface or _options.configured(section, "interface")
        options = _options.resolve(self._manager, section, job_options)
        options["interface"] = check.optional(check.text, "interface", interface)
        options["protocol"] = check.optional(check.text, "protocol", protocol)
        if scheduler_options is None:
            scheduler_options = _options.configured(section, "scheduler_options")
        scheduler = {"protocol": protocol, **(scheduler_options or {})}
        if "host" not in scheduler:
            check_interface(scheduler.setdefault("interface", interface))
        folder = shared_temp_directory or _options.configured(section, "shared_temp_directory")
        folder = folder and os.path.abspath(check.path("shared_temp_directory", folder))
        name = check.optional(check.text, "name", name) or uuid.uuid4().hex[:8]
        shape = self._open(name, {self._manager: options}, security, protocol, folder)
        self.job_name: str = shape["job_name"]
        self.job_header: str = shape["header"]
        self._processes: int = shape["processes"]
        self._cores = shape["cores"]
        self._memory = shape["memory"]
        self._prefix = name
        self._numbers = itertools.count()
        # `scale` runs on the caller's thread, and all else on the cluster's.
        self._planning = threading.RLock()
        self._connected: set[str] = set()
        # By number: those that are in the queue.
        self._jobs: dict[int, _Job] = {}
        # For each job near its time limit, which no longer counts: the name of its successor.
        self._successors: dict[str, str] = {}
        self._retirements: dict[str, asyncio.Future[None]] = {}
        # After a submit limit: when jobs may be offered again, and what the user was told.
        self._offer_at = 0.0
        self._limit_message = ""
        self._start_scheduler(
            scheduler_cls,
            scheduler,
            worker={"cls": _Job, "options": {}},
            loop=loop,
            silence_logs=silence_logs,
            asynchronous=asynchronous,
            name=name,
        )
        if count:
            self.scale(count)

    def job_script(self) -> str:
        """The script of the first worker job."""
        return str(self._call("script", contact=self._contact))

    def scale(  # type: ignore[override]
        self,
        n: int | None = None,
        jobs: int = 0,
        memory: str | int | None = None,
        cores: int | None = None,
    ) -> Any:
        """Keeps enough jobs for `n` workers, or that much memory, or that many cores, or else that
        many `jobs`. Of several, the largest wins. It also tries again after an error."""
        needs = [
            check.whole("jobs", jobs),
            (check.optional(check.whole, "n", n) or 0) / self._processes,
            (check.optional(check.whole, "cores", cores) or 0) / self._cores,
            parse_bytes(check.optional(check.size, "memory", memory) or 0) / self._memory,
        ]
        wanted = math.ceil(max(needs))
        with self._planning:
            self._error = None
            doomed = dict.fromkeys([*self._absent_jobs(), *reversed(self.worker_spec)])
            for name in list(doomed)[: max(len(doomed) - wanted, 0)]:
                del self.worker_spec[name]
            while len(self.worker_spec) < wanted and self.status not in _OVER:
                self._add_job(replaces=None)
        self.loop.add_callback(self._correct_state)
        return NoOpAwaitable() if self.asynchronous else None

    scale_up = scale  # type: ignore[assignment]

    async def scale_down(self, workers: Iterable[str]) -> None:
        """Takes the names of jobs or of workers."""
        with self._planning:
            for name in workers:
                job = name if name in self.worker_spec else job_of(name, self._processes)
                self.worker_spec.pop(job, None)
        await self._correct_state()

    def adapt(  # type: ignore[override]
        self,
        Adaptive: type[Adaptive] = JobAdaptive,
        *,
        minimum_jobs: int | None = None,
        maximum_jobs: int | None = None,
        **options: Any,
    ) -> Adaptive:
        """As in Dask, with bounds in workers, `_jobs`, `_cores` or `_memory`."""
        for bound, jobs in (("minimum", minimum_jobs), ("maximum", maximum_jobs)):
            if jobs is not None:
                options[bound] = check.whole(f"{bound}_jobs", jobs) * self._processes
        self._error = None
        return super().adapt(Adaptive=Adaptive, **options)

    def _threads_per_worker(self) -> Any:
        return self._cores / self._processes

    def _memory_per_worker(self) -> Any:
        return self._memory / self._processes

    def _add_job(self, replaces: int | None) -> str:
        number = next(self._numbers)
        name = f"{self._prefix}-{number}"
        group = [""] if self._processes == 1 else [f"-{i}" for i in range(self._processes)]
        options = {"cluster": self, "number": number, "replaces": replaces}
        self.worker_spec[name] = {"cls": _Job, "options": options, "group": group}
        return name

    def _present(self) -> list[str]:
        """The job of each worker."""
        workers = list(self.scheduler_info["workers"].values())
        return [job_of(worker["name"], self._processes) for worker in workers]

    def _absent_jobs(self) -> list[str]:
        """The jobs that have no worker connected, the newest first."""
        present = set(self._present())
        return [name for name in reversed(list(self.worker_spec)) if name not in present]

    def _expects_workers(self) -> bool:
        return bool(self.worker_spec)

    def _update_worker_status(self, op: str, msg: Any) -> None:
        if op == "add":
            names = (worker["name"] for worker in msg["workers"].values())
            self._connected.update(job_of(name, self._processes) for name in names)
        super()._update_worker_status(op, msg)

    def _drop(self, job: _Job) -> None:
        with self._planning:
            self.worker_spec.pop(job.name, None)
        self.loop.add_callback(self._correct_state)

    def _give_up(self, job: _Job, error: SlurmtopError) -> None:
        self._fail(error)
        self._drop(job)
        if self._adaptive is not None:
            self._adaptive.stop()

    async def _submit(self, job: _Job) -> None:
        # One at a time, so that a refusal or a limit stops those behind it.
        async with self._submitting:
            if job.job_id or job.name not in self.worker_spec or time.monotonic() < self._offer_at:
                return
            try:
                if self._error is not None:
                    raise self._error
                await self._begin()
                answer = await self._call_async("submit", number=job.number, replaces=job.replaces)
            except SlurmtopError as error:
                self._give_up(job, SubmissionError(str(error), run=self.run))
                return
            for remark in answer["remarks"]:
                logger.warning("%s", remark)
            job.job_id = answer["id"]
            if job.job_id is not None:
                self._jobs[job.number] = job
                return
            words = f"A submit limit is reached ({answer['limit']})."
            if not self._jobs:
                self._give_up(job, SubmissionError(words, run=self.run))
                return
            if words != self._limit_message:
                logger.warning("%s More worker jobs go in as room appears.", words)
            self._offer_at = time.monotonic() + _OFFER_EVERY
            self._limit_message = words

    async def _hand_over(self, job: _Job) -> bool:
        """Moves its workers' results to others, and returns whether they have all gone."""

        def own() -> list[str]:
            workers = self.scheduler.workers.values()
            return [w.address for w in workers if job_of(w.name, self._processes) == job.name]

        if own():
            await self.scheduler.retire_workers(own(), close_workers=True)
        return not own()

    async def _withdraw(self, job: _Job) -> None:
        if self.status in _OVER:
            await self._call_async("close")
        elif job.number in self._jobs:
            await self._hand_over(job)
            try:
                await self._call_async("cancel", number=job.number)
                self._jobs.pop(job.number, None)
            except SlurmtopError as error:
                logger.warning("%s; it will be cancelled when the cluster closes", error)

    async def _retire(self, job: _Job) -> None:
        """Closes a job once its results are handed over. If they cannot be yet, the job stays."""
        try:
            if await self._hand_over(job):
                self._successors.pop(job.name, None)
                await job.close()
        finally:
            del self._retirements[job.name]

    def _renew(self, job: _Job) -> None:
        with self._planning:
            if self.worker_spec.pop(job.name, None) is not None:
                self.workers.pop(job.name, None)
                self._successors[job.name] = self._add_job(replaces=None)
                self.loop.add_callback(self._correct_state)

    def _carry_out(self, job: _Job, verdict: str, words: str | None) -> None:
        if verdict in ("renew", "retire"):
            self._renew(job)
            successor = self._successors.get(job.name)
            relieved = successor not in self.worker_spec or successor in self._present()
            if (verdict == "retire" or relieved) and job.name not in self._retirements:
                self._retirements[job.name] = asyncio.ensure_future(self._retire(job))
            return
        wanted = job.name in self.worker_spec
        self._successors.pop(job.name, None)
        if wanted and verdict == "give_up":
            self._give_up(job, SlurmtopError(f"a Dask worker job has failed. {words}"))
            return
        del self._jobs[job.number]
        self._drop(job)
        if wanted and verdict == "replace":
            logger.warning("%s It is replaced.", words)
            with self._planning:
                self._add_job(replaces=job.number)
        elif wanted and (self.worker_spec or self._adaptive is not None):
            logger.warning("%s It is not replaced.", words)
        elif wanted:
            self._fail(SlurmtopError(f"no Dask worker job is left. {words}"))

    async def _check_on_workers(self, counts: dict[str, int], explain: bool) -> str | None:
        connected = [job.number for job in self._jobs.values() if job.name in self._connected]
        answer = await self._call_async("poll", counts=counts, connected=connected, explain=explain)
        for number, verdict, words in answer["verdicts"]:
            if number in self._jobs:
                self._carry_out(self._jobs[number], verdict, words)
        for job in list(self.workers.values()):
            if job.job_id is None and job.status == Status.running:
                await self._submit(job)
        at_limit = time.monotonic() < self._offer_at
        return str(answer["waiting"] or (self._limit_message if at_limit else "")) or None

    async def _start(self) -> None:
        if self.status == Status.created:
            self._submitting = asyncio.Lock()
        await super()._start()


class SLURMCluster(QueueCluster):
    """Dask workers as Slurm jobs. It takes the parameters of dask-jobqueue's class of this name."""

    _manager = "slurm"


class OARCluster(QueueCluster):
    """Dask workers as OAR jobs. It takes the parameters of dask-jobqueue's class of this name."""

    _manager = "oar"
