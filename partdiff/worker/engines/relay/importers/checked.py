"""What all importers do around TVM's own: keep the user's names, and check the shapes."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager, Dict, Iterator, List, Mapping, Tuple

import tvm
from tvm import relay
from tvm.ir import diagnostics

from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.values import span_names, tensors
from partdiff.worker.frontends.source import (
    Shape,
    Source,
    agree,
    mention_mismatches,
    mention_unknown_sizes,
)
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

_SET_SPAN = {
    module: Patch(f"{module}:set_span", "keep the user's names for nodes that it had to rename")
    for module in ("tvm.relay.frontend.tensorflow", "tvm.relay.frontend.tflite")
}


def relay_shapes(source: Source) -> Dict[str, List[Any]]:
    return {
        name: [relay.Any() if size is None else size for size in shape]
        for name, shape in source.inputs.items()
    }


@contextlib.contextmanager
def telling_type_errors() -> Iterator[None]:
    """Relay prints a type error, and raises only that there was one."""
    said: List[str] = []
    diagnostics.override_renderer(
        lambda context: said.extend(d.message for d in context.diagnostics)
    )
    try:
        yield
    except tvm.error.DiagnosticError as error:
        raise TypeError(" ".join(dict.fromkeys(said))).with_traceback(error.__traceback__) from None
    finally:
        diagnostics.override_renderer(None)


def users_names(frontend: Any, renamed: Mapping[str, str]) -> ContextManager[None]:
    """Have one of TVM's frontend modules put the user's name on each renamed node's span."""
    if not renamed:
        return contextlib.nullcontext()
    patch = _SET_SPAN[frontend.__name__]
    stock = patch.current()
    return patch.applied(lambda sym, span: stock(sym, renamed.get(span, span)))


def checked(module: Any, params: Dict[str, Any], source: Source, journal: Journal) -> ImportedRelay:
    """Tell the user of each shape that is not the source's own, or is unknown."""
    typed = module
    if module["main"]._checked_type_ is None:
        copy = tvm.IRModule(dict(module.functions.items()), module.type_definitions)
        typed = relay.transform.InferType()(copy)
    found = _shapes(typed["main"], source)
    mention_mismatches(_mismatches(found, typed["main"], source), journal)
    symbolic = any(None in shape for shape in source.inputs.values())
    unknown = [name for name in found if any(s.count(None) > symbolic for s in found[name][-1:])]
    mention_unknown_sizes(unknown, journal)
    return ImportedRelay(module, params, source.ops)


def _shapes(main: Any, source: Source) -> Dict[str, List[Shape]]:
    """Of the calls that each of the user's nodes became."""
    found: Dict[str, List[Shape]] = {}

    def visit(expr: Any) -> None:
        if isinstance(expr, relay.Call):
            for name in span_names(expr.span):
                if name in source.ops or name in source.shapes:
                    shapes = [list(t.shape) for t in tensors(expr._checked_type_) if t.dtype]
                    found.setdefault(name, []).extend(shapes)

    relay.analysis.post_order_visit(main.body, visit)
    return found


def _mismatches(
    found: Dict[str, List[Shape]], main: Any, source: Source
) -> List[Tuple[str, Shape, Shape]]:
    # One node becomes several calls, and it is enough that one of them has its shape.
    faults = [
        (name, shapes[-1], source.shapes[name])
        for name, shapes in found.items()
        if shapes and name in source.shapes
        if not any(agree(shape, source.shapes[name]) for shape in shapes)
    ]
    results = tensors(main.ret_type)
    if not faults and len(results) == len(source.output_shapes):
        for name, result, shape in zip(source.outputs, results, source.output_shapes):
            if shape is not None and result.dtype and not agree(list(result.shape), shape):
                faults.append((name, list(result.shape), shape))
    return faults
