"""What a job of an Executor runs: `python _worker.py FOLDER CALLS`. It imports nothing of slurmtop.

`CALLS.in` holds the caller's import path, the name of the function's file, and the arguments of
each call. The outcomes go to `CALLS.JOB.out`, so that a retry is never judged by an earlier job.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, Optional

# The pickled value or exception, and the traceback if it is an exception.
Outcome = tuple[bytes, Optional[str]]


class _Rebuilt:
    """Unpickles as an exception, without the `__init__` that may want other arguments."""

    def __init__(self, kind: type[BaseException], state: dict[str, object]) -> None:
        self._kind = kind
        self._state = state

    def __reduce__(self) -> tuple[Any, ...]:
        return self._kind.__new__, (self._kind,), self._state


def _failure(error: BaseException) -> Outcome:
    """Keeps as much of an exception as comes through pickling."""
    text = traceback.format_exc()
    print(text, end="", file=sys.stderr)
    whole = _Rebuilt(type(error), {**vars(error), "args": error.args})
    for form in (error, whole, _Rebuilt(type(error), {"args": (str(error),)})):
        with contextlib.suppress(Exception):
            import cloudpickle

            pickled = cloudpickle.dumps(form)
            pickle.loads(pickled)
            return pickled, text
    return pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}")), text


def _call(function: Path, arguments: bytes) -> Outcome:
    try:
        import cloudpickle

        args, kwargs = pickle.loads(arguments)
        return cloudpickle.dumps(pickle.loads(function.read_bytes())(*args, **kwargs)), None
    except BaseException as error:
        return _failure(error)


def main(folder: Path, calls: str) -> int:
    sys.path[:], function, arguments = pickle.loads((folder / f"{calls}.in").read_bytes())
    outcomes = [_call(folder / function, each) for each in arguments]
    has_failed = any(text is not None for _, text in outcomes)
    # Where a job has several tasks, the first speaks for all.
    if os.environ.get("SLURM_PROCID", "0") == "0":
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".", delete=False) as draft:
            pickle.dump(outcomes, draft)
        os.rename(draft.name, folder / f"{calls}.{job}.out")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
