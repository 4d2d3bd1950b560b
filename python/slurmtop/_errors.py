"""The exceptions that the package raises besides Python's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._answers import Why


class SlurmtopError(RuntimeError):
    """Slurm could not be asked, or did not do what was asked."""


class Refusal(SlurmtopError):
    """The binary's answer to a request that it could not carry out.

    `unfit` blames the request, and `key` one of its options, as a keyword spells it.
    """

    def __init__(self, message: str, unfit: bool = False, key: str | None = None) -> None:
        super().__init__(message)
        self.unfit = unfit
        self.key = key


class SubmissionError(SlurmtopError):
    """A launch stopped before every job was in.

    `cause` says why, `job_ids` are the jobs that did go in, and `run` is the id for
    `slurmtop retry`, or None if the launch never began.
    """

    def __init__(self, cause: str, job_ids: Sequence[str] = (), run: str | None = None) -> None:
        super().__init__(cause, job_ids, run)
        self.cause = cause
        self.job_ids = list(job_ids)
        self.run = run

    def __str__(self) -> str:
        if not self.job_ids:
            return self.cause
        return (
            f"{self.cause}. These jobs went in: {', '.join(self.job_ids)}. "
            f"`slurmtop retry {self.run}` sends the rest"
        )


class UnfitRequest(SubmissionError, ValueError):
    """A refusal that the arguments are to blame for."""


class JobError(SlurmtopError):
    """A call's job ended without its outcome, as by a time-out or for lack of memory.

    `why` is the answer of `slurmtop.why`, or None if that could not be had.
    """

    def __init__(self, job_id: str, state: str, run: str, why: Why | None) -> None:
        super().__init__(job_id, state, run, why)
        self.job_id = job_id
        self.state = state
        self.run = run
        self.why = why

    def __str__(self) -> str:
        told = f"job {self.job_id} of run {self.run} is {self.state}, and left no result."
        return told if self.why is None else f"{told} {self.why!r}"
