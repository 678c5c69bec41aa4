"""Parses TensorFlow's files, and makes a GraphDef's names regular."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Dict

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.names import as_text, unused
from partdiff.worker.frontends.tensorflow.tf_graphs import join, split

_TEXT_NESTING = 100  # what protobuf allows in the binary form
_TOKEN = re.compile(r"""["][^"\\\n]*(?:\\.[^"\\\n]*)*"|#.*|(?P<open>[{<])|(?P<close>[}>])""")


def parse(message: Any, file: Path, is_text: bool, path: str) -> Any:
    content = file.read_bytes()
    try:
        if not is_text:
            message.ParseFromString(content)
            return message
        wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        _require_shallow(text, path)
        return text_format.Parse(text, message, allow_unknown_field=True)
    except (DecodeError, text_format.ParseError, UnicodeError) as error:
        detail = f" ({str(error)[:120]})" if is_text else ""
        kind = message.DESCRIPTOR.name
        raise ceilings.damaged(path, f"it does not parse as a TensorFlow {kind}{detail}") from None


def _require_shallow(text: str, path: str) -> None:
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        ceilings.require(path, depth, _TEXT_NESTING, "or more levels of nesting")


def regular_names(graph: Any, path: str) -> Dict[str, str]:
    """Write `x:0` as `x`, and rename nodes whose names importers would misread.

    Return the user's name for each node that was renamed.
    """
    ceilings.require(path, len(graph.node), ceilings.NODES, "nodes")
    names: Dict[str, str] = {}
    for node in graph.node:
        if node.name in names:
            raise ceilings.damaged(path, f"two nodes are called '{node.name}'")
        names[node.name] = node.name
    taken, renamed = set(names), {}
    for node in graph.node:
        safe = as_text(node.name).replace(":", "_").replace("^", "_") or "unnamed"
        if safe != node.name:
            names[node.name] = safe = unused(safe, taken)
            taken.add(safe)
            renamed[safe], node.name = as_text(node.name), safe
    for node in graph.node:
        inputs = []
        for tensor in node.input:
            name, position = (tensor, 0) if tensor in names else split(tensor)
            if name in names:
                inputs.append(join(names[name], position))
            elif position >= 0:  # tools that strip nodes leave control inputs to them behind
                raise ceilings.damaged(path, f"nothing in it produces '{tensor}'")
        if inputs != list(node.input):
            node.input[:] = inputs
    return renamed
