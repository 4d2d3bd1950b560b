"""slurmtop beside real workflow managers. Neither of them has any telemetry."""

import json
import os
import signal
import subprocess
import sys

import pytest
import submitit

import slurmtop

SNAKEFILE = """
rule merge:
    input: expand("{sample}.aligned", sample=["liver", "kidney"])
    output: "merged.txt"
    shell: "echo cannot merge $((1 + 1)) samples >&2; exit 3"

rule align:
    output: "{sample}.aligned"
    shell: "touch {output}"
"""


def test_a_wait_lingers_over_the_waves_of_snakemake_and_names_each_rule(lab):
    lab.write("Snakefile", SNAKEFILE)
    # The plug-in's srun gets no SLURM_CONF, which a site does not need and the lab does.
    srun = f'#!/bin/sh\nSLURM_CONF={os.environ["SLURM_CONF"]} exec /usr/bin/srun "$@"\n'
    lab.write("bin/srun", srun, 0o755)
    mine = ("slurmtop", "--name", lab.home.name[-8:], "--until-empty")
    with open("events", "w") as events:
        lingering = lab.start(*mine, "--linger=10m", "--json", stdout=events)
    lab.start(
        "snakemake",
        "--executor=slurm",
        "--jobs=2",
        "--default-resources=runtime=5",
        "--slurm-no-account",
        f"--slurm-jobname-prefix={lab.home.name[-8:]}",
        "--slurm-init-seconds-before-status-checks=1",
        "--seconds-between-status-checks=1",
        env={**os.environ, "PATH": f"{lab.home}/bin:{os.environ['PATH']}"},
    )
    lab.until(lab.queue)
    plain = subprocess.run(mine, capture_output=True, text=True, timeout=240)
    assert "Snakemake submits its jobs in waves" in plain.stderr
    lab.until(lambda: "FAILED" in (lab.home / "events").read_text())
    lingering.send_signal(signal.SIGINT)
    assert lingering.wait() == 130
    jobs = json.loads((lab.home / "events").read_text().splitlines()[-1])["jobs"]
    assert {job["comment"]: job["state"] for job in jobs} == {
        "rule_align_wildcards_liver": "COMPLETED",
        "rule_align_wildcards_kidney": "COMPLETED",
        "rule_merge": "FAILED",
    }
    assert len({job["name"] for job in jobs}) == 1
    merge = jobs[-1]["id"]
    assert "cannot merge 2 samples" in lab.run("slurmtop", "logs", merge, "--lines=200").stdout
    [record] = lab.until(lambda: slurmtop.history(jobs=merge))
    assert record.comment == "rule_merge"


def test_an_array_of_submitit_is_listed_waited_for_and_explained(lab):
    executor = submitit.AutoExecutor(folder="logs", cluster="slurm", slurm_python=sys.executable)
    executor.update_parameters(name="divide", timeout_min=5, slurm_comment="seeds 0 and 1")
    failing, sound = executor.map_array(divmod, [7, 7], [0, 2])
    array = sound.job_id.split("_")[0]
    assert {job.comment for job in slurmtop.jobs(jobs=array)} == {"seeds 0 and 1"}
    waited = lab.run("slurmtop", "--jobs", array, "--until-empty", status=1)
    assert "1 completed, 1 failed" in waited.stdout
    assert "ZeroDivisionError" in lab.run("slurmtop", "why", failing.job_id).stdout
    assert "Job completed successfully" in lab.run("slurmtop", "logs", sound.job_id).stdout
    assert sound.result() == (3, 1)
    with pytest.raises(Exception, match="ZeroDivisionError"):
        failing.result()
