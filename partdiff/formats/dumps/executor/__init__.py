"""Reads the graph executor's JSON, in which each node is one compiled function."""

from __future__ import annotations

import re

from partdiff.formats.dumps.dump import Dump
from partdiff.formats.dumps.executor.build import ExecutorGraphBuilder
from partdiff.formats.dumps.executor.document import parse_document
from partdiff.formats.dumps.size_caps import check_size

TITLE = "graph executor JSON"
ADVICE = "Save `lib.get_graph_json()` to a file again, and pass that."

_START = re.compile(r'\s*\{\s*"(?!partdiff_snapshot")')
_MARK = re.compile(r'"op"\s*:\s*"tvm_op"|"dltype"\s*:\s*\[\s*"list_str"')


def opens(head: str) -> bool:
    return bool(_START.match(head) and _MARK.search(head))


def read(content: str, *, whole: bool) -> Dump:
    check_size(whole)
    builder = ExecutorGraphBuilder(parse_document(content))
    return Dump(builder.graph, builder.caveats())
