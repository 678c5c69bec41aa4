"""What to try next on one side."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff import catalog
from partdiff.analysis.causes import pass_skipped
from partdiff.analysis.diagnosis.knowledge import Knowledge
from partdiff.analysis.explain import explain
from partdiff.analysis.fixes.changes import Change, Changes, is_rewrite, merged
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding, Fix
from partdiff.catalog import step
from partdiff.protocol.writing import SLIM
from partdiff.rewrites.replacement import syntax
from partdiff.snapshot import Level, Remedy, Snapshot, Step

SLIMMING = Step(SLIM)


def named_settings(changes: Changes, findings: Sequence[Finding]) -> Change:
    """The options and the level that root causes ask for. They are the cheapest fix to apply."""
    named = [remedy for each in findings if each.role == "root" for remedy in each.remedies]
    return merged(frozenset(), (r for r in named if not is_rewrite(r) and changes.possible(r)))


def own_remedy(changes: Changes, root: Finding) -> Change:
    """The first remedy, which is the cause's own, with all other steps of its kind."""
    possible = [each for each in root.remedies if changes.possible(each)]
    if possible and isinstance(first := possible[0], Step):
        alike = [each for each in possible if isinstance(each, Step) and each.name == first.name]
        return merged(frozenset(), alike)
    return merged(frozenset(), possible[:1])


def has_much_to_win(side: PlacedGraph) -> bool:
    """Whether heavy work is on the host, or regions could be joined."""
    figures = side.figures
    is_split = side.snapshot.merges_regions and len(figures.regions) > 1
    return is_split or figures.macs.on_host > 0


def has_open_sizes(side: PlacedGraph) -> bool:
    return any(None in tensor.shape for node in side.graph.nodes for tensor in node.outputs)


def proposals(side: PlacedGraph, findings: Sequence[Finding]) -> list[Remedy]:
    """The remedies of the findings, and a level at which no pass is skipped."""
    remedies = [remedy for each in findings if each.role != "advice" for remedy in each.remedies]
    skipped = pass_skipped.skipped_passes(side.snapshot)
    if skipped:
        remedies.append(Level(max(record.needs_level or 0 for record in skipped)))
    return list(dict.fromkeys(remedies))


def beyond_the_reference(side: PlacedGraph, known: Knowledge) -> list[Remedy]:
    """For what both sides leave on the host. Listed spellings are too many to try for that."""
    found = proposals(side, explain(side, None, Knowledge(identities=known.identities)).findings)
    return [r for r in found if not is_replacement(r) or r in known.identities.values()]


def is_replacement(remedy: Remedy) -> bool:
    return isinstance(remedy, Step) and remedy.name == step.NAME


def last_resorts(side: PlacedGraph, findings: Sequence[Finding]) -> list[Remedy]:
    """A check need not name the option that decides it, so each that could matter is tried."""
    settings = side.snapshot.settings
    backend = catalog.backends(settings.engine).get(settings.backend)
    blamed = [side[n] for each in findings if each.role != "advice" for n in each.node_ids]
    found = backend.alternatives(settings, blamed) if backend else []
    found += [remedy for each in findings if each.role == "advice" for remedy in each.remedies]
    if not side.ok:
        found.append(SLIMMING)
    return found


def undoes(remedy: Remedy, earlier: Remedy) -> bool:
    """Whether a replacement respells what an earlier one wrote. The list goes round in circles."""
    if not (isinstance(remedy, Step) and isinstance(earlier, Step)):
        return False
    both = is_replacement(remedy) and is_replacement(earlier)
    return both and syntax.parse(remedy.argument).old == syntax.parse(earlier.argument).new


def untested_fixes(side: str, snapshot: Snapshot, findings: Sequence[Finding]) -> list[Fix]:
    """For a stored result there is no model to run."""
    changes = Changes(side, snapshot)
    wanted = (r for f in findings if f.side == side and f.role == "root" for r in f.remedies)
    remedies = [remedy for remedy in dict.fromkeys(wanted) if changes.possible(remedy)]
    return [changes.fix([frozenset([remedy])], "untested") for remedy in remedies]
