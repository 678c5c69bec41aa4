"""The last word on two files: their own runtimes, on the files as they are written.

TVM's imports say where the files correspond and which inputs matter there. If an importer, a
workaround or a numpy kernel misreads both files alike, the difference shows only here.
"""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass, field, replace
from typing import Any, Dict, Hashable, List, Optional, Sequence, Set, Tuple

import numpy as np

from partdiff.snapshot.fragments import FragmentPair, Port
from partdiff.worker.numerics import feeds, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.files import file_tensors, spans
from partdiff.worker.numerics.files.other_sizes import OtherSizes
from partdiff.worker.numerics.files.spans import FileSide, Span
from partdiff.worker.numerics.files.whole_files import WholeFiles
from partdiff.worker.numerics.given_samples import GivenSample
from partdiff.worker.numerics.imports import whole
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.pairs.coverage import InvalidInputError
from partdiff.worker.numerics.pairs.pair_run import PairRun, Runner, fed, with_verdict
from partdiff.worker.numerics.pairs.probes import Probe
from partdiff.worker.numerics.program import NotRunnableError
from partdiff.worker.numerics.runtimes.client import Runtime, RuntimeRefusedError
from partdiff.worker.numerics.runtimes.messages import Wanted

PLAIN_IN_A_WHOLE_RUN = 0.01
ERRORS_GROW = "Each part is equal, but rounding errors grow until the outputs differ."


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
    spellings: List[Dict[str, str]] = field(default_factory=list)
    """For each file, a digest of each node around which the files have other shapes."""


class RuntimeJudge:
    def __init__(
        self,
        sweep: Sweep,
        runtimes: Sequence[Runtime],
        by_name: Sequence[bool],
        real: Sequence[GivenSample],
    ) -> None:
        """Raises RuntimeRefusedError if a runtime cannot run its file at all."""
        self._sweep, self._real = sweep, real
        self._equal: Set[Hashable] = set()
        self._sides = []
        ordinary = whole.paired_feeds(sweep, feeds.DRAWS[0], real[0].feeds if real else ({}, {}))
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
        ruling.spellings = self._spellings([*self._sweep.pairs, *ruling.differences])
        files = WholeFiles(self._sweep, self._sides)
        at_outputs = files.run(self._real)
        ruling.output_errors, ruling.worst_error = files.errors, files.worst_error
        if remaining or ruling.differences:
            return ruling
        ruling.differences = at_outputs
        if not at_outputs and not files.are_identical():
            sizes = OtherSizes(self._sweep, self._sides, files)
            ruling.differences = sizes.run()
            ruling.other_sizes, ruling.fixed_axes = sizes.tried, sizes.has_fixed_axes
        if ruling.differences:
            ruling.worst_error = np.inf
        elif files.unexplained_error > (PLAIN_IN_A_WHOLE_RUN if ruling.is_in_parts else 0):
            ruling.doubt = ERRORS_GROW
        return ruling

    def _spellings(self, pairs: List[FragmentPair]) -> List[Dict[str, str]]:
        left, right = self._sweep.left, self._sweep.right
        names: Tuple[List[str], List[str]] = [], []
        for pair in pairs:
            if pair.status != "equal" and spelling.has_other_shapes(left, right, pair):
                names[0].extend(node.label for node in spelling.nodes_of(left, pair.left))
                names[1].extend(node.label for node in spelling.nodes_of(right, pair.right))
        return [side.runtime.spellings(own) for side, own in zip(self._sides, names)]

    def _rule_on(self, span: Span, ruling: Ruling) -> None:
        inner = [pair for pair in self._sweep.pairs if pair.status != "equal" and span.holds(pair)]
        different = [pair for pair in inner if pair.status == "different"]
        if span.is_identical:
            ruling.cleared += [pair for pair in inner if pair.status == "not-run"]
            return
        found, witness = self._verdict(span) if span.digests else (None, None)
        if found is None:
            ruling.is_in_parts = False
        elif found.status == "different" and not different:
            ruling.differences.append(found)
            ruling.misread = ruling.misread or self._is_misread(span, witness)
        elif found.status == "equal" and self._is_only_in_the_imports(span, different):
            ruling.cleared += different
            ruling.misread = True

    def _verdict(self, span: Span) -> Tuple[Optional[FragmentPair], Optional[Probe]]:
        """None if the runtimes cannot run the span alone. Alike spans that agree are run once."""
        sweep, own = self._sweep, self._sweep.checker.key(span.pair)
        if own and (own, span.digests) in self._equal:
            return replace(span.pair, status="equal"), None
        runners = self._runners(span)
        try:
            run = PairRun(sweep.left, sweep.right, span.pair, sweep.standard, runners=runners)
            if not run.can_run():
                return None, None
        except NotRunnableError:  # the inputs are chosen by constants that TVM cannot compute
            return None, None
        found = with_verdict(sweep.left, span.pair, run.verdict())
        if found.status == "equal":
            self._equal.add((own, span.digests))
        return found, run.witness

    def _is_only_in_the_imports(self, span: Span, different: List[FragmentPair]) -> bool:
        """Whether the imports differ because one is wrong, on the very input that parts them."""
        if not different or {*different[0].left.inputs} != {*span.pair.left.inputs}:
            return False  # the runtimes may never have got that input
        imports = PairRun(self._sweep.left, self._sweep.right, span.pair, self._sweep.standard)
        is_different = len(different) == 1 and imports.verdict().status == "different"
        return is_different and self._is_misread(span, imports.witness)

    def _is_misread(self, span: Span, probe: Optional[Probe]) -> bool:
        """Whether either import disagrees with its own file on this input."""
        if probe is None:
            return False
        sweep, fragments = self._sweep, (span.pair.left, span.pair.right)
        given = fed(sweep.left, sweep.right, span.pair, probe.arrays)
        for side, fragment, feed, runner in zip(self._sides, fragments, given, self._runners(span)):
            itself = FragmentPair(fragment, fragment, input_axes=((),) * len(fragment.inputs))
            run = PairRun(
                side.program, side.program, itself, sweep.standard, runners=(None, runner)
            )
            with contextlib.suppress(NotRunnableError):
                outcome = run.run(probe._replace(arrays=[feed[port] for port in fragment.inputs]))
                if outcome and not outcome.holds:
                    return True
        return False

    def _runners(self, span: Span) -> List[Runner]:
        return [functools.partial(_run, *each) for each in zip(self._sides, span.wanted)]


def _run(side: FileSide, wanted: Wanted, given: Dict[Port, Array]) -> Any:
    try:
        return np.asarray(spans.runner(side, wanted, given))
    except RuntimeRefusedError:
        raise InvalidInputError from None
