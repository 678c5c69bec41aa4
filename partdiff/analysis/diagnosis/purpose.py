"""Says what blamed operators are there for, in the terms of the user's own model."""

from __future__ import annotations

from collections import Counter

from partdiff.analysis.align.buckets import group
from partdiff.analysis.diagnosis.blockers import Diagnosis
from partdiff.analysis.wording.english import listing
from partdiff.snapshot import Node, ops


def is_importers_move(diagnosis: Diagnosis, node: Node) -> bool:
    """Whether TVM's importer put this reshape or transpose around one of the file's layers."""
    origin = diagnosis.side.origin(node)
    if origin is None or not ops.only_moves_data(origin) or not origin.source_op:
        return False
    return tuple(origin.names) in diagnosis.once(_names_of_layers)


def _names_of_layers(diagnosis: Diagnosis) -> set[tuple[str, ...]]:
    made_of = diagnosis.once(_imported_by_name)
    return {names for names, nodes in made_of.items() if any(map(ops.is_layer, nodes))}


def _imported_by_name(diagnosis: Diagnosis) -> dict[tuple[str, ...], list[Node]]:
    """What the importer made of each node of the file."""
    imported = diagnosis.side.snapshot.imported
    return group(imported.nodes if imported else (), lambda node: tuple(node.names))


def _is_spelled_out(diagnosis: Diagnosis, node: Node) -> bool:
    """Whether it is one of several operators that the importer wrote for one light node."""
    origin = diagnosis.side.origin(node)
    if origin is None or not origin.source_op:
        return False
    siblings = diagnosis.once(_imported_by_name)[tuple(origin.names)]
    return len(siblings) > 1 and tuple(origin.names) not in diagnosis.once(_names_of_layers)


def purpose(diagnosis: Diagnosis, nodes: list[Node]) -> str:
    """Sentences to append to a message about these nodes, each after a space. Often none."""

    def subject(number: int, whole: tuple[str, str]) -> str:
        return f"{number} of them" if number < len(nodes) else whole[number > 1]

    told = ""
    made = [node for node in nodes if is_importers_move(diagnosis, node)]
    if not made and all(_is_spelled_out(diagnosis, node) for node in nodes):
        made = nodes
    if made:
        sources = listing(dict.fromkeys(node.source_op for node in made), 2)
        them = subject(len(made), ("it", "them"))
        told += f" TVM's importer made {them}, in converting the file's {sources}."
    parts = Counter(diagnosis.structures.get(node.id) for node in nodes)
    for name, number in parts.most_common():
        if name is not None:
            verb = "is" if number == 1 else "are"
            told += f" {subject(number, ('It', 'They'))} {verb} part of {name}."
    return told


def help_if_unavoidable(diagnosis: Diagnosis, nodes: list[Node]) -> str:
    """Help for operators that the user never wrote one by one. Empty unless most are such."""
    made = sum(is_importers_move(diagnosis, node) for node in nodes)
    parts = Counter(filter(None, (diagnosis.structures.get(node.id) for node in nodes)))
    if 2 * made > len(nodes):
        why = "they come from the importer and not from the file"
    elif 2 * parts.total() > len(nodes):
        why = f"{parts.most_common(1)[0][0]} needs them"
    else:
        return ""
    return f"add support for these operators to the backend, since {why}"
