"""Decides whether a rule that slurmtop named as unchecked is what made its answer wrong."""

import re

from findings import Claim, Wrong
from layout import OWN_RESERVATION
from trials import Bench, Fate, Trial

SHARED_LIMIT = re.compile(r"Grp|PerAccount")


class Excuses:
    """The rules of a site that alice cannot read."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.cluster = bench.cluster
        self.site = bench.cluster.site

    def find(self, kind: Wrong, claim: Claim, trial: Trial) -> str | None:
        """Finds the rule that decided the job's fate, if the answer named it as unchecked."""
        answer, private = claim.answer, self.site.private
        # `why` reads the job as the filter left it.
        is_why = kind in (Wrong.WHY_NEVER, Wrong.WHY_WILL_START)
        if answer.admits("submit filter") and trial.is_filtered and not is_why:
            return "submit filter"
        if answer.admits("hidden nodes") and self.is_about_hidden_nodes(claim, trial):
            return "hidden nodes"
        is_limited = trial.fate is not Fate.STARTED and SHARED_LIMIT.search(trial.detail)
        if answer.admits("shared limits") and "usage" in private and is_limited:
            return "shared limits"
        if kind not in (Wrong.NOW, Wrong.LATER_STARTED):
            return None
        may_blame_jobs = answer.admits("jobs that wait") and "jobs" in private
        may_blame_reservations = answer.admits("reservations") and "reservations" in private
        if may_blame_jobs and trial.has_preempted:
            return "jobs that wait"
        if not may_blame_jobs and not may_blame_reservations:
            return None
        # What decided is found by taking it away.
        if kind is Wrong.NOW and self.fate_without(claim, waiting=True) is Fate.STARTED:
            return "jobs that wait" if may_blame_jobs else None
        if may_blame_reservations:
            fate = self.fate_without(claim, waiting=kind is Wrong.NOW, reservations=True)
            if (fate is Fate.STARTED) != (trial.fate is Fate.STARTED):
                return "reservations"
        return None

    def is_about_hidden_nodes(self, claim: Claim, trial: Trial) -> bool:
        if not self.site.nodes_in("CLOUD") or self.site.release >= (23, 2):
            return False
        if "cloud" in self.site.private:
            return False
        if trial.fate is Fate.STARTED:
            return trial.detail.startswith("cloud-")
        return "--partition=cloud " in claim.answer.question

    def fate_without(self, claim: Claim, waiting: bool, reservations: bool = False) -> Fate:
        """Tries the job again without other users' waiting jobs, or without hidden reservations."""
        bench = self.bench
        self.cluster.tell(f"Again, without: waiting jobs {waiting}, reservations {reservations}")
        jobs = [(each, bench.rest[id].waits) for id, each in bench.standing.items()]
        if waiting:
            bench.remove([id for id in bench.waiting() if bench.standing[id].user != "alice"])
        if reservations:
            for name in self.site.reservations.keys() - {OWN_RESERVATION}:
                self.cluster.unreserve(name)
        self.cluster.settle()
        trial = bench.try_alone(claim.submission)
        bench.empty()
        bench.fill([job for job, waits in jobs if not waits], [job for job, waits in jobs if waits])
        return trial.fate
