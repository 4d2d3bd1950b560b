"""Slurm from notebooks and scripts, through the slurmtop binary that is installed with it."""

from . import slurm
from ._answers import (
    ActionRecord,
    FailureRecord,
    FixRecord,
    LogRecord,
    RoomRecord,
    Why,
    cancel,
    free,
    logs,
    why,
)
from ._errors import JobError, SlurmtopError, SubmissionError
from ._executor import Executor, attach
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
from ._runs import Launched, RunJob, RunRecord, retry, runs, sweep
from ._state import history, jobs, partitions

__all__ = [
    "ActionRecord",
    "BudgetRecord",
    "Executor",
    "FailureRecord",
    "FairShareRecord",
    "FixRecord",
    "JobError",
    "JobRecord",
    "Launched",
    "LimitRecord",
    "Limits",
    "LogRecord",
    "PartitionRecord",
    "PastJobRecord",
    "Records",
    "ReservationRecord",
    "RoomRecord",
    "RunJob",
    "RunRecord",
    "SlurmtopError",
    "SubmissionError",
    "Why",
    "attach",
    "cancel",
    "display_slurm_queue",
    "free",
    "gpu_jobs_submitter",
    "history",
    "jobs",
    "limits",
    "logs",
    "partitions",
    "retry",
    "runs",
    "search_log",
    "slurm",
    "sweep",
    "why",
]
