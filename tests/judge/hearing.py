"""Puts one site's requests to slurmtop and then to Slurm, and compares."""

import json
import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import asks
from asks import Ask
from cluster import Cluster
from excuses import Excuses
from findings import Answer, Claim, Doubt, Finding, Wrong
from layout import ACCOUNTS, OWN_RESERVATION
from trials import SLEEP, Bench, Fate, Submission, Trial

REQUESTS = 13
LATER = ("full", "limit", "queue")
SUBMIT_LIMIT = re.compile(r"(Max|Grp)Submit")
BUDGET = re.compile(r"Grp(?!.*Run).*Minutes")
ALLOCATION_KEYS = ("nodes", "cpus", "memory_bytes", "gpus")
OPEN_ANSWERS = "answers on sites with no filter and no PrivateData"
CHECKED_ANSWERS = "of those, with nothing unchecked"
EXCUSED = "excused by "
CASES = "cases that were built to have a fix"
CASES_FIXED = "of those, offered one that says now"
FIXES = "fixes that said now"
FIXES_STARTED = "of those, started their job"


def standing(jobs: list[tuple[str, str]]) -> list[Submission]:
    return [Submission(user, (*options.split(), SLEEP)) for user, options in jobs]


def plain(ask: Ask, needs: list[str]) -> Submission:
    """Makes the call of sbatch for a request. Later options override earlier ones."""
    added = [word for need in needs for word in shlex.split(need)]
    reservation = OWN_RESERVATION if OWN_RESERVATION in " ".join(added) else ask.reservation
    return Submission("alice", (*ask.for_sbatch(), *added, SLEEP), reservation)


class Hearing:
    """One site, from its first job to its last finding."""

    def __init__(self, cluster: Cluster, binary: Path) -> None:
        self.cluster = cluster
        self.site = cluster.site
        self.binary = binary
        self.bench = Bench(cluster)
        self.excuses = Excuses(self.bench)
        self.findings: list[Finding] = []
        self.tally: Counter[str] = Counter()
        self.claims: list[Claim] = []
        self.label = "set-up"

    def dice(self, purpose: str) -> Random:
        return Random(f"{self.site.seed} {purpose}")

    def set_up(self) -> None:
        cluster = self.cluster
        cluster.tell("\n".join(self.site.rules))
        cluster.up()
        running, waiting = self.site.jobs, self.site.waiting
        if not self.site.cases:
            running = asks.running_jobs(self.site, self.dice("running"))
            waiting = asks.waiting_jobs(self.site, self.dice("waiting"))
        self.bench.fill(standing(running), standing(waiting))
        cluster.admin("squeue", "-o", "%i %u %P %q %T %l %D %C %m %b %R")

    def hear(self) -> None:
        self.set_up()
        if self.site.cases:
            self.hear_cases()
            return
        for job in self.bench.waiting():
            if self.bench.standing[job].user == "alice":
                self.hear_why(job, self.bench.standing[job])
        for number in range(1, REQUESTS + 1):
            self.label = f"request {number}"
            self.cluster.tell(f"\n## {self.label}")
            dice = self.dice(self.label)
            ask = asks.draw(self.site, dice)
            launch = asks.for_launch(ask, self.site, dice)
            is_script = dice.random() < 0.25
            is_raised = dice.random() < 0.15
            self.hear_free(asks.for_free(ask), is_raised)
            self.hear_launch(launch, is_script, f"request-{number}")
            # Had accounting died, slurmtop would be blamed for the limits that it could not read.
            self.cluster.admin("sacctmgr", "show", "cluster", quiet=True)
            self.tally["requests"] += 1
        self.hear_claims()

    def hear_cases(self) -> None:
        for number, options in enumerate(self.site.cases, 1):
            self.label = f"case {number}"
            self.cluster.tell(f"\n## {self.label}")
            trial = self.bench.attempt(standing([("alice", options)])[0])
            if not trial.job or trial.fate is not Fate.WAITED:
                raise RuntimeError(f"a job that was built to wait did not: {options}: {trial}")
            self.tally[CASES] += 1
            if self.hear_fix(trial.job):
                self.tally[CASES_FIXED] += 1
            else:
                answer = Answer(self.label, f"why {trial.job} ({options})", "no fix that says now")
                self.findings.append(Finding(Doubt.NO_FIX, answer, str(trial)))
            self.bench.clear(trial)

    # Asking

    def ask(self, *arguments: str) -> tuple[int, Any, Answer]:
        """Runs slurmtop. Returns its status, its JSON, and an answer that has its error, if any."""
        done = self.cluster.run("alice", self.binary, *arguments)
        question = shlex.join(["slurmtop", *arguments])
        if done.returncode != 0:
            error = [line for line in done.stderr.splitlines() if not line.startswith("{")]
            return done.returncode, None, Answer(self.label, question, " ".join(error))
        reply = json.loads(done.stdout.splitlines()[0])
        unchecked = tuple(reply.get("unchecked", ()))
        if not self.site.filter and not self.site.private:
            self.tally[OPEN_ANSWERS] += 1
            self.tally[CHECKED_ANSWERS] += not unchecked
        return 0, reply, Answer(self.label, question, "", unchecked)

    def hear_free(self, ask: Ask, is_raised: bool) -> None:
        status, reply, answer = self.ask("free", "--json", *ask.for_slurmtop())
        rows = [row for row in reply["partitions"] if row["name"] == ask.partition] if reply else []
        if not rows:
            self.findings.append(Finding(Wrong.NO_ANSWER, answer, f"not asked; status {status}"))
            return
        verdict, needs = rows[0]["verdict"], rows[0]["needs"]
        answer = replace(answer, said=" ".join([f"{verdict}:", rows[0]["reason"], *needs]))
        submission = plain(ask, needs)
        trial = self.bench.attempt(submission)
        self.tally[f"free said {verdict}; Slurm {trial.fate.value}"] += 1
        if trial.job and trial.fate is Fate.WAITED:
            self.hear_why(trial.job, submission)
            if is_raised:
                self.hear_raised_limit(trial.job, submission)
            else:
                self.hear_fix(trial.job)
        self.bench.clear(trial)

        claim = Claim(answer, submission, if_different=Wrong.FREE_ALLOCATION)
        if verdict != "never":
            claim.allocation = self.promised(rows[0])
        has_started = trial.fate is Fate.STARTED
        if has_started:
            self.compare(claim, trial)
        if verdict == "now" and not has_started:
            self.convict(Wrong.NOW, claim, trial)
        elif verdict == "backfill" and not has_started:
            self.findings.append(Finding(Doubt.BACKFILL, answer, str(trial)))
        elif verdict == "never" and has_started:
            self.convict(Wrong.NEVER, claim, trial)
        elif verdict == "never":
            self.claims.append(replace(claim, if_started=Wrong.NEVER))
        elif verdict in LATER and has_started:
            self.convict(Wrong.LATER_STARTED, claim, trial)
        elif (
            verdict in LATER
            and trial.fate is Fate.REFUSED
            and not SUBMIT_LIMIT.search(trial.detail)
        ):
            self.convict(Wrong.LATER_REFUSED, claim, trial)
        elif verdict in LATER:
            self.claims.append(replace(claim, if_not=Doubt.LATER_NEVER))

    def hear_launch(self, ask: Ask, is_script: bool, name: str) -> None:
        if is_script:
            directives = "".join(f"#SBATCH {option}\n" for option in ask.for_sbatch())
            (self.cluster.folder / f"{name}.sh").write_text(f"#!/bin/sh\n{directives}sleep 600\n")
            options = ["--script", f"{name}.sh"]
        else:
            tasks = ["--tasks-per-node=1"] if ask.nodes > 1 else []
            options = [*ask.for_slurmtop(), *tasks, "--", "sleep", "600"]
        status, reply, answer = self.ask("submit", "--dry-run", "--json", *options)
        if is_script:
            answer = replace(answer, question=f"{answer.question} ({shlex.join(ask.for_sbatch())})")
        if status == 0:
            self.hear_plan(ask, reply, answer, name)
        elif status in (1, 2):
            is_own_size = ask.gpus_per_node and not ask.cpus and not is_script
            self.hear_refusal(
                ask, answer, Wrong.REFUSAL_OF_OWN_SIZE if is_own_size else Wrong.REFUSAL
            )
        else:
            self.findings.append(Finding(Wrong.NO_ANSWER, answer, f"not asked; status {status}"))

    def hear_refusal(self, ask: Ask, answer: Answer, kind: Wrong) -> None:
        claim = Claim(answer, plain(ask, []), if_started=kind)
        trial = self.bench.attempt(claim.submission)
        self.tally[f"launch refused; Slurm {trial.fate.value}"] += 1
        if trial.job and trial.fate is Fate.WAITED:
            self.hear_why(trial.job, claim.submission)
        self.bench.clear(trial)
        if trial.fate is Fate.STARTED:
            self.convict(kind, claim, trial)
        # To refuse what sbatch refuses today, as at a limit on submitted jobs, is never false.
        elif trial.fate is Fate.WAITED:
            self.claims.append(claim)

    def hear_plan(self, ask: Ask, reply: Any, answer: Answer, name: str) -> None:
        job = reply["jobs"][0]
        answer = replace(answer, said=" ".join(["accepted.", *reply["warnings"]]))
        (self.cluster.folder / f"{name}.sbatch").write_text(reply["scripts"][0])
        submission = Submission("alice", (f"{name}.sbatch",), ask.reservation)
        claim = Claim(answer, submission, allocation=self.promised(job))
        trial = self.bench.attempt(submission)
        self.tally[f"launch accepted; Slurm {trial.fate.value}"] += 1
        if trial.job and trial.fate is Fate.WAITED:
            self.hear_why(trial.job, submission)
            self.claims.append(claim)
        self.bench.clear(trial)
        if trial.fate is Fate.STARTED:
            self.compare(claim, trial)
        if trial.fate is Fate.REFUSED and not reply["warnings"]:
            self.findings.append(Finding(Doubt.LAUNCH_REFUSED, answer, str(trial)))

    def hear_why(self, job: str, submission: Submission) -> None:
        status, reply, answer = self.ask("why", "--json", job)
        if not reply:
            self.findings.append(Finding(Wrong.NO_ANSWER, answer, f"it waits; status {status}"))
            return
        outlook = reply["outlook"]
        self.tally[f"why said {outlook}"] += 1
        about = shlex.join(word for word in submission.arguments if word != SLEEP)
        if submission.raised_limit:
            about += f", then given TimeLimit={submission.raised_limit} by root"
        said = f"{outlook}: {' '.join(reply['summary'].split())}"
        answer = replace(answer, question=f"{answer.question} ({about})", said=said)
        # Slurm may hold a job that it cannot place. That one never starts, though a new one might.
        if outlook == "never" and not self.cluster.queue()[job].is_held:
            self.claims.append(Claim(answer, submission, if_started=Wrong.WHY_NEVER))
        if outlook == "will_start":
            self.claims.append(Claim(answer, submission, if_not=Wrong.WHY_WILL_START))

    def hear_fix(self, job: str) -> bool:
        """Applies one of a job's fixes that say now, and says whether it had any."""
        _, reply, answer = self.ask("why", "--json", job)
        fixes = reply["fixes"] if reply else []
        fixes = [fix for fix in fixes if fix["starts"] in ("now", "likely_now")]
        if not fixes:
            return False
        fix = self.dice(f"{self.label} fix").choice(fixes)
        answer = replace(answer, said=f"{fix['command']}: {fix['effect']}")
        done = self.cluster.run("alice", self.binary, *shlex.split(fix["command"])[1:], "--yes")
        if done.returncode != 0:
            self.findings.append(Finding(Wrong.FIX_REFUSED, answer, done.stdout + done.stderr))
            return True
        after = self.cluster.settle(job)[job]
        self.tally[FIXES] += 1
        self.tally[FIXES_STARTED] += after.runs
        if not after.runs:
            self.findings.append(Finding(Doubt.FIX_WAITED, answer, after.reason))
        return True

    def hear_raised_limit(self, job: str, submission: Submission) -> None:
        """Asks again once an administrator has given the job more time than most limits allow."""
        minutes = 5000
        raised = self.cluster.run(
            "root", "scontrol", "update", f"JobId={job}", f"TimeLimit={minutes}"
        )
        # Slurm refuses even an administrator's change to some jobs that it cannot place.
        if raised.returncode == 0 and self.cluster.settle(job)[job].waits:
            self.hear_why(job, replace(submission, raised_limit=minutes))

    # Comparing

    def promised(self, entry: dict[str, Any]) -> dict[str, Any]:
        allocation = entry.get("allocation") or {}
        for key in ALLOCATION_KEYS:
            self.tally["amounts left open" if allocation.get(key) is None else "amounts given"] += 1
        return {key: amount for key, amount in allocation.items() if amount is not None}

    def compare(self, claim: Claim, trial: Trial, where: str = "") -> None:
        shared = claim.allocation.keys() & trial.allocation.keys()
        self.tally["amounts compared"] += len(shared)
        wrong = [key for key in sorted(shared) if claim.allocation[key] != trial.allocation[key]]
        if wrong:
            said = ", ".join(f"{key} {claim.allocation[key]}" for key in wrong)
            given = ", ".join(f"{key} {trial.allocation[key]}" for key in wrong)
            claim = replace(
                claim, answer=replace(claim.answer, said=f"{said}; {claim.answer.said}")
            )
            self.convict(claim.if_different, claim, trial, f"{given}; {where}")

    def convict(self, kind: Wrong, claim: Claim, trial: Trial, where: str = "") -> None:
        if excuse := self.excuses.find(kind, claim, trial):
            self.cluster.tell(f"=> {kind.value}, excused by {excuse}")
            self.tally[EXCUSED + excuse] += 1
        else:
            self.findings.append(Finding(kind, claim.answer, f"{where}{trial}"))

    # The emptied cluster

    def hear_claims(self) -> None:
        """Tries each job by itself, with every node in service and nothing reserved for others."""
        cluster = self.cluster
        cluster.tell("\n## The emptied cluster")
        self.bench.empty()
        self.try_claims([claim for claim in self.claims if not claim.submission.reservation])
        if reserved := [claim for claim in self.claims if claim.submission.reservation]:
            cluster.reserve(OWN_RESERVATION, StartTime="now")
            self.try_claims(reserved)

    def try_claims(self, claims: list[Claim]) -> None:
        where = "on the emptied cluster, "
        submissions = dict.fromkeys(claim.submission for claim in claims)
        trials = {each: self.bench.try_alone(each) for each in submissions}
        for claim in claims:
            trial = trials[claim.submission]
            if trial.fate is Fate.STARTED:
                self.compare(claim, trial, where)
                if claim.if_started:
                    self.convict(claim.if_started, claim, trial, where)
            elif isinstance(claim.if_not, Doubt):
                self.findings.append(Finding(claim.if_not, claim.answer, f"{where}{trial}"))
            elif claim.if_not and self.was_spent_by_trials(claim, trial):
                self.findings.append(Finding(Doubt.BUDGET_SPENT, claim.answer, f"{where}{trial}"))
            elif claim.if_not:
                self.convict(claim.if_not, claim, trial, where)

    def was_spent_by_trials(self, claim: Claim, trial: Trial) -> bool:
        """Says whether the job starts once the budgets are whole again."""
        if not BUDGET.search(trial.detail):
            return False
        self.cluster.sacctmgr("modify", "account", ",".join(ACCOUNTS), "set", "RawUsage=0")
        self.cluster.sacctmgr("modify", "qos", ",".join(self.site.qos), "set", "RawUsage=0")
        return self.bench.try_alone(claim.submission).fate is Fate.STARTED
