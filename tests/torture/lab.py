"""One tiny Slurm, and the administrator's part on it."""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scenario import Accounting, Scenario

SCRIPT = Path(__file__).resolve().parents[1] / "lab/slurm-lab"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
NO_ACCOUNTING = (
    "AccountingStorageType= AccountingStorageEnforce= AccountingStorageTRES= "
    "AccountingStoreFlags= PriorityType=priority/basic"
)
FILTER = """\
function slurm_job_submit(job, partitions, uid)
  local switch = io.open("%s")
  if switch then
    switch:close()
    job.comment = "site"
  end
  return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
"""


@dataclass(frozen=True)
class Queued:
    """A job that the controller knows."""

    id: str
    state: str
    time_limit: str
    reason: str


def wait_until(what: str, is_met: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not is_met():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.4)


def claim_ports() -> tuple[int, socket.socket]:
    """Finds 30 free ports in a row. Holding the last, as the live tests do, keeps others away."""
    for first in range(20_000, 32_000, 30):
        try:
            claim = socket.create_server(("127.0.0.1", first + 29))
        except OSError:
            continue
        try:
            for port in range(first, first + 29):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
            continue
        return first, claim
    raise OSError("no ports are free")


class Lab:
    """A Slurm in one folder, which plays round after round."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.conf = folder / "slurm.conf"
        self.controller_log = folder / "log/slurmctld.log"
        # Slurm's own list of how each job ended.
        self.completions = folder / "log/completions"
        self.port, self.claim = claim_ports()
        # None while there is no lab.
        self.accounting: Accounting | None = None

    def admin(self, *words: str | Path, settings: str = "", check: bool = True) -> str:
        environment = {
            **os.environ,
            "PATH": PATH,
            "SLURM_CONF": str(self.conf),
            "LAB_DIR": str(self.folder),
            "LAB_PORT": str(self.port),
            "LAB_SETTINGS": settings,
        }
        # In a session of its own, a command is spared the Ctrl-C that asks the test to stop.
        done = subprocess.run(
            words, env=environment, capture_output=True, text=True, start_new_session=True
        )
        if check and done.returncode != 0:
            raise RuntimeError(f"{words} failed: {done.stderr}")
        return done.stdout

    def control(self, *words: str | Path) -> None:
        self.admin(SCRIPT, *words)

    def up(self, accounting: Accounting) -> None:
        # The short times only spare the waits after a crash.
        settings = (
            f"JobCompType=jobcomp/filetxt JobCompLoc={self.completions} BatchStartTimeout=5 "
            f"AuthInfo=socket={self.folder}/munge/socket,cred_expire=10"
        )
        if accounting is Accounting.ABSENT:
            settings += " " + NO_ACCOUNTING
        self.admin(SCRIPT, "up", "tiny", settings=settings)
        self.accounting = accounting
        if accounting is not Accounting.ABSENT:
            self.accounting = Accounting.UP
            # Slurm would otherwise save the other user's jobs from a wrong cancel.
            self.admin("sacctmgr", "-i", "modify", "user", "alice", "set", "adminlevel=operator")
        source = self.folder / "filter.lua"
        source.write_text(FILTER % (self.folder / "replace-comments"))
        self.control("filter", source)

    def down(self) -> None:
        self.control("down")
        self.accounting = None

    def prepare(self, scenario: Scenario) -> None:
        """Makes it the scenario's site, with ids that begin anew. Accounting keeps its past."""
        if (self.accounting is Accounting.ABSENT) != (scenario.accounting is Accounting.ABSENT):
            self.down()
        if self.accounting is None:
            self.up(scenario.accounting)
        switch = self.folder / "replace-comments"
        switch.unlink(missing_ok=True)
        if scenario.replaces_comments:
            switch.touch()
        if self.accounting is Accounting.DOWN:
            self.switch_accounting()
        self.control("set", f"MinJobAge={2 if scenario.forgets_soon else 300}")
        self.control("forget")
        wait_until("the nodes to report", self.has_all_nodes)
        if scenario.accounting is Accounting.DOWN:
            self.switch_accounting()
        self.controller_log.write_text("")
        self.completions.write_text("")

    def switch_accounting(self) -> None:
        is_up = self.accounting is Accounting.UP
        self.control("stop" if is_up else "start", "slurmdbd")
        self.accounting = Accounting.DOWN if is_up else Accounting.UP

    def queue(self, states: str = "PD,R,CG,CF,RQ,RH") -> list[Queued]:
        rows = self.admin("squeue", "-h", f"--states={states}", "-o", "%F|%T|%l|%r").splitlines()
        return [Queued(*row.split("|")) for row in rows]

    def nudge(self) -> None:
        """Has the nodes report, which is when Slurm finds the jobs that ended during a crash."""
        self.admin("scontrol", "reconfigure")
        self.resume_nodes()
        for job in self.queue("PD"):
            if "launch failed" in job.reason:
                self.admin("scontrol", "release", job.id, check=False)

    def resume_nodes(self) -> None:
        """Slurm drains a node that is sent a job with the id of one that it still has."""
        for node in self.admin("sinfo", "-hN", "--states=drain,down", "-o", "%N").split():
            self.admin("scontrol", "update", f"nodename={node}", "state=resume", check=False)

    def has_all_nodes(self) -> bool:
        self.resume_nodes()
        return set(self.admin("sinfo", "-ho", "%T").split()) <= {"idle", "mixed", "allocated"}

    def empty(self) -> None:
        def is_empty() -> bool:
            ids = {job.id for job in self.queue()}
            if ids:
                self.admin("scancel", *ids, check=False)
            return not ids

        wait_until("an empty queue", is_empty)
