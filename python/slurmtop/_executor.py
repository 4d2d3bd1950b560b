"""Runs Python functions as Slurm jobs, behind the standard library's interface."""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import os
import pickle
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _bridge, _options
from . import _checks as check
from ._calls import CallFuture, CallJob, Calls
from ._errors import Refusal, SlurmtopError, SubmissionError
from ._launch import Launch

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
_WORKER = "_worker.py"


def _pickled(value: object) -> bytes:
    try:
        import cloudpickle
    except ImportError:
        raise ImportError("slurmtop.Executor needs cloudpickle: pip install cloudpickle") from None
    pickled: bytes = cloudpickle.dumps(value)
    return pickled


def _write_private(path: Path, content: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


class Executor(concurrent.futures.Executor):
    """Runs each call as a job with these resources. All its calls are one run.

    The jobs outlive the program, and `slurmtop.attach(executor.run)` gets their results later.
    """

    def __init__(
        self, *, max_running: int | None = None, **options: Unpack[_options.Options]
    ) -> None:
        self._settings = dict(_options.settings("Executor", options))
        self._max_running = check.optional(check.whole, "max_running", max_running)
        self._calls: Calls | None = None
        self._count = 0
        self._is_shut = False
        # What `submit` has written, and the following thread is to send.
        self._waiting: list[CallJob] = []
        self._writing = threading.Lock()
        self._sending = threading.RLock()

    @property
    def run(self) -> str | None:
        """The id of its run, once a call has gone in."""
        return self._calls.run if self._calls else None

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """The first call is sent before this returns. Later ones go in together, as arrays."""
        [job] = self._write(fn, [(args, kwargs)], chunksize=1)
        if self.run is None:
            self._send([job])
        else:
            self._waiting.append(job)
            job.calls.follow([job])
        return job.futures[0]

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[T]:
        """Sends all the calls as one array, `chunksize` to a job. A failure cancels no other."""
        if check.whole("chunksize", chunksize) == 0:
            raise ValueError("chunksize must be at least 1")
        deadline = None if timeout is None else time.monotonic() + timeout
        jobs = self._write(fn, [(args, {}) for args in zip(*iterables)], chunksize)
        self._send(jobs)
        futures = [future for job in jobs for future in job.futures]
        return (
            future.result(None if deadline is None else deadline - time.monotonic())
            for future in futures
        )

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_shut = True
        if self._calls is None:
            return
        if cancel_futures:
            self._calls.cancel(self._calls.open_jobs())
        self._send_waiting()
        atexit.unregister(self._send_waiting)
        if wait:
            concurrent.futures.wait([f for job in self._calls.open_jobs() for f in job.futures])

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        """An interrupt leaves the jobs alone, and does not wait for them."""
        is_interrupted = isinstance(error, KeyboardInterrupt)
        self.shutdown(wait=not is_interrupted)
        if is_interrupted and self.run is not None:
            advice = f"slurmtop.attach({self.run!r}) gets their results"
            print(f"slurmtop: the jobs go on, and {advice}", file=sys.stderr)
        return False

    def _write(
        self, function: Callable[..., object], arguments: Sequence[object], chunksize: int
    ) -> list[CallJob]:
        """Saves some calls for their jobs. Nothing is written unless all of them can be pickled."""
        if self._is_shut:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if not callable(function):
            raise check.wrong_type("fn", "a function", function)
        code = _pickled(function)
        each = [_pickled(own) for own in arguments]
        if not each:
            return []
        with self._writing:
            self._settings.setdefault("name", ("name", getattr(function, "__name__", "call")))
            calls = self._calls = self._calls or self._begin()
            first = self._count
            self._count += len(each)
        _write_private(calls.folder / f"{first}.function", code)
        import_path = [os.path.abspath(entry) for entry in sys.path]
        jobs = []
        for start in range(0, len(each), chunksize):
            chunk = each[start : start + chunksize]
            number = first + start
            label = str(number) if len(chunk) == 1 else f"{number}-{number + len(chunk) - 1}"
            payload = pickle.dumps((import_path, f"{first}.function", chunk))
            _write_private(calls.folder / f"{label}.in", payload)
            jobs.append(CallJob(calls, label))
        return jobs

    def _begin(self) -> Calls:
        bridge = _bridge.shared()
        parent = bridge.call("own_folder", folder=os.getcwd())
        atexit.register(self._send_waiting)
        folder = Path(tempfile.mkdtemp(prefix="calls-", dir=parent))
        return Calls(bridge, folder, self._send_waiting)

    def _send_waiting(self) -> None:
        with self._sending:
            jobs = self._waiting[:]
            del self._waiting[: len(jobs)]
            # Their futures have the error.
            with contextlib.suppress(SubmissionError):
                self._send([job for job in jobs if not job.futures[0].cancelled()])

    def _send(self, jobs: Sequence[CallJob]) -> None:
        if not jobs:
            return
        calls = jobs[0].calls
        launch = Launch(calls.bridge)
        with self._sending:
            if calls.run is None:
                # The binary's own copy of the package has no `__file__`, and must still import.
                worker = Path(__file__).with_name(_WORKER)
                program = shlex.join([sys.executable, "-u", str(worker), str(calls.folder)])
                settings = {**self._settings, "commands": ("fn", [program + " {call}"])}
                words = [] if self._max_running is None else [f"--max-running={self._max_running}"]
            else:
                settings = {key: own for key, own in self._settings.items() if key == "force"}
                words = [f"--extend={calls.run}"]
            request = {"words": words, "params": [("call", [job.label for job in jobs])]}
            trouble: BaseException = SubmissionError("the launch was interrupted")
            try:
                launch.send({"line": {"logs": None}}, settings, sweep=request, stoppable=False)
            except SubmissionError as error:
                trouble = error
                raise
            finally:
                calls.run = calls.run or launch.run
                self._note_sent(jobs, launch, trouble)

    @staticmethod
    def _note_sent(jobs: Sequence[CallJob], launch: Launch, trouble: BaseException) -> None:
        calls = jobs[0].calls
        ids = {label: job_id for array in launch.jobs for job_id, label in array["tasks"]}
        for job in jobs:
            if job.label in ids:
                calls.note_id(job, ids[job.label])
            else:
                calls.fail(job, trouble)
        calls.follow([job for job in jobs if not job.futures[0].done()])


def attach(run: str) -> list[CallFuture]:
    """Gives a future for each call of an Executor's run, in order, as its latest retry ends."""
    bridge = _bridge.shared()
    try:
        found = bridge.call("attach", run=check.text("run", run))
    except Refusal as refusal:
        raise (ValueError if refusal.unfit else SlurmtopError)(str(refusal)) from None
    words = shlex.split(found["command"])
    if len(words) != 5 or Path(words[2]).name != _WORKER:
        raise ValueError(f"run {found['run']} was not launched by a slurmtop.Executor")
    folder = Path(words[3])
    if not folder.is_dir():
        raise SlurmtopError(f"the results of run {found['run']} were in {folder}, which is gone")
    # Unpickling runs code.
    if folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o022:
        raise SlurmtopError(f"others can write in {folder}, so its results are not read")
    calls = Calls(bridge, folder, lambda: None)
    calls.run = found["run"]
    jobs = []
    for job_id, label in sorted(found["tasks"], key=lambda task: int(task[1].split("-")[0])):
        job = CallJob(calls, label)
        job.id = job_id
        if job_id is None:
            advice = f"`slurmtop retry {calls.run}` sends it"
            calls.fail(job, SubmissionError(f"call {label} was never submitted; {advice}"))
        jobs.append(job)
    calls.follow([job for job in jobs if job.id is not None])
    return [future for job in jobs for future in job.futures]
