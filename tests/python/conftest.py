"""The tests use the installed wheel on the lab, as alice. `tests/run` starts them as root, so that
each worker can keep one shell for the administrator's part."""

import contextlib
import fcntl
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

LAB = Path(os.environ["SLURMTOP_TEST_LAB"])
# A copy of the project's tests and assets, where the lab's users can read it.
PROJECT = Path(__file__).resolve().parents[2]
SCRIPT = str(PROJECT / "tests/lab/slurm-lab")
NO_ACCOUNTING = (
    "AccountingStorageType= AccountingStorageEnforce= AccountingStorageTRES= "
    "AccountingStoreFlags= PriorityType=priority/basic"
)


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: needs an empty cluster, or changes it")


class Lab:
    """One test's home folder, and its commands as alice or as the administrator."""

    project = PROJECT
    conf = LAB / "slurm.conf"
    # It runs until `open_gate`.
    gated = "until [ -e gate ]; do sleep 0.2; done"

    def __init__(self, root_shell, home):
        self._root_shell = root_shell
        self.home = home
        self.undo = contextlib.ExitStack()

    def admin(self, *words):
        print(f'{shlex.join(words)} </dev/null 2>&1; echo "\n@ $?"', file=self._root_shell.stdin)
        self._root_shell.stdin.flush()
        output = ""
        while not (line := self._root_shell.stdout.readline()).startswith("@ "):
            assert line, "the administrator's shell has gone"
            output += line
        assert line == "@ 0\n", output
        return output.strip()

    def pause(self):
        self.undo.callback(self.resume)
        self.admin(SCRIPT, "pause")

    def resume(self):
        self.admin(SCRIPT, "resume")

    def set(self, **settings):
        """Adds settings to slurm.conf, for this test."""
        self.undo.callback(self.admin, SCRIPT, "set", *(f"{key}=" for key in settings))
        self.admin(SCRIPT, "set", *(f"{key}={value}" for key, value in settings.items()))

    def use_own_cluster(self, settings):
        """Moves this test to a cluster of two nodes and no accounting, with these settings."""
        settings += f" {NO_ACCOUNTING}"
        port = self._claim_ports()
        folder = LAB / f"own-{port}"
        for name, value in (("SLURM_CONF", folder / "slurm.conf"), ("LAB_DIR", folder)):
            self.undo.callback(self._export, name, os.environ[name])
            self._export(name, str(value))
        self.undo.callback(self.admin, SCRIPT, "down")
        self.admin("env", f"LAB_PORT={port}", f"LAB_SETTINGS={settings}", SCRIPT, "up", "tiny")

    def _export(self, name, value):
        os.environ[name] = value
        self.admin("export", f"{name}={value}")

    def _claim_ports(self):
        """The first of 30 free ports. Holding the last, which no lab uses, keeps others away."""
        for first in range(20_000, 32_000, 30):
            with contextlib.suppress(OSError):
                self.undo.enter_context(socket.create_server(("127.0.0.1", first + 29)))
                for port in range(first, first + 29):
                    socket.create_server(("127.0.0.1", port)).close()
                return first
        raise AssertionError("no ports are free")

    def processes(self, text):
        """The command lines of this test's processes that hold the text."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                line = (folder / "cmdline").read_text().replace("\0", " ")
                if text in line and (folder / "cwd").resolve().is_relative_to(self.home):
                    found.append(line)
        return found

    def keys(self):
        return list(self.home.glob(".local/state/slurmtop/keys/*"))

    def run(self, *words, status=0, **options):
        ended = subprocess.run(words, capture_output=True, text=True, timeout=240, **options)
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended

    def batch(self, *words):
        """Runs a job to its successful end, sooner than `sbatch --wait` would notice it."""
        job = self.run("sbatch", "--parsable", "--output=log", *words).stdout.strip()
        self.until(lambda: job not in self.queue())
        assert self.field(job, "State") == "COMPLETED", Path("log").read_text()
        return job

    def start(self, *words, **options):
        """Starts a process whose output goes to the file `output`."""
        with open(self.home / "output", "w") as output:
            options = {"stdout": output, "stderr": output, **options}
            process = subprocess.Popen(words, **options)
        self.undo.callback(process.wait)
        self.undo.callback(process.kill)
        return process

    def output(self):
        return (self.home / "output").read_text()

    def field(self, job, name):
        return self.admin("squeue", "-h", "-tall", f"-j{job}", f"-O{name}:0")

    def queue(self):
        """The unfinished jobs of this test."""
        rows = (line.split(" ", 1) for line in self.admin("squeue", "-ho%i %Z").splitlines())
        return [job for job, folder in rows if folder.startswith(str(self.home))]

    def write(self, name, text, mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def open_gate(self):
        self.write("gate", "")

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 150
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.1)
        return result


@pytest.fixture(scope="session")
def root_shell():
    os.environ.update(SLURM_CONF=str(LAB / "slurm.conf"), LAB_DIR=str(LAB))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["bash"], text=True, **pipes) as shell:
        alice = pwd.getpwnam("alice")
        os.initgroups("alice", alice.pw_gid)
        os.setgid(alice.pw_gid)
        os.setuid(alice.pw_uid)
        os.environ.update(USER="alice", LOGNAME="alice", KEDRO_DISABLE_TELEMETRY="1")
        os.environ["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        yield shell


@contextlib.contextmanager
def turn(alone):
    """The first lock keeps a stream of sharers from starving a test that must be alone."""
    with open(SCRIPT) as door, open(__file__) as room:
        fcntl.flock(door, fcntl.LOCK_EX)
        fcntl.flock(room, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(door, fcntl.LOCK_UN)
        yield


@pytest.fixture
def lab(root_shell, request, monkeypatch):
    alone = request.node.get_closest_marker("alone") is not None
    lab = Lab(root_shell, Path(tempfile.mkdtemp(prefix="slurmtop-test-")))
    lab.write(".config/slurmtop/config.toml", "min_interval = 0.2\ninterval = 0.5\n")
    monkeypatch.setenv("HOME", str(lab.home))
    monkeypatch.chdir(lab.home)
    with turn(alone):
        if alone:
            lab.until(lambda: not lab.admin("squeue", "-h"))
        with lab.undo:
            yield lab
        if left := lab.queue():
            lab.admin("scancel", *{job.split("_")[0] for job in left})
    shutil.rmtree(lab.home, ignore_errors=True)
