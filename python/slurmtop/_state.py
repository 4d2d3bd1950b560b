"""Asks for the cluster's state once. The keywords are the command line's filters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypedDict

from . import _binary
from . import _checks as check
from ._errors import Refusal
from ._records import JobRecord, PartitionRecord, PastJobRecord, Records, from_json

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Filters(TypedDict, total=False):
    """The options that choose jobs or partitions."""

    name: str | Iterable[str] | None
    exact: bool
    user: str | Iterable[str] | None
    me: bool
    all: bool
    partition: str | Iterable[str] | None
    states: str | Iterable[str] | None
    account: str | Iterable[str] | None
    qos: str | Iterable[str] | None
    jobs: str | int | Iterable[str | int] | None
    nodelist: str | Iterable[str] | None
    run: str | None
    clusters: str | None


def ask(command: str, filters: Mapping[str, object], since: str | None = None) -> Any:
    """Runs a listing command. An error that blames one of the filters is a `ValueError`."""
    # The values of each option. A flag has none.
    given = {} if since is None else {"since": [since]}
    for key, value in filters.items():
        if key not in Filters.__annotations__:
            raise check.unknown_keyword(key, Filters.__annotations__, command)
        if key in ("exact", "me", "all"):
            if check.flag(key, value):
                given[key] = []
        elif value is not None:
            given[key] = check.some(check.word if key == "jobs" else check.text, key, value)
    words = [command]
    for key, values in given.items():
        words += [f"--{key}={value}" for value in values] or [f"--{key}"]
    try:
        return _binary.ask_all(words)[0]
    except Refusal as refusal:
        if refusal.key not in given:
            raise
        cause = str(refusal).removeprefix(f"--{refusal.key}: ")
        raise ValueError(f"{refusal.key}: {cause}") from None


def jobs(**filters: Unpack[Filters]) -> Records[JobRecord]:
    """Your jobs in the queue, or those that the filters choose, as `slurmtop jobs` lists them."""
    return from_json(JobRecord, ask("jobs", filters), "jobs")


def partitions(**filters: Unpack[Filters]) -> Records[PartitionRecord]:
    """How full each partition is, as `slurmtop partitions` counts it."""
    return from_json(PartitionRecord, ask("partitions", filters), "partitions")


def history(
    *, since: str | date | timedelta | None = None, **filters: Unpack[Filters]
) -> Records[PastJobRecord]:
    """Finished jobs, the oldest first. `since` is such as "36h" or a date; by default, a week."""
    if isinstance(since, timedelta):
        since = f"{round(since.total_seconds())}s"
    elif isinstance(since, date):
        since = (since.astimezone() if isinstance(since, datetime) else since).isoformat()
    answer = ask("history", filters, check.optional(check.text, "since", since))
    return from_json(PastJobRecord, answer, "jobs")
