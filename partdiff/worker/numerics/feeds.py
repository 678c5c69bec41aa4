"""Inputs for a whole model: seeded ones, and real values in an input's own type."""

from __future__ import annotations

from typing import Any, Dict, Optional, Tuple

import numpy as np

from partdiff.snapshot import INPUT, Node, ops
from partdiff.snapshot.fragments import Port
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program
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


def as_input(program: Program, port: Port, array: Array) -> Any:
    """For a quantised input, numbers of another type are real values, and are quantised."""
    dtype, numbers = np.dtype(program.type(port).dtype), _quantisation(program, port)
    if dtype.kind in "iu" and (array.dtype.kind == "f" or (numbers and array.dtype != dtype)):
        steps = array / numbers[0] + numbers[1] if numbers else array
        array = np.clip(np.round(steps), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):  # what float16 cannot hold becomes infinity, as in the model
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
