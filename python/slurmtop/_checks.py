"""Checks the types of arguments, naming the argument. The binary judges their values."""

from __future__ import annotations

import difflib
import math
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
Check = Callable[[str, Any], T]


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__} ({value!r:.60})")


def unknown_keyword(key: str, known: Iterable[str], function: str | None = None) -> TypeError:
    """Python's own error for this, with the nearest of the known names."""
    near = difflib.get_close_matches(key, known, 1)
    hint = f" (did you mean {near[0]!r}?)" if near else ""
    opening = f"{function}() got an " if function else ""
    return TypeError(f"{opening}unexpected keyword argument {key!r}{hint}")


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise ValueError(f"{name} holds a NUL or a byte that is not text: {value!r:.60}")
    return str(value)


def path(name: str, value: object) -> str:
    return text(name, os.fspath(value) if isinstance(value, os.PathLike) else value)


def whole(name: str, value: Any) -> int:
    """Takes NumPy's integers too."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "a whole number", value)
    if not 0 <= operator.index(value) < 2**32:
        raise ValueError(f"{name} must be from 0 to {2**32 - 1}, not {value}")
    return operator.index(value)


def word(name: str, value: object) -> str:
    """For ids and the like, which people write with or without quotes."""
    return str(whole(name, value)) if isinstance(value, numbers.Integral) else text(name, value)


def size(name: str, value: object) -> str:
    """Dask's sizes: text, or a number of bytes."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return f"{float(value):.0f}"
    if not isinstance(value, str):
        raise wrong_type(name, 'a size such as "24GB", or a number of bytes', value)
    return text(name, value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, numbers.Integral) or value not in (0, 1):
        error = ValueError if isinstance(value, numbers.Integral) else TypeError
        raise error(f"{name} must be True or False (or 1 or 0), not {value!r:.60}")
    return bool(value)


def seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, "a number of seconds", value)
    if not math.isfinite(value) or not 0 <= float(value) <= 1e9:
        raise ValueError(f"{name} must be from 0 to 1e9 seconds, not {value}")
    return float(value)


def period(name: str, value: object) -> float:
    if (length := seconds(name, value)) == 0:
        raise ValueError(f"{name} must be more than 0 seconds")
    return length


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise wrong_type(name, f"a {kind.__module__}.{kind.__name__}", value)
    return value


def optional(check: Check[T], name: str, value: object) -> T | None:
    return None if value is None else check(name, value)


def listed(check: Check[T], name: str, value: object) -> list[T]:
    """One value, or any collection of them."""
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        return [check(name, value)]
    return [check(name, item) for item in value]


def some(check: Check[T], name: str, value: object) -> list[T]:
    """One value, or a collection of at least one."""
    if not (items := listed(check, name, value)):
        raise ValueError(f"{name} is empty")
    return items
