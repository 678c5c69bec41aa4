"""What to try next on one side."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff import catalog
from partdiff.analysis.causes import pass_skipped
from partdiff.analysis.changes import Changes
from partdiff.analysis.explain import explain
from partdiff.analysis.knowledge import Knowledge
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Fix
from partdiff.catalog.replacement import step, syntax
from partdiff.catalog.writing import SLIM
from partdiff.snapshot import Level, Remedy, Snapshot, Step


def proposals(
    side: PlacedGraph, findings: Sequence[Finding], known: Knowledge, compared: bool
) -> list[Remedy]:
    """Remedies for the findings and, after a comparison's, for all else on the host."""
    rest = explain(side, None, Knowledge(identities=known.identities))[0] if compared else []
    remedies = [r for f in (*findings, *rest) if f.role != "advice" for r in f.remedies]
    skipped = pass_skipped.skipped_passes(side.snapshot)
    remedies += [Level(max(r.needs_level or 0 for r in skipped))] if skipped else []
    return list(dict.fromkeys(remedies))


def last_resorts(side: PlacedGraph, findings: Sequence[Finding]) -> list[Remedy]:
    """A check need not name the option that decides it, so each that could matter is tried."""
    settings = side.snapshot.settings
    backend = catalog.backends(settings.engine).get(settings.backend)
    blamed = [side[n] for each in findings if each.role != "advice" for n in each.node_ids]
    found = backend.alternatives(settings, blamed) if backend else []
    found += [remedy for each in findings if each.role == "advice" for remedy in each.remedies]
    return found + [Step(SLIM)] * bool(blamed or not side.ok)


def undoes(remedy: Remedy, earlier: Remedy) -> bool:
    """Whether a replacement respells what an earlier one wrote. The list goes round in circles."""
    if not (isinstance(remedy, Step) and isinstance(earlier, Step)):
        return False
    if not remedy.name == earlier.name == step.NAME:
        return False
    return syntax.parse(remedy.argument).old == syntax.parse(earlier.argument).new


def untested_fixes(side: str, snapshot: Snapshot, findings: Sequence[Finding]) -> list[Fix]:
    """For a stored result there is no model to run."""
    changes = Changes(side, snapshot)
    wanted = (r for f in findings if f.side == side and f.role == "root" for r in f.remedies)
    remedies = [remedy for remedy in dict.fromkeys(wanted) if changes.possible(remedy)]
    return [changes.fix(frozenset([remedy]), "untested") for remedy in remedies]
