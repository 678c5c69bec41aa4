"""Runs the two fragments of a pair on the same inputs."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any, Dict, Hashable, List, NamedTuple, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.fragments import layouts, seeds, spelling
from partdiff.worker.fragments.agreement import Leeway, agreement, magnitude, varies
from partdiff.worker.fragments.seeds import Draw
from partdiff.worker.program import NotRunnableError, Program

_EXPONENTIAL = ("exp", "softmax", "sigmoid", "power")
_ELEMENTS_FOR_A_SCALE = 256
_MOST_REPEATS = 32
_SAMPLE = 64
_WITH_WEIGHTS = 1e-4


class Run(NamedTuple):
    left: Dict[Port, Any]
    right: Dict[Port, Any]
    leeway: Leeway


class Bench:
    def __init__(self, left: Program, right: Program) -> None:
        self.left, self.right = left, right
        self.telling = Draw()
        """The draw that last told two fragments apart, and so may well do it again."""
        self._verdicts: Dict[Hashable, Dict[str, Any]] = {}

    def nodes(self, pair: FragmentPair) -> List[Node]:
        return spelling.nodes_of(self.left, pair.left) + spelling.nodes_of(self.right, pair.right)

    def test(self, pair: FragmentPair) -> FragmentPair:
        """The pair with its verdict. Each distinct pair is run once."""
        sized = not all(map(spelling.is_elementwise, self.nodes(pair)))
        sized = sized or any(axes != pair.output_axes for axes in pair.input_axes)
        sides = (self.left, pair.left), (self.right, pair.right)
        parts = [spelling.identity_of(*side, sized) for side in sides]
        key = *parts, pair.input_axes, pair.output_axes
        if None in parts or key not in self._verdicts:
            try:
                self._verdicts[key] = self._verdict(pair)
            except NotRunnableError as error:
                return replace(pair, status="not-run", reason=str(error))
        return replace(pair, **self._verdicts[key])

    def lookalikes(self, pair: FragmentPair) -> List[Tuple[Port, Port, layouts.Axes]]:
        """The tensors anywhere in the two fragments that agree on one draw."""
        run = self._run(pair, self.telling, as_far_as_possible=True)
        glance = run.leeway._replace(noise=np.inf, most_noise=0.5)
        found = []
        for ours, a in run.left.items():
            for theirs, b in run.right.items():
                if a.dtype != b.dtype or (ours in pair.left.inputs and theirs in pair.right.inputs):
                    continue
                for axes in layouts.possible(a.shape, b.shape):
                    moved = a.transpose(axes) if axes else a
                    picks = slice(None, None, a.size // _SAMPLE | 1)
                    if (
                        a.size > _SAMPLE
                        and not agreement(moved.flat[picks], b.flat[picks], glance)[0]
                    ):
                        continue
                    if agreement(moved.reshape(b.shape), b, run.leeway).holds:
                        found.append((ours, theirs, axes))
                        break
        return found

    def _verdict(self, pair: FragmentPair) -> Dict[str, Any]:
        first, telling, worst, typical = None, False, 0.0, 0.0
        has_sum = any(ops.meaning(node) == "sum" for node in self.nodes(pair))
        for draw in self._draws(pair):
            run = self._run(pair, draw)
            ours, theirs = run.left[pair.left.output], run.right[pair.right.output]
            integers = {ours.dtype.kind, theirs.dtype.kind} == {"i"}
            fits = pair.output_axes in layouts.possible(ours.shape, theirs.shape)
            if not fits or not (ours.dtype == theirs.dtype or integers):
                kinds = self.left.type(pair.left.output), self.right.type(pair.right.output)
                return {"status": "different", "reason": "the results are {} and {}".format(*kinds)}
            ours = layouts.to_right(ours, pair.output_axes, theirs.shape)
            holds, error, allowed, gap = agreement(ours, theirs, run.leeway)
            if not holds and run.leeway.overflow and has_sum:
                continue  # one overflow spoils a whole row of a softmax that is spelled out
            if not holds:
                self.telling = draw
                reason = "only one of them gives NaN or infinity" if error is None else ""
                return {"status": "different", "error": error, "gap": gap, "reason": reason}
            first = ours if first is None or not np.isfinite(first).any() else first
            telling = telling or varies(first, ours, allowed)
            worst, typical = max(worst, error or 0.0), max(typical, gap * (draw.scale == 1))
        if not telling:
            return {"status": "not-run", "reason": "the result hardly depends on the input"}
        return {"status": "equal", "error": worst, "gap": typical, "reason": ""}

    def _draws(self, pair: FragmentPair) -> List[Draw]:
        sides = [
            (p, spelling.nodes_of(p, f))
            for p, f in ((self.left, pair.left), (self.right, pair.right))
        ]
        scalars = [each for side in sides for each in spelling.scalars(*side)]
        affine = all(spelling.is_affine(program, n) for program, nodes in sides for n in nodes)
        if affine and (not scalars or any(map(ops.is_layer, self.nodes(pair)))):
            return seeds.AFFINE
        draws = seeds.crossing(scalars)
        elements = min(
            self.left.type(port).elements for port in (*pair.left.inputs, pair.left.output)
        )
        largest = max(self.left.type(port).elements for port in pair.left.inputs)
        small = largest < _ELEMENTS_FOR_A_SCALE * _MOST_REPEATS
        repeats = min(-(-_ELEMENTS_FOR_A_SCALE // max(elements, 1)), _MOST_REPEATS if small else 2)
        return [draw._replace(number=number) for number in range(repeats) for draw in draws]

    def _run(self, pair: FragmentPair, draw: Draw, as_far_as_possible: bool = False) -> Run:
        nodes = self.nodes(pair)
        left: Dict[Port, Any] = {}
        right: Dict[Port, Any] = {}
        inputs = zip(pair.left.inputs, pair.right.inputs, pair.input_axes)
        for position, (ours, theirs, axes) in enumerate(inputs):
            kind, other = self.left.type(ours), self.right.type(theirs)
            if theirs in right:
                left[ours] = layouts.to_left(right[theirs], axes, layouts.shape_of(kind))
            elif ours not in left:
                left[ours] = seeds.seeded(kind, draw, position, nodes)
            moved = layouts.to_right(left[ours], axes, layouts.shape_of(other))
            right[theirs] = moved.astype(other.dtype, copy=False)
        made: List[Tuple[Node, Any]] = []
        for side in (self.left, pair.left, left), (self.right, pair.right, right):
            with contextlib.suppress(*[NotRunnableError] * as_far_as_possible):
                _fill(*side, made)
        sides = (self.left, pair.left), (self.right, pair.right)
        folding = [
            _folding_error(p, node) for p, part in sides for node in spelling.nodes_of(p, part)
        ]
        return Run(left, right, leeway_of(made, draw)._replace(tolerance=max(folding, default=0.0)))


def _folding_error(program: Program, node: Node) -> float:
    """Exporters round the weights that they fold, and TensorFlow raises an epsilon to 1.001e-5."""
    if ops.family(node) != "batch_norm":
        return _WITH_WEIGHTS * ops.is_layer(node)
    variance, epsilon = program.constant(node.id, 4), node.attrs.get("epsilon")
    raised = variance is not None and epsilon in (1e-5, 1.001e-5)
    return _WITH_WEIGHTS + (0.5e-8 / (max(float(variance.min()), 0) + 1e-5) if raised else 0)


def _fill(program: Program, fragment: Fragment, values: Dict[Port, Any], made: List[Any]) -> None:
    for node, results in program.run(dict(values), fragment.nodes):
        made.append((node, results[0]))
        for index, result in enumerate(results):
            if program.is_read(Port(node.id, index)):
                values[Port(node.id, index)] = result


def leeway_of(made: List[Tuple[Node, Any]], draw: Draw) -> Leeway:
    peak = max((magnitude(array) for _, array in made if array.dtype == np.float32), default=0.0)
    powers = [array for node, array in made if ops.meaning(node) in _EXPONENTIAL]
    scale = draw.scale
    return Leeway(
        noise=4 * float(np.finfo(np.float32).eps) * peak,
        most_noise=min(max(0.01, scale * 1e-6), 0.25),
        overflow=scale > 1 and any(np.isinf(each).any() or not each.all() for each in powers),
        steps=int(any(ops.is_quantized(node) for node, _ in made)),
    )
