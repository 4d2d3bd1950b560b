#!/usr/bin/env python3
"""Draw a captured terminal screen as a PNG.

    tmux capture-pane -ep | scripts/screenshot.py screen.png [--light]

Needs Pillow and the DejaVu fonts (Debian: python3-pil, fonts-dejavu-core).
"""

import argparse
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

from PIL import Image, ImageColor, ImageDraw, ImageFont

# Background, foreground, then the terminal's colours from black to white.
DARK = "#16181d #d4d7de #16181d #ec6a72 #8fc774 #e3bd6c #64a8f0 #c581e0 #58b8c4 #d4d7de"
LIGHT = "#fbfbfa #30323a #30323a #cf3a32 #2f8a3c #a87400 #2a62d4 #9a2aa0 #0a7f9c #fbfbfa"
CELL_WIDTH, CELL_HEIGHT, MARGIN, FONT_SIZE = 12, 24, 14, 20
BRAILLE = 0x2800
# The column and row of each of a pattern's dots, from its lowest bit.
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@dataclass(frozen=True)
class Pen:
    colour: int | None = None
    bold: bool = False
    dim: bool = False
    reverse: bool = False


def restyled(pen: Pen, parameters: str) -> Pen:
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            pen = Pen()
        elif code == 38 and next(codes) == 5:
            pen = replace(pen, colour=next(codes) % 8)
        elif 30 <= code <= 39:
            pen = replace(pen, colour=code - 30 if code < 38 else None)
        elif code in (1, 2, 22):
            pen = replace(
                pen,
                bold=code == 1 or (pen.bold and code != 22),
                dim=code == 2 or (pen.dim and code != 22),
            )
        elif code in (7, 27):
            pen = replace(pen, reverse=code == 7)
    return pen


def cells(screen: str) -> Iterator[tuple[int, int, str, Pen]]:
    pen = Pen()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for match in re.finditer(r"\x1b\[([0-9;]*)m|(.)", line):
            if match[2] is None:
                pen = restyled(pen, match[1])
            else:
                yield column, row, match[2], pen
                column += 2 if unicodedata.east_asian_width(match[2]) in "WF" else 1


def mix(ink: str, paper: str, share: float) -> str:
    pairs = zip(ImageColor.getrgb(ink), ImageColor.getrgb(paper), strict=True)
    return "#" + "".join(f"{round(a * share + b * (1 - share)):02x}" for a, b in pairs)


def draw_dots(draw: ImageDraw.ImageDraw, x: int, y: int, bits: int, ink: str) -> None:
    """The font lacks the Braille patterns that charts are made of."""
    for bit, (column, row) in enumerate(DOTS):
        if bits >> bit & 1:
            left, top = x + 1 + column * CELL_WIDTH // 2, y + 1 + row * CELL_HEIGHT // 4
            draw.ellipse((left, top, left + 3, top + 3), fill=ink)


def render(screen: str, palette: list[str]) -> Image.Image:
    background, foreground, *colours = palette
    drawn = list(cells(screen))
    width = (max(cell[0] for cell in drawn) + 1) * CELL_WIDTH + 2 * MARGIN
    height = len(screen.splitlines()) * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", (width, height), background)
    draw = ImageDraw.Draw(image)
    regular = ImageFont.truetype("DejaVuSansMono.ttf", FONT_SIZE)
    bold = ImageFont.truetype("DejaVuSansMono-Bold.ttf", FONT_SIZE)
    for column, row, character, pen in drawn:
        x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        ink = foreground if pen.colour is None else colours[pen.colour]
        ink = mix(ink, background, 0.55) if pen.dim else ink
        box = (x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1)
        if pen.reverse:
            draw.rectangle(box, fill=ink)
            ink = background
        if ord(character) >> 8 == BRAILLE >> 8:
            draw_dots(draw, x, y, ord(character) - BRAILLE, ink)
        else:
            draw.text((x, y), character, fill=ink, font=bold if pen.bold else regular)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw a captured terminal screen as a PNG.")
    parser.add_argument("output")
    parser.add_argument("--light", action="store_true", help="use a light background")
    args = parser.parse_args()
    image = render(sys.stdin.read(), (LIGHT if args.light else DARK).split())
    image.quantize(128, Image.Quantize.FASTOCTREE).save(args.output, optimize=True)


if __name__ == "__main__":
    main()
