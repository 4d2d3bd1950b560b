"""Slurm from notebooks and scripts, through the slurmtop binary that is installed with it."""

from . import slurm
from ._errors import SlurmtopError, SubmissionError
from ._limits import (
    BudgetRecord,
    FairShareRecord,
    LimitRecord,
    Limits,
    ReservationRecord,
    limits,
)
from ._notebook import display_slurm_queue, gpu_jobs_submitter, search_log
from ._records import JobRecord, PartitionRecord, PastJobRecord, Records
from ._state import history, jobs, partitions

__all__ = [
    "BudgetRecord",
    "FairShareRecord",
    "JobRecord",
    "LimitRecord",
    "Limits",
    "PartitionRecord",
    "PastJobRecord",
    "Records",
    "ReservationRecord",
    "SlurmtopError",
    "SubmissionError",
    "display_slurm_queue",
    "gpu_jobs_submitter",
    "history",
    "jobs",
    "limits",
    "partitions",
    "search_log",
    "slurm",
]
