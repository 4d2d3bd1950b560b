"""Dask clusters on Slurm and OAR. `SLURMCluster` and `OARCluster` follow dask-jobqueue, and
`DaskSlurmCluster` follows SKA's batchlet."""

import importlib.util

if importlib.util.find_spec("distributed") is None:
    raise ModuleNotFoundError(
        "slurmtop.dask needs Dask: install dask[distributed]", name="distributed"
    )

from ._allocation import DaskSlurmCluster
from ._queue import OARCluster, SLURMCluster

__all__ = ["DaskSlurmCluster", "OARCluster", "SLURMCluster"]
