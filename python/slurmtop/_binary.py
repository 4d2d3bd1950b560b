"""Finds and runs the binary of this installation. PATH is never used: sites have other programs
of the same name."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ._errors import Refusal, SlurmtopError


def _candidates() -> Iterator[Path]:
    from importlib import metadata  # It is slow to import, and not every program gets here.

    home = Path(__file__).resolve().parent.parent
    yield home / "bin" / "slurmtop"  # pip's --target records another path than it uses.
    beside = metadata.distributions(name="slurmtop-rs", path=[str(home)])
    # An editable installation keeps its record away from its source.
    for distribution in list(beside) or metadata.distributions(name="slurmtop-rs"):
        for file in distribution.files or ():
            if file.name == "slurmtop":
                yield Path(os.path.normpath(str(distribution.locate_file(file))))


# The binary sets this when it runs its own copy of the package: itself, and its options.
parent_command: list[str] = []


def command() -> list[str]:
    return parent_command or [_locate()]


@functools.cache
def _locate() -> str:
    for path in _candidates():
        if path.is_file() and os.access(path, os.X_OK):
            return str(path)
    raise SlurmtopError("the slurmtop binary of this package is missing; install the wheel again")


def messages(stderr: str) -> list[str]:
    return [line.removeprefix("slurmtop: ") for line in stderr.splitlines() if line.strip()]


def _run(words: Sequence[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*command(), "--json", *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def ask_all(words: Sequence[str]) -> list[Any]:
    """Runs a command that prints objects. What it says beside them becomes a warning."""
    ended = _run(words)
    if not ended.stdout.endswith("\n") and ended.returncode != 0:
        raise _failure(ended)
    for message in messages(ended.stderr):
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return [json.loads(line) for line in ended.stdout.split("\n") if line]


def launch(words: Sequence[str]) -> Any:
    """Runs a command that submits jobs. It fails unless all went in."""
    ended = _run(words)
    if ended.returncode != 0:
        raise _failure(ended)
    answer = json.loads(ended.stdout)
    for warning in answer["warnings"]:
        print(f"slurmtop: {warning}", file=sys.stderr)
    return answer


def _failure(ended: subprocess.CompletedProcess[str]) -> SlurmtopError:
    """The last line of standard error is the error's object, unless the binary was killed."""
    try:
        error = json.loads(ended.stderr.rstrip().rpartition("\n")[2])["error"]
    except ValueError:
        said = "; ".join(messages(ended.stderr))
        return SlurmtopError(said or f"slurmtop ended with status {ended.returncode}")
    key = error["option"] and error["option"].removeprefix("--").replace("-", "_")
    return Refusal(error["message"], unfit=error["kind"] == "bad_request", key=key)
