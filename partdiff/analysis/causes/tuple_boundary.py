"""A tuple crosses a region's boundary.

When an operator that takes a tuple, such as concatenate, is offloaded without the operators that
feed it, the region's function gets the whole tuple as one parameter. Most code generators expect
each parameter to be a tensor.

Flatten the tuple into its fields in the code generator, or leave the operator on the host.
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import count, operators


def _regions(side: PlacedGraph) -> set[int]:
    return {index for index, region in enumerate(side.graph.regions) if region.takes_tuple}


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    regions = _regions(diagnosis.side)
    if len(regions) > (len(_regions(diagnosis.view.other)) if diagnosis.view else 0):
        nodes = [node for node in diagnosis.side.graph.nodes if node.region in regions]
        yield diagnosis.finding(
            CAUSE.code,
            nodes,
            "backend",
            f"A tuple is a parameter of {count(len(regions), 'region')}, with {operators(nodes)}. "
            "Flatten the tuple in the codegen, or leave the operator on the host.",
            role="advice",
        )


CAUSE = Cause("tuple-boundary", __doc__, survey=survey)
