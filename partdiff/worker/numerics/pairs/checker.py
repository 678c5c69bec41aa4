"""Tests pairs of fragments of two imports, remembers the verdicts, and finds likely pairs."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from dataclasses import replace
from typing import (
    Any,
    Deque,
    Dict,
    Hashable,
    List,
    Optional,
    Set,
    Tuple,
)

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import FragmentPair, Port
from partdiff.worker.numerics import layouts, spelling
from partdiff.worker.numerics.agreement import agreement, leeway_of
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.pairs.coverage import InvalidInputError
from partdiff.worker.numerics.pairs.pair_run import PairRun, Witness, evaluate, fed, with_verdict
from partdiff.worker.numerics.pairs.probes import Probes
from partdiff.worker.numerics.pairs.ranges import Ranges
from partdiff.worker.numerics.pairs.standard import SPELLINGS, Standard
from partdiff.worker.numerics.program import NotRunnableError, Program
from partdiff.worker.numerics.seeds import Draw

_WITNESSES = 64
_SAMPLE = 64
_WITH_WEIGHTS = 1e-3


class Checker:
    def __init__(self, left: Program, right: Program, standard: Standard = SPELLINGS) -> None:
        self.left, self.right, self.standard = left, right, standard
        self.telling = Draw()
        """The draw that last told two fragments apart, and so may well do it again."""
        self._verdicts: Dict[Hashable, FragmentPair] = {}
        self._subtle: Set[Hashable] = set()
        """The pairs that `differs_subtly` has told apart. A later witness cannot undo that."""
        self._witnesses: Deque[Witness] = deque(maxlen=_WITNESSES)
        """A wider pair gets them too, or it would pass merely by missing a rare input."""

    def nodes(self, pair: FragmentPair) -> List[Node]:
        return spelling.nodes_of(self.left, pair.left) + spelling.nodes_of(self.right, pair.right)

    def key(self, pair: FragmentPair) -> Optional[Hashable]:
        """What all pairs that must get one verdict share. None if it has large constants."""
        sized = not all(map(spelling.is_elementwise, self.nodes(pair)))
        sized = sized or any(axes != pair.output_axes for axes in pair.input_axes)
        sides = (self.left, pair.left), (self.right, pair.right)
        parts = [spelling.identity_of(*side, sized) for side in sides]
        return None if None in parts else (*parts, pair.input_axes, pair.output_axes)

    def test(self, pair: FragmentPair) -> FragmentPair:
        """The pair with its verdict. Each distinct pair is run once."""
        try:
            return self._tested(pair)
        except NotRunnableError as error:  # one of its constants cannot be computed
            return replace(pair, status="not-run", reason=str(error))

    def _tested(self, pair: FragmentPair) -> FragmentPair:
        key = self.key(pair)
        found = self._verdicts.get(key)
        if found is None:
            comparison = PairRun(self.left, self.right, pair, self.standard)
            found = comparison.verdict(self._witnesses)
            if comparison.witness and not (comparison.is_plain or comparison.witness.is_replayed):
                self._witnesses.append((pair.left.inputs, comparison.witness))
            self.telling = comparison.telling or self.telling
            if key is not None and found.status != "not-run":  # its reason names a node
                self._verdicts[key] = found
        return with_verdict(self.left, pair, found)

    def differs_subtly(self, pair: FragmentPair) -> bool:
        """Whether only rare inputs tell the two apart, and their producers can make such inputs.

        Running the producers as well would then hide the difference, since those inputs would
        hardly ever come up. An epsilon under a division is the usual case.
        """
        if self._subtle and self._situation(pair) in self._subtle:
            return True
        # Plainness is judged without the limits, which would make a value at a limit common.
        free = PairRun(self.left, self.right, pair, self.standard)
        if free.verdict(self._witnesses).status != "different" or free.is_plain:
            return False
        limits = [self._ranges.of(port) for port in pair.left.inputs]
        limited = PairRun(self.left, self.right, pair, self.standard, limits=limits)
        if limited.verdict(self._witnesses).status != "different":
            return False
        if situation := self._situation(pair):
            self._subtle.add(situation)
        return True

    def _situation(self, pair: FragmentPair) -> Optional[Hashable]:
        """The pair's key, with the values that its inputs can have."""
        with contextlib.suppress(NotRunnableError):
            if key := self.key(pair):
                return key, *map(self._ranges.of, pair.left.inputs)
        return None

    def has_changed_weights(self, pair: FragmentPair) -> bool:
        """Whether a few weights differ among others that do not. Nothing can make up for that."""
        if not self.standard.exact:
            return False
        probes = Probes(self.left, self.right, pair, exact=True)
        return bool(probes.hidden_differences or probes.kernels.differing)

    def lookalikes(self, pair: FragmentPair) -> List[Tuple[Port, Port, layouts.Axes]]:
        """The tensors anywhere in the two fragments that roughly agree on one draw."""
        probe = Probes(self.left, self.right, pair, exact=False).drawn(self.telling)
        left, right = fed(self.left, self.right, pair, probe.arrays)
        made: List[Tuple[Node, Any]] = []
        for program, fragment, values in (
            (self.left, pair.left, left),
            (self.right, pair.right, right),
        ):
            with contextlib.suppress(NotRunnableError, InvalidInputError):
                evaluate(program, fragment, values, None)
            made += [(program.graph.nodes[port.node], array) for port, array in values.items()]
        has_weights = any(ops.is_layer(n) or ops.family(n) == "batch_norm" for n, _ in made)
        leeway = leeway_of(made, self.telling.scale)
        leeway = leeway._replace(tolerance=_WITH_WEIGHTS if has_weights else 0.0)
        if self.standard.half and any(array.dtype == np.float16 for _, array in made):
            leeway = leeway._replace(tolerance=0.01, overflow=True)
        glance = leeway._replace(noise=np.inf, most_noise=0.5)
        found = []
        for ours, a in left.items():
            for theirs, b in right.items():
                are_inputs = ours in pair.left.inputs and theirs in pair.right.inputs
                if are_inputs or not self._may_match(a, b):
                    continue
                for axes in layouts.possible(a.shape, b.shape):
                    moved = a.transpose(axes) if axes else a
                    picks = slice(None, None, a.size // _SAMPLE | 1)
                    if (
                        a.size > _SAMPLE
                        and not agreement(moved.flat[picks], b.flat[picks], glance)[0]
                    ):
                        continue
                    if agreement(moved.reshape(b.shape), b, leeway).holds:
                        found.append((ours, theirs, axes))
                        break
        return found

    def _may_match(self, ours: Array, theirs: Array) -> bool:
        is_half = self.standard.half and {ours.dtype.name, theirs.dtype.name} == {
            "float16",
            "float32",
        }
        return ours.dtype == theirs.dtype or is_half

    @functools.cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self.left)
