"""Lays a backend's patterns over a graph, to say what they cover and where they stop.

TVM's matcher answers only yes or no, so these results are inferred. They never decide placement.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

from partdiff.snapshot import Graph, Node, Operand, RuleVerdict, ops
from partdiff.worker.checks.advice import advised
from partdiff.worker.checks.shapes import ANY, CONSTANT, Path, Shape, Surroundings, alike


@dataclass
class _Stop:
    subject: str
    at: Optional[int]
    observed: str
    required: str
    beside: str = ""
    """The operator of the pattern next to which it stopped."""

    @property
    def respelt(self) -> bool:
        """The operator does what the pattern wants, under another name."""
        return alike(self.observed, self.required) and self.subject not in ("arity", "constant")


def _gravest(stops: Sequence[Optional[_Stop]]) -> Optional[_Stop]:
    """A spelling is to blame only if the rest of the pattern fits."""
    return min(filter(None, stops), key=lambda stop: stop.respelt, default=None)


@dataclass
class _Fit:
    covers: List[int] = field(default_factory=list)
    stop: Optional[_Stop] = None

    @property
    def nearness(self) -> Tuple[bool, bool, int, bool]:
        stop, size = self.stop, len(set(self.covers))
        return stop is None, bool(stop and stop.respelt), size, bool(stop and stop.at is not None)


class PatternIndex:
    def __init__(self, graph: Graph, patterns: Sequence[Tuple[str, Sequence[Shape]]]) -> None:
        self._nodes = graph.nodes
        self._consumers = graph.consumers()
        self._near = Surroundings(graph.nodes, self._consumers)
        self._variants: Dict[str, List[Shape]] = {}
        self._places: Dict[str, List[Tuple[str, Path]]] = {}
        for name, variants in patterns:
            self._variants.setdefault(name, []).extend(variants)
            for path in dict.fromkeys(p for variant in variants for p in _paths(variant, ())):
                self._places.setdefault(path[-1].op, []).append((name, path))

    def mentions(self, op: str) -> bool:
        return op in self._places

    def covered(self, name: str, root: Node) -> List[int]:
        """The nodes that a pattern holds when it matches at `root`."""
        fits = [self._down(shape, root) for shape in self._variants.get(name, ())]
        whole = [sorted(set(fit.covers)) for fit in fits if fit.stop is None and fit.covers]
        return max(whole, key=len, default=[root.id])

    def nearest_miss(self, node: Node, has_no_rule: bool = True) -> RuleVerdict:
        """`has_no_rule` says that nothing but these patterns could take the operator."""
        places = [pair for pair in self._places[node.op] if self._near.is_there(pair[1], node)]
        if not places and has_no_rule:
            reason = f"the backend has no rule for {node.op} on its own"
            return RuleVerdict("no-rule", "inferred", reason=reason)
        if not places:
            reason = f"no pattern takes {node.op} with the operators around it"
            return RuleVerdict("unmatched", "inferred", reason=reason)
        fits = [(name, self._around(path, node)) for name, path in places]
        name, best = max(fits, key=lambda pair: pair[1].nearness)
        attempt = RuleVerdict("unmatched", "inferred", name, covers=sorted(set(best.covers)))
        stop = best.stop
        if stop is None:
            return self._fits_yet_unused(attempt)
        others = [
            fit.stop.required
            for other, fit in fits
            if other == name
            and fit.stop
            and (fit.stop.subject, fit.stop.at) == (stop.subject, stop.at)
            and fit.stop.respelt == stop.respelt
        ]
        attempt.subject, attempt.stopped_at = stop.subject, stop.at
        attempt.observed = stop.observed
        attempt.choices = list(dict.fromkeys([stop.required, *others]))
        attempt.required = " or ".join(attempt.choices)
        wording = _REASONS["respelt" if stop.respelt else stop.subject]
        attempt.reason = wording.format(attempt.required, stop.observed, stop.beside)
        if stop.subject == "constant":
            attempt.concept = "not-constant"
        elif stop.respelt:
            attempt.help = f"write the {stop.observed} as {attempt.required}"
        return advised(attempt)

    def _fits_yet_unused(self, attempt: RuleVerdict) -> RuleVerdict:
        for member in attempt.covers[:-1]:
            if set(self._consumers[member]) - set(attempt.covers):
                attempt.subject, attempt.stopped_at = "shared", member
                attempt.reason = (
                    f"the result of the {self._nodes[member].op} is also used elsewhere"
                )
                return attempt
        for member in attempt.covers:
            node = self._nodes[member]
            if node.composite:
                attempt.subject, attempt.stopped_at = "taken", member
                attempt.reason = f"the {node.op} had already gone to pattern {node.composite}"
                return attempt
        attempt.evidence = "unknown"
        attempt.reason = "the operators fit a pattern, but their attributes, types or values do not"
        return attempt

    def _around(self, path: Path, node: Node) -> _Fit:
        """Match at one place in a pattern, then climb towards the pattern's root."""
        fit = self._down(path[-1], node)
        for shape in reversed(path[:-1]):
            if fit.stop and not fit.stop.respelt:
                break
            readers = [self._nodes[reader] for reader in self._consumers[node.id]]
            above = [(self._down(shape, r, "consumer", node.op), r) for r in readers]
            above = [(f, r) for f, r in above if node.id in f.covers]
            if not above:
                at, found = (readers[0].id, readers[0].op) if readers else (None, "the output")
                return _Fit(fit.covers, _Stop("consumer", at, found, shape.op, node.op))
            fit, node = max(above, key=lambda pair: pair[0].nearness)
        return fit

    def _down(self, shape: Shape, node: Node, role: str = "producer", beside: str = "") -> _Fit:
        other = None if shape.op == node.op else _Stop(role, node.id, node.op, shape.op, beside)
        if other and not other.respelt:
            return _Fit([], other)
        if shape.operands is None:
            return _Fit([node.id], other)
        if len(shape.operands) != len(node.inputs):
            counts = str(len(node.inputs)), str(len(shape.operands))
            return _Fit([node.id], other or _Stop("arity", node.id, *counts, node.op))
        orders = [node.inputs]
        if ops.bare(node.op) in ("add", "multiply"):
            orders.append(node.inputs[::-1])
        fits = []
        for operands in orders:
            parts = [self._operand(s, o, node) for s, o in zip(shape.operands, operands)]
            covers = [member for part in parts for member in part.covers]
            fits.append(_Fit([*covers, node.id], _gravest([other, *(p.stop for p in parts)])))
        return max(fits, key=lambda fit: fit.nearness)

    def _operand(self, shape: Shape, operand: Operand, reader: Node) -> _Fit:
        if shape.op == ANY:
            return _Fit()
        producer = None if operand.node is None else self._nodes[operand.node]
        if shape.op == CONSTANT:
            if producer is None and not operand.unbound:
                return _Fit()
            found = producer.op if producer else "a variable"
            return _Fit([], _Stop("constant", reader.id, found, "a constant", reader.op))
        if producer is None:
            return _Fit([], _Stop("producer", None, "a constant", shape.op, reader.op))
        return self._down(shape, producer, beside=reader.op)


_REASONS = {
    "producer": "the backend needs {0} directly before the {2}, and finds {1}",
    "consumer": "the backend needs {0} directly after the {2}, and finds {1}",
    "respelt": "the backend needs {0} where the model has {1}",
    "constant": "the backend needs a constant operand for the {2}, and finds {1}",
    "arity": "the backend's pattern for {2} is faulty and can never match (its operand count is "
    "{0}, not {1})",
}


def _paths(shape: Shape, above: Path) -> Iterator[Path]:
    if shape.op not in (ANY, CONSTANT):
        yield (*above, shape)
        for operand in shape.operands or ():
            yield from _paths(operand, (*above, shape))
