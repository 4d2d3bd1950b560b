"""Shares the rounds out among the labs, and adds up what they found."""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import Lab
from play import Round
from scenario import Accounting, Scenario
from verdict import FAULTS, NOTES, Finding

HERE = Path(__file__).resolve().parent
UNPLAYED = "rounds that could not be played"


class Torture:
    """The rounds that are left, and the counts so far."""

    def __init__(self, folder: Path, scenarios: list[Scenario]) -> None:
        self.folder = folder
        # A lab is built anew when it gains or loses its accounting, so like follows like.
        self.left = sorted(scenarios, key=lambda each: each.accounting is Accounting.ABSENT)
        self.counts: Counter[str] = Counter()
        self.failed: list[int] = []
        self.lock = threading.Lock()

    def take(self) -> Scenario | None:
        with self.lock:
            return self.left.pop(0) if self.left else None

    def work(self, number: int) -> None:
        lab = Lab(self.folder / f"lab-{number}")
        try:
            while scenario := self.take():
                self.play(lab, scenario)
        finally:
            lab.down()

    def play(self, lab: Lab, scenario: Scenario) -> None:
        began = time.monotonic()
        game = Round(lab, scenario, self.folder)
        try:
            findings = game.play()
        except Exception:
            findings = [Finding(UNPLAYED, traceback.format_exc())]
            lab.down()
        faults = [finding for finding in findings if finding.kind not in NOTES]
        with self.lock:
            self.counts.update(game.tally)
            self.counts.update(finding.kind for finding in findings)
            outcome = "FAILED" if faults else "ok"
            print(
                f"seed {scenario.seed}: {outcome} in {time.monotonic() - began:.0f} s: {scenario}"
            )
            for fault in faults:
                print(f"  {fault.kind}: {fault.detail}")
            sys.stdout.flush()
            if faults:
                self.failed.append(scenario.seed)
        if not faults:
            shutil.rmtree(game.home, ignore_errors=True)

    def summarise(self, rounds: int, seconds: float) -> None:
        print(f"\n{rounds} rounds in {seconds:.0f} s")
        verdicts = [*NOTES, *FAULTS, UNPLAYED]
        for kind in [*sorted(self.counts.keys() - verdicts), *verdicts]:
            print(f"{self.counts[kind]:6}  {kind}")
        if self.failed:
            print("Seeds that failed:", *sorted(self.failed))
            print(f"Each has a story.txt in {self.folder}/round-SEED")


def install(binary: Path) -> Path:
    """Makes a folder with all that the lab's users run, since they may not reach the checkout."""
    folder = Path(tempfile.mkdtemp(prefix="slurmtop-torture-", dir="/tmp"))
    folder.chmod(0o755)
    (folder / "bin").mkdir()
    shutil.copy(binary, folder / "bin/slurmtop")
    shutil.copy(HERE / "work", folder / "bin/work")
    shutil.copy(HERE / "sbatch.py", folder / "bin/sbatch")
    return folder


def main(usage: str, args: list[str]) -> int:
    if len(args) > 2 or not all(arg.isdecimal() for arg in args) or os.geteuid() != 0:
        print(usage, file=sys.stderr)
        return 2
    rounds = int(args[0]) if args else 200
    seed = int(args[1]) if args[1:] else 0
    binary = Path(os.environ.get("TORTURE_BINARY", HERE.parents[1] / "target/debug/slurmtop"))
    if not binary.is_file():
        print(f"torture: there is no {binary}; run cargo build first", file=sys.stderr)
        return 2
    labs = int(os.environ.get("TORTURE_LABS", 10))

    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    torture = Torture(install(binary), [Scenario.of(seed + index) for index in range(rounds)])
    with ThreadPoolExecutor(labs) as pool:
        try:
            list(pool.map(torture.work, range(min(labs, rounds))))
        except KeyboardInterrupt:
            print("torture: stopping once the rounds in play are over", file=sys.stderr)
            with torture.lock:
                rounds -= len(torture.left)
                torture.left.clear()
    torture.summarise(rounds, time.monotonic() - began)
    shutil.rmtree(torture.folder / "bin" if torture.failed else torture.folder)
    return 1 if torture.failed else 0
