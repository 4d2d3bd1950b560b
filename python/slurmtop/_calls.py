"""Follows the jobs of an Executor, and settles their futures from the files that they leave."""

from __future__ import annotations

import contextlib
import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from . import _answers
from ._bridge import Bridge
from ._errors import JobError, SlurmtopError

# The folder is looked at this often just after something has happened, and slower from then on.
_QUICKEST, _SLOWEST = 0.05, 2.0
# How many seconds apart the binary is asked, which asks Slurm far less often.
_STATE_INTERVAL = 1.0
# A shared file system may show a file this long after a node has written it.
_LAG = 65.0


class RemoteTraceback(Exception):
    """Stands as the cause of an exception that was raised in a job."""


class CallFuture(Future[Any]):
    """The future of one call. `run` and `job_id` are None until its job has gone in."""

    def __init__(self, _job: CallJob) -> None:
        super().__init__()
        self._job = _job

    @property
    def run(self) -> str | None:
        return self._job.calls.run

    @property
    def job_id(self) -> str | None:
        return self._job.id

    def cancel(self) -> bool:
        """Cancels the job if it has not been seen to start, and makes no other call."""
        if len(self._job.futures) == 1:
            self._job.calls.cancel([self._job])
        return self.cancelled()


class CallJob:
    """One job, which makes the calls numbered as in `label`: "7", or "8-15"."""

    def __init__(self, calls: Calls, label: str) -> None:
        first, _, last = label.partition("-")
        self.calls = calls
        self.label = label
        self.id: str | None = None
        self.futures = [CallFuture(self) for _ in range(int(first), int(last or first) + 1)]
        # Its futures are past cancelling.
        self.has_begun = False
        self.ended_at: float | None = None


class Calls:
    """The jobs of one run. A thread follows them while any is open."""

    def __init__(self, bridge: Bridge, folder: Path, send_waiting: Callable[[], None]) -> None:
        self.bridge = bridge
        self.folder = folder
        self.run: str | None = None
        self._send_waiting = send_waiting
        self._lock = threading.RLock()
        self._open: dict[CallJob, None] = {}
        self._is_followed = False
        self._wake = threading.Event()

    def follow(self, jobs: Sequence[CallJob]) -> None:
        with self._lock:
            self._open.update(dict.fromkeys(jobs))
            self._wake.set()
            if not self._is_followed:
                self._is_followed = True
                threading.Thread(target=self._follow, name="slurmtop-calls", daemon=True).start()

    def open_jobs(self) -> list[CallJob]:
        with self._lock:
            return list(self._open)

    def cancel(self, jobs: Sequence[CallJob]) -> None:
        with self._lock:
            waiting = [job for job in jobs if not job.has_begun]
            for job in waiting:
                job.has_begun = True
                self._open.pop(job, None)
                for future in job.futures:
                    Future.cancel(future)
                    future.set_running_or_notify_cancel()
            ids = [job.id for job in waiting if job.id is not None]
        if ids:
            self.bridge.call("cancel", jobs=ids, stoppable=False)

    def note_id(self, job: CallJob, job_id: str) -> None:
        """Notes that a job has gone in, and takes it back if it was cancelled meanwhile."""
        with self._lock:
            job.id = job_id
            is_cancelled = job.futures[0].cancelled()
        if is_cancelled:
            _answers.cancel(job_id)

    def fail(self, job: CallJob, error: BaseException) -> None:
        if self._begin(job):
            for future in job.futures:
                if not future.done():
                    future.set_exception(error)
        self._close(job)

    def _begin(self, job: CallJob) -> bool:
        """Marks a job's futures as running, and returns False if they were cancelled."""
        with self._lock:
            if not job.has_begun:
                job.has_begun = True
                for future in job.futures:
                    future.set_running_or_notify_cancel()
            return not job.futures[0].cancelled()

    def _close(self, job: CallJob) -> None:
        with self._lock:
            self._open.pop(job, None)

    def _follow(self) -> None:
        changed = asked = time.monotonic()
        while True:
            with self._lock:
                jobs = list(self._open)
                self._is_followed = bool(jobs)
            if not jobs:
                return
            try:
                self._send_waiting()
                self._take_files(jobs)
                if time.monotonic() >= asked + _STATE_INTERVAL:
                    self._take_states([job for job in self.open_jobs() if job.id is not None])
                    asked = time.monotonic()
            except Exception as error:
                for job in self.open_jobs():
                    self.fail(job, error)
            if self._wake.is_set() or len(self._open) != len(jobs):
                changed = time.monotonic()
            self._wake.clear()
            self._wake.wait(min(_SLOWEST, max(_QUICKEST, (time.monotonic() - changed) / 20)))

    def _take_files(self, jobs: Sequence[CallJob]) -> None:
        present = set(os.listdir(self.folder))
        for job in jobs:
            if (name := f"{job.label}.{job.id}.out") in present:
                self._settle(job, self.folder / name)

    def _settle(self, job: CallJob, path: Path) -> None:
        try:
            outcomes = pickle.loads(path.read_bytes())
        except Exception as error:
            self.fail(job, SlurmtopError(f"cannot read {path}: {error}"))
            return
        if self._begin(job):
            for future, (pickled, traceback) in zip(job.futures, outcomes):
                _set_outcome(future, pickled, traceback, job)
        self._close(job)

    def _take_states(self, jobs: Sequence[CallJob]) -> None:
        if not jobs:
            return
        answer = self.bridge.call("states", jobs=[job.id for job in jobs])
        if answer["trouble"]:
            message = f"the states of jobs are stale: {answer['trouble']}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        for job, seen in zip(jobs, answer["states"]):
            if seen is None or seen["queued"]:
                job.ended_at = None
                continue
            self._begin(job)
            if seen["done"]:
                self._take_end(job, seen["state"])

    def _take_end(self, job: CallJob, state: str) -> None:
        """Fails a job that has ended with no outcome, once a late file has had its chance."""
        self._take_files([job])
        if job not in self._open:
            return
        job.ended_at = job.ended_at or time.monotonic()
        patience = {"COMPLETED": _LAG, "UNKNOWN": _LAG, "FAILED": 3 * _STATE_INTERVAL}.get(state, 0)
        if time.monotonic() < job.ended_at + patience:
            return
        why = None
        with contextlib.suppress(SlurmtopError, ValueError):
            why = _answers.why(job.id)
        self.fail(job, JobError(str(job.id), state, str(self.run), why))


def _set_outcome(future: CallFuture, pickled: bytes, traceback: str | None, job: CallJob) -> None:
    try:
        value = pickle.loads(pickled)
    except Exception as error:
        value = SlurmtopError(f"what job {job.id} gave cannot be unpickled here: {error!r}")
        traceback = traceback or ""
    if traceback is None:
        future.set_result(value)
        return
    value.__cause__ = RemoteTraceback(f"in job {job.id} of run {job.calls.run}\n{traceback}")
    future.set_exception(value)
