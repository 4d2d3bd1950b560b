"""The user's budgets and limits, and the reservations to come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ._records import R, Records, _Record, from_json
from ._state import ask


@dataclass(frozen=True)
class BudgetRecord(_Record):
    """The minutes of one resource that an account, a user or a QoS may use in all."""

    _SHOWN = "scope name resource limit_minutes used_minutes held_minutes left_minutes"

    scope: str
    name: str
    partition: str | None
    resource: str
    limit_minutes: int
    used_minutes: int | None
    held_minutes: int | None
    left_minutes: int
    half_life_seconds: int | None
    reset: str | None


@dataclass(frozen=True)
class LimitRecord(_Record):
    """One limit, with its present use if jobs share it."""

    _SHOWN = "scope name resource kind per limit used"

    scope: str
    name: str
    partition: str | None
    resource: str
    kind: str
    per: str
    limit: int
    used: int | None
    description: str


@dataclass(frozen=True)
class FairShareRecord(_Record):
    """The user's standing in one account, from 0 to 1."""

    _SHOWN = "account factor"

    account: str
    factor: float | None


@dataclass(frozen=True)
class ReservationRecord(_Record):
    """A reservation that has not ended."""

    _SHOWN = "name start_time end_time node_list maintenance usable"

    name: str
    start_time: datetime
    end_time: datetime
    node_list: str | None
    nodes: int
    maintenance: bool
    usable: bool | None
    repeats: str | None
    floating: bool


@dataclass(frozen=True)
class Limits:
    """The answer of `slurmtop limits`. A list that could not be read is None."""

    enforcement: str
    budgets: Records[BudgetRecord] | None
    limits: Records[LimitRecord]
    fair_share: Records[FairShareRecord] | None
    reservations: Records[ReservationRecord] | None
    unchecked: tuple[str, ...]
    read_time: datetime | None = None

    def __repr__(self) -> str:
        names = ("budgets", "limits", "fair_share", "reservations", "enforcement", "unchecked")
        return "\n\n".join(f"{name}:\n{getattr(self, name)!r}" for name in names)


def _if_read(kind: type[R], answer: Mapping[str, Any], listed: str) -> Records[R] | None:
    return None if answer[listed] is None else from_json(kind, answer, listed)


def limits(*, clusters: str | None = None) -> Limits:
    """Your budgets, limits and fair share, and the reservations to come."""
    answer = ask("limits", {"clusters": clusters})
    own_limits = from_json(LimitRecord, answer, "limits")
    return Limits(
        enforcement=answer["enforcement"],
        budgets=_if_read(BudgetRecord, answer, "budgets"),
        limits=own_limits,
        fair_share=_if_read(FairShareRecord, answer, "fair_share"),
        reservations=_if_read(ReservationRecord, answer, "reservations"),
        unchecked=tuple(answer["unchecked"]),
        read_time=own_limits.read_time,
    )
