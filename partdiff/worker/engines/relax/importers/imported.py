"""What every importer returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List, NamedTuple, Tuple

from tvm import relax

from partdiff.snapshot import ops
from partdiff.worker.engines.relax.values import address, tensor_type


class FileNode(NamedTuple):
    """A node of the user's file."""

    name: str
    op: str


@dataclass
class ImportedRelax:
    module: Any
    results: List[Tuple[FileNode, Any]]
    """The expression that each input and node became, in the order of their conversion."""
    fused: Dict[str, List[FileNode]] = field(default_factory=dict)
    """After a conversion, the nodes of the user's file behind each name in `results`."""

    def sources(self) -> Dict[int, FileNode]:
        """The source of each call and input, by its address. Relax's importers set no spans.

        A node owns the calls above its result that no earlier node owns.
        """
        values = relax.analysis.get_var2val(self.module["main"])
        definitions = {address(variable): value for variable, value in values.items()}
        owners: Dict[int, FileNode] = {}
        for source, result in self.results:
            pending = [result]
            while pending:
                expr = pending.pop()
                if isinstance(expr, relax.Expr) and address(expr) not in owners:
                    owners[address(expr)] = self._original(source, expr)
                    pending += [definitions.get(address(expr)), *_parts(expr)]
        return owners

    def of_unknown_size(self) -> List[str]:
        """The nodes with a result of which more is unknown than a batch that was left symbolic."""
        symbolic = any(None in tensor_type(p.ty).shape for p in self.module["main"].params)
        kinds = [(source, getattr(result, "ty", None)) for source, result in self.results]
        return [
            self._original(source, None).name or source.name
            for source, kind in kinds
            if isinstance(kind, relax.TensorType)
            if kind.ndim < 0 or tensor_type(kind).shape.count(None) > symbolic
        ]

    def _original(self, source: FileNode, expr: Any) -> FileNode:
        """Of nodes that were fused, the one whose operator is named like this call's."""
        if source.name not in self.fused:
            return source
        chain = self.fused[source.name]
        op = ops.bare(getattr(expr.op, "name", "")) if isinstance(expr, relax.Call) else ""
        alike = [each for each in chain if op in each.op.lower()]
        return (alike or chain or [FileNode("", "")])[0]


def _parts(expr: Any) -> List[Any]:
    if isinstance(expr, relax.Call):
        return list(expr.args)
    if isinstance(expr, relax.TupleGetItem):
        return [expr.tuple_value]
    return list(expr.fields) if isinstance(expr, relax.Tuple) else []
