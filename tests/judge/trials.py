"""Submits jobs with plain sbatch and sees what Slurm does, keeping the other jobs as they were."""

import re
from dataclasses import dataclass, field
from enum import Enum

from cluster import FILTER_MARK, Cluster, Job

UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
SLEEP = "--wrap=exec sleep 3600"


class Fate(Enum):
    """What Slurm did with a job."""

    STARTED = "started"
    WAITED = "waited"
    REFUSED = "refused"


@dataclass(frozen=True)
class Submission:
    """A call of sbatch, and the time limit that an administrator then gives the job, if any."""

    user: str
    arguments: tuple[str, ...]
    reservation: str | None = None
    raised_limit: int | None = None


@dataclass
class Trial:
    """What came of a submission."""

    fate: Fate
    # Slurm's reason, its refusal, or the job's nodes and resources.
    detail: str
    job: str | None = None
    allocation: dict[str, int] = field(default_factory=dict)
    is_filtered: bool = False
    has_preempted: bool = False

    def __str__(self) -> str:
        job = f"job {self.job} " if self.job else ""
        preempted = " by pre-empting" if self.has_preempted else ""
        filtered = ", after the filter acted" if self.is_filtered else ""
        return f"{job}{self.fate.value}{preempted}{filtered}: {self.detail}"


def allocation_of(resources: str) -> dict[str, int]:
    """Reads a job's TRES under the names of slurmtop's JSON. Slurm may give no memory."""
    amounts = dict(each.split("=") for each in resources.split(","))
    allocation = {"nodes": int(amounts["node"]), "cpus": int(amounts["cpu"])}
    allocation["gpus"] = int(amounts.get("gres/gpu", 0))
    if memory := amounts.get("mem"):
        allocation["memory_bytes"] = int(float(memory[:-1]) * UNITS[memory[-1]])
    return allocation


class Bench:
    """A cluster with its standing jobs, on which one more job at a time is tried."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.standing: dict[str, Submission] = {}
        # The queue when the cluster was last at rest.
        self.rest: dict[str, Job] = {}

    def submit(self, submission: Submission) -> Trial:
        """Submits the job, and does not wait for the schedulers."""
        cluster = self.cluster
        mark = cluster.log_mark()
        options = ["--parsable", "--output=/dev/null", "--error=/dev/null"]
        # The job must not start before its limit has been raised.
        if submission.raised_limit:
            options.append("--hold")
        done = cluster.run(submission.user, "sbatch", *options, *submission.arguments)
        is_filtered = FILTER_MARK in cluster.log_since(mark)
        if done.returncode != 0:
            refusal = " ".join(done.stderr.replace("sbatch: error: ", "").split())
            if re.search("timed out|Unable to contact", refusal):
                raise TimeoutError(refusal)
            return Trial(Fate.REFUSED, refusal, is_filtered=is_filtered)
        job = done.stdout.strip()
        if submission.raised_limit:
            cluster.admin(
                "scontrol", "update", f"JobId={job}", f"TimeLimit={submission.raised_limit}"
            )
            cluster.admin("scontrol", "release", job)
        return Trial(Fate.WAITED, "", job, is_filtered=is_filtered)

    def attempt(self, submission: Submission) -> Trial:
        """Submits the job and sees whether it starts at once. It stays until `clear`."""
        trial = self.submit(submission)
        if trial.job:
            jobs = self.cluster.settle(trial.job)
            self.observe(trial, trial.job, jobs)
        self.cluster.tell(f"=> {trial}")
        return trial

    def try_alone(self, submission: Submission) -> Trial:
        """Makes an attempt and cancels its job, without restoring the standing jobs."""
        trial = self.attempt(submission)
        if trial.job:
            self.cluster.admin("scancel", "--quiet", trial.job)
        return trial

    def observe(self, trial: Trial, job: str, jobs: dict[str, Job]) -> None:
        trial.detail = jobs[job].reason
        if jobs[job].waits:
            return
        record = self.cluster.admin("scontrol", "-o", "show", "job", job)
        nodes = re.search(r" NodeList=(\w\S*)", record)
        resources = re.search(r" (?:Alloc)?TRES=(cpu\S+)", record)
        if not nodes or not resources:
            trial.fate = Fate.REFUSED
            trial.detail = f"{jobs[job].state} without starting, for {jobs[job].reason}"
            return
        trial.fate = Fate.STARTED
        trial.detail = f"{nodes[1]} {resources[1]}"
        trial.allocation = allocation_of(resources[1])
        trial.has_preempted = any(self.rest[id].runs and not jobs[id].runs for id in self.standing)

    def add(self, submissions: list[Submission]) -> None:
        for submission in submissions:
            if job := self.submit(submission).job:
                self.standing[job] = submission
        self.rest = self.cluster.settle()

    def remove(self, ids: list[str]) -> list[Submission]:
        if ids:
            self.cluster.admin("scancel", "--quiet", *ids)
        return [self.standing.pop(id) for id in ids]

    def fill(self, running: list[Submission], waiting: list[Submission]) -> None:
        """Gives an empty cluster its jobs, its reservations and its drained nodes."""
        cluster, site = self.cluster, self.cluster.site
        # Slurm reserves whole nodes over the jobs on them, but only cores that are free.
        of_cores = [name for name, each in site.reservations.items() if "CoreCnt" in each]
        for name in of_cores:
            cluster.reserve(name)
        self.add(running)
        self.remove(self.waiting())
        for name in site.reservations:
            if name not in of_cores:
                cluster.reserve(name)
        cluster.change_drained("State=DRAIN", "Reason=repair")
        self.add(waiting)

    def empty(self) -> None:
        """Undoes `fill`."""
        self.remove(list(self.standing))
        self.cluster.change_drained("State=RESUME")
        for name in list(self.cluster.reserved):
            self.cluster.unreserve(name)
        self.rest = self.cluster.settle()

    def waiting(self) -> list[str]:
        return [id for id in self.standing if self.rest[id].waits]

    def clear(self, trial: Trial) -> None:
        """Cancels the job that was tried."""
        if trial.job:
            self.cluster.admin("scancel", "--quiet", trial.job)
            self.restore()

    def restore(self) -> None:
        """Comes to rest, and submits anew the standing jobs that have been disturbed."""
        before = self.rest
        self.rest = self.cluster.settle()
        disturbed = [id for id in self.standing if self.rest[id].state != before[id].state]
        if not disturbed:
            return
        submissions = dict(zip(disturbed, self.remove(disturbed), strict=True))
        self.cluster.settle()
        self.add([each for id, each in submissions.items() if before[id].runs])
        self.add([each for id, each in submissions.items() if before[id].waits])
        # A job that these pre-empted would become eligible again at a time of its own.
        if requeued := [id for id in self.waiting() if self.rest[id].reason == "BeginTime"]:
            self.remove(requeued)
            self.rest = self.cluster.settle()
