"""The inputs on which two fragments are compared. They follow from what is in the fragments.

The plainest come first, so that a difference is reported with the plainest input that shows it.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.numerics import kinds, layouts, seeds, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.pairs import coverage, tables
from partdiff.worker.numerics.pairs.pointwise import Pointwise
from partdiff.worker.numerics.pairs.ranges import clip_bounds
from partdiff.worker.numerics.program import NotRunnableError, Program
from partdiff.worker.numerics.seeds import Draw

_ELEMENTS_FOR_A_SCALE = 256
_MOST_REPEATS = 32
_MANY = "takes many values"
_MOST_TURNING_POINTS = 96
_MOST_PROBES_FOR_ROWS = 4096
_MOST_ELEMENTS_IN_A_SWEEP = 1 << 25


class Probe(NamedTuple):
    arrays: List[Array]
    """One for each input of the left fragment."""
    words: str
    """What it is, as a clause. `{0}` stands for the name of the first input, and so on."""
    draw: Optional[Draw] = None
    swept: Optional[int] = None
    """The input that holds many chosen values, of which one alone may show a difference."""
    is_replayed: bool = False
    """It was made for another pair."""


class Probes:
    def __init__(self, left: Program, right: Program, pair: FragmentPair, exact: bool) -> None:
        """With `exact`, every single weight matters."""
        self._pair, self._exact = pair, exact
        self._sides = (left, pair.left), (right, pair.right)
        self._kinds = [left.type(port) for port in pair.left.inputs]
        self._owned = [(p, node) for p, part in self._sides for node in spelling.nodes_of(p, part)]
        self._nodes = [node for _, node in self._owned]
        self.is_affine = all(kinds.is_affine(*each) for each in self._owned)
        self.only_copies = all(map(kinds.only_copies, self._nodes))
        self.has_lookup = any(coverage.is_lookup(*each) for each in self._owned)
        self._has_layer = any(map(ops.is_layer, self._nodes))
        self.swept_nodes: Tuple[Set[int], Set[int]] = set(), set()
        """On each side, those that were given every value that they can tell apart."""

    @functools.cached_property
    def kernels(self) -> tables.KernelComparison:
        return tables.KernelComparison(self._sides[0][0], self._sides[1][0], self._pair)

    @functools.cached_property
    def rows(self) -> List[Dict[int, Set[int]]]:
        return tables.rows_to_visit(self._sides[0][0], self._sides[1][0], self._pair)

    def __iter__(self) -> Iterator[Probe]:
        yield self.drawn(Draw())
        yield self._filled(0)
        if self.only_copies and self.is_affine:
            numbered = [
                np.arange(kind.elements).reshape(layouts.shape_of(kind)) for kind in self._kinds
            ]
            yield Probe(self._typed(numbered), "the elements are numbered")
        elif self.is_affine:
            yield self.drawn(Draw(1e5))
        else:
            yield from self._for_branches()
        if self._exact and self._has_layer:
            yield from self._for_weights()

    def drawn(self, draw: Draw) -> Probe:
        arrays = [seeds.seeded(kind, draw, at, self._nodes) for at, kind in enumerate(self._kinds)]
        return Probe(arrays, f"{self._all_inputs('holds', 'hold')} {draw.words}", draw)

    def with_value(self, probe: Probe, position: int, value: Any) -> Probe:
        """The probe with one value throughout one of its inputs."""
        arrays = list(probe.arrays)
        arrays[position] = np.full_like(arrays[position], value)
        words = f"`{{{position}}}` is {number(value)}"
        left, fragment = self._sides[0]
        lookups = [n for n in spelling.nodes_of(left, fragment) if coverage.is_lookup(left, n)]
        if any(left.reads(node)[-1] == fragment.inputs[position] for node in lookups):
            words = f"they look up row {number(value)}"
        if position == probe.swept:
            words += probe.words.partition(_MANY)[2]
        return Probe(arrays, words, swept=probe.swept)

    def replayed(self, ports: Sequence[Port], probe: Probe) -> Optional[Probe]:
        """A probe of another pair, if this one reads all the tensors that it was for."""
        own = self._pair.left.inputs
        if not set(ports) <= set(own):
            return None
        given = dict(zip(ports, probe.arrays))
        arrays = [given.get(*each) for each in zip(own, self.drawn(Draw()).arrays)]
        words = probe.words.format(*(f"{{{own.index(port)}}}" for port in ports))
        return Probe(arrays, words, is_replayed=True)

    @functools.cached_property
    def hidden_differences(self) -> int:
        """How many weights differ, where the operators after them may hide that on most inputs."""
        count = tables.count_changed(self._sides[0][0], self._sides[1][0], self._pair)
        layers = sum(map(ops.is_layer, spelling.nodes_of(*self._sides[0])))
        # One linear layer shows each weight that matters. Some meet nothing but padding.
        is_direct = self.is_affine and layers == 1
        return count + (self.kernels.differing if self._has_layer and not is_direct else 0)

    def _for_branches(self) -> Iterator[Probe]:
        starts = [self._starts(position) for position in range(len(self._kinds))]
        is_pointwise = all(start.is_whole for both in starts for start in both)
        # Integers first: a mask or an index explains more than an extreme float does.
        for position in sorted(range(len(starts)), key=lambda at: "float" in self._kinds[at].dtype):
            is_float = self._kinds[position].dtype.startswith("float")
            if is_pointwise or not (is_float or any(map(ops.is_quantized, self._nodes))):
                yield from self._swept(position, starts[position], is_pointwise)
            else:
                yield from self._at_turning_points(position, starts[position])
        scalars = [each for side in self._sides for each in _scalars(*side)]
        if not is_pointwise or len(starts) > 1:
            yield from map(self.drawn, self._draws(scalars))
        else:
            yield self.drawn(Draw(8))
        if not (is_pointwise and len(starts) == 1) and not self._has_layer:
            fills = [1, -1, *(s for s in scalars if abs(s) < 1e12), 1e5, -1e5]
            yield from map(self._filled, list(dict.fromkeys(fills))[:_MOST_REPEATS])
            yield self._with_ties()
        elif self._has_layer:  # each probe costs more, so only the constants are crossed
            fills = [2 * scalar for scalar in scalars if 0 < abs(scalar) < 1e12]
            yield from map(self._filled, list(dict.fromkeys(fills))[:_MOST_REPEATS])
        yield from self._not_finite()

    def _starts(self, position: int) -> List[Pointwise]:
        return [Pointwise(p, part, part.inputs[position]) for p, part in self._sides]

    def _draws(self, scalars: List[float]) -> List[Draw]:
        """Small tensors get several of each scale."""
        left = self._sides[0][0]
        elements = min(kind.elements for kind in (*self._kinds, left.type(self._pair.left.output)))
        small = max(kind.elements for kind in self._kinds) < _ELEMENTS_FOR_A_SCALE * _MOST_REPEATS
        repeats = math.ceil(_ELEMENTS_FOR_A_SCALE / max(elements, 1))
        numbers = range(min(repeats, _MOST_REPEATS if small else 2))
        return [d._replace(number=n) for n in numbers for d in seeds.crossing(scalars)][1:]

    def _swept(self, position: int, starts: List[Pointwise], is_pointwise: bool) -> Iterator[Probe]:
        """Every magnitude and every turning point, in every channel."""
        dtype = starts[0].dtype
        common = magnitudes(dtype)
        lookups = [node for program, node in self._owned if coverage.is_lookup(program, node)]
        backgrounds = [self.drawn(Draw())]
        if len(self._kinds) > 1 and is_pointwise:
            backgrounds += [self._filled(1), self._filled(0)]
        for side, start in enumerate(starts):
            turns = start.turning_points
            if turns is None:
                turns = np.zeros((0, start.channels), dtype)
            else:
                self.swept_nodes[side].update(start.own)
            if side and start.channels == 1 == starts[0].channels and not len(turns):
                continue
            shared = common if not side or start.channels > 1 else common[:0]
            values = np.concatenate([np.repeat(shared[:, None], start.channels, axis=1), turns])
            groups = self._by_validity(position, starts, values, lookups, side)
            for array in (each for group in groups for each in _packed(group, start)):
                array = self._in_left_layout(array, position, side)
                for background in backgrounds:
                    yield self._with_input(background, position, array)
                if len(self._kinds) > 1 and is_pointwise and len(set(self._kinds)) == 1:
                    words = f"{self._all_inputs('is', 'are')} equal, and of many sizes"
                    yield Probe([array] * len(self._kinds), words)

    def _by_validity(
        self, position: int, starts: List[Pointwise], values: Array, lookups: List[Node], side: int
    ) -> List[Any]:
        """The values in groups that can share a tensor, as one bad index spoils all the others."""
        divides = any(
            ops.meaning(node) in kinds.INTEGER_DIVISIONS and "int" in node.type.dtype
            for node in self._nodes
        )
        if values.dtype.kind not in "iu" or values.shape[1] > 1:
            return [values]
        if not lookups:
            return [values[values[:, 0] != 0]] if divides else [values]
        limits, most = np.iinfo(values.dtype), max(map(coverage.table_rows, lookups))
        candidates = values[:, 0]
        if not side:
            every = np.arange(max(-1, limits.min), min(most + 64, limits.max) + 1)
            candidates = np.concatenate([candidates, every.astype(values.dtype)])
        valid, wanted = zip(*(self._indices(at, starts[at], candidates) for at in (0, 1)))
        chosen = wanted[0] | wanted[1] | (np.arange(len(candidates)) < len(values))
        chosen |= (valid[0] & valid[1]) != np.roll(valid[0] & valid[1], -1)  # the last row
        both = candidates[valid[0] & valid[1] & chosen]
        both = both[: _MOST_PROBES_FOR_ROWS * self._kinds[position].elements]
        # Formats differ on negative indices, but not on those beyond the table.
        only_one = candidates[(valid[0] != valid[1]) & (candidates >= 0)][:1]
        return [both[:, None], only_one[:, None]]

    def _indices(self, side: int, start: Pointwise, candidates: Array) -> Tuple[Any, Any]:
        """Which of the candidates make valid indices, and which choose a row that may differ."""
        program, fragment = self._sides[side]
        valid, wanted = np.ones(len(candidates), bool), np.zeros(len(candidates), bool)
        try:
            found = start.run(candidates[:, None].astype(start.dtype))
        except NotRunnableError:
            found = {}
        swept = {Port(node) for node in start.own} | {start.port}
        for node in spelling.nodes_of(program, fragment):
            if not coverage.is_lookup(program, node):
                continue
            port = program.reads(node)[-1]
            if port in swept and port in found:
                indices = found[port][:, 0]
                valid &= (indices >= 0) & (indices < coverage.table_rows(node))
                rows = self.rows[side].get(node.id, range(coverage.table_rows(node)))
                wanted |= np.isin(indices, list(rows))
        return valid, wanted

    def _at_turning_points(self, position: int, starts: List[Pointwise]) -> Iterator[Probe]:
        """One at a time: what follows mixes elements, and a huge one would drown the others."""
        background, seen = self.drawn(Draw()), set()
        for side, start in enumerate(starts):
            turns = start.turning_points if start.own else None
            if turns is None or len(turns) > _MOST_TURNING_POINTS:
                continue
            self.swept_nodes[side].update(start.own)
            for row in turns:
                if row.any() and row.tobytes() not in seen:
                    seen.add(row.tobytes())
                    array = np.broadcast_to(row.reshape(start.channel_shape), start.shape)
                    array = self._in_left_layout(array, position, side)
                    yield self._with_input(background, position, array)
                    # Beside a threshold, the other branch may give a tiny result or the same one.
                    for factor in (0.5, 2):
                        with np.errstate(over="ignore"):
                            scaled = (array * factor).astype(array.dtype)
                        if np.isfinite(scaled).all() and len(seen) % 2:
                            yield self._with_input(background, position, scaled)

    def _for_weights(self) -> Iterator[Probe]:
        """The second size is for a bias that would drown the weight."""
        zeros, random = self._filled(0), self.drawn(Draw())
        for position, sizes in self.kernels.aims:
            array = random.arrays[position]
            if array.dtype.kind != "f":
                continue
            limit = min(1e30, float(np.finfo(array.dtype).max) / 1e3)
            channels = np.flatnonzero(sizes.ravel())
            words = f"`{{{position}}}` is 0 but for {len(channels)} of its elements"
            for scale in (1e4,) if self.is_affine else (1, 1e4, -1e4):
                arrays = list(zeros.arrays)
                arrays[position] = (array * np.clip(sizes * scale, -limit, limit)).astype(
                    array.dtype
                )
                first = (
                    [int(n) for n in np.unravel_index(channels[0], array.shape)]
                    if len(channels)
                    else []
                )
                yield Probe(arrays, f"{words}, from {first} on")

    def _not_finite(self) -> Iterator[Probe]:
        values = {value for each in self._owned for value in _tested_for(*each)}
        background = self.drawn(Draw())
        for position, array in enumerate(background.arrays):
            for value in sorted(values) if array.dtype.kind == "f" else ():
                yield self._with_input(background, position, np.full_like(array, float(value)))
                some = np.where(array > 0.5, array.dtype.type(value), array)
                words = f"some elements of `{{{position}}}` are {number(float(value))}"
                yield Probe(self._with_input(background, position, some).arrays, words)

    def _with_ties(self) -> Probe:
        arrays = [np.round(a) if a.dtype.kind == "f" else a for a in self.drawn(Draw()).arrays]
        return Probe(arrays, f"{self._all_inputs('holds', 'hold')} small whole numbers, with ties")

    def _filled(self, value: float) -> Probe:
        arrays = [np.full(layouts.shape_of(kind), value) for kind in self._kinds]
        words = f"{self._all_inputs('is', 'are')} {number(value)} throughout"
        typed = self._typed(arrays)
        if value not in (0, 1):  # integers may be indices, or too narrow
            drawn = self.drawn(Draw()).arrays
            typed = [a if a.dtype.kind == "f" else b for a, b in zip(typed, drawn)]
        return Probe(typed, words)

    def _with_input(self, background: Probe, position: int, array: Array) -> Probe:
        arrays = list(background.arrays)
        arrays[position] = np.ascontiguousarray(array).reshape(array.shape)
        words = f"`{{{position}}}` {_MANY}"
        if len(arrays) > 1 and background.draw is None:
            words += f", and the other inputs are {number(background.arrays[position].flat[0])}"
        return Probe(arrays, words, swept=position)

    def _in_left_layout(self, array: Array, position: int, side: int) -> Any:
        kind = self._kinds[position]
        if side:
            array = layouts.to_left(array, self._pair.input_axes[position], layouts.shape_of(kind))
        with np.errstate(over="ignore"):
            return array.astype(kind.dtype, copy=False)

    def _typed(self, arrays: Sequence[Array]) -> List[Any]:
        with np.errstate(all="ignore"):
            return [array.astype(kind.dtype) for array, kind in zip(arrays, self._kinds)]

    def _all_inputs(self, singular: str, plural: str) -> str:
        return f"`{{0}}` {singular}" if len(self._kinds) == 1 else f"its inputs {plural}"


def number(value: Any) -> str:
    """With no more digits than its type needs."""
    if np.asarray(value).dtype.kind != "f":
        return str(int(value))
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else f"{'-' * bool(value < 0)}infinity"
    text = str(np.float32(value) if isinstance(value, float) else value)
    return text[:-2] if text.endswith(".0") else text


@functools.lru_cache(maxsize=None)
def magnitudes(dtype: Any) -> Any:
    """A dense sweep with both signs. Whole numbers and halves, which are rounded, come first."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        sizes = [
            *np.arange(1, 9),
            *np.arange(0.5, 8),
            *np.arange(1, 48) / 6.1,
            *(10.0 ** np.arange(-6, 6, 0.25)),
            *(10.0 ** np.arange(6, 13)),
            *(10.0 ** np.arange(-7, -31, -1)),
        ]
        low, high = float(np.finfo(dtype).tiny), float(np.finfo(dtype).max)
        kept = [size for size in sizes if low <= size <= high]
        return np.array([0, *(each for size in kept for each in (size, -size))], dtype)
    limits = np.iinfo(dtype)
    # Beyond 2 ** 24, a float32 cannot hold each integer. Beyond 2 ** 30, a sum would overflow.
    whole = [*range(1, 256 if dtype.itemsize == 1 else 17)]
    whole += [2**power + near for power in range(5, 31) for near in (-1, 0, 1)]
    signed = [0, *(each for size in dict.fromkeys(whole) for each in (size, -size))]
    return np.array([each for each in signed if limits.min <= each <= limits.max], dtype)


def _packed(values: Array, start: Pointwise) -> Iterator[Any]:
    """Tensors of the input's shape in which each channel gets each of its values."""
    elements = int(np.prod(start.shape))
    room = elements // start.channels
    if not room or not len(values):
        return
    varying = [axis for axis, size in enumerate(start.channel_shape) if size > 1]
    order = [axis for axis in range(len(start.shape)) if axis not in varying] + varying
    if len(values) * start.channels > _MOST_ELEMENTS_IN_A_SWEEP:
        values = values[-(_MOST_ELEMENTS_IN_A_SWEEP // start.channels) :]
    for first in range(0, len(values), room):
        part = values[first : first + room]
        tiled = np.resize(part, (room, start.channels))
        yield tiled.reshape([start.shape[axis] for axis in order]).transpose(np.argsort(order))


def _scalars(program: Program, fragment: Fragment) -> List[float]:
    return spelling.scalars(program, spelling.nodes_of(program, fragment))


def _tested_for(program: Program, node: Node) -> List[str]:
    """The values that are not finite, and that the operator treats in a way of their own."""
    name = ops.meaning(node)
    compares_with_itself = name in kinds.COMPARISONS and node.inputs[0] == node.inputs[1]
    if name in kinds.FINITENESS_TESTS or compares_with_itself:
        return ["nan"] if name == "isnan" or compares_with_itself else ["nan", "inf", "-inf"]
    limits: List[float] = []
    if name in kinds.COMPARISONS or kinds.is_maximum_or_minimum(node):
        arrays = [each for each in spelling.constants(program, node) if each is not None]
        limits = [float(end) for each in arrays if each.size for end in (each.min(), each.max())]
    elif name == "clip" and not kinds.is_pointwise(node):
        return ["inf", "-inf"]  # the bounds are hidden in a kernel, and infinity crosses any
    elif name == "clip":
        low, high = clip_bounds(program, node)
        # Exporters write a missing bound as the type's limit, which guards nothing by intent.
        limits = [low, high] if min(-low, high) >= coverage.HUGE else []
    return [f"{'-' * (limit < 0)}inf" for limit in limits if abs(limit) >= coverage.HUGE]
