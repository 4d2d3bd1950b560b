"""What a job of an Executor runs: `python _worker.py FOLDER CALLS`. It imports nothing of slurmtop.

`CALLS.in` holds the caller's import path, the name of the function's file, and the arguments of
each call. The outcomes go to `CALLS.out` if every call returned, and otherwise to `CALLS.JOB.err`,
so that a retry's job is never judged by an earlier one's.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Optional

# The pickled value or exception, and the traceback if it is an exception.
Outcome = tuple[bytes, Optional[str]]


def _failure(error: BaseException) -> Outcome:
    text = traceback.format_exc()
    print(text, end="", file=sys.stderr)
    with contextlib.suppress(Exception):
        import cloudpickle

        return cloudpickle.dumps(error), text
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
        os.rename(draft.name, folder / (f"{calls}.{job}.err" if has_failed else f"{calls}.out"))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
