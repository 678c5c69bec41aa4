"""TVM's import against the format's own runtime, operator by operator.

After each operator the import goes on from the runtime's result, so errors do not add up.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from partdiff.protocol.numerics import VerifyImport
from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Port
from partdiff.snapshot.verification import Place, Verification
from partdiff.worker.numerics import feeds
from partdiff.worker.numerics.agreement import (
    Leeway,
    agreement,
    leeway_of,
    magnitude,
    sample_of,
    varies,
)
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.given_samples import GivenSamples
from partdiff.worker.numerics.program import OUTPUTS, NotRunnableError, Program
from partdiff.worker.numerics.runtimes.client import (
    Runtime,
    RuntimeCrashedError,
    RuntimeRefusedError,
    open_runtime,
)
from partdiff.worker.numerics.runtimes.invalid_files import find_invalid_node
from partdiff.worker.numerics.runtimes.messages import Wanted

_TOLERANCE = 1e-4
_MEANS, _MEAN_NOISE = ("mean", "global_avg_pool2d"), 1e-6
_FROM_END_TO_END = 1e-3


def verify(program: Program, task: VerifyImport, accepted: Sequence[str]) -> Verification:
    """`accepted` are the TensorFlow operators that TVM has converters for."""
    result = Verification(runtime=True, right="the format's own runtime")
    flow = [node for node in program.graph.nodes if ops.bare(node.op) == "control_flow"]
    for node in filter(None, [*flow, file_tensors.unseen_by_tvm(program)]):
        reason = "it is control flow or a stand-in, so nothing was run"
        result.untested.append(_place(node, None, reason))
    if result.untested:
        return result
    real = GivenSamples([program], [task.inputs])
    result.real_input = bool(real)
    program.sums_as_tvm_does = True
    checks = _Checks(program, task.by_name)
    try:
        with open_runtime(task.model, task.python, accepted) as runtime:
            result.right = runtime.interface.runtime
            for number, (feed, scale, words) in enumerate(_samples(program, real)):
                runtime.start(file_tensors.by_label(program, feed))
                try:
                    rows = checks.run(feed, scale, words, _answers(runtime, checks.wanted))
                except RuntimeRefusedError as refusal:
                    # Once the file has run, a refusal is about the sample.
                    invalid = None if number else find_invalid_node(task.model, runtime)
                    raise (invalid or refusal) from None
                if not number:
                    result.layers, result.outputs = rows
            result.basis = _basis(runtime, len(result.layers))
    except (RuntimeRefusedError, RuntimeCrashedError) as error:
        result.notes.append(f"The format's own runtime cannot run this model: {error}.")
    except NotRunnableError as error:
        result.notes.append(f"{str(error).rstrip('.')}.")
    else:
        result.same_outputs = checks.telling or None
        if not checks.telling:
            result.notes.append("The results hardly depend on the input, which proves nothing.")
    result.differences = [checks.differences[at] for at in sorted(checks.differences)]
    result.same_outputs = False if result.differences else result.same_outputs
    return result


def _samples(program: Program, real: GivenSamples) -> Iterator[Tuple[feeds.Feed, float, str]]:
    """Each input with its scale, and with what it is."""
    seeded = [feeds.seeded_feed(program, draw) for draw in feeds.DRAWS]
    for sample in real:
        yield {**seeded[0], **sample.feeds[0]}, 30, f"the model gets {sample.words}"
    for feed, draw in zip(seeded, feeds.DRAWS):
        yield feed, draw.scale, f"the model gets {draw.words}"
    # Ties and exact thresholds never come up among random numbers.
    rounded = {port: np.round(a) + 0 if a.dtype.kind == "f" else a for port, a in seeded[0].items()}
    yield rounded, 1, "the model gets small whole numbers, with ties"


def _basis(runtime: Runtime, compared: int) -> str:
    interface = runtime.interface
    what = (
        "the untouched file"
        if not interface.caveat
        else f"partdiff's flattened copy of the graph, since {interface.caveat},"
    )
    where = "after each operator" if compared else "at the outputs"
    return f"{what} in {interface.runtime}, {where}, on five seeded inputs of one size"


def _answers(runtime: Runtime, wanted: List[Tuple[Wanted, int]]) -> Iterator[List[Any]]:
    """All the results of each node that is wanted, or the one output."""
    results = runtime.interface.results
    for batch in file_tensors.batches(wanted):
        groups = [[each] if isinstance(each, int) else results.get(each, []) for each in batch]
        arrays = iter(runtime.fetch([tensor for group in groups for tensor in group]))
        for group in groups:
            yield [array for array in (next(arrays) for _ in group) if array is not None]


class _Checks:
    def __init__(self, program: Program, by_name: bool) -> None:
        self._program = program
        self._ends = file_tensors.last_of_their_node(program) if by_name else {}
        self.wanted: List[Tuple[Wanted, int]] = [
            *((name, program.type(port).nbytes) for port, name in self._ends.items()),
            *((at, output.type.nbytes) for at, output in enumerate(program.graph.outputs)),
        ]
        """The name of a node or the number of an output, with the size of its result."""
        self.differences: Dict[int, Place] = {}
        self.telling = False
        self._samples: Dict[int, Any] = {}

    def run(
        self, feed: feeds.Feed, scale: float, words: str, answers: Iterator[List[Any]]
    ) -> List[List[Place]]:
        program, values = self._program, dict(feed)
        layers: List[Place] = []
        ports = [Port(-1 if o.node is None else o.node, o.index) for o in program.graph.outputs]
        kept, leeway, counts = dict(feed), Leeway(), Counter(self._ends.values())
        peaks = {port: magnitude(array) for port, array in feed.items()}
        for node, results in program.run(values):
            own = leeway_of([(node, results[0])], scale)
            leeway = own._replace(noise=max(own.noise, leeway.noise), overflow=scale > 1)
            if ops.meaning(node) in _MEANS and results[0].dtype == np.float32:
                # The mean of centred values is nothing but their rounding.
                peak = max(peaks[port] for port in program.reads(node))
                leeway = leeway._replace(noise=_MEAN_NOISE * peak, most_noise=np.inf)
            for index, ours in enumerate(results):
                port = Port(node.id, index)
                peaks[port] = magnitude(ours)
                if port in self._ends:
                    theirs = next(answers)
                    if counts[self._ends[port]] <= len(theirs):
                        place, ours = self._compare(node, ours, theirs, leeway, _TOLERANCE)
                        layers += filter(None, [place])
                        leeway = Leeway()
                if port in values:
                    values[port] = ours
                if port in ports:
                    kept[port] = results[index]
        outputs: List[Place] = []
        for at, port in enumerate(ports):
            theirs = next(answers)
            node = program.graph.nodes[port.node]
            ours = kept[port] if port in kept else program.constant(OUTPUTS, at)
            place, _ = self._compare(node, ours, theirs, leeway, _FROM_END_TO_END, output=True)
            outputs += filter(None, [place])
        for place in self.differences.values():
            place.input = place.input or words
        return [layers, outputs]

    def _compare(
        self,
        node: Node,
        ours: Array,
        theirs: List[Array],
        leeway: Leeway,
        tolerance: float,
        output: bool = False,
    ) -> Tuple[Optional[Place], Any]:
        """The error, and the tensor to go on with. Any of an operator's results may be meant."""
        kind = ours.dtype.kind
        fitting = [
            each
            for each in theirs
            if (each.dtype.kind == "f") == (kind == "f")
            and each.squeeze().shape == ours.squeeze().shape
        ]
        if not fitting:
            if output or (
                len(theirs) == 1 and theirs[0].ndim == ours.ndim and theirs[0].dtype == ours.dtype
            ):
                found = ", ".join(f"{each.dtype}{list(each.shape)}" for each in theirs) or "missing"
                reason = f"the results are {ours.dtype}{list(ours.shape)} and {found}"
                if not output or not self.differences:
                    self.differences.setdefault(node.id, _place(node, None, reason))
            return None, ours
        steps = int(self._program.is_quantised and kind in "iu" and ours.itemsize < 4)
        leeway = leeway._replace(tolerance=tolerance, steps=steps, most_rounded=1.0)
        found_all = [(agreement(ours, each.reshape(ours.shape), leeway), each) for each in fitting]
        (holds, error, allowed, _), nearest = min(
            found_all, key=lambda each: (not each[0].holds, each[0].gap)
        )
        place = _place(node, error, "" if error is not None else "only one gives NaN or infinity")
        if not holds and not (output and self.differences):
            self.differences.setdefault(node.id, replace(place))
        sample = sample_of(ours)
        first = self._samples.setdefault(node.id, sample)
        self.telling |= first.shape == sample.shape and varies(
            first, sample, allowed * (kind == "f")
        )
        return place, np.asarray(nearest, ours.dtype).reshape(ours.shape)


def _place(node: Node, error: Optional[float], reason: str) -> Place:
    operators = [node.source_op or ops.meaning(node)]
    return Place([node.label], [node.label], error, reason, operators, operators)
