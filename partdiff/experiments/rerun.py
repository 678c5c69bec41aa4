"""`--rerun`: makes a dump or a snapshot a model again, if that is then placed as it was."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from partdiff import catalog
from partdiff.analysis.compare import Comparison
from partdiff.analysis.compare.differences import differences
from partdiff.analysis.figures import totals
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.provenance import link
from partdiff.config import Config
from partdiff.experiments.original_layout import in_original_layout
from partdiff.formats.dumps import partial_note
from partdiff.protocol.requests import PipelineRequest
from partdiff.runner.pipeline import pipeline_for
from partdiff.runner.session import Session
from partdiff.snapshot import EXTERNAL, Graph, ModelInfo, Snapshot, storage

_REBUILT = (
    "The network was rebuilt with seeded weights, and the re-run reproduced the recorded "
    "placement. Causes and fixes were tested on that network, not on the model itself."
)


class NotRerunError(Exception):
    """Its text is the report's note."""


class Rerun:
    def __init__(self, stored: Snapshot, side: str, config: Config) -> None:
        self._stored = stored
        self._graph = stored.imported or stored.partitioned or Graph()
        if obstacle := self._obstacle(config):
            raise self._not_rerun(f"could not rebuild the network: {obstacle}")
        own = stored.settings
        same = own.backend == config.backend and stored.evidence != "inferred"
        asked = pipeline_for(replace(config, backend=None) if same else config, side, own)
        self._recorded = replace(asked, settings=replace(asked.settings, before=own.before))
        steps = [*own.before, *asked.settings.before]
        self.pipeline: PipelineRequest = replace(
            asked, settings=replace(asked.settings, before=steps)
        )

    def session(self, folder: Path, start: Callable[[Path], Session]) -> Session:
        """The first way of rebuilding that gives the recorded placement.

        A dump's layout changes are the pipeline's, to be undone, or else the user's, to be kept.
        """
        graphs = [self._graph]
        if self._stored.imported is None and any(
            n.op == "layout_transform" for n in self._graph.nodes
        ):
            graphs.insert(0, in_original_layout(self._graph))
        misses = []
        for number, graph in enumerate(graphs):
            path = folder / f"rebuilt-{number}.json"
            path.write_text(storage.dumps(Snapshot(ModelInfo("", ""), partitioned=graph)))
            session = start(path)
            misses.append(self._miss(session.snapshot(self._recorded)))
            if not misses[-1]:
                return session
            session.close()
        raise self._not_rerun(misses[0])

    def link(self, snapshot: Snapshot, judged: Graph | None) -> Snapshot:
        """Seeded weights say nothing about which layers are alike."""
        snapshot = link(snapshot, judged)
        for graph in filter(None, (snapshot.imported, snapshot.partitioned)):
            for node in graph.nodes:
                node.fingerprint = []
        return replace(snapshot, rebuilt=True, caveats=[_REBUILT, *snapshot.caveats])

    def marked(self, snapshot: Snapshot) -> Snapshot:
        """A run's result, with what remains true of its source."""
        stored = self._stored
        kept = partial_note(stored.partial) if stored.imported is None else stored.caveats
        return replace(
            snapshot,
            model=stored.model,
            partial=stored.partial,
            rebuilt=True,
            importer_faults=stored.importer_faults,
            caveats=list(dict.fromkeys([_REBUILT, *kept, *snapshot.caveats])),
        )

    def _obstacle(self, config: Config) -> str:
        stored = self._stored
        if stored.model.format == "graph-json":
            return "graph JSON does not record operators' attributes"
        able = {each.name: each.title for each in catalog.engines() if each.rebuilds_graphs}
        if not {stored.settings.engine, config.engine or stored.settings.engine} <= able.keys():
            return f"only {' or '.join(able.values())} graphs can be rebuilt"
        if not (config.backend or stored.settings.backend) or not self._graph.nodes:
            return "it names no backend; give --backend" if self._graph.nodes else "it has no graph"
        for node in self._graph.nodes:
            if node.op in (EXTERNAL, "control_flow") or node.label in stored.stand_ins:
                return f"it does not show what {node.label} computes"
            kinds = [each.type for each in node.inputs if each.node is None]
            if not all(kind.dtype for kind in (kinds if node.inputs else node.outputs)):
                return f"it lacks a type at {node.label}"
        return ""

    def _miss(self, again: Snapshot) -> str:
        """How the re-run fell short; empty if it did not."""
        stored, failure = self._stored, again.failure
        if failure and failure.stage == "import":
            return f"could not rebuild the network: {failure.cause.rstrip('.')}"
        then, now = (
            PlacedGraph(*s) for s in (("left", replace(stored, partial="")), ("right", again))
        )
        if stored.failure and failure and stored.failure.cause == failure.cause:
            return ""
        if (
            then.ok
            and now.ok
            and totals(then.figures) == totals(now.figures)
            and differences(Comparison(then, now)).same
        ):
            return ""
        told = [totals(side.figures) if side.ok else "a failed pipeline" for side in (now, then)]
        how = " against ".join(told) if told[0] != told[1] else "other operators in its regions"
        return (
            f"rebuilt the network with seeded weights, but did not reproduce the recorded "
            f"placement: {self._recorded.settings.backend} gave {how}. Check --backend, --option "
            "and --opt-level; another version of TVM may also decide otherwise"
        )

    def _not_rerun(self, why: str) -> NotRerunError:
        source = "dump" if self._stored.evidence == "inferred" else "snapshot"
        return NotRerunError(f"--rerun {why}. The report rests on the {source} alone.")
