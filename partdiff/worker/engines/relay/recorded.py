"""Stand-ins for the backends that only partdiff can run: they repeat a recorded choice."""

from __future__ import annotations

import contextlib
import zlib
from types import SimpleNamespace
from typing import Any, Sequence, Set

from tvm.relay.op.contrib import vitis_ai

from partdiff.codegen.interface import PipelineCode
from partdiff.codegen.pipeline import pipeline_code
from partdiff.engines.relay.stand_ins import stand_in_for_pyxir, stand_in_for_rules
from partdiff.protocol.writing import WriteScript
from partdiff.snapshot import INPUT, Node
from partdiff.worker.dpu.decision import decide
from partdiff.worker.dpu.targets import find_target
from partdiff.worker.emit import Reimport
from partdiff.worker.engines.relay.backends.vitis_ai import PYXIR
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.engines.relay.timeline import shallow_copy
from partdiff.worker.pipeline.prepare import prepared


class _ChosenError(Exception):
    """Ends the pipeline as soon as the choice is known."""


def for_pyxir(task: WriteScript, imported: Reimport) -> PipelineCode:
    settings, record = task.pipeline.settings, []
    options = settings.options

    def from_relay(module: Any, *_: Any, **__: Any) -> None:
        graph = RelayReader(imported.params, {}).read(module).graph
        target = find_target(options["dpu"], options["pyxir"])
        assert target is not None
        record.append(_record(graph.nodes, decide(graph, target).kept))
        raise _ChosenError

    module = prepared("relay", settings.before, shallow_copy(imported.module), imported.params)
    listener = SimpleNamespace(frontend=SimpleNamespace(tvm=SimpleNamespace(from_relay=from_relay)))
    with PYXIR.applied(listener), contextlib.suppress(_ChosenError):
        vitis_ai.partition_for_vitis_ai(module, imported.params, dpu=options["dpu"])
    code = pipeline_code(settings)
    code.needs.append("import importlib.util")
    code.functions.append(stand_in_for_pyxir)
    code.lines[:0] = [
        'if importlib.util.find_spec("pyxir") is None:',
        f"    vitis_ai.pyxir = stand_in_for_pyxir({record[0]})",
    ]
    return code


def for_rules(task: WriteScript) -> PipelineCode:
    nodes = task.promised.nodes
    chosen = {n.id if n.copy_of is None else n.copy_of for n in nodes if n.region is not None}
    name = next((region.compiler for region in task.promised.regions), "unused")
    line = f"return stand_in_for_rules(mod, {name!r}, {_record(nodes, chosen)})"
    return PipelineCode([line], functions=[stand_in_for_rules])


def _record(nodes: Sequence[Node], chosen: Set[int]) -> str:
    """A stand-in's arguments: which calls to offload, and a checksum of all."""
    calls = [node for node in nodes if node.op != INPUT and node.copy_of is None]
    positions = [position for position, node in enumerate(calls) if node.id in chosen]
    checksum = zlib.crc32(" ".join(node.op for node in calls).encode())
    return f"positions={positions}, checksum={checksum}"
