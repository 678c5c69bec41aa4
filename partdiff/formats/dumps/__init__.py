"""Reads dumps of partitioned modules into Snapshots, without TVM."""

from __future__ import annotations

import hashlib
from pathlib import Path

from partdiff.errors import PartdiffError
from partdiff.formats.dumps import executor, text
from partdiff.formats.dumps.encoding import as_text
from partdiff.formats.dumps.size_caps import MOST_BYTES, DumpError
from partdiff.snapshot import Graph, ModelInfo, RuleVerdict, Settings, Snapshot, ops

__all__ = ["partial_note", "read_dump", "recognise"]

_READERS = {"graph-json": executor, "relay-text": text}
_HEAD_BYTES = 1 << 20
_ALWAYS = (
    "A dump does not record what the backend made of each operator, so causes are inferred "
    "from placement. Layers are matched by structure, not by their weights."
)


def recognise(path: Path) -> str | None:
    """The format of a dump, "relay-text" or "graph-json"; None for anything else."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = as_text(file.read(_HEAD_BYTES))
    except (OSError, ValueError):
        return None
    return next((name for name, reader in _READERS.items() if head and reader.opens(head)), None)


def read_dump(path: Path, format: str) -> Snapshot:
    reader = _READERS[format]
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
            content = as_text(data)
            if content is None:
                raise DumpError("it is not text")
            dump = reader.read(content, whole=len(data) <= MOST_BYTES)
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PartdiffError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from None
    except DumpError as error:
        raise PartdiffError(
            f"{path}: cannot be read as {reader.TITLE}: {error}. {error.advice or reader.ADVICE}"
        ) from None
    compilers = ", ".join(sorted({region.compiler for region in dump.graph.regions} - {""}))
    caveats = [*partial_note(dump.partial), _ALWAYS, *dump.caveats]
    if not dump.graph.regions and not dump.partial:
        caveats.append(
            "The dump has no external function: nothing was offloaded, "
            "or it was made before partitioning."
        )
    _mark_barriers(dump.graph)
    return Snapshot(
        ModelInfo(path.name, format, sha256),
        Settings(backend=compilers),
        evidence="inferred",
        backend_label=compilers,
        caveats=caveats,
        partitioned=dump.graph,
        text=dump.text,
        partial=dump.partial,
    )


def partial_note(partial: str) -> list[str]:
    told = (
        f"The dump is partial: {partial}. Figures and findings cover only what it shows, so it "
        "never counts as the same placement as another."
    )
    return [told] if partial else []


def _mark_barriers(graph: Graph) -> None:
    """A stop_fusion computes nothing, so between two regions it is itself what parts them."""
    below, above = ({n.id for n in graph.nodes if n.region is not None} for _ in range(2))
    passing = [node for node in graph.nodes if node.region is None and ops.only_moves_data(node)]
    consumers = graph.consumers()
    for first, last in zip(passing, reversed(passing), strict=True):
        below.update([first.id] if below.intersection(first.producers) else [])
        above.update([last.id] if above.intersection(consumers[last.id]) else [])
    for node in passing:
        if node.op == "annotation.stop_fusion" and node.id in below and node.id in above:
            reason = "a stop_fusion stays on the host, and parts the regions around it"
            node.attempts = [RuleVerdict("no-rule", "inferred", reason=reason)]
