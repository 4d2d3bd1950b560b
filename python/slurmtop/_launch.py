"""Sends a launch to the binary, and words its refusals in the caller's own argument names."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _bridge
from ._errors import Refusal, SubmissionError, UnfitRequest

# For each of the binary's settings: the argument that it came from, and its value.
Settings = Mapping[str, tuple[str, object]]

_SHAPING = ("gpus", "gpus_per_task", "cpus", "mem", "mem_per_cpu", "mem_per_gpu", "time")
_PLACING = ("time_min", "partition", "qos", "account", "reservation", "constraint")


def values(settings: Settings) -> dict[str, object]:
    return {key: value for key, (_, value) in settings.items()}


def _reworded(refusal: Refusal, settings: Settings) -> str:
    options = {f"--{key.replace('_', '-')}": name for key, (name, _) in settings.items()}
    options.update({option.removesuffix("s"): name for option, name in list(options.items())})
    cause = re.sub(r"--[a-z-]+", lambda match: options.get(match[0], match[0]), str(refusal))
    if refusal.key is not None and refusal.key in settings:
        name, _ = settings[refusal.key]
        return cause if cause.startswith(name) else f"{name}: {cause}"
    given = [settings[key] for key in (*_SHAPING, *_PLACING) if key in settings]
    shape = ", ".join(f"{name}={value!r}" for name, value in given if value is not None)
    return f"{cause} (with {shape})" if refusal.unfit and shape else cause


@dataclass
class Launch:
    """One launch through the bridge, with what has gone in so far."""

    bridge: _bridge.Bridge = field(default_factory=_bridge.shared)
    run: str | None = None
    jobs: list[dict[str, Any]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        return [job["id"] for job in self.jobs]

    def send(
        self,
        work: object,
        settings: Settings,
        show: Callable[[str], object] | None = None,
        **fields: Any,
    ) -> Any:
        """Submits the work, and returns the JSON of a sweep.

        `show` gets the lines that the command line would print.
        """

        def on_event(event: dict[str, Any]) -> None:
            self.run = event.get("run", self.run)
            self.notices = event.get("notices", self.notices)
            if "warning" in event:
                print(f"slurmtop: {event['warning']}", file=sys.stderr, flush=True)
            if "withdrawn" in event:
                self.jobs.clear()
            if "job" in event:
                self.jobs.append(event["job"])
                if show is not None:
                    show(event["text"])

        try:
            return self.bridge.call(
                "launch",
                on_event,
                caller=_bridge.caller(),
                work=work,
                settings=values(settings),
                **fields,
            )
        except Refusal as refusal:
            kind = UnfitRequest if refusal.unfit else SubmissionError
            raise kind(_reworded(refusal, settings), self.ids, self.run) from None
        except KeyboardInterrupt:
            if self.run is not None:
                print(f"slurmtop: `slurmtop runs {self.run}` shows what went in", file=sys.stderr)
            raise
