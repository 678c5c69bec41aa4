"""A rich console on which users' text is only ever text."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from partdiff.report.escaping import printable, visible

PIPE_WIDTH = 80
WIDEST = 100


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1, which here means that the placement differs."""
        raise BrokenPipeError


def open_console(stream: TextIO | None = None) -> Console:
    stream = stream or sys.stdout
    width = min(shutil.get_terminal_size().columns, WIDEST) if stream.isatty() else PIPE_WIDTH
    plain = bool(os.environ.get("NO_COLOR"))
    return _Console(
        file=stream,
        width=max(width, 40),
        color_system=None if plain else "auto",
        markup=False,
        emoji=False,
        highlight=False,
    )


def to_text(draw: Callable[[Console], None]) -> str:
    buffer = io.StringIO()
    draw(Console(file=buffer, width=PIPE_WIDTH, color_system=None, markup=False, highlight=False))
    return buffer.getvalue()


def text(*parts: str | tuple[str, str]) -> Text:
    """Plain strings and (string, style) pairs."""
    return Text.assemble(
        *((visible(p), "") if isinstance(p, str) else (visible(p[0]), p[1]) for p in parts)
    )


def paragraph(
    console: Console, *parts: str | tuple[str, str], indent: int = 0, hang: int = 0
) -> None:
    """Wrapped to the console, without the trailing spaces that padding would leave."""
    lines = text(*parts).wrap(console, console.width - indent - hang, overflow="fold")
    for number, line in enumerate(lines):
        print_line(console, Text(" " * (indent + (hang if number else 0))) + line)


def print_line(console: Console, line: Text) -> None:
    """Escaped once more, since wrapping can bring any part of a name to the start of a line."""
    line.rstrip()
    safe = printable(line.plain)
    console.print(line if safe == line.plain else Text(safe), soft_wrap=True)


def remark(console: Console, label: str, content: str, indent: int = 2) -> None:
    paragraph(console, (f"{label}: ", "bold"), content, indent=indent, hang=2)


def table(
    console: Console, header: Sequence[str], rows: Sequence[Sequence[str]], *, numbers: int = 1
) -> None:
    """Columns from `numbers` on are set flush right."""
    grid = Table(box=None, pad_edge=False, padding=(0, 0, 0, 2), header_style="bold")
    for column, title in enumerate(header):
        grid.add_column(
            text(printable(title)),
            justify="right" if column >= numbers else "left",
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(text(printable(cell)) for cell in row))
    for line in console.render_lines(grid, pad=False):
        print_line(console, text(*((part.text, str(part.style or "")) for part in line)))
