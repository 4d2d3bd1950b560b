"""Shows a table that changes: in place in Jupyter and on a terminal, or else row by row."""

from __future__ import annotations

import html
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

# Dark enough for white text, so that they suit light and dark notebooks alike.
_COLOURS = {
    "running": "#1a7f37",
    "waiting": "#9a6700",
    "completed": "#0969da",
    "failed": "#cf222e",
    "warning": "#8250df",
}
_NOTEBOOK_ROWS = 100

# A title, and whether the column is aligned to the right.
Column = Sequence[Any]
# Text, and what its colour stands for.
Cell = Sequence[Any]


def escaped(text: str) -> str:
    """Jupyter would typeset what stands between dollar signs, unless elements separate them."""
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def html_table(columns: Sequence[Column], rows: Iterable[Sequence[Cell]]) -> str:
    def element(tag: str, column: Column, text: str, role: str | None = None) -> str:
        _, is_right = column
        content = escaped(text)
        if role in _COLOURS:
            style = f"background:{_COLOURS[role]};color:#fff;border-radius:4px;padding:1px 6px"
            content = f'<span style="{style}">{content}</span>'
        return f'<{tag} style="text-align:{"right" if is_right else "left"}">{content}</{tag}>'

    head = "".join(element("th", column, column[0]) for column in columns)
    lines = ("".join(element("td", c, *cell) for c, cell in zip(columns, row)) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _row_key(row: Sequence[Cell]) -> str:
    """What a row is about and its states, without the times that change at every poll."""
    return repr([row[0], *(cell for cell in row if cell[1] is not None)])


def _changes(previous: dict[str, Any], frame: dict[str, Any]) -> str:
    """The lines of a frame that are new, for output that cannot be drawn over."""
    heading, *lines = frame["text"].split("\n")
    known = set(map(_row_key, previous["rows"]))
    new = [line for line, row in zip(lines, frame["rows"]) if _row_key(row) not in known]
    if new and not known:
        new.insert(0, heading)
    new += [note for note in frame["notes"] if note not in previous["notes"]]
    return "".join(f"{line}\n" for line in new)


class Display:
    """Takes the frames that `src/bridge/frame.rs` makes."""

    def __init__(self) -> None:
        self._notebook = in_notebook()
        self._terminal = (
            not self._notebook and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        )
        self._frame: dict[str, Any] = {"rows": [], "text": "", "notes": []}
        self._handle: Any = None
        self._height = 0

    @property
    def screen(self) -> dict[str, object]:
        if not self._terminal:
            return {"rows": _NOTEBOOK_ROWS, "width": None, "colour": False}
        width, rows = shutil.get_terminal_size()
        return {"rows": rows, "width": width, "colour": not os.environ.get("NO_COLOR")}

    def show(self, frame: dict[str, Any]) -> None:
        previous, self._frame = self._frame, frame
        text = frame["text"] + "".join(f"{note}\n" for note in frame["notes"])
        if self._notebook:
            self._show_in_notebook(text)
        elif self._terminal:
            # With wrapping off, each line takes one row, and the next frame knows where to begin.
            up = f"\x1b[{self._height}F" if self._height else ""
            print(f"{up}\x1b[J\x1b[?7l{text}\x1b[?7h", end="", flush=True)
            self._height = text.count("\n")
        else:
            print(_changes(previous, frame), end="", flush=True)

    def add_note(self, note: str) -> None:
        self.show({**self._frame, "notes": [*self._frame["notes"], note]})

    def _show_in_notebook(self, text: str) -> None:
        frame = self._frame
        table = html_table(frame["columns"], frame["rows"]) if frame["rows"] else ""
        notes = "".join(f"<div>{escaped(note)}</div>" for note in frame["notes"])
        bundle = {"text/html": table + notes, "text/plain": text}
        if self._handle is None:
            # Kept first, or an interrupt during the first drawing would cause a second table.
            self._handle = sys.modules["IPython"].display.DisplayHandle()
            self._handle.display(bundle, raw=True)
        else:
            self._handle.update(bundle, raw=True)
