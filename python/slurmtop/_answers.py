"""Asks why a job waits or failed, where there is room and what a log says; and cancels jobs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _binary, _options
from . import _checks as check
from ._errors import Refusal
from ._records import JobRecord, Records, _Record, from_json, record

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class FixRecord(_Record):
    """A command that would mend a job."""

    _SHOWN = "command effect starts"

    command: str
    effect: str
    starts: str | None


@dataclass(frozen=True)
class FailureRecord(_Record):
    """The jobs that failed with one cause."""

    _SHOWN = "cause count label"

    cause: str
    label: str
    count: int
    jobs: tuple[str, ...]


@dataclass(frozen=True)
class Why:
    """The answer of `slurmtop why`. It prints as its summary."""

    summary: str
    outlook: str
    cause: str | None
    kind: str | None
    advice: str | None
    evidence: tuple[str, ...]
    unchecked: tuple[str, ...]
    job: JobRecord
    fixes: Records[FixRecord]
    failures: Records[FailureRecord]

    def __repr__(self) -> str:
        return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in self.summary)


@dataclass(frozen=True)
class RoomRecord(_Record):
    """Whether a request would start now in one partition."""

    _SHOWN = "name fits_now verdict nodes_with_room free_cpus jobs_in_line reason"

    name: str
    fits_now: bool
    verdict: str
    reason: str
    needs: tuple[str, ...]
    nodes_with_room: int
    free_cpus: int
    gpu_types: tuple[str, ...]
    jobs_in_line: int | None
    allocation_nodes: int | None
    allocation_cpus: int | None
    allocation_memory_bytes: int | None
    allocation_gpus: int | None


@dataclass(frozen=True)
class LogRecord(_Record):
    """The end of one job's log."""

    _SHOWN = "id path"

    id: str
    path: Path
    path_is_guess: bool
    lines: tuple[str, ...]

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)


@dataclass(frozen=True)
class ActionRecord(_Record):
    """What an action did to one job, or to some tasks of an array."""

    _SHOWN = "id name job_count result message"

    id: str
    name: str
    job_count: int
    result: str
    message: str | None


def answers(words: Sequence[str], *targets: object) -> list[Any]:
    """Runs a command on jobs or runs. What the arguments are to blame for is a `ValueError`."""
    named = [check.word("job", getattr(target, "run", target)) for target in targets]
    try:
        return _binary.ask_all([*words, "--", *named])
    except Refusal as refusal:
        if not refusal.unfit:
            raise
        raise ValueError(str(refusal)) from None


def why(job: str | int | None = None) -> Why:
    """Why a job, an array or a run waits, or why it ended. By default, your latest job."""
    [answer] = answers(["why"], *([] if job is None else [job]))
    return Why(
        **{key: answer[key] for key in ("summary", "outlook", "cause", "kind", "advice")},
        evidence=tuple(answer["evidence"]),
        unchecked=tuple(answer["unchecked"]),
        job=record(JobRecord, answer["job"]),
        fixes=from_json(FixRecord, answer, "fixes"),
        failures=from_json(FailureRecord, answer, "failures"),
    )


def free(**request: Unpack[_options.Request]) -> Records[RoomRecord]:
    """Where a request would start now, as `slurmtop free` says."""
    settings = _options.settings("free", request, _options.Request)
    [answer] = answers(["free", *_options.words(settings)])
    return from_json(RoomRecord, answer, "partitions")


def logs(
    job: str | int | None = None, *, lines: int | None = 100, stderr: bool = False
) -> Records[LogRecord]:
    """The last lines of a job's log, or of each log of a run. With `lines=None`, all of them."""
    words = ["logs", f"--lines={'all' if lines is None else check.whole('lines', lines)}"]
    if check.flag("stderr", stderr):
        words.append("--stderr")
    whole: dict[str, Any] = {}
    for piece in answers(words, *([] if job is None else [job])):
        log = whole.setdefault(piece["id"], {**piece, "path": Path(piece["path"]), "lines": []})
        log["lines"] += piece["lines"]
    return Records(record(LogRecord, log) for log in whole.values())


def cancel(job: str | int, *more: str | int) -> Records[ActionRecord]:
    """Cancels jobs and runs, without asking. Each record's `result` says what became of one."""
    [answer] = answers(["cancel", "--yes"], job, *more)
    return from_json(ActionRecord, answer, "jobs")
