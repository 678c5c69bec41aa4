"""TVM's own importer refuses or misreads this, so the result depends on partdiff's workaround.

partdiff works around the faults of TVM's importers that it knows. Your own build has no such
workaround: it stops with an error or, worse, compiles a model that computes something else. The
finding changes no exit code here, while `partdiff verify MODEL` exits with 1 for a misreading.

`partdiff fix` writes the workaround out, as a repaired ONNX file or as a build script.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.results import Finding


def faults(diagnosis: Diagnosis) -> Iterator[Finding]:
    snapshot = diagnosis.side.snapshot
    output = "-o OUT.onnx" if snapshot.model.format == "onnx" else "--script OUT.py"
    for fault in snapshot.importer_faults:
        nodes = [n for n in diagnosis.side.graph.nodes if set(n.names) & set(fault.names)]
        state = f"This report depends on partdiff's workaround, which is to {fault.workaround}."
        if fault.is_kept:
            state = "This report keeps that form, since backends match it."
        finding = diagnosis.finding(
            CAUSE.code,
            nodes,
            "importer",
            f"Stock TVM {fault.effect} this {fault.operator}: it {fault.stock}. {state}",
            role="advice",
            help=f"`partdiff fix {output}` writes the workaround out",
        )
        yield replace(
            finding, nodes=list(map(diagnosis.side.short, fault.names)), evidence="observed"
        )


CAUSE = Cause("importer-fault", __doc__)
