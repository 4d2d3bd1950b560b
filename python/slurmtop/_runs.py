"""Launches sweeps, reads their results, and retries them."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, overload

from . import _binary, _options
from . import _checks as check
from ._answers import answers
from ._errors import Refusal, SubmissionError, UnfitRequest
from ._launch import Launch
from ._records import Records, _Record, parse_time

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A leading zero marks a name, such as 007.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_OWN_COLUMNS = ("job", "node", "command", "gpus", "state", "elapsed_seconds", "best")


class RunJob(dict[str, Any]):
    """One job of a run. As a mapping it is a flat row, with a key for each parameter and metric."""

    def __init__(self, _job: Mapping[str, Any], _params: Mapping[str, object]) -> None:
        super().__init__()
        self.id: str | None = _job["id"]
        self.name: str = _job["name"]
        self.command: str = _job["command"]
        self.node: str | None = _job["node"]
        self.gpus: int | None = _job["gpus"]
        self.state: str | None = "SKIPPED" if _job.get("skipped") else _job.get("state")
        self.elapsed_seconds: int | None = (_job.get("job") or {}).get("elapsed_seconds")
        self.params: dict[str, str] = _job["params"]
        # JSON has no NaN.
        self.metrics: dict[str, float] = {
            name: math.nan if value is None else value
            for name, value in _job.get("metrics", {}).items()
        }
        self.diverged: bool = _job.get("diverged", False)
        self.best: float | None = _job.get("best")

        self["job"] = self.id
        if self.node is not None:
            self["node"] = self.node
        for name, value in _params.items():
            self[f"param.{name}" if name in _OWN_COLUMNS else name] = value
        self.update(gpus=self.gpus, state=self.state, elapsed_seconds=self.elapsed_seconds)
        for name, value in self.metrics.items():
            self[f"metric.{name}" if name in self or name in _OWN_COLUMNS else name] = value
        if "best" in _job:
            self["best"] = self.best


@dataclass(frozen=True)
class RunRecord(_Record):
    """A launch and all its retries. `pandas.DataFrame(run.jobs)` has a row for each job."""

    _SHOWN = "run name launch_time attempts folder"

    run: str
    name: str
    launch_time: datetime | None
    attempts: int
    folder: str
    random_seed: int | None
    jobs: list[RunJob]


@dataclass(frozen=True)
class Launched:
    """The jobs that one launch sent. `run` is None for a dry run that begins a run."""

    run: str | None
    jobs: list[RunJob]
    max_gpu_hours: float | None
    warnings: tuple[str, ...]
    notices: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Launched: {len(self.jobs)} jobs of run {self.run}>"


def _as_numbers(texts: set[str]) -> dict[str, object]:
    """Gives a parameter's values as numbers, unless that would make two alike, as 3.1 and 3.10."""
    if not all(_NUMBER.fullmatch(text) for text in texts):
        return {}
    are_whole = all(text.lstrip("+-").isdecimal() for text in texts)
    values: dict[str, object] = {text: int(text) if are_whole else float(text) for text in texts}
    return values if len(set(values.values())) == len(texts) else {}


def _jobs(jobs: Sequence[Mapping[str, Any]]) -> list[RunJob]:
    texts: dict[str, set[str]] = {}
    for job in jobs:
        for name, text in job["params"].items():
            texts.setdefault(name, set()).add(text)
    values = {name: _as_numbers(own) for name, own in texts.items()}
    rows = [
        RunJob(job, {name: values[name].get(text, text) for name, text in job["params"].items()})
        for job in jobs
    ]
    if len({row.command for row in rows if row.node is None}) > 1:
        for row in rows:
            row["command"] = row.command
    return rows


def _run(run: Mapping[str, Any]) -> RunRecord:
    jobs = _jobs(run["jobs"])
    return RunRecord(
        run=run["run"],
        name=run["name"],
        launch_time=run["launch_time"] and parse_time(run["launch_time"]),
        attempts=run["attempts"],
        folder=run["folder"],
        random_seed=run.get("random_seed"),
        jobs=[jobs[index] for index in run["ranking"]["order"]] if "ranking" in run else jobs,
    )


def _launched(answer: Mapping[str, Any]) -> Launched:
    return Launched(
        run=answer["run"],
        jobs=_jobs(answer["jobs"]),
        max_gpu_hours=answer["max_gpu_hours"],
        warnings=tuple(answer["warnings"]),
        notices=tuple(answer["notices"]),
    )


@overload
def runs(*, all: bool = False) -> Records[RunRecord]: ...
@overload
def runs(
    run: str | int | Launched | RunRecord,
    *,
    metric: str | None = None,
    best: bool = False,
    maximize: bool | None = None,
) -> RunRecord: ...
def runs(
    run: str | int | Launched | RunRecord | None = None,
    *,
    all: bool = False,
    metric: str | None = None,
    best: bool = False,
    maximize: bool | None = None,
) -> RunRecord | Records[RunRecord]:
    """Your latest runs, or one with its jobs' metrics, ranked if `metric` or `best` is given."""
    words = ["runs"]
    if check.flag("all", all):
        words.append("--all")
    if check.flag("best", best):
        words.append("--best")
    if metric is not None:
        words.append(f"--metric={check.text('metric', metric)}")
    if maximize is not None:
        words.append("--maximize" if check.flag("maximize", maximize) else "--minimize")
    if run is None:
        return Records(_run(each) for each in answers(words)[0]["runs"])
    return _run(answers(words, run)[0]["runs"][0])


def _value(name: str, value: object) -> str:
    """Writes a parameter's value as Python prints it. NumPy's numbers will do too."""
    if isinstance(value, (numbers.Real, list, tuple)) or value is None:
        return str(value)
    return check.path(name, value)


def _columns(points: Any) -> list[tuple[str, list[str]]]:
    if hasattr(points, "to_dict"):
        points = points.to_dict("records")
    rows = check.some(lambda name, row: check.instance(name, row, dict), "points", points)
    for number, row in enumerate(rows):
        if row.keys() != rows[0].keys():
            raise ValueError(f"points: row {number} has other keys than the first, {list(rows[0])}")
    return [
        (check.text("points", name), [_value("points", row[name]) for row in rows])
        for name in rows[0]
    ]


def sweep(
    commands: str | Iterable[str] | None = None,
    *,
    params: Mapping[str, Iterable[object]] | None = None,
    points: str | os.PathLike[str] | Iterable[dict[str, object]] | None = None,
    random: Mapping[str, str] | None = None,
    samples: int | None = None,
    random_seed: int | None = None,
    extend: str | Launched | RunRecord | None = None,
    max_running: int | None = None,
    dry_run: bool = False,
    **options: Unpack[_options.Options],
) -> Launched:
    """Submits a job for each command and point, as `slurmtop sweep` does, and returns at once.

    `params` gives lists, `random` ranges such as "1e-5..1e-1:log", and `points` a CSV file, a list
    of dicts or a DataFrame. With `extend`, the points are added to that run.
    """
    settings = dict(_options.settings("sweep", options))
    if commands is not None:
        settings["commands"] = ("commands", check.some(check.text, "commands", commands))
    counts = {"samples": samples, "random_seed": random_seed, "max_running": max_running}
    words = _options.words(
        {key: (key, check.whole(key, count)) for key, count in counts.items() if count is not None}
    )
    for name, span in (random or {}).items():
        words.append(f"--random={name}={check.text('random', span)}")
    if extend is not None:
        words.append(f"--extend={check.text('extend', getattr(extend, 'run', extend))}")
    rows = None
    if isinstance(points, (str, os.PathLike)):
        words.append(f"--points={os.path.abspath(check.path('points', points))}")
    elif points is not None:
        rows = _columns(points)
    lists = [
        (check.text("params", name), check.some(_value, f"params[{name!r}]", values))
        for name, values in (params or {}).items()
    ]
    request = {"words": words, "params": lists, "rows": rows}
    dry_run = check.flag("dry_run", dry_run)
    return _launched(Launch().send("sweep", settings, sweep=request, dry_run=dry_run))


def retry(
    run: str | int | Launched | RunRecord,
    *,
    again: bool = False,
    cancelled: bool = False,
    unknown: bool = False,
    cause: str | Iterable[str] | None = None,
    dry_run: bool = False,
    **options: Unpack[_options.Options],
) -> Launched:
    """Submits what failed of a run or a job again, with any options changed, and without asking."""
    flags = {"again": again, "cancelled": cancelled, "unknown": unknown, "dry_run": dry_run}
    settings = {key: (key, check.flag(key, flag)) for key, flag in flags.items()}
    words = _options.words({**_options.settings("retry", options), **settings})
    if cause is not None:
        words += [f"--cause={each}" for each in check.some(check.text, "cause", cause)]
    target = check.word("run", getattr(run, "run", run))
    try:
        return _launched(_binary.launch(["retry", "--yes", *words, "--", target]))
    except Refusal as refusal:
        raise (UnfitRequest if refusal.unfit else SubmissionError)(str(refusal)) from None
