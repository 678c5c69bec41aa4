"""Creates a session, and keeps what ONNX Runtime recorded and logged about the placement."""

from __future__ import annotations

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Callable, List, NamedTuple, TypeVar

import onnxruntime

from partdiff.worker.engines.onnxruntime.providers import HOST, Provider

T = TypeVar("T")


class RecordedNode(NamedTuple):
    name: str
    """After ONNX Runtime's own optimisers. Empty for a part of an operator that it spelled out."""
    op: str


@dataclass
class Record:
    regions: List[List[RecordedNode]] = field(default_factory=list)
    host: List[RecordedNode] = field(default_factory=list)
    error: str = ""
    """Why there is no session."""
    log: str = ""


def in_child(work: Callable[..., T], *arguments: Any) -> T:
    """A provider may crash, and leaves threads behind that a later fork would wait for."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(work, *arguments).result()


def record_of(model: Path, provider: Provider, folder: Path) -> Record:
    """All that the session writes goes into the folder, such as the graph in a new layout."""
    record = _attempt(model, provider, folder)
    if record.error and "MEM_ALLOC" in record.error + record.log:
        # Qualcomm's emulator lacks the memory. Compiling to a file does without the emulator.
        to_a_file = {"ep.context_enable": "1", **provider.entries}
        record = _attempt(model, replace(provider, entries=to_a_file), folder)
    return record


def _attempt(model: Path, provider: Provider, folder: Path) -> Record:
    entries = {
        **provider.entries,
        "session.record_ep_graph_assignment_info": "1",
        "session.debug_layout_transformation": "1",
        "session.disable_prepacking": "1",
    }
    if "ep.context_enable" in entries:
        entries["ep.context_file_path"] = str(folder / "context.onnx")
    try:
        record = in_child(_create, model, replace(provider, entries=entries), folder)
    except BrokenProcessPool:
        record = Record(error="the process crashed while it created the session")
    record.log = (folder / "log").read_text("utf-8", "replace")
    return record


def _create(model: Path, provider: Provider, folder: Path) -> Record:
    os.chdir(folder)
    with Path("log").open("wb") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    options = provider.session_options()
    options.log_severity_level = 0  # only then does a provider say why it refuses a node
    onnxruntime.set_default_logger_severity(0)
    try:
        session = provider.session(str(model), options)
    except Exception as error:  # its errors have no common base
        return Record(error=" ".join(str(error).replace(str(model), "the model").split()))
    record, seen = Record(), set()
    for part in session.get_provider_graph_assignment_info():
        nodes = [RecordedNode(node.name, node.op_type) for node in part.get_nodes()]
        # A node may be listed again, for the host. The first provider to claim it keeps it.
        nodes = [node for node in nodes if not node.name or node not in seen]
        seen.update(nodes)
        if part.ep_name == HOST:
            record.host += nodes
        elif nodes:
            record.regions.append(nodes)
    return record
