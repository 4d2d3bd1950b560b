"""Each test runs on both Kedro 0.19 and 1.x, each in an environment of its own."""

import json
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

ON_SLURM = "--runner=slurmtop.kedro.SLURMRunner"


class Project:
    def __init__(self, lab, version):
        self.lab = lab
        self.bin = Path(sys.prefix).with_name("venv" if version == "1" else "old-kedro") / "bin"
        self.command = [str(self.bin / "kedro"), "run"]
        shutil.copytree(lab.project / "assets/kedro", lab.home, dirs_exist_ok=True)
        installed = lab.run(self.bin / "python", "-c", "import kedro; print(kedro.__version__)")
        assert installed.stdout.startswith(version + ".")
        self.edit("pyproject.toml", "1.0.0", installed.stdout.strip())

    def edit(self, name, old, new):
        text = Path(name).read_text()
        assert old in text
        Path(name).write_text(text.replace(old, new))

    def run(self, *words, status=0):
        ended = self.lab.run(*self.command, *words, status=status)
        return ended.stdout + ended.stderr

    def runs(self):
        return json.loads(self.lab.run("slurmtop", "runs", "--json").stdout)["runs"]

    def take_files(self):
        files = {path.name: path.read_text() for path in Path("data").rglob("*") if path.is_file()}
        shutil.rmtree("data")
        return files


@pytest.fixture(params=["0.19", "1"])
def project(lab, request, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    return Project(lab, request.param)


def test_slurm_makes_the_same_files_as_kedros_own_runner(project, lab):
    shutil.move("conf", "other conf")
    lab.write("other conf/big/parameters.yml", "count: 7")
    options = ["--pipeline=with_page", "--env=big", "--conf-source=other conf"]
    options += ["--params=title=It's $(a) {title}"]
    project.run(*options)
    expected = project.take_files()
    assert expected["page.txt"] == """It's $(a) {title}: {"even": 56, "odd": 35}\n"""
    said = project.run(*options, "--async", ON_SLURM)
    assert "5 completed" in said
    assert len(re.findall(r"make_numbers .*COMPLETED", said)) == 1
    assert project.take_files() == expected
    [run] = project.runs()
    first, even, odd, report, _ = run["jobs"]
    assert (run["name"], report["after"]) == ("with_page", ["even.squares", "odd.squares"])
    asked = [
        (job["cpus_per_task"], job["job"]["memory_bytes"] >> 30, job["time_limit_seconds"])
        for job in (first, even, odd)
    ]
    assert asked == [(4, 10, 3600), (8, 16, 1200), (8, 16, 1200)]


def test_a_selection_runs_on_the_version_asked_for(project, lab):
    lab.write("data/numbers.json/2020-01-01T00.00.00.000Z/numbers.json", "[2, 3]")
    lab.write("data/numbers.json/2021-01-01T00.00.00.000Z/numbers.json", "[4, 5]")
    project.run(ON_SLURM, "--tags=sums", "--load-versions=numbers:2020-01-01T00.00.00.000Z")
    assert [Path(f"data/{group}.json").read_text() for group in ("even", "odd")] == ["4", "9"]
    assert [job["name"] for job in project.runs()[0]["jobs"]] == ["even.squares", "odd.squares"]


def test_a_failure_names_the_node_and_quotes_its_log(project, lab):
    said = project.run(ON_SLURM, "--params=count=0", status=1)
    assert re.search(r'node "make_numbers": Job \d+ failed', said)
    assert re.search(r"\| .*count must be at least 1, not 0", said)
    assert "odd.squares was skipped, because make_numbers failed" in said
    assert "completed successfully" not in said
    assert lab.queue() == []


@pytest.mark.parametrize(
    "entry", ["", '"{group}.sum":\n  type: MemoryDataset'], ids=["undeclared", "declared"]
)
def test_data_that_would_stay_in_memory_is_refused(project, entry):
    kept = '"{group}.sum":\n  type: squares.datasets.JSONFile\n  filepath: data/{group}.json'
    project.edit("conf/base/catalog.yml", kept, entry)
    said = project.run(ON_SLURM, status=1)
    assert "even.sum, odd.sum would pass between jobs only in memory" in said
    assert '"odd.sum":\n  type: pickle.PickleDataset' in said
    assert "Traceback" not in said
    assert project.runs() == []


def test_ctrl_c_and_the_detached_runner_leave_the_jobs_alone(project, lab):
    wait = "    import os, time\n    while not os.path.exists('gate'): time.sleep(0.2)\n"
    project.edit("src/squares/pipeline_registry.py", "    if count < 1", wait + "    if count < 1")
    kedro = lab.start(*project.command, ON_SLURM, "--nodes=make_numbers", start_new_session=True)
    lab.until(lambda: "RUNNING" in lab.output())
    kedro.send_signal(signal.SIGINT)
    assert kedro.wait(60) != 0
    run = re.search(r"left alone.*slurmtop cancel (\w+)", lab.output())[1]
    said = project.run("--runner=slurmtop.kedro.DetachedSLURMRunner", "--nodes=make_numbers")
    assert "is submitted" in said
    assert "completed" not in said
    assert len(lab.queue()) == 2
    lab.open_gate()
    lab.run("slurmtop", "--run", run, "--until-empty")
