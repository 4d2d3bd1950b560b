"""Shares the sites out among the labs, and adds up what they found."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import Cluster
from findings import Answer, Doubt, Finding, Wrong
from hearing import (
    CASES,
    CASES_FIXED,
    CHECKED_ANSWERS,
    EXCUSED,
    FIXES,
    FIXES_STARTED,
    OPEN_ANSWERS,
    Hearing,
)
from lab import SCRIPT
from layout import Release, Site
from rules import site_of
from scenes import scene_of

# Each is a count, a part of it, and the least share that passes.
TARGETS = [
    (OPEN_ANSWERS, CHECKED_ANSWERS, 0.9),
    (CASES, CASES_FIXED, 0.8),
    (FIXES, FIXES_STARTED, 0.95),
]


def slurm_release() -> Release:
    text = subprocess.check_output(["/usr/sbin/slurmd", "-V"], text=True)
    year, month = re.findall(r"\d+", text)[:2]
    return int(year), int(month)


class Docket:
    """The counts so far, and the folder with a copy of slurmtop that alice can reach."""

    def __init__(self, binary: Path, draw: Callable[[int, Release], Site]) -> None:
        self.draw = draw
        self.folder = Path(tempfile.mkdtemp(prefix="slurmtop-judge-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.binary = Path(shutil.copy(binary, self.folder / "slurmtop"))
        self.release = slurm_release()
        self.tally: Counter[str] = Counter()
        self.kinds: Counter[Wrong | Doubt] = Counter()
        self.failed: list[int] = []
        self.lock = threading.Lock()

    def open(self, seed: int) -> Hearing:
        with self.lock:
            cluster = Cluster(self.draw(seed, self.release), self.folder / f"site-{seed}")
        return Hearing(cluster, self.binary)

    def hear(self, seed: int) -> None:
        hearing = self.open(seed)
        try:
            hearing.hear()
        except Exception:
            answer = Answer(hearing.label, "", "")
            hearing.findings.append(Finding(Wrong.UNTRIED, answer, traceback.format_exc()))
        finally:
            hearing.cluster.down()
        with self.lock:
            self.record(hearing)

    def record(self, hearing: Hearing) -> None:
        site, cluster = hearing.site, hearing.cluster
        self.tally.update(hearing.tally)
        self.tally["sites"] += 1
        self.kinds.update(finding.kind for finding in hearing.findings)
        for finding in hearing.findings:
            title = f"seed {site.seed}, {finding.answer.label}: {finding.kind.value}"
            lines = [*finding.lines(), f"rules: {' '.join(site.rules)}", f"kept:  {cluster.folder}"]
            block = "\n  ".join([title, *lines]) + "\n"
            if isinstance(finding.kind, Wrong):
                print(block, flush=True)
            else:
                with (self.folder / "counted-apart.txt").open("a") as doubts:
                    print(block, file=doubts)
        if any(isinstance(finding.kind, Wrong) for finding in hearing.findings):
            self.failed.append(site.seed)
        if not hearing.findings:
            shutil.rmtree(cluster.folder)

    def summarise(self, seconds: float) -> bool:
        """Prints the totals, and says whether the run passed."""
        tally = self.tally
        year, month = self.release
        sites, requests = tally.pop("sites", 0), tally.pop("requests", 0)
        requests += tally[CASES]
        print(
            f"{requests} requests on {sites} sites, on Slurm {year}.{month:02}, in {seconds:.0f} s"
        )
        shares = [
            (whole, tally.pop(whole, 0), part, tally.pop(part, 0), least)
            for whole, part, least in TARGETS
        ]
        for name in sorted(tally):
            print(f"{tally[name]:6}  {name}")
        excused = sum(count for name, count in tally.items() if name.startswith(EXCUSED))
        print(f"{excused:6}  wrong answers excused in all")
        for title, kinds in (("Counted apart:", list(Doubt)), ("Failures:", list(Wrong))):
            print(title)
            for kind in kinds:
                print(f"{self.kinds[kind]:6}  {kind.value}")
        is_enough = True
        for whole, total, part, count, least in shares:
            if total:
                is_short = count < least * total
                is_enough &= not is_short
                verdict = f": FAILED, under {least:.0%}" if is_short else ""
                print(f"{total} {whole}; {part}: {count} ({count / total:.1%}){verdict}")
        if self.failed:
            print("Seeds that failed:", *sorted(self.failed))
        if self.kinds:
            print(f"The stories, and what was counted apart, are in {self.folder}")
        return is_enough and not self.failed

    def keep(self, seed: int) -> None:
        hearing = self.open(seed)
        cluster = hearing.cluster
        try:
            hearing.set_up()
        except BaseException:
            cluster.down()
            raise
        print(*hearing.site.rules, sep="\n")
        print(f"\nexport SLURM_CONF={cluster.conf}; cd {cluster.folder}")
        print(f"runuser -u alice -- {self.binary} free")
        print(f"LAB_DIR={cluster.lab} {SCRIPT} down; rm -r {self.folder}    # when you have done")


def main(usage: str, args: list[str]) -> int:
    draw = site_of
    if args[:1] == ["fixes"]:
        draw, args = scene_of, args[1:]
    is_kept = args[:1] == ["keep"] and len(args) == 2
    numbers = args[1:] if is_kept else args
    if len(numbers) > 2 or not all(arg.isdecimal() for arg in numbers) or os.geteuid() != 0:
        print(usage, file=sys.stderr)
        return 2
    binary = Path(os.environ.get("JUDGE_BINARY", SCRIPT.parents[2] / "target/debug/slurmtop"))
    if not binary.is_file():
        print(f"judge: there is no {binary}; run cargo build first", file=sys.stderr)
        return 2

    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    subprocess.run([SCRIPT, "install"], check=True)
    docket = Docket(binary, draw)
    if is_kept:
        docket.keep(int(numbers[0]))
        return 0
    sites = int(numbers[0]) if numbers else 40
    first = int(numbers[1]) if numbers[1:] else 0
    began = time.monotonic()
    is_whole = True
    with ThreadPoolExecutor(int(os.environ.get("JUDGE_LABS", 14))) as pool:
        try:
            list(pool.map(docket.hear, range(first, first + sites)))
        except KeyboardInterrupt:
            print("judge: stopping once the sites in play are over", file=sys.stderr)
            is_whole = False
            pool.shutdown(cancel_futures=True)
    has_passed = docket.summarise(time.monotonic() - began)
    docket.binary.unlink()
    if not docket.kinds:
        shutil.rmtree(docket.folder)
    return 0 if has_passed and is_whole else 1
