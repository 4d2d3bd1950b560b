"""A wrapper that sizes a cluster, runs a program that only takes a scheduler's address, and closes
the cluster. It works in an allocation or without one."""

import os
import subprocess
import sys

from slurmtop.dask import DaskSlurmCluster

with DaskSlurmCluster(workers_per_node=1, threads_per_worker=1, interface="lo") as cluster:
    cluster.wait_for_all_workers()
    program = [sys.executable, *sys.argv[1:], "--dask-scheduler", cluster.scheduler_address]
    status = subprocess.run(program, env={**os.environ, **cluster.environment}).returncode
sys.exit(status)
