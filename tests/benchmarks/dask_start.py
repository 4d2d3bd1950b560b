"""Times `scale` to the first result, in turn with dask-jobqueue. `tests/bench` runs it."""

import os
import signal
import statistics
import subprocess
import sys
import time

import dask_jobqueue
from distributed import Client

import slurmtop.dask

ROUNDS = 7
JOB = {"cores": 1, "memory": "1GB", "interface": "lo"}


def drain():
    while subprocess.check_output(["squeue", "--me", "--noheader"]):
        time.sleep(0.1)


def first_result(kind, security):
    options = {"dashboard_address": "127.0.0.1:0"}
    with kind(security=security, scheduler_options=options, **JOB) as cluster, Client(cluster) as c:
        # Slurm starts jobs on the second, so each begins at the same point in one.
        time.sleep(2.5 - time.time() % 1)
        began = time.monotonic()
        cluster.scale(1)
        c.submit(abs, -1).result()
        took = time.monotonic() - began
    drain()
    return took


def after_kill():
    code = f"""import time, slurmtop.dask
slurmtop.dask.SLURMCluster(3, **{JOB}).wait_for_workers(3)
print(flush=True); time.sleep(600)"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        began = time.monotonic()
        os.kill(client.pid, signal.SIGKILL)
    drain()
    return time.monotonic() - began


for name, ours, theirs in (("with TLS", True, True), ("without TLS", False, None)):
    pairs = [
        (
            first_result(slurmtop.dask.SLURMCluster, ours),
            first_result(dask_jobqueue.SLURMCluster, theirs),
        )
        for _ in range(ROUNDS)
    ]
    left, right = (statistics.median(times) * 1000 for times in zip(*pairs))
    label = f"Dask, scale to first result, {name}"
    print(f"{label:42} {left:5.0f} ms  {left / right:5.2f} x dask-jobqueue ({right:.0f} ms)")
print(f"{'Dask, jobs gone after kill -9':42} {after_kill() * 1000:5.0f} ms")
