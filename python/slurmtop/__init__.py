"""Slurm from notebooks and scripts, through the slurmtop binary that is installed with it."""

from . import slurm
from ._errors import SlurmtopError, SubmissionError
from ._notebook import display_slurm_queue, gpu_jobs_submitter, search_log
from ._records import JobRecord, PartitionRecord, PastJobRecord, Records
from ._state import history, jobs, partitions

__all__ = [
    "JobRecord",
    "PartitionRecord",
    "PastJobRecord",
    "Records",
    "SlurmtopError",
    "SubmissionError",
    "display_slurm_queue",
    "gpu_jobs_submitter",
    "history",
    "jobs",
    "partitions",
    "search_log",
    "slurm",
]
