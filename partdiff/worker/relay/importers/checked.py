"""What all importers do around TVM's own: keep the user's names, and check the shapes."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager, Dict, List, Mapping

import tvm
from tvm import relay

from partdiff.worker.journal import Journal
from partdiff.worker.model_files.source import Shape, Source, agree, spell
from partdiff.worker.patches import Patch
from partdiff.worker.relay.importers.imported import Imported
from partdiff.worker.relay.values import span_names, tensors

_SHOWN = 3
_SET_SPAN = {
    module: Patch(f"{module}:set_span", "keep the user's names for nodes that it had to rename")
    for module in ("tvm.relay.frontend.tensorflow", "tvm.relay.frontend.tflite")
}


def relay_shapes(source: Source) -> Dict[str, List[Any]]:
    return {
        name: [relay.Any() if size is None else size for size in shape]
        for name, shape in source.inputs.items()
    }


def users_names(frontend: Any, renamed: Mapping[str, str]) -> ContextManager[None]:
    """Have one of TVM's frontend modules put the user's name on each renamed node's span."""
    if not renamed:
        return contextlib.nullcontext()
    patch = _SET_SPAN[frontend.__name__]
    stock = patch.current()
    return patch.applied(lambda sym, span: stock(sym, renamed.get(span, span)))


def checked(module: Any, params: Dict[str, Any], source: Source, journal: Journal) -> Imported:
    """Tell the user of each shape that is not the source's own."""
    expected = source.shapes or any(source.output_shapes)
    if expected:
        typed = module
        if module["main"]._checked_type_ is None:
            copy = tvm.IRModule(dict(module.functions.items()), module.type_definitions)
            typed = relay.transform.InferType()(copy)
        faults = _mismatches(typed["main"], source)
        if faults:
            rest = f", and {len(faults) - _SHOWN} more differ" if len(faults) > _SHOWN else ""
            journal.caveat(
                "The imported graph does not have the model's own shapes, so this report may "
                f"not describe the model: {'; '.join(faults[:_SHOWN])}{rest}."
            )
    return Imported(module, params, source.ops)


def _mismatches(main: Any, source: Source) -> List[str]:
    found: Dict[str, List[Shape]] = {}

    def visit(expr: Any) -> None:
        if isinstance(expr, relay.Call):
            for name in span_names(expr.span):
                if name in source.shapes:
                    shapes = [list(t.shape) for t in tensors(expr._checked_type_) if t.dtype]
                    found.setdefault(name, []).extend(shapes)

    relay.analysis.post_order_visit(main.body, visit)
    # One node becomes several calls, and it is enough that one of them has its shape.
    pairs = [(name, shapes, source.shapes[name]) for name, shapes in found.items() if shapes]
    faults = [_fault(*pair) for pair in pairs if not any(agree(s, pair[2]) for s in pair[1])]
    results = tensors(main.ret_type)
    if not faults and len(results) == len(source.output_shapes):
        for name, result, shape in zip(source.outputs, results, source.output_shapes):
            if shape is not None and result.dtype and not agree(list(result.shape), shape):
                faults.append(_fault(name, [list(result.shape)], shape))
    return faults


def _fault(name: str, imported: List[Shape], own: Shape) -> str:
    return f"'{name}' is [{spell(imported[-1])}] in TVM but [{spell(own)}] in the model"
