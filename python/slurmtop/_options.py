"""The options of a launch as keywords, for the binary's settings or for its command line."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, TypedDict

from . import _checks as check
from ._launch import Settings


class Request(TypedDict, total=False):
    """What a job needs."""

    gpus: int | Iterable[int] | None
    gpu_type: str | None
    nodes: int | None
    cpus: int | None
    mem: str | None
    mem_per_cpu: str | None
    mem_per_gpu: str | None
    time: str | int | timedelta | None
    time_min: str | int | timedelta | None
    partition: str | None
    qos: str | None
    account: str | None
    reservation: str | None
    constraint: str | None
    exclusive: bool


class Options(Request, total=False):
    """What a job needs, and how it is launched."""

    name: str | None
    after: str | int | Iterable[str | int] | None
    env: Mapping[str, str] | str | Iterable[str] | None
    snapshot: bool
    force: bool
    gpus_per_task: int | None
    tasks_per_node: int | None
    own_ranks: bool
    bind_gpus: bool
    no_ranks: bool
    modules: str | Iterable[str] | None
    image: str | None
    setup: str | Iterable[str] | None
    directives: str | Iterable[str] | None
    verbose: bool
    email: str | None
    mail_type: str | None
    requeue: int | None
    signal: str | None


_FLAGS = ("exclusive", "snapshot", "force", "own_ranks", "bind_gpus", "no_ranks", "verbose")
_COUNTS = ("nodes", "cpus", "gpus_per_task", "tasks_per_node", "requeue")
_SINGULAR = {"modules": "module", "directives": "directive"}


def _checked(key: str, value: Any) -> object:
    if key in _FLAGS:
        return check.flag(key, value)
    if key in _COUNTS:
        return check.whole(key, value)
    if key == "gpus":
        return check.some(check.whole, key, value)
    if key == "env" and isinstance(value, Mapping):
        return [f"{check.text(key, name)}={check.path(key, own)}" for name, own in value.items()]
    if key in ("after", "env", "modules", "setup", "directives"):
        return check.listed(check.word, key, value)
    if key in ("time", "time_min"):
        is_span = isinstance(value, timedelta)
        return f"{round(value.total_seconds())}s" if is_span else check.word(key, value)
    return check.text(key, value)


def settings(function: str, given: Mapping[str, object], known: type = Options) -> Settings:
    """Checks the keywords that `function` was given against `known`, and drops any that is None."""
    for key in given:
        if key not in known.__annotations__:
            raise check.unknown_keyword(key, known.__annotations__, function)
    return {key: (key, _checked(key, value)) for key, value in given.items() if value is not None}


def words(settings: Settings) -> list[str]:
    """Writes settings as options of the command line."""
    written = []
    for key, (_, value) in settings.items():
        option = "--" + _SINGULAR.get(key, key).replace("_", "-")
        if value is True:
            written.append(option)
        elif isinstance(value, list):
            written += [f"{option}={own}" for own in value]
        elif value is not False:
            written.append(f"{option}={value}")
    return written
