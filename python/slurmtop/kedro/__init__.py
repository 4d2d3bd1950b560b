"""Runs each node of a Kedro pipeline as a Slurm job. It follows the interface of kedro-slurm."""

from ._node import node
from ._runner import DetachedSLURMRunner, SLURMRunner

__all__ = ["DetachedSLURMRunner", "SLURMRunner", "node"]
