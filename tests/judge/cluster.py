"""A site on a real Slurm of its own: building it, and running commands there."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from lab import PATH, SCRIPT, claim_ports, wait_until
from layout import ACCOUNTS, Site, words

FILTER_MARK = "the filter acted"
FILTER = """\
local function acted(notice)
  slurm.log_info("%s")
  slurm.log_user(notice)
end
function slurm_job_submit(job, partitions, uid)%s
  return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
"""
SETTINGS = {
    "SchedulerParameters": (
        "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1"
    ),
    # The log tells when each scheduler has made a pass. sdiag counts none that had no job to try.
    "SlurmctldDebug": "debug",
    "DebugFlags": "Backfill",
    # Usage and priorities then change only when a job ends, never between an answer and its trial.
    "PriorityCalcPeriod": 60,
    "JobAcctGatherType": "jobacct_gather/none",
    "MinJobAge": 3600,
}
MAIN_PASS = re.compile(r"Running job scheduler for full queue")
BACKFILL_PASS = re.compile(r"backfill: beginning.*(completed testing|no jobs to backfill)", re.S)

Done = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class Job:
    """A job as squeue lists it."""

    state: str
    reason: str
    priority: str

    @property
    def is_held(self) -> bool:
        return self.priority == "0"

    @property
    def waits(self) -> bool:
        return self.state == "PENDING"

    @property
    def runs(self) -> bool:
        return self.state in ("RUNNING", "CONFIGURING")


class Cluster:
    """One site's lab. Its folder, which is also the users' home, has the story of every command."""

    def __init__(self, site: Site, folder: Path) -> None:
        self.site = site
        self.folder = folder
        self.lab = folder / "lab"
        self.conf = self.lab / "slurm.conf"
        self.log = self.lab / "log/slurmctld.log"
        self.port, self.claim = claim_ports()
        self.reserved: list[str] = []
        folder.mkdir()
        shutil.chown(folder, "alice")

    def tell(self, text: str) -> None:
        with (self.folder / "story.txt").open("a") as story:
            print(text.rstrip(), file=story)

    def run(self, user: str, *command: str | Path, quiet: bool = False) -> Done:
        environment = {"PATH": PATH, "SLURM_CONF": str(self.conf), "HOME": str(self.folder)}
        environment |= {"USER": user, "LAB_DIR": str(self.lab), "LAB_PORT": str(self.port)}
        account = pwd.getpwnam(user)
        # In a session of its own, a command is spared the Ctrl-C that asks the test to stop.
        done = subprocess.run(
            command,
            env=environment,
            cwd=self.folder,
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=[],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=300,
        )
        if not quiet:
            line = shlex.join(map(str, command))
            self.tell(f"{time.strftime('%T')} {user}$ {line}\n{done.stdout}{done.stderr}")
        return done

    def admin(self, *command: str | Path, quiet: bool = False) -> str:
        done = self.run("root", *command, quiet=quiet)
        if done.returncode != 0:
            raise RuntimeError(f"{command} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def up(self) -> None:
        self.admin(SCRIPT, "up", "bare")
        # Accounting learns of the GPUs from the controller, which needs each partition's QoS.
        wait_until("accounting to know GPUs", lambda: "h100" in self.sacctmgr("show", "tres"))
        self.admin(SCRIPT, "stop", "slurmctld")
        self.add_accounts()
        self.write_config()
        self.admin(SCRIPT, "start", "slurmctld")
        for node in self.site.nodes_in(None):
            self.admin("slurmd", "-N", node, quiet=True)
        for _ in self.site.nodes_in("FUTURE"):
            self.admin("slurmd", "-F")
        expected = {*self.site.nodes_in(None), *self.site.nodes_in("FUTURE")}
        wait_until("the nodes to report", lambda: expected <= self.idle_nodes())

    def down(self) -> None:
        for kept in (self.conf, self.log):
            if kept.exists():
                shutil.copy(kept, self.folder)
        self.admin(SCRIPT, "down")
        self.claim.close()

    def idle_nodes(self) -> set[str]:
        rows = self.admin("sinfo", "-hNo", "%N %T", quiet=True).splitlines()
        return {row.split()[0] for row in rows if row.split()[1] == "idle"}

    def sacctmgr(self, *command: str) -> str:
        return self.admin("sacctmgr", "-i", *command)

    def add_accounts(self) -> None:
        site = self.site
        if added := [name for name in site.qos if name != "normal"]:
            self.sacctmgr("add", "qos", ",".join(added))
        for name, settings in site.qos.items():
            if settings:
                self.sacctmgr("modify", "qos", name, "set", *words(settings))
        usable = ",".join(name for name in site.qos if not name.startswith("part_"))
        self.sacctmgr("modify", "cluster", "lab", "set", f"qos={usable}", "defaultqos=normal")
        for name, parent in ACCOUNTS.items():
            self.sacctmgr("add", "account", name, f"parent={parent}", *words(site.accounts[name]))
        # A user's first account becomes the default.
        for each, settings in site.associations.items():
            place = [f"account={each.account}"]
            if each.partition:
                place.append(f"partition={each.partition}")
            self.sacctmgr("add", "user", each.user, *place, *words(settings))

    def write_config(self) -> None:
        site = self.site
        settings = SETTINGS | site.settings | {"PrivateData": ",".join(site.private)}
        if site.filter:
            settings["JobSubmitPlugins"] = "lua"
            (self.lab / "job_submit.lua").write_text(FILTER % (FILTER_MARK, site.filter))
        lines = self.conf.read_text().splitlines()
        replaced = {"NodeName", "PartitionName", *settings}
        lines = [line for line in lines if line.split("=")[0] not in replaced]
        lines += [line for line in words(settings) if not line.endswith("=")]
        nodes = [(kind, name) for kind in site.kinds for name in kind.names]
        lines += [kind.line(name, self.port + 11 + at) for at, (kind, name) in enumerate(nodes)]
        lines += [partition.line() for partition in site.partitions]
        self.conf.write_text("\n".join(lines) + "\n")
        with (self.lab / "gres.conf").open("w") as gres:
            for kind, name in nodes:
                if kind.gpus:
                    files = f"{self.lab}/dev/gpu[0-{kind.gpus - 1}]"
                    print(f"NodeName={name} Name=gpu Type={kind.prefix} File={files}", file=gres)
        for saved in (self.lab / "state").glob("node_state*"):
            saved.unlink()
        if private := [kind for kind in site.private if kind != "cloud"]:
            with (self.lab / "slurmdbd.conf").open("a") as conf:
                print(f"PrivateData={','.join(private)}", file=conf)
            self.admin(SCRIPT, "stop", "slurmdbd")
            self.admin(SCRIPT, "start", "slurmdbd")

    def reserve(self, name: str, **changes: str) -> None:
        settings = self.site.reservations[name] | changes
        settings["Flags"] = f"IGNORE_JOBS,{settings.get('Flags', '')}".rstrip(",")
        self.admin("scontrol", "create", "reservation", f"ReservationName={name}", *words(settings))
        self.reserved.append(name)

    def unreserve(self, name: str) -> None:
        self.admin("scontrol", "delete", f"ReservationName={name}")
        self.reserved.remove(name)

    def change_drained(self, *settings: str) -> None:
        if nodes := ",".join(self.site.drained):
            self.admin("scontrol", "update", f"NodeName={nodes}", *settings)

    def queue(self) -> dict[str, Job]:
        """Lists every job since the start, ended ones too."""
        rows = self.admin("squeue", "-h", "--states=all", "-o", "%i|%T|%r|%Q", quiet=True)
        return {id: Job(*rest) for id, *rest in (row.split("|") for row in rows.splitlines())}

    def log_mark(self) -> int:
        return os.path.getsize(self.log)

    def log_since(self, mark: int) -> str:
        with self.log.open("rb") as log:
            log.seek(mark)
            return log.read().decode(errors="replace")

    def await_passes(self, unless: str | None = None) -> None:
        """Waits for a whole new pass of each scheduler, or for a line of the log."""
        mark = self.log_mark()
        for tick in range(1, 1200):
            logged = self.log_since(mark)
            if MAIN_PASS.search(logged) and BACKFILL_PASS.search(logged):
                return
            if unless and re.search(unless, logged):
                return
            # Backfill rests until something changes.
            if tick % 15 == 0:
                self.admin("scontrol", "update", "PartitionName=cpu", "State=UP", quiet=True)
            time.sleep(0.1)
        raise TimeoutError("the schedulers made no pass in two minutes")

    def settle(self, job: str | None = None) -> dict[str, Job]:
        """Waits until that job has started, or a pass of both schedulers has changed nothing."""
        before = None
        for _ in range(120):
            jobs = self.queue()
            if job and not jobs[job].waits:
                return jobs
            states = {id: each.state for id, each in jobs.items()}
            if "COMPLETING" in states.values():
                before = None
                time.sleep(0.3)
            elif states == before:
                return jobs
            else:
                before = states
                self.await_passes(unless=job and rf"(Allocate|Started) JobId={job}\b")
        raise TimeoutError(f"the cluster did not come to rest: {jobs}")
