"""Answers the stand-in for sbatch, and brings about the fault that is due at each call."""

import json
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import TextIO

from scenario import Call, Fault

ERRORS = [
    "Connection reset by peer",
    "Connection reset by peer",
    "Socket timed out on send/recv operation",
    "Zero Bytes were transmitted or received",
]


class Saboteur:
    """Attends one run of slurmtop, and any sbatch that outlives it."""

    def __init__(
        self,
        call: Call,
        path: Path,
        random: Random,
        submit: Callable[[list[str]], int],
        hear: Callable[[int, str], None],
        crash: Callable[[], None],
    ) -> None:
        self.faults = list(call.faults)
        self.random = random
        self.submit = submit
        self.hear = hear
        self.crash = crash
        self.tally: Counter[str] = Counter()
        self.is_busy = False
        self.error: Exception | None = None
        self.listener = socket.create_server(str(path), family=socket.AF_UNIX)
        path.chmod(0o666)

    def attend(self, slurmtop: subprocess.Popen[str]) -> None:
        self.slurmtop = slurmtop
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def leave(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()
        if self.error:
            raise self.error

    def kill(self) -> None:
        if self.slurmtop.poll() is None:
            self.slurmtop.kill()
            self.tally["kills of slurmtop"] += 1

    def serve(self) -> None:
        while True:
            try:
                connection, _ = self.listener.accept()
            except OSError:
                return
            self.is_busy = True
            try:
                with connection, connection.makefile("rw") as stand_in:
                    self.answer(stand_in)
            except Exception as error:
                self.error = error
            self.is_busy = False

    def answer(self, stand_in: TextIO) -> None:
        def send(message: object) -> None:
            print(json.dumps(message), file=stand_in, flush=True)

        number = self.submit(json.loads(stand_in.readline()))
        fault = self.faults.pop(0) if self.faults else Fault.NONE
        words = f"sbatch: error: Batch job submission failed: {self.random.choice(ERRORS)}\n"
        error = {"stdout": "", "stderr": words, "status": 1}
        if fault in (Fault.ERROR_BEFORE, Fault.ERROR_AFTER):
            self.tally["broken replies of sbatch"] += 1
        if fault in (Fault.KILL_BEFORE, Fault.KILL_DURING):
            self.kill()
        if fault in (Fault.KILL_BEFORE, Fault.ERROR_BEFORE):
            self.hear(number, f"no job; {fault.name}")
            send(error)
            return
        if fault is Fault.KILL_DURING:
            time.sleep(self.random.uniform(0, 3))

        send({"submission": number})
        reply = json.loads(stand_in.readline())
        self.hear(number, f"{(reply['stdout'] + reply['stderr']).strip()}; {fault.name}")
        if fault in (Fault.KILL_AFTER, Fault.CRASH_AND_KILL):
            self.kill()
        if fault in (Fault.CRASH_AFTER, Fault.CRASH_AND_KILL):
            self.crash()
        send(error if fault is Fault.ERROR_AFTER else reply)
