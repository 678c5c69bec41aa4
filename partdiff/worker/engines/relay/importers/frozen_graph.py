"""TensorFlow graphs."""

from __future__ import annotations

import copy
import functools
import re
import traceback
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

import tvm
from tvm import relay
from tvm.relay.frontend import common
from tvm.relay.frontend import tensorflow as frontend

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relay.importers import opaque, tf_converters, tf_stand_ins
from partdiff.worker.engines.relay.importers.checked import (
    checked,
    relay_shapes,
    telling_type_errors,
    users_names,
)
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.importers.tf_patches import patched
from partdiff.worker.frontends.faults import Faults, failed_at, misreads, refuses
from partdiff.worker.frontends.source import Shape, mention_stand_ins
from partdiff.worker.frontends.tensorflow import tensorflow_modules, tf_control_flow, tf_spellings
from partdiff.worker.frontends.tensorflow.tf_file import read_graph
from partdiff.worker.frontends.tensorflow.tf_types import Types
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

_CONVERTERS = Patch(
    "tvm.relay.frontend.tensorflow:_convert_map",
    "work around faults of the TensorFlow importer, and name the node at which it fails",
)


class GraphDefHandover(NamedTuple):
    """All that TVM's `from_tensorflow` is given. The graph names the dtypes."""

    graph: Any
    shapes: Dict[str, Shape]
    outputs: List[str]
    patches: tf_converters.Patches
    """Those that the graph needs. `tf_patches.patched` puts each in the importer's table."""


def load(request: ModelRequest, journal: Journal) -> ImportedRelay:
    return _Import(request, journal).run()


def handover(request: ModelRequest, journal: Journal) -> GraphDefHandover:
    """Only an import shows which patches are needed, so this makes one."""
    importer = _Import(request, journal)
    importer.run()
    source = importer.source
    return GraphDefHandover(source.model, source.inputs, source.outputs, importer.used_patches())


def accepted_operators() -> Set[str]:
    """Those that TVM converts, by itself or after one of partdiff's workarounds."""
    plain = {"Placeholder", "Const", *_CONVERTERS.current(), *tf_control_flow.OPS}
    return {*plain, *tf_spellings.RESPELLED, *tf_converters.ADDED}


class _Import:
    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request, self._journal, self._faults = request, journal, Faults()
        self._stock = _CONVERTERS.current()
        source = self.source = read_graph(request, journal, accepted_operators(), self._faults)
        count = len(source.model.node)
        tf_spellings.work_around(source, self._stock, self._faults)
        if len(source.model.node) > count:
            tf_control_flow.prune(source.model, source.outputs, request.path)
        self._patches = tf_converters.patches_for({n.op for n in source.model.node}, self._stock)
        self._used: Dict[Tuple[str, Any], None] = {}
        self._opaque: Dict[str, str] = {}
        self._flow: Dict[str, tf_stand_ins.ReplacedFlow] = {}
        self._types = Types(source) if request.stand_in else None

    def used_patches(self) -> tf_converters.Patches:
        used = {
            op: [p for p in each if (op, p) in self._used] for op, each in self._patches.items()
        }
        return {op: each for op, each in used.items() if each}

    def run(self) -> ImportedRelay:
        source, journal = self.source, self._journal
        flow = [node for node in source.model.node if node.op in tf_control_flow.OPS]
        converted = self._attempt() if all(map(_is_as_tensorflow_1_wrote_it, flow)) else None
        if flow and converted:
            scopes = [node.name.rpartition("/")[0] for node in flow if node.op == "Merge"]
            opaque.mention(scopes, journal, imported=True)
        elif flow:  # TVM rebuilds loops and branches from names, and often fails to
            types = self._types or Types(source)
            self._flow = tf_stand_ins.replace_control_flow(source, types, self._request.path)
            opaque.mention(list(self._flow), journal, imported=False)
            converted = self._attempt()
        module, params = converted or self._convert(careful=True)
        self._faults.tell(journal)
        mention_stand_ins(list(self._opaque), journal)
        return checked(module, params, source, journal)

    def _attempt(self) -> Optional[Tuple[Any, Any]]:
        """Types are checked late, so a failure here does not tell which node is at fault."""
        try:
            return self._convert(careful=False)
        except Exception:
            traceback.print_exc(limit=-3)
            return None

    def _convert(self, careful: bool) -> Tuple[Any, Any]:
        source, graph = self.source, self.source.model
        tf_stand_ins.retype_inputs(source, self._request)
        converters, self._opaque = {}, {}
        for op in {node.op for node in graph.node} - {
            "Placeholder",
            "Const",
            *frontend._control_flow_nodes,
        }:
            converter = self._stock.get(op)
            for patch in self._patches.get(op, ()):
                converter = patched(converter, functools.partial(self._patch, op, patch))
            converters[op] = functools.partial(self._node, op, converter, careful)
        names = users_names(frontend, source.renamed)
        with tensorflow_modules.for_importer(graph), names, _CONVERTERS.applied(converters):
            module, params = frontend.from_tensorflow(
                graph, shape=relay_shapes(source), outputs=source.outputs
            )
        if any(node.op.startswith("TensorArray") for node in graph.node):
            module = relay.transform.RemoveUnusedFunctions()(module)
            relay.transform.InferType()(copy.copy(module))
            return module, params
        # Nothing else calls into the Prelude.
        return relay.transform.InferType()(tvm.IRModule.from_expr(module["main"])), params

    def _patch(
        self, op: str, patch: Any, stock: Any, inputs: Any, attr: Any, params: Any, mod: Any
    ) -> Any:
        result = patch(stock, inputs, attr, params, mod)
        if result is not None:
            self._used[op, patch] = None
            try:
                _infer_type(stock(inputs, attr, params, mod), mod)
                effect = misreads
            except Exception:
                effect = refuses
            fault = effect(*tf_converters.wording(patch))
            self._faults.add(fault, *self._own(attr["_node_name"], op))
        return result

    def _node(
        self, op: str, converter: Any, careful: bool, inputs: Any, attr: Any, params: Any, mod: Any
    ) -> Any:
        name, operands = attr["_node_name"], list(inputs)
        if name in self._flow:
            flow = self._flow[name]
            return opaque.stand_in(flow.kind, inputs, flow.results, flow.heavy_operators)
        try:
            if converter is None:
                raise PartdiffError("there is no converter for it")
            result = converter(inputs, attr, params, mod)
            if careful:
                _infer_type(result, mod)
            return result
        except Exception as error:
            if not careful and (converter or self._types is None):
                raise
            if self._types is None:
                raise failed_at(self._request.path, *self._own(name, op), error) from None
        self._opaque.update([self._own(name, op)])
        types = [
            tf_stand_ins.type_of(t, self._types, self._request.path)
            for t in self._types.results(name)
        ]
        data = [x for x in operands if not isinstance(x, relay.Constant)]
        return opaque.stand_in(op, data, types)

    def _own(self, name: str, op: str) -> Tuple[str, str]:
        name = self.source.renamed.get(name, name)
        return name, self.source.ops.get(name, op)


def _infer_type(result: Any, mod: Any) -> None:
    whole = result.astuple() if isinstance(result, relay.TupleWrapper) else result
    if isinstance(whole, relay.Expr):
        with telling_type_errors():
            common.infer_type(whole, mod)


def _is_as_tensorflow_1_wrote_it(node: Any) -> bool:
    if node.op in ("Merge", "Exit", "NextIteration"):
        return re.fullmatch(rf".+/{node.op}(_\d+)?", node.name) is not None
    return node.op in frontend._control_flow_nodes or node.op in frontend._convert_map
