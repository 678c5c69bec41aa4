"""Asks Graphviz for positions.

It is given numbers and sizes, and never text: no name can reach its escapes, and no font can
change the result. It runs apart, so that it can neither crash or hang a report nor write to stderr.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partdiff.report.html.diagram import (
    BOX_HEIGHT,
    CAPTION_HEIGHT,
    Diagram,
    region_title,
    small_width,
)

Point = tuple[int, int]

TIME_LIMIT = 120.0
_PROGRAM = Path(__file__).with_name("graphviz_process.py")
_POINTS_PER_INCH = 72
_SETTINGS = (
    "ranksep=0.25 nodesep=0.25 labeljust=l newrank=true nslimit=8 mclimit=0.5 "
    f'node [shape=box fixedsize=true label="" height={BOX_HEIGHT / _POINTS_PER_INCH:.3f}] '
    "edge [dir=none]"
)


@dataclass
class Chunk:
    """The boxes and the arrows that Graphviz sees at one time."""

    boxes: range
    arrows: list[int]


@dataclass
class Positions:
    """In pixels, from the top left."""

    width: int = 0
    height: int = 0
    centres: dict[int, Point] = field(default_factory=dict)
    curves: dict[int, list[Point]] = field(default_factory=dict)
    """For each arrow, its start and then three points for each cubic segment."""
    captions: dict[int, Point] = field(default_factory=dict)
    frames: list[tuple[int, Point, Point]] = field(default_factory=list)
    """A region, with its top left and bottom right corners."""


def position(diagram: Diagram, chunks: Sequence[Chunk]) -> list[Positions]:
    """The positions of as many of the chunks as Graphviz finished."""
    sources = "".join(f"{_source(diagram, chunk)}\n" for chunk in chunks).encode()
    command = [sys.executable, "-P", str(_PROGRAM)]
    try:
        output = subprocess.run(
            command, input=sources, capture_output=True, timeout=TIME_LIMIT
        ).stdout
    except subprocess.TimeoutExpired as late:
        output = late.stdout or b""
    except OSError:
        output = b""
    whole_lines = output.split(b"\n")[:-1]
    return [_parse(json.loads(line)) for line in whole_lines if line.startswith(b"{")]


def _source(diagram: Diagram, chunk: Chunk) -> str:
    parts = []
    regions: dict[int, list[int]] = {}
    for number in chunk.boxes:
        box = diagram.boxes[number]
        parts.append(f"{number} [width={box.width / _POINTS_PER_INCH:.3f}]")
        if box.region is not None:
            regions.setdefault(box.region, []).append(number)
    for region, members in regions.items():
        label = _blank(small_width(region_title(region)), 10)
        parts.append(f"subgraph cluster_{region} {{ label={label} {' '.join(map(str, members))} }}")
    for number in chunk.arrows:
        arrow = diagram.arrows[number]
        room = _blank(small_width(*arrow.caption) + 12, CAPTION_HEIGHT) if arrow.caption else '""'
        weight = 1 if arrow.carries_weights else 4
        parts.append(f"{arrow.tail} -> {arrow.head} [id={number} weight={weight} label={room}]")
    return f"digraph {{ {_SETTINGS} {' '.join(parts)} }}"


def _blank(width: int, height: int) -> str:
    size = f'fixedsize="true" width="{width}" height="{height}"'
    return f"<<table {size}><tr><td></td></tr></table>>"


def _parse(drawn: dict[str, Any]) -> Positions:
    _, _, width, height = map(float, drawn["bb"].split(","))

    def point(x: str, y: str) -> Point:
        return round(float(x)), round(height - float(y))

    found = Positions(round(width), round(height))
    for each in drawn.get("objects", ()):
        if "pos" in each:
            found.centres[int(each["name"])] = point(*each["pos"].split(","))
        elif "bb" in each:
            left, bottom, right, top = each["bb"].split(",")
            region = int(each["name"].removeprefix("cluster_"))
            found.frames.append((region, point(left, top), point(right, bottom)))
    for edge in drawn.get("edges", ()):
        if "pos" in edge:
            spline = edge["pos"].partition(";")[0]
            found.curves[int(edge["id"])] = [point(*pair.split(",")) for pair in spline.split()]
        if "lp" in edge:
            found.captions[int(edge["id"])] = point(*edge["lp"].split(","))
    return found
