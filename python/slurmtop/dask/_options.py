"""dask-jobqueue's parameters: each is an argument, or else a key of jobqueue.yaml, in its new
spelling or its old one."""

from __future__ import annotations

import shlex
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import dask.config

from .. import _checks as check
from ._base import check_python


def _lines(name: str, value: object) -> list[str]:
    return check.listed(check.word, name, value)


def _period(name: str, value: object) -> str:
    return check.text(name, value) if isinstance(value, str) else f"{check.seconds(name, value):g}"


_SHARED: dict[str, check.Check[Any]] = {
    "cores": check.whole,
    "memory": check.size,
    "processes": check.whole,
    "job_name": check.text,
    "python": check.path,
    "nanny": check.flag,
    "death_timeout": _period,
    "local_directory": check.path,
    "worker_command": check.text,
    "worker_extra_args": _lines,
    "job_script_prologue": _lines,
    "job_script_epilogue": _lines,
    "job_extra_directives": _lines,
    "job_directives_skip": _lines,
    "log_directory": check.path,
    "shebang": check.text,
    "queue": check.text,
    "walltime": check.word,
    "account": check.word,
}
_OWN: dict[str, dict[str, check.Check[Any]]] = {
    "slurm": {
        "job_cpu": check.whole,
        "job_mem": check.word,
        "mem_per_cpu": check.text,
        "mem_per_gpu": check.text,
        "time_min": check.word,
        "reservation": check.text,
        "force": check.flag,
    },
    "oar": {"resource_spec": check.text, "memory_per_core_property_name": check.text},
}
# A job asks for memory in one way, so an argument for any of these replaces the file's.
_MEMORY = ("job_mem", "mem_per_cpu", "mem_per_gpu")
_OLD = {
    "worker_extra_args": "extra",
    "job_script_prologue": "env_extra",
    "job_extra_directives": "job_extra",
    "job_directives_skip": "header_skip",
    "account": "project",
}


def configured(section: str, key: str) -> Any:
    return dask.config.get(f"jobqueue.{section}.{key}".replace("_", "-"), None)


def resolve(manager: str, section: str, given: Mapping[str, Any]) -> dict[str, Any]:
    kinds = {**_SHARED, **_OWN[manager]}
    known = [*kinds, *_OLD.values()]
    for key in given:
        if key not in known:
            raise check.unknown_keyword(key, known)
    options = {}
    has_memory = any(given.get(key) is not None for key in _MEMORY)
    for key, kind in kinds.items():
        names = [key, *([_OLD[key]] if key in _OLD else [])]
        found = [(name, given[name]) for name in names if given.get(name) is not None]
        in_file = (
            (name, configured(section, "name" if key == "job_name" else name)) for name in names
        )
        if not (has_memory and key in _MEMORY):
            found += [(name, value) for name, value in in_file if value not in (None, [], "")]
        if not found:
            continue
        name, value = found[0]
        if name != key and (manager, name) != ("oar", "project"):
            warnings.warn(f"{name} is now called {key}", FutureWarning, stacklevel=3)
        # YAML reads 1:00:00 without quotes as a number of seconds.
        is_time = key in ("walltime", "time_min")
        if is_time and name not in given and isinstance(value, int) and value >= 3600:
            value = f"{value // 3600}:{value // 60 % 60:02}:{value % 60:02}"
        options[key] = kind(name, value)
    # A prologue may be what makes Dask importable.
    if "python" in options and not options.get("job_script_prologue"):
        check_python(options["python"])
    options.setdefault("python", shlex.quote(sys.executable))
    return options
