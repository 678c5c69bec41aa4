"""The snapshot file format."""

from __future__ import annotations

import json
import re
from typing import Iterator, Optional

from partdiff.errors import PartdiffError
from partdiff.snapshot.codec import DecodeError, decode, encode, pop_version
from partdiff.snapshot.graph import Graph
from partdiff.snapshot.record import Snapshot

FORMAT_KEY = "partdiff_snapshot"
FORMAT_VERSION = 2


def dumps(snapshot: Snapshot) -> str:
    """The version comes first, so that a file is recognised from its opening bytes."""
    body = json.dumps(encode(snapshot), sort_keys=True, separators=(",", ":"), allow_nan=False)
    return f'{{"{FORMAT_KEY}":{FORMAT_VERSION},{body[1:]}\n'


def loads(text: bytes | str, name: str) -> Snapshot:
    try:
        data = json.loads(text)
        version = pop_version(data, FORMAT_KEY)
        if version > FORMAT_VERSION:
            raise PartdiffError(
                f"{name}: this snapshot has format {version}, from a newer partdiff; "
                f"this one reads up to format {FORMAT_VERSION}. Upgrade partdiff."
            )
        snapshot = decode(Snapshot, data)
        if version == 1:
            _structure_verdicts(snapshot)
        fault = next(_faults(snapshot), None)
        if fault:
            raise DecodeError(fault)
    except (ValueError, RecursionError) as error:
        raise PartdiffError(
            f"{name}: this snapshot is damaged ({error}). Make it again with `partdiff snapshot`."
        ) from None
    return snapshot


def _structure_verdicts(snapshot: Snapshot) -> None:
    """Format 1 kept what a rule saw and what it needs only as English."""
    for node in snapshot.partitioned.nodes if snapshot.partitioned else ():
        for verdict in node.attempts:
            verdict.symbolic = "?" in verdict.observed or verdict.observed == "symbolic"
            choices = re.split(", | or ", verdict.required)
            verdict.choices = choices if all(re.fullmatch(r"[\w.]+", c) for c in choices) else []


def _faults(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.status == "ok" and snapshot.partitioned is None:
        yield "it has no partitioned graph"
    if (snapshot.status == "ok") != (snapshot.failure is None):
        yield "its status and its failure disagree"
    imported = len(snapshot.imported.nodes) if snapshot.imported else 0
    for graph in (snapshot.imported, snapshot.partitioned):
        if graph is not None:
            yield from _graph_faults(graph, imported)


def _graph_faults(graph: Graph, imported: int) -> Iterator[str]:
    def below(limit: int, *indices: Optional[int]) -> bool:
        return all(index is None or 0 <= index < limit for index in indices)

    size = len(graph.nodes)
    for position, node in enumerate(graph.nodes):
        verdicts = [*node.attempts, *node.further]
        if not (
            node.id == position
            and below(position, node.copy_of, *node.producers)
            and below(len(graph.regions), node.region)
            and below(imported, node.origin)
            and all(below(size, tried.stopped_at, *tried.covers) for tried in verdicts)
        ):
            yield f"node {position} refers to a node or region that is not there"
    passed = [operand for region in graph.regions for operand in region.passes_through]
    if not below(size, *(operand.node for operand in (*graph.outputs, *passed))):
        yield "an output refers to a node that is not there"
