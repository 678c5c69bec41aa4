"""Counts, sizes, lists and operators as English phrases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from partdiff.snapshot import Node, RuleVerdict, ops, work

LARGE = 1_000_000
"""From this many bytes on, a size is given in MB."""


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def size(nbytes: int, unit: str = "bytes") -> str:
    """Such as "3,176 bytes", or from a million on "12.5 MB"."""
    if nbytes < LARGE:
        return f"{nbytes:,} {unit}".rstrip()
    megabytes = round(nbytes / LARGE, 1)
    return f"{megabytes:.1f} MB" if megabytes < 1000 else f"{megabytes / 1000:,.2f} GB"


def duration(seconds: float) -> str:
    """Three digits, such as "12.5 ms"."""
    rounded = float(f"{seconds:.3g}")
    if abs(rounded) >= 1 or not rounded:
        return f"{rounded:,g} s"
    return f"{rounded * 1e3:.3g} ms" if abs(rounded) >= 1e-3 else f"{rounded * 1e6:.3g} us"


def listing(items: Iterable[str], most: int = 4, rest: str = "more") -> str:
    words = list(items)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} {rest}"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spelling(node: Node) -> str:
    if work.is_control_flow(node) and (inside := work.heavy_inside(node)):
        return f"{work.label(node)} (with {listing(dict.fromkeys(inside))})"
    if node.op == "control_flow" and not work.is_control_flow(node):
        return f"stand-in for {work.label(node)}"
    return f"{node.op} ({node.attrs['computes']})" if node.attrs.get("computes") else node.op


def operators(nodes: Iterable[Node]) -> str:
    """Such as "52 nn.conv2d and 35 clip", layers first."""
    ordered = sorted(nodes, key=lambda node: not ops.is_layer(node))
    kinds = Counter(map(spelling, ordered))
    counted = list(kinds.items())
    if len(kinds) > 5:  # some are only counted, and those should be the rarest
        layers = {spelling(node) for node in ordered if ops.is_layer(node)}
        counted = sorted(kinds.most_common(), key=lambda kind: kind[0] not in layers)
    return listing((f"{n} {op}" for op, n in counted), rest="other kinds of operator")


def stay(nodes: list[Node]) -> str:
    return f"{operators(nodes)} {'stays' if len(nodes) == 1 else 'stay'} on the host"


def reason_for(attempt: RuleVerdict) -> str:
    """A clause that says why a rule did not take an operator."""
    return attempt.reason.rstrip(".")


def sentence(clause: str) -> str:
    """Capitalise plain words only: an operator's or attribute's name keeps its case."""
    first = clause.partition(" ")[0]
    plain = first in ("the", "no", "its", "it", "their", "a", "an", "only", "this")
    return (clause[0].upper() + clause[1:] if plain else clause).rstrip(".") + "."
