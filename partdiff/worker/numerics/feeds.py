"""Inputs for a whole model: the user's own, and seeded ones."""

from __future__ import annotations

from typing import Any, Dict, List, Optional, Sequence, Tuple

import numpy as np

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import RealInput
from partdiff.snapshot import INPUT, Node, ops
from partdiff.snapshot.fragments import Port, bare_input
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.samples import read_sample
from partdiff.worker.numerics.seeds import Draw, seeded

Feed = Dict[Port, Array]
DRAWS = [Draw(1), Draw(80, positive=True), Draw(0.03), Draw(30)]
"""The second is like an image of 0 to 255."""
_QUANTISED = ("int8", "uint8", "int16")


def seeded_feed(program: Program, draw: Draw) -> Feed:
    """An input that is quantised at once is drawn from the range that it was calibrated for."""
    feed = {}
    for position, node in enumerate(program.inputs):
        port = Port(node.id)
        feed[port] = seeded(node.type, draw, position, program.graph.nodes)
        reader = _quantised_reader(program, port)
        if reader is not None and ops.meaning(reader) == "quantize":
            steps = seeded(reader.type, draw._replace(scale=2 * draw.scale), position, ())
            between = np.random.default_rng(position).uniform(-0.5, 0.5, steps.shape)
            real = dequantised(program, Port(reader.id), steps + between)
            feed[port] = real.astype(node.type.dtype).reshape(feed[port].shape)
    return feed


def real_feeds(programs: Sequence[Program], given: Sequence[Sequence[RealInput]]) -> List[Feed]:
    """An input that is named for both sides need only be one side's."""
    feeds: List[Feed] = [{} for _ in programs]
    used = set()
    for program, entries, feed in zip(programs, given, feeds):
        for entry in entries:
            for node in program.inputs:
                if bare_input(node.label) == bare_input(entry.name):
                    sample = read_sample(entry.path, node.label, node.type)
                    feed[Port(node.id)] = as_input(program, Port(node.id), sample)
                    used.add(entry.name)
    for entry in (entry for entries in given for entry in entries if entry.name not in used):
        names = ", ".join(dict.fromkeys(f"'{n.label}'" for each in programs for n in each.inputs))
        raise PartdiffError(
            f"{entry.path}: there is no input '{entry.name}' to give it to. Name one of {names}; "
            "left: or right: limits --input to one side."
        )
    return feeds


def as_input(program: Program, port: Port, array: Array) -> Any:
    """Floats for a quantised input are real values, and are quantised."""
    dtype, numbers = np.dtype(program.type(port).dtype), _quantisation(program, port)
    if array.dtype.kind == "f" and dtype.kind in "iu":
        steps = array / numbers[0] + numbers[1] if numbers else array
        array = np.clip(np.round(steps), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return array.astype(dtype)


def dequantised(program: Program, port: Port, array: Array) -> Any:
    numbers = _quantisation(program, port)
    return (array.astype(np.float32) - numbers[1]) * np.float32(numbers[0]) if numbers else array


def _quantisation(program: Program, port: Port) -> Optional[Tuple[float, float]]:
    """The scale and the zero point. Operators such as pools and reshapes keep them."""
    if program.type(port).dtype not in _QUANTISED:
        return None
    node: Optional[Node] = program.graph.nodes[port.node]
    while node and node.op != INPUT and not ops.is_quantized(node):
        node = program.graph.nodes[program.reads(node)[0].node]
    positions = -2, -1
    if node and node.op == INPUT:
        node = _quantised_reader(program, Port(node.id))
        positions = (1, 2) if node and ops.family(node) == "quantize" else (4, 2)
        positions = (
            (2, 3) if node and not ops.is_layer(node) and len(node.inputs) == 8 else positions
        )
    if node is None or len(node.inputs) <= max(positions):
        return None
    scale, zero = (program.constant(node.id, position) for position in positions)
    known = all(each is not None and each.size == 1 for each in (scale, zero))
    return (scale.item(), zero.item()) if known else None


def _quantised_reader(program: Program, port: Port) -> Optional[Node]:
    for node in program.readers(port)[:1]:
        if ops.only_moves_data(node) or (ops.family(node) == "pad" and "int" in node.type.dtype):
            return _quantised_reader(program, Port(node.id))
        return node if ops.is_quantized(node) else None
    return None
