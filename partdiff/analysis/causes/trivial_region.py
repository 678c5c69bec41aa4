"""A region has no compute worth its transfers.

The region only moves data or does a few operations for each element. Copying its operands to the
accelerator and back is likely to take longer than running it on the host. partdiff times nothing,
so this is advice, unless such a region is all that tells two sides apart.

Leave such operators on the host, or fix whatever cut them off from their layers.
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff import catalog
from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import count, operators, size
from partdiff.rewrites.step_names import FOLD_CONSTANTS
from partdiff.snapshot import Step


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    found = diagnosis.side.trivial_regions
    if len(found) > (len(diagnosis.view.other.trivial_regions) if diagnosis.view else 0):
        nodes = [node for node in diagnosis.side.graph.nodes if node.region in found]
        moved = sum(diagnosis.side.figures.regions[index].boundary_bytes for index in found)
        settings = diagnosis.side.snapshot.settings
        backend = catalog.backends(settings.engine).get(settings.backend)
        options = backend.options if backend else ()
        empty = len(found - {node.region for node in nodes})
        passing = "no operator, which only pass a tensor through"
        held = f"nothing but {operators(nodes)}" if nodes else passing
        held += f"; {empty} of them with {passing}" if nodes and empty else ""
        added = diagnosis.view.added_regions if diagnosis.view else {}
        differs = bool(found & added.keys()) and all(f.role != "root" for f in diagnosis.findings)
        static = any(node.id in diagnosis.side.outline.static for node in nodes)
        folding = [Step(FOLD_CONSTANTS)] if static else []
        yield diagnosis.finding(
            CAUSE.code,
            nodes,
            "backend",
            f"{size(moved)} cross into and out of {count(len(found), 'region')} with {held}.",
            role="root" if differs else "advice",
            help="fold the constants before partitioning"
            if static
            else "leave these operators on the host",
            remedies=[*folding, *(o.set_to(True) for o in options if o.prunes)],
        )


CAUSE = Cause("trivial-region", __doc__, survey=survey)
