"""A rich console on which users' text is only ever text."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import TextIO

from rich.cells import cell_len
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


def to_text(draw: Callable[[Console], None], width: int = PIPE_WIDTH) -> str:
    buffer = io.StringIO()
    draw(Console(file=buffer, width=width, color_system=None, markup=False, highlight=False))
    return buffer.getvalue()


def text(*parts: str | tuple[str, str]) -> Text:
    """Plain strings and (string, style) pairs."""
    return Text.assemble(
        *((visible(p), "") if isinstance(p, str) else (visible(p[0]), p[1]) for p in parts)
    )


def paragraph(
    console: Console,
    *parts: str | tuple[str, str],
    indent: int = 0,
    hang: int = 0,
    most: int | None = None,
) -> None:
    """Wrapped to the console, without trailing spaces. After `most` lines it breaks off."""
    width = console.width - indent - hang
    lines = list(text(*parts).wrap(console, width, overflow="fold"))
    if most is not None and len(lines) > most:
        lines = lines[:most]
        lines[-1].truncate(width - 1, overflow="crop")
        lines[-1].rstrip()
        lines[-1].append("…")
    for number, line in enumerate(lines):
        print_line(console, Text(" " * (indent + (hang if number else 0))) + line)


def command(console: Console, label: str, words: Sequence[str], indent: int) -> None:
    """Words for a shell, broken only between them and with a backslash, so they can be pasted."""
    line, is_empty = text(" " * indent, (label, "bold")), True
    for word in words:
        if not is_empty and line.cell_len + cell_len(f" {word} \\") > console.width:
            print_line(console, line + " \\")
            line, is_empty = text(" " * (indent + 2)), True
        line, is_empty = line + text("" if is_empty else " ", (word, "cyan")), False
    if words:
        print_line(console, line)


def print_line(console: Console, line: Text) -> None:
    """Escaped once more, since wrapping can bring any part of a name to the start of a line."""
    line.rstrip()
    safe = printable(line.plain)
    console.print(line if safe == line.plain else Text(safe), soft_wrap=True)


def remark(
    console: Console, label: str, content: str, indent: int = 2, most: int | None = None
) -> None:
    paragraph(console, (f"{label}: ", "bold"), content, indent=indent, hang=2, most=most)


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
