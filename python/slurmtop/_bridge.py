"""The one long-lived child that submits and follows jobs for this process. `src/bridge` is its
other end."""

from __future__ import annotations

import base64
import contextlib
import itertools
import json
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ._binary import command, messages
from ._errors import Refusal, SlurmtopError

# These decide which cluster the child speaks to and where it keeps runs, and it reads them once.
_DEFINING = ("SLURM_CONF", "SLURM_CLUSTERS", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


class Bridge:
    """The child, and the requests that await its replies. Any thread may call it."""

    def __init__(self) -> None:
        # A session of its own keeps Ctrl-C and a notebook's interrupt away from it.
        self._child = subprocess.Popen(
            [*command(), "python-bridge"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._ended: str | None = None
        greeting: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._open: dict[int, Callable[[dict[str, Any]], object]] = {0: greeting.put}
        threading.Thread(target=self._read, name="slurmtop", daemon=True).start()
        if "error" in greeting.get():
            raise SlurmtopError(self._ended)

    @property
    def alive(self) -> bool:
        """A forked process has the pipes, but not the thread that reads them."""
        return self._ended is None and self._owner == os.getpid()

    def _read(self) -> None:
        assert self._child.stdout is not None
        said = ""
        with self._child.stdout as lines:
            for line in lines:
                try:
                    reply = json.loads(line)
                except ValueError:
                    said += line.decode(errors="replace")
                    continue
                if (deliver := self._open.get(reply["id"])) is not None:
                    deliver(reply)
        status = self._child.wait()
        self._ended = "; ".join(messages(said)) or f"slurmtop's child ended with status {status}"
        for deliver in list(self._open.values()):
            deliver({"error": {"message": self._ended}})

    def _write(self, line: bytes) -> None:
        assert self._child.stdin is not None
        # The reading thread reports a child that has gone.
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(line + b"\n")
            self._child.stdin.flush()

    @contextlib.contextmanager
    def _request(
        self,
        deliver: Callable[[dict[str, Any]], object],
        fields: dict[str, object],
        *,
        stoppable: bool,
    ) -> Iterator[None]:
        number = next(self._numbers)
        line = json.dumps({"id": number, **fields}, ensure_ascii=False, allow_nan=False).encode()
        self._open[number] = deliver
        try:
            if not self.alive:
                raise Refusal(self._ended or "a forked process cannot use its parent's jobs")
            self._write(line)
            yield
        except BaseException:
            if stoppable and self.alive:
                self._write(json.dumps({"id": number, "operation": "stop"}).encode())
            raise
        finally:
            del self._open[number]

    def call(
        self,
        operation: str,
        on_event: Callable[[Any], object] = lambda event: None,
        *,
        stoppable: bool = True,
        **fields: object,
    ) -> Any:
        """Returns the result. If this is interrupted, the child drops the request, unless it is
        not `stoppable`."""
        replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        with self._request(replies.put, {"operation": operation, **fields}, stoppable=stoppable):
            while "event" in (reply := replies.get()):
                on_event(reply["event"])
        return _result(reply)

    async def call_async(
        self,
        operation: str,
        on_event: Callable[[Any], object] = lambda event: None,
        **fields: object,
    ) -> Any:
        """Returns the result without starting a thread. Python forbids that while it exits, which
        is when Dask closes its clusters."""
        import asyncio  # Only Dask gets here, and others need not wait for the import.

        loop = asyncio.get_running_loop()
        replies: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

        def deliver(reply: dict[str, Any]) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has been closed.
                loop.call_soon_threadsafe(replies.put_nowait, reply)

        with self._request(deliver, {"operation": operation, **fields}, stoppable=False):
            while "event" in (reply := await replies.get()):
                on_event(reply["event"])
        return _result(reply)


def _result(reply: dict[str, Any]) -> Any:
    if "error" in reply:
        raise Refusal(**reply["error"])
    return reply["result"]


_bridges: dict[tuple[str | None, ...], Bridge] = {}
_starting = threading.Lock()


def shared() -> Bridge:
    """The bridge for the present cluster and home folder, started if need be."""
    key = tuple(os.environ.get(name) for name in _DEFINING)
    with _starting:
        if key not in _bridges or not _bridges[key].alive:
            _bridges[key] = Bridge()
        return _bridges[key]


def caller() -> dict[str, str]:
    """This process's folder and environment as they are now, for the jobs to inherit."""
    entries = b"".join(name + b"=" + value + b"\0" for name, value in os.environb.items())
    return {"folder": os.getcwd(), "environment": base64.b64encode(entries).decode()}
