"""Equal spellings: where a graph holds one, and which to try in its place."""

from __future__ import annotations

import ast
import functools
import weakref
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from partdiff import catalog
from partdiff.rewrites.replacement import on_graph, words
from partdiff.rewrites.replacement.matching import CALLS, dotted
from partdiff.rewrites.replacement.spelling import Spelling
from partdiff.rewrites.replacement.syntax import Replacement, calls, side
from partdiff.rewrites.replacement.tensors import ModelTensor, content
from partdiff.rewrites.rewrite import Obstacle
from partdiff.snapshot import Aspect, Graph, Node
from partdiff.snapshot.fragments import Fragment, Port

_NOT_OWN = (
    *(Aspect.LAYOUT, Aspect.KERNEL_LAYOUT, Aspect.DTYPE),
    *(Aspect.PRODUCER, Aspect.CONSUMER),
)


class Spelled(NamedTuple):
    """A part of a graph that is a listed spelling."""

    name: str
    """Such as "SiLU"."""
    formula: str
    """How it is written here, such as "x * sigmoid(x)"."""
    fragment: Fragment
    parameters: Dict[str, Any]
    """Slopes, axes and the like; None for a constant that is no scalar. Parts
    with one name and the same known parameters compute the same function."""


class _Found(NamedTuple):
    spelled: Spelled
    spelling: Spelling
    lines: List[Replacement]


def spellings(engine: str) -> Sequence[Spelling]:
    return catalog.find_engine(engine).spellings


@functools.lru_cache(maxsize=None)
def listed(engine: str) -> Dict[Replacement, Spelling]:
    return {
        line: spelling
        for spelling in spellings(engine)
        for old in (*spelling.forms, *spelling.olds)
        for line in spelling.lines(old)
    }


def spelling_at(engine: str, graph: Graph, node: Node) -> Optional[Spelled]:
    """The largest listed spelling of which this node is a part."""
    found = _index(engine, graph).at(node.id)
    return found[0].spelled if found else None


def lines_against(engine: str, obstacle: Obstacle) -> List[Replacement]:
    """An unusual spelling is tried only against the operator's own refusal."""
    graph, node, verdict = obstacle
    judged = verdict in node.attempts
    has_no_rule = judged and _means_no_rule(verdict)
    refused = judged and obstacle.refused() and not obstacle.refused(*_NOT_OWN)
    index = _index(engine, graph)

    def comes_first(other: int) -> bool:
        """Whether it has no rule, and can be spelled out by itself."""
        return any(map(_means_no_rule, graph.nodes[other].attempts)) and any(
            each.spelled.fragment.nodes == (other,) for each in index.at(other)
        )

    found = [
        (len(spelled.fragment.nodes), line)
        for spelled, spelling, lines in index.at(node.id)
        if has_no_rule or not any(map(comes_first, spelled.fragment.nodes))
        for line in lines
        if not spelling.step and (has_no_rule or refused or _is_usual(line, spelling))
    ]
    found = [
        (size, line) for size, line in found if not any(map(index.lacks_rule, _operators(line.new)))
    ]
    # Spelling out the one operator that has no rule risks least.
    alone = [line for size, line in found if size == 1 and has_no_rule]
    return alone or [line for _, line in found]


def _means_no_rule(verdict: Any) -> bool:
    """A pattern with the wrong number of operands can never match."""
    return verdict.outcome == "no-rule" or verdict.aspect is Aspect.ARITY


def _is_usual(line: Replacement, spelling: Spelling) -> bool:
    return line.new in [f.partition(" if ")[0] for f in spelling.forms[:1]]


@functools.lru_cache(maxsize=None)
def by_root(engine: str) -> Dict[str, List[Tuple[Spelling, str]]]:
    forms: Dict[str, List[Tuple[Spelling, str]]] = {}
    for spelling in spellings(engine):
        for old in (*spelling.forms, *spelling.olds):
            whole = side(old.partition(" if ")[0])
            root = whole.parts.get(getattr(whole.result, "id", ""), whole.result)
            call = root if isinstance(root, ast.Call) else root.value
            forms.setdefault(dotted(call.func), []).append((spelling, old))
    return forms


@functools.lru_cache(maxsize=None)
def _operators(text: str) -> List[str]:
    return [dotted(call.func) for call in calls(text)]


@functools.lru_cache(maxsize=None)
def _longest(engine: str) -> int:
    """The most nodes that a spelling covers. One of its calls may be two, as a clip is."""
    olds = (old for forms in by_root(engine).values() for _, old in forms)
    return 2 * max((len(_operators(old.partition(" if ")[0])) for old in olds), default=0)


class _Index:
    """The spellings in one graph. Each is looked for only once a node near it is asked about."""

    def __init__(self, engine: str, graph: Graph) -> None:
        self._engine = engine
        self._values, self._readers = on_graph.values(graph), graph.consumers()
        self._ending_at: Dict[int, List[_Found]] = {}
        self._holding: Dict[int, List[_Found]] = {}
        self._by_operator: Dict[str, List[Node]] = {}
        for node in graph.nodes:
            self._by_operator.setdefault(on_graph.op_name(node), []).append(node)

    def lacks_rule(self, operator: str) -> bool:
        nodes = self._by_operator.get(operator, ())
        return any(_means_no_rule(verdict) for node in nodes for verdict in node.attempts)

    def at(self, node: int) -> List[_Found]:
        """The spellings that hold this node, the largest first."""
        if node not in self._holding:
            near = level = {node}
            for _ in range(_longest(self._engine)):
                level = {reader for each in level for reader in self._readers[each]} - near
                near = near | level
            found = [each for end in sorted(near) for each in self._ends(end)]
            found = [each for each in found if node in each.spelled.fragment.nodes]
            self._holding[node] = sorted(found, key=lambda f: -len(f.spelled.fragment.nodes))
        return self._holding[node]

    def _ends(self, node: int) -> List[_Found]:
        if node not in self._ending_at:
            matches = [
                _match(spelling, old, value)
                for value in self._values[node]
                if not value.constant
                for spelling, old in by_root(self._engine).get(value.op, ())
            ]
            self._ending_at[node] = [each for each in matches if each]
        return self._ending_at[node]


_INDEXES: Dict[int, _Index] = {}


def _index(engine: str, graph: Graph) -> _Index:
    if id(graph) not in _INDEXES:
        _INDEXES[id(graph)] = _Index(engine, graph)
        weakref.finalize(graph, _INDEXES.pop, id(graph))
    return _INDEXES[id(graph)]


def _match(spelling: Spelling, old: str, root: Any) -> Optional[_Found]:
    text, _, guard = old.partition(" if ")
    when = " and ".join(filter(None, [guard, spelling.when]))
    names = side(text).find(root, side(when))
    if names is None:
        return None
    used = _names_in([*spelling.forms, *spelling.olds][0].partition(" if ")[0])
    inputs, parameters = [], {}
    for name, value in names.items():
        if name not in used or name in side(text).parts:
            continue
        if isinstance(value, ModelTensor) and not value.constant:
            inputs.append(_port(value))
        elif name == "axis" and isinstance(value, int) and names["x"].ndim:
            parameters[name] = value % names["x"].ndim
        else:
            parameters[name] = content(value)
    nodes = sorted({node for call in names[CALLS] for node in call.covers})
    fragment = Fragment(tuple(inputs), _port(root), tuple(nodes))
    formula = words.formula(text)
    lines = [line for line in spelling.lines(old) if side(text).find(root, side(line.when))]
    spelled = Spelled(spelling.name, formula, fragment, parameters)
    return _Found(spelled, spelling, lines)


@functools.lru_cache(maxsize=None)
def _names_in(text: str) -> Set[str]:
    return {n.id for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Name)}


def _port(value: Any) -> Port:
    return Port(value.operand.node, value.operand.index)
