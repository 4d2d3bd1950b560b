"""Plays one round: the launch, the scenario's steps, and then a user who wants the work done."""

import json
import pwd
import re
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path
from random import Random

import verdict
from lab import PATH, Lab, Queued, wait_until
from saboteur import Saboteur
from scenario import Call, Scenario, Shape, Step
from verdict import BYSTANDER_MINUTES, FALSELY_COMPLETED, LOST, Finding

NAME = "train"
PIPELINE = """\
node = [
  { name = "a", command = "work a" },
  { name = "b", command = "work b{n}", params = { n = [0, 1] }, after = ["a"] },
  { name = "c", command = "work c", after = ["a"] },
  { name = "d", command = "work d", after = ["b", "c"] },
]
"""
COMPLETES = ["--partition=gpu_p5", "--wrap=true"]
BYSTANDERS = [
    ["--hold", "--wrap=echo $SLURM_JOB_ID >>released"],
    ["--partition=gpu_p5", "--wrap=exec sleep 900"],
    COMPLETES,
    ["--partition=gpu_p5", "--wrap=false"],
]
# The states in which slurmtop promises that work is done or on its way.
REASSURING = {"COMPLETED", "PENDING", "RUNNING", "COMPLETING"}
MOST_RETRIES = 6
LONGEST_COMMAND = 240


class Round:
    """One scenario on one lab, with its home folder, its story and what it has found."""

    def __init__(self, lab: Lab, scenario: Scenario, folder: Path) -> None:
        self.lab = lab
        self.scenario = scenario
        self.programs = folder / "bin"
        self.home = folder / f"round-{scenario.seed}"
        self.random = Random(scenario.seed)
        self.names = [item.name for item in scenario.items]
        self.run = ""
        self.highest_id = 0
        self.submissions = 0
        self.with_unknown: set[int] = set()
        self.saboteurs: list[Saboteur] = []
        self.waits: list[tuple[subprocess.Popen[str], threading.Thread]] = []
        # Held while the controller is away.
        self.restarting = threading.RLock()
        self.findings: list[Finding] = []
        self.tally: Counter[str] = Counter({"jobs and array tasks": len(self.names)})
        self.story: list[str] = []

    def play(self) -> list[Finding]:
        self.make_home()
        self.lab.prepare(self.scenario)
        try:
            self.launch()
            for step, call in self.scenario.steps:
                self.take(step, call)
            self.recover()
            self.judge()
        finally:
            for wait, thread in self.waits:
                wait.kill()
                thread.join()
            self.write_story()
            self.dismiss_saboteurs()
        self.lab.empty()
        return list(dict.fromkeys(self.findings))

    def note(self, text: str) -> None:
        self.story.append(f"{time.strftime('%T')} {time.time():.2f} {text.strip()}")

    def make_home(self) -> None:
        self.home.mkdir()
        self.home.chmod(0o777)
        files = {
            "marks": "",
            "released": "",
            "config.toml": "min_interval = 0.5\ninterval = 1\n",
            "flow.toml": PIPELINE,
            "job.sh": "#!/bin/sh\nwork i${SLURM_ARRAY_TASK_ID:-0}\n",
            "array.sh": f"#!/bin/sh\n#SBATCH --array=0-{len(self.names) - 1}\n"
            "work i$SLURM_ARRAY_TASK_ID\n",
            **{f"fail-{item.name}": "" for item in self.scenario.items if item.fails_once},
        }
        if not self.scenario.is_gated:
            files["gate"] = ""
        for name, text in files.items():
            (self.home / name).write_text(text)
            (self.home / name).chmod(0o666)

    def start(self, words: list[str], user: str = "alice", **more: str) -> subprocess.Popen[str]:
        environment = {
            "PATH": f"{self.programs}:{PATH}",
            "HOME": str(self.home),
            "SLURM_CONF": str(self.lab.conf),
            "SLURMTOP_SITE_CONFIG": str(self.home / "config.toml"),
        }
        return subprocess.Popen(
            ["setpriv", "--reuid", user, "--regid", user, "--init-groups", *words],
            cwd=self.home,
            env=environment | more,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def finish(self, what: str, process: subprocess.Popen[str], is_quiet: bool = False) -> str:
        try:
            stdout, stderr = process.communicate(timeout=LONGEST_COMMAND)
        finally:
            process.kill()
        said = (stderr if is_quiet else stdout + stderr).replace("\n", "\n      ")
        self.note(f"{what}: status {process.returncode}\n      {said}")
        return stdout

    def submit(self, args: list[str], call: Call) -> None:
        """Runs a command of slurmtop's that may call sbatch."""

        def count(sbatch: list[str]) -> int:
            self.submissions += 1
            if "--unknown" in args:
                self.with_unknown.add(self.submissions)
            self.run = re.findall(r"slurmtop:(\w+):", " ".join(sbatch))[0]
            shown = [word for word in sbatch if re.match("--(comment|array|dependency|hold)", word)]
            self.note(f"submission {self.submissions}: {' '.join(shown)}")
            return self.submissions

        def hear(number: int, reply: str) -> None:
            self.note(f"submission {number}: {reply}")
            if job := re.match(r"\d+", reply):
                self.highest_id = max(self.highest_id, int(job[0]))

        path = self.home / f"socket-{len(self.saboteurs)}"
        random = Random(self.random.random())
        saboteur = Saboteur(call, path, random, count, hear, lambda: self.restart("crash"))
        self.note(f"slurmtop {' '.join(args)}")
        slurmtop = self.start(["slurmtop", *args], TORTURE_SOCKET=str(path))
        saboteur.attend(slurmtop)
        self.saboteurs.append(saboteur)
        if call.kill_after_seconds is not None:
            time.sleep(call.kill_after_seconds)
            saboteur.kill()
        self.finish(args[0], slurmtop)

    def dismiss_saboteurs(self) -> None:
        for saboteur in self.saboteurs:
            saboteur.leave()
            self.tally.update(saboteur.tally)

    def launch(self) -> None:
        args = {
            Shape.SINGLES: ["sweep", "--gpus=0", *(f"work {name}" for name in self.names)],
            Shape.ARRAY: ["sweep", "--gpus=0", f"--param=i={','.join(self.names)}", "work {i}"],
            Shape.PIPELINE: ["pipeline", "flow.toml"],
            Shape.OWN_SCRIPT: ["submit", "--script=job.sh"],
            Shape.OWN_ARRAY: ["submit", "--script=array.sh"],
        }[self.scenario.shape] + [f"--name={NAME}", f"--cpus={self.scenario.cpus}", "--time=10"]
        self.submit(args, self.scenario.launch)
        if not self.run:
            # A launch that was killed early may have left a run, with nothing sent or little.
            runs = json.loads(self.finish("runs", self.start(["slurmtop", "runs", "--json"])))
            if runs["runs"]:
                self.run = runs["runs"][0]["run"]
            else:
                self.submit(args, Call())

    def take(self, step: Step, call: Call) -> None:
        # A crash that a killed slurmtop left behind comes first.
        with self.restarting:
            self.note(f"step {step.name}")
        match step:
            case Step.RETRY:
                self.submit(["retry", self.run], call)
            case Step.CANCEL:
                self.tally["cancels"] += 1
                self.finish("cancel", self.start(["slurmtop", "cancel", self.run]))
            case Step.WAIT:
                wait = self.start_wait()
                thread = threading.Thread(target=self.finish_wait, args=[wait])
                thread.start()
                self.waits.append((wait, thread))
            case Step.LOOK:
                self.look()
            case Step.CRASH:
                self.restart("crash")
            case Step.FORGET:
                self.restart("forget")
            case Step.FINISH:
                self.settle()
            case Step.PURGE:
                self.settle()
                wait_until("MinJobAge", lambda: not self.queue("CD,F,CA"))
            case Step.SWITCH_ACCOUNTING:
                self.lab.switch_accounting()

    def restart(self, how: str) -> None:
        with self.restarting:
            self.note(f"slurm-lab {how}")
            self.tally["crashes" if how == "crash" else "losses of the controller's state"] += 1
            self.lab.control(how)
            # With no bystanders, the run's own later jobs take the ids.
            if kinds := self.random.choice([[], [COMPLETES], BYSTANDERS, BYSTANDERS]):
                self.add_bystanders(kinds)

    def add_bystanders(self, kinds: list[list[str]]) -> None:
        """They take the ids that have come free."""
        for _ in range(10):
            user = self.random.choice(["alice", "alice", "bob"])
            options = [f"--job-name={NAME}", f"--time={BYSTANDER_MINUTES}", "--output=/dev/null"]
            options += self.random.choice(kinds)
            if self.random.random() < 0.25:
                options.append("--array=0-1")
            sbatch = self.start(["/usr/bin/sbatch", "--parsable", *options], user)
            job = int(sbatch.communicate()[0])
            self.note(f"bystander {job}: {user} {' '.join(options[3:])}")
            self.tally["bystanders"] += 1
            if job >= self.highest_id:
                return

    def queue(self, states: str = "PD,R,CG,CF") -> list[Queued]:
        with self.restarting:
            jobs = self.lab.queue(states)
        return [job for job in jobs if job.time_limit != f"{BYSTANDER_MINUTES}:00"]

    def settle(self) -> None:
        """Lets the run's jobs finish, save those that are held or depend on a job that stays."""
        (self.home / "gate").touch()
        nudged = moved = time.monotonic()

        def is_settled() -> bool:
            nonlocal nudged, moved
            if any(saboteur.is_busy for saboteur in self.saboteurs):
                return False
            reasons = {job.reason for job in self.queue()}
            if time.monotonic() > nudged + 8:
                nudged = time.monotonic()
                self.lab.nudge()
            if reasons - {"JobHeldUser", "Dependency"}:
                moved = time.monotonic()
                return False
            # Slurm takes a moment to see that a dependency is met, or never will be.
            patience = 5 if "JobHeldUser" in reasons else 15
            return "Dependency" not in reasons or time.monotonic() > moved + patience

        wait_until("the jobs to finish", is_settled)

    def ended(self) -> set[str]:
        return verdict.ended(verdict.read_marks(self.home))

    def look(self) -> dict[str, str]:
        """Asks slurmtop for the state of each item."""
        runs = self.start(["slurmtop", "runs", self.run, "--json"])
        stdout = self.finish("runs", runs, is_quiet=True)
        if runs.returncode != 0:
            return {}
        jobs = dict(zip(self.names, json.loads(stdout)["runs"][0]["jobs"], strict=True))
        self.note(", ".join(f"{name} {job['id']} {job['state']}" for name, job in jobs.items()))
        for name in jobs.keys() - self.ended():
            if jobs[name]["state"] == "COMPLETED":
                self.findings.append(Finding(FALSELY_COMPLETED, name))
        return {name: job["state"] for name, job in jobs.items()}

    def start_wait(self, seconds: int = 200) -> subprocess.Popen[str]:
        self.tally["waits"] += 1
        return self.start(
            ["slurmtop", "--run", self.run, "--until-empty", "--plain", f"--timeout={seconds}"]
        )

    def finish_wait(self, wait: subprocess.Popen[str]) -> None:
        self.finish("wait", wait)
        if wait.returncode == 0:
            for name in sorted(set(self.names) - self.ended()):
                self.note(f"the wait passed, and {name} has not ended")
                self.findings.append(Finding(FALSELY_COMPLETED, name))

    def retry(self, *flags: str) -> bool:
        """Says whether anything was sent."""
        submissions = self.submissions
        self.submit(["retry", self.run, *flags], Call())
        self.settle()
        return self.submissions > submissions

    def retry_until_done(self, *flags: str) -> None:
        for _ in range(MOST_RETRIES):
            if self.ended() == set(self.names) or not self.retry(*flags):
                return

    def recover(self) -> None:
        """The faults are over, though accounting may stay down."""
        self.note("recovery")
        self.settle()
        wait_until("the nodes to report", self.lab.has_all_nodes)
        self.look()
        # The first is made even if all is done, when it must send nothing.
        if self.retry():
            self.retry_until_done()
        states = self.look()
        wait = self.start_wait(seconds=45)
        self.finish_wait(wait)
        for name in sorted(set(self.names) - self.ended()):
            if wait.returncode not in (1, 2, 3) or states.get(name) in REASSURING:
                detail = f"{name} is {states.get(name)}, and a wait exits with {wait.returncode}"
                self.findings.append(Finding(LOST, detail))
        reported = {finding.detail.split()[0] for finding in self.findings if finding.kind == LOST}
        self.retry_until_done("--cancelled")
        self.retry_until_done("--cancelled", "--unknown")
        for name in sorted(set(self.names) - self.ended() - reported):
            self.findings.append(Finding(LOST, f"{name} is not done, whatever retry is given"))

    def judge(self) -> None:
        marks = verdict.read_marks(self.home)
        completions = verdict.read_completions(self.lab.completions.read_text())
        for item in self.scenario.items:
            self.findings += verdict.judge_item(item, marks, self.with_unknown, completions)
        log = self.lab.controller_log.read_text()
        uid = pwd.getpwnam("alice").pw_uid
        self.findings += verdict.judge_bystanders(self.home, completions, log, uid)

    def write_story(self) -> None:
        """slurmtop's journal is beside it, under .local/state."""
        sections = [
            repr(self.scenario),
            "\n".join(self.story),
            "Marks: event, item, submission, job, time\n" + (self.home / "marks").read_text(),
            self.lab.completions.read_text(),
            self.lab.controller_log.read_text(),
        ]
        (self.home / "story.txt").write_text("\n\n".join(sections))
