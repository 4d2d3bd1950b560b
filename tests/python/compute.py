"""A program for `slurmtop dask run`: it computes, and writes what it saw of the cluster."""

import json
import os
import subprocess
import sys

import psutil
from distributed import Client


def describe(dask_worker):
    return {
        "node": os.environ.get("SLURMD_NODENAME"),
        "job": os.environ.get("SLURM_JOB_ID"),
        "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "threads": dask_worker.state.nthreads,
        "cores": sorted(os.sched_getaffinity(0)),
        "memory": dask_worker.memory_manager.memory_limit,
        "resources": dask_worker.state.total_resources,
        "scratch": dask_worker.local_directory,
        "name": dask_worker.name,
        "http": dask_worker.http_server.address,
    }


def listening():
    sockets = psutil.Process().net_connections()
    return sorted({each.laddr.ip for each in sockets if each.status == "LISTEN"})


address = sys.argv[-1] if "://" in sys.argv[-1] else None
with Client(address) as client:
    child = "from distributed import Client; print(Client().submit(pow, 2, 10).result())"
    seen = {
        "arguments": sys.argv[1:],
        "address": os.environ["DASK_SCHEDULER_ADDRESS"],
        "sum": client.submit(sum, client.map(abs, range(-100, 0))).result(),
        "child": subprocess.check_output([sys.executable, "-c", child], text=True),
        "workers": sorted(client.run(describe).values(), key=lambda worker: worker["name"]),
        "listening": client.run_on_scheduler(listening),
    }
with open("seen", "a") as file:
    json.dump(seen, file)
