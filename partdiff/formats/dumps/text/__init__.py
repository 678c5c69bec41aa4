"""Reads Relay's text format: a module, a dict of functions, one function or an expression."""

from __future__ import annotations

import re

from partdiff.formats.dumps.dump import Dump, some
from partdiff.formats.dumps.size_caps import DumpError, check_size
from partdiff.formats.dumps.text.assemble import assemble
from partdiff.formats.dumps.text.metadata import Metadata
from partdiff.formats.dumps.text.module import CALL, DEFINITION, parse_module
from partdiff.formats.dumps.text.paste import restore
from partdiff.formats.dumps.text.syntax import NOT_SHOWN
from partdiff.formats.dumps.text.walk import DumpWalk
from partdiff.snapshot import EXTERNAL, INPUT

TITLE = "Relay text"
ADVICE = "Save the whole output of `print(mod)` to a file, and pass that."

_METADATA = "#[metadata]"
_HTML = re.compile(r"\s*<(?:!doctype|!--|\?xml|html|head|body)", re.IGNORECASE)


def opens(head: str) -> bool:
    if _HTML.match(head) or not any(word in head for word in ("def", "fn", "free_var", "@")):
        return False
    text = restore(head)
    found = DEFINITION.search(text) or CALL.search(text)
    if found is None:
        return False
    # After a quote it is a string in some other file: a snapshot, or a model as text.
    return '"' not in text[text.rfind("\n", 0, found.start()) + 1 : found.start()]


def read(content: str, *, whole: bool) -> Dump:
    printed, marker, section = content.partition(_METADATA)
    check_size(whole or bool(marker))
    text = restore(printed)
    module = parse_module(text, Metadata(section if whole else ""))
    graph, doubtful = assemble(DumpWalk(module.functions))
    partial, caveats = module.partial, []
    if partial and all(node.op == INPUT for node in graph.nodes):
        raise DumpError(f"it shows no operator: {partial}")
    if "main" not in module.functions:
        partial = partial or "it has no main function"
        caveats.append(
            "The dump has no main function, so its other functions stand for the graph. "
            "What runs on the host, and how they are connected, is unknown."
        )
    if absent := [node.names[0] for node in graph.nodes if node.op == EXTERNAL and node.names]:
        if not module.is_function:
            partial = partial or f"it lacks {some(absent)}"
        caveats.append(
            f"The dump calls {some(absent)} without defining it. Each call is one opaque node, "
            "whose layers and MACs are not counted."
        )
    untyped = sum(not all(o.type.dtype for o in n.inputs) or not n.type.dtype for n in graph.nodes)
    if untyped and not any(
        node.op == INPUT and node.label.endswith(NOT_SHOWN) for node in graph.nodes
    ):
        caveats.append(
            f"Types are missing at {untyped} of {len(graph.nodes)} nodes, so MACs and boundary "
            "bytes may be too low. Print the module after relay.transform.InferType()."
        )
    if doubtful:
        caveats.append(
            f"{some(node.label for node in doubtful)} may repeat a layer that another pattern also "
            "took, and then counts twice. `mod.astext()` with its metadata would tell."
        )
    return Dump(graph, caveats, text, partial)
