"""The last word on two files: their own runtimes, on the files as they are written.

TVM's imports say where the files correspond and which inputs matter there. If an importer, a
workaround or a numpy kernel misreads both files alike, the difference shows only here.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, Dict, Hashable, List, Optional, Sequence

import numpy as np

from partdiff.snapshot.fragments import FragmentPair, Port
from partdiff.worker.fragments import feeds, file_tensors, spans, whole
from partdiff.worker.fragments.checker import PairRun, Runner, with_verdict
from partdiff.worker.fragments.coverage import InvalidInputError
from partdiff.worker.fragments.spans import FileSide, Span
from partdiff.worker.fragments.sweep import Sweep
from partdiff.worker.fragments.whole_files import WholeFiles
from partdiff.worker.runtimes.client import Runtime, RuntimeRefusedError
from partdiff.worker.runtimes.messages import Wanted


@dataclass
class Ruling:
    """What the runtimes add to the sweep's verdicts, and what they take back."""

    differences: List[FragmentPair] = field(default_factory=list)
    """Those that the imports did not show."""
    cleared: List[FragmentPair] = field(default_factory=list)
    """Pairs of the sweep that were not equal there, and are so in the files."""
    misread: bool = False
    """Whether TVM's import of one of the files was found to be wrong."""
    doubt: str = ""
    """Why the files are not known to be equal, though no difference was found."""
    output_errors: List[Optional[float]] = field(default_factory=list)
    """For each pair of outputs, on the user's data or else on a seeded input."""
    worst_error: float = 0.0
    """Of any output in any whole run."""
    is_in_parts: bool = True
    """Whether each part was run alone, or needed no run. Otherwise some only ran in whole runs."""
    other_sizes: int = 0
    fixed_axes: bool = False
    """Whether one file fixes an axis that the other leaves open."""


class Judge:
    def __init__(
        self,
        sweep: Sweep,
        runtimes: Sequence[Runtime],
        by_name: Sequence[bool],
        real: Sequence[feeds.Feed],
    ) -> None:
        """Raises RuntimeRefusedError if a runtime cannot run its file at all."""
        self._sweep, self._real = sweep, real
        self._verdicts: Dict[Hashable, Optional[FragmentPair]] = {}
        self._sides = []
        ordinary = whole.paired_feeds(sweep, feeds.DRAWS[0], real)
        for program, runtime, named, feed in zip(
            (sweep.left, sweep.right), runtimes, by_name, ordinary
        ):
            runtime.start(file_tensors.by_label(program, feed))
            runtime.types(range(len(program.graph.outputs)))
            self._sides.append(
                FileSide(program, runtime, file_tensors.file_tensors(program, runtime, named))
            )

    def rule_on_parts(self) -> Ruling:
        ruling = Ruling()
        for span in spans.spans(self._sweep, self._sides):
            self._rule_on(span, ruling)
        return ruling

    def rule(self) -> Ruling:
        """On the parts, on the whole files, and on those at other sizes."""
        ruling = self.rule_on_parts()
        remaining = [
            p for p in self._sweep.pairs if p.status == "different" and p not in ruling.cleared
        ]
        files = WholeFiles(self._sweep, self._sides)
        if remaining or ruling.differences:
            files.run(self._real)
        else:
            ruling.differences += files.run(self._real)
            if not ruling.differences and not files.are_identical():
                ruling.differences += files.run_at_other_sizes()
        ruling.doubt, ruling.output_errors = files.doubt, files.errors
        ruling.worst_error, ruling.other_sizes = files.worst_error, files.sizes_tried
        ruling.fixed_axes = files.has_fixed_axes
        return ruling

    def _rule_on(self, span: Span, ruling: Ruling) -> None:
        inner = [pair for pair in self._sweep.pairs if pair.status != "equal" and span.holds(pair)]
        different = [pair for pair in inner if pair.status == "different"]
        if span.is_identical:
            ruling.cleared += [pair for pair in inner if pair.status == "not-run"]
            return
        found = self._verdict(span) if span.digests else None
        if found is None:
            ruling.is_in_parts = False
        elif found.status == "different" and not different:
            ruling.differences.append(found)
            ruling.misread = ruling.misread or not inner
        elif (
            found.status == "equal" and len(different) == 1 and self._is_misread(span, different[0])
        ):
            ruling.cleared += different
            ruling.misread = True

    def _verdict(self, span: Span) -> Optional[FragmentPair]:
        """None if the runtimes cannot run the span alone. Each distinct span is run once."""
        sweep, own = self._sweep, self._sweep.checker.key(span.pair)
        key = own and (own, span.digests)
        if key is None or key not in self._verdicts:
            run = PairRun(
                sweep.left, sweep.right, span.pair, sweep.standard, runners=self._runners(span)
            )
            self._verdicts[key] = run.verdict() if run.can_run() else None
        found = self._verdicts[key]
        return found and with_verdict(sweep.left, span.pair, found)

    def _is_misread(self, span: Span, pair: FragmentPair) -> bool:
        """Whether the imports differ only since one is wrong, on the very input that parts them."""
        sweep = self._sweep
        if {*pair.left.inputs} != {*span.pair.left.inputs}:
            return False  # the runtimes may never have got that input
        imports = PairRun(sweep.left, sweep.right, span.pair, sweep.standard)
        if imports.verdict().status != "different" or imports.witness is None:
            return False
        given = imports.feeds(imports.witness)
        fragments = span.pair.left, span.pair.right
        for side, fragment, feed, runner in zip(self._sides, fragments, given, self._runners(span)):
            itself = FragmentPair(fragment, fragment, input_axes=((),) * len(fragment.inputs))
            run = PairRun(
                side.program, side.program, itself, sweep.standard, runners=(None, runner)
            )
            outcome = run.run(imports.witness._replace(arrays=[feed[p] for p in fragment.inputs]))
            if outcome and not outcome.holds:
                return True
        return False

    def _runners(self, span: Span) -> List[Runner]:
        return [functools.partial(_run, *each) for each in zip(self._sides, span.wanted)]


def _run(side: FileSide, wanted: Wanted, given: Dict[Port, Any]) -> Any:
    try:
        return np.asarray(spans.runner(side, wanted, given))
    except RuntimeRefusedError:
        raise InvalidInputError from None
