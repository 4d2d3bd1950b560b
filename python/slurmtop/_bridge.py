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
from collections.abc import Callable
from typing import Any

from ._binary import locate, messages
from ._errors import SlurmtopError

# These decide which cluster the child speaks to and where it keeps runs, and it reads them once.
_DEFINING = ("SLURM_CONF", "SLURM_CLUSTERS", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


class Refusal(SlurmtopError):
    """The child's answer to one request. `unfit` blames the request, and `key` one setting."""

    def __init__(self, message: str, unfit: bool = False, key: str | None = None) -> None:
        super().__init__(message)
        self.unfit = unfit
        self.key = key


class Bridge:
    def __init__(self) -> None:
        # A session of its own keeps Ctrl-C and a notebook's interrupt away from it.
        self._child = subprocess.Popen(
            [locate(), "python-bridge"],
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
        self._open = {0: greeting}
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
                if (replies := self._open.get(reply["id"])) is not None:
                    replies.put(reply)
        status = self._child.wait()
        self._ended = "; ".join(messages(said)) or f"slurmtop's child ended with status {status}"
        for replies in list(self._open.values()):
            replies.put({"error": {"message": self._ended}})

    def _write(self, line: bytes) -> None:
        assert self._child.stdin is not None
        # The reading thread reports a child that has gone.
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(line + b"\n")
            self._child.stdin.flush()

    def call(
        self,
        operation: str,
        on_event: Callable[[Any], object] | None = None,
        *,
        stoppable: bool = True,
        **fields: object,
    ) -> Any:
        """Returns the result. If this is interrupted, the child drops the request, unless it is
        not `stoppable`."""
        number = next(self._numbers)
        request = {"id": number, "operation": operation, **fields}
        line = json.dumps(request, ensure_ascii=False, allow_nan=False).encode()
        replies = self._open[number] = queue.SimpleQueue()
        try:
            if not self.alive:
                raise Refusal(self._ended or "a forked process cannot use its parent's jobs")
            self._write(line)
            while "event" in (reply := replies.get()):
                if on_event is not None:
                    on_event(reply["event"])
        except BaseException:
            if stoppable and self.alive:
                self._write(json.dumps({"id": number, "operation": "stop"}).encode())
            raise
        finally:
            del self._open[number]
        if "error" in reply:
            raise Refusal(**reply["error"])
        return reply["result"]


_bridges: dict[tuple[str | None, ...], Bridge] = {}
_starting = threading.Lock()


def shared() -> Bridge:
    key = tuple(os.environ.get(name) for name in _DEFINING)
    with _starting:
        if key not in _bridges or not _bridges[key].alive:
            _bridges[key] = Bridge()
        return _bridges[key]


def caller() -> dict[str, str]:
    """This process's folder and environment as they are now, for the jobs to inherit."""
    entries = b"".join(name + b"=" + value + b"\0" for name, value in os.environb.items())
    return {"folder": os.getcwd(), "environment": base64.b64encode(entries).decode()}
