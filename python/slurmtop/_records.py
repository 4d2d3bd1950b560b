"""The cluster's state as flat, typed records. Each field is a key of the binary's JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, ClassVar, TypeVar

from ._display import html_table

_SHOWN_ROWS = 60


@dataclass(frozen=True)
class _Record:
    # The fields that a table of such records shows.
    _SHOWN: ClassVar[str]


@dataclass(frozen=True)
class JobRecord(_Record):
    """A row of the queue. Whatever is unknown or unlimited is None."""

    _SHOWN = "id name partition user state reason nodes gpus elapsed_seconds node_list"

    id: str
    name: str
    user: str
    account: str | None
    qos: str | None
    partition: str
    state: str | None
    reason: str | None
    job_count: int
    nodes: int | None
    cpus: int | None
    gpus: int | None
    gpu_type: str | None
    memory_bytes: int | None
    elapsed_seconds: int | None
    time_limit_seconds: int | None
    node_list: str | None
    submit_time: datetime | None
    start_time: datetime | None
    end_time: datetime | None
    exit_code: int | None
    exit_signal: int | None
    interactive: bool
    other_exit_code: int | None
    comment: str | None


@dataclass(frozen=True)
class PastJobRecord(JobRecord):
    """A finished job, with what it used of what it asked for."""

    _SHOWN = "id name state end_time elapsed_seconds gpu_hours cpu_efficiency memory_efficiency"

    wait_seconds: int | None
    gpu_hours: float | None
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    cpu_efficiency: float | None
    memory_efficiency: float | None
    time_efficiency: float | None
    suggested_cpus_per_node: int | None
    suggested_memory_bytes_per_node: int | None
    suggested_time_limit_seconds: int | None
    suggested_cpus_per_task: int | None
    peak_node_memory_bytes: int | None
    requeues: int
    gpu_efficiency: float | None
    peak_gpu_memory_bytes: int | None
    never_used_gpu: bool | None
    suggested_gpus: int | None
    cause: str | None
    cause_label: str | None


@dataclass(frozen=True)
class PartitionRecord(_Record):
    """How full a partition is."""

    _SHOWN = (
        "name state nodes_free nodes_total cpus_free cpus_total gpus_free gpus_total gpu_types "
        "jobs_waiting"
    )

    name: str
    default: bool
    state: str
    time_limit_seconds: int | None
    nodes_total: int
    nodes_used: int
    nodes_free: int
    nodes_unavailable: int
    cpus_total: int
    cpus_used: int
    cpus_free: int
    cpus_unavailable: int
    gpus_total: int
    gpus_used: int
    gpus_free: int
    gpus_unavailable: int
    gpu_types: tuple[str, ...]
    jobs_waiting: int | None


R = TypeVar("R", bound=_Record)


def _printable(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    text = ",".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
    return "".join(c if c.isprintable() else "\ufffd" for c in text) or "-"


class Records(list[R]):
    """A list that shows as a table, and that `pandas.DataFrame` takes.

    `read_time` is when Slurm gave them. Where the site sets a floor, that may be a while ago.
    """

    read_time: datetime | None = None

    def _table(self) -> tuple[list[tuple[str, bool]], list[list[str]], str]:
        """The columns as `html_table` takes them, the rows, and the line for any left out."""
        names = self[0]._SHOWN.split()
        shown = self[:_SHOWN_ROWS]
        columns = [
            (name, any(isinstance(getattr(row, name), (int, float)) for row in shown))
            for name in names
        ]
        rows = [[_printable(getattr(row, name)) for name in names] for row in shown]
        left_out = len(self) - len(shown)
        return columns, rows, f"... and {left_out} more" if left_out else ""

    def __repr__(self) -> str:
        if not self:
            return "[]"
        columns, rows, more = self._table()
        rows.insert(0, [name for name, _ in columns])
        widths = [max(map(len, cells)) for cells in zip(*rows)]
        forms = [f"{'>' if right else '<'}{width}" for (_, right), width in zip(columns, widths)]
        lines = ["  ".join(map(format, row, forms)).rstrip() for row in rows]
        return "\n".join([*lines, more]).rstrip()

    def _repr_html_(self) -> str | None:
        if not self:
            return None
        columns, rows, more = self._table()
        return html_table(columns, ([(text, None) for text in row] for row in rows)) + more


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def record(kind: type[R], row: Mapping[str, Any]) -> R:
    flat = dict(row)
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update({f"{key}_{part}": number for part, number in value.items()})
        elif key == "gpu_types":
            flat[key] = tuple(gpus["type"] for gpus in value if gpus["type"])
        elif isinstance(value, list):
            flat[key] = tuple(value)
        elif key.endswith("_time") and value is not None:
            flat[key] = parse_time(value)
    return kind(*(flat[field.name] for field in fields(kind)))


def from_json(kind: type[R], answer: Mapping[str, Any], listed: str) -> Records[R]:
    records = Records(record(kind, row) for row in answer[listed])
    if answer.get("read_time") is not None:
        records.read_time = parse_time(answer["read_time"])
    return records
