"""The exceptions that the package raises besides Python's own."""

from __future__ import annotations

from collections.abc import Sequence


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
