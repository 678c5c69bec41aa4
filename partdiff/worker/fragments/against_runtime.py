"""TVM's import against the format's own runtime, operator by operator.

After each operator the import goes on from the runtime's result, so errors do not add up.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Tuple

import numpy as np

from partdiff.catalog.events import Read
from partdiff.catalog.fragments import VerifyImport
from partdiff.snapshot import Node, ops
from partdiff.snapshot.codec import encode
from partdiff.snapshot.fragments import Port
from partdiff.snapshot.verification import Place, Verification
from partdiff.worker import runtimes
from partdiff.worker.fragments import feeds
from partdiff.worker.fragments.agreement import (
    Leeway,
    agreement,
    leeway_of,
    magnitude,
    sample_of,
    varies,
)
from partdiff.worker.fragments.seeds import Draw
from partdiff.worker.journal import Journal
from partdiff.worker.program import OUTPUTS, NotRunnableError, Program

_START = (
    f"import sys; sys.path[0] = {str(Path(__file__).parents[1])!r}; "
    "import launch; launch.expose_partdiff(); "
    "from partdiff.worker.runtimes import main; main()"
)
_OPAQUE = ("control_flow", "call_extern")
_TOLERANCE = 1e-4
_MEANS, _MEAN_NOISE = ("mean", "global_avg_pool2d"), 1e-6
_FROM_END_TO_END = 1e-3


def verify(program: Program, task: VerifyImport) -> Verification:
    result = Verification(runtime=True, right="the format's own runtime")
    for node in program.graph.nodes:
        if ops.bare(node.op) in _OPAQUE or node.op.startswith("partdiff."):
            reason = "it is control flow or a stand-in, so nothing was run"
            result.untested.append(_place(node, None, reason))
    if result.untested:
        return result
    (real,) = feeds.real_feeds([program], [task.inputs])
    draws = [(draw, feeds.seeded_feed(program, draw)) for draw in feeds.DRAWS]
    draws[:0] = [(Draw(30), {**draws[0][1], **real})] * bool(real)
    result.real_input = bool(real)
    checks = _Checks(program, task.by_name)
    try:
        with _runtime(task, program, checks.wanted, [feed for _, feed in draws]) as answers:
            result.right, library = next(answers)
            Journal.current.send(Read([library]))
            for number, (draw, feed) in enumerate(draws):
                rows = checks.run(feed, draw, answers)
                if not number:
                    result.layers, result.outputs = rows
    except NotRunnableError as error:
        result.notes.append(f"{str(error).rstrip('.')}.")
    else:
        result.same_outputs = checks.telling or None
        if not checks.telling:
            result.notes.append("The results hardly depend on the input, which proves nothing.")
    result.differences = [checks.differences[at] for at in sorted(checks.differences)]
    result.same_outputs = False if result.differences else result.same_outputs
    return result


@contextlib.contextmanager
def _runtime(
    task: VerifyImport, program: Program, wanted: List[Tuple[Any, int]], given: List[feeds.Feed]
) -> Iterator[Iterator[Any]]:
    """The child is in the worker's process group, so the worker's time limit holds for it."""
    environment = {**os.environ, **({} if task.python == sys.executable else {"PYTHONPATH": ""})}
    command, pipe = [task.python, "-c", _START], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as child:
        assert child.stdin and child.stdout
        named = [
            {n.label: runtimes.packed(feed[Port(n.id)]) for n in program.inputs} for feed in given
        ]
        with child.stdin:
            pickle.dump((encode(task.model), wanted, named), child.stdin, 4)
        try:
            yield _answers(child.stdout)
        finally:
            child.kill()


def _answers(stream: Any) -> Iterator[Any]:
    while True:
        try:
            answer = pickle.load(stream)
        except (EOFError, pickle.UnpicklingError):
            answer = "it crashed"
        if isinstance(answer, str):
            raise NotRunnableError(f"The format's own runtime cannot run this model: {answer}")
        yield answer


class _Checks:
    def __init__(self, program: Program, by_name: bool) -> None:
        self._program = program
        self._ends = _ends(program) if by_name else {}
        self.wanted: List[Tuple[Any, int]] = [
            *((name, program.type(port).nbytes) for port, name in self._ends.items()),
            *((at, output.type.nbytes) for at, output in enumerate(program.graph.outputs)),
        ]
        """The name of a node or the number of an output, with the size of its result."""
        self.differences: Dict[int, Place] = {}
        self.telling = False
        self._samples: Dict[int, Any] = {}

    def run(self, feed: feeds.Feed, draw: Draw, answers: Iterator[Any]) -> List[List[Place]]:
        program, values = self._program, dict(feed)
        layers: List[Place] = []
        ports = [Port(-1 if o.node is None else o.node, o.index) for o in program.graph.outputs]
        kept, leeway, counts = dict(feed), Leeway(), Counter(self._ends.values())
        peaks = {port: magnitude(array) for port, array in feed.items()}
        for node, results in program.run(values):
            own = leeway_of([(node, results[0])], draw.scale)
            leeway = own._replace(noise=max(own.noise, leeway.noise), overflow=draw.scale > 1)
            if ops.meaning(node) in _MEANS and results[0].dtype == np.float32:
                # The mean of centred values is nothing but their rounding.
                peak = max(peaks[port] for port in program.reads(node))
                leeway = leeway._replace(noise=_MEAN_NOISE * peak, most_noise=np.inf)
            for index, ours in enumerate(results):
                port = Port(node.id, index)
                peaks[port] = magnitude(ours)
                if port in self._ends:
                    theirs = list(map(runtimes.unpacked, next(answers)))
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
            theirs = list(map(runtimes.unpacked, next(answers)))
            node = program.graph.nodes[port.node]
            ours = kept[port] if port in kept else program.constant(OUTPUTS, at)
            place, _ = self._compare(node, ours, theirs, leeway, _FROM_END_TO_END, output=True)
            outputs += filter(None, [place])
        return [layers, outputs]

    def _compare(
        self,
        node: Node,
        ours: Any,
        theirs: List[Any],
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
            self.differences.setdefault(node.id, place)
        sample = sample_of(ours)
        first = self._samples.setdefault(node.id, sample)
        self.telling |= first.shape == sample.shape and varies(
            first, sample, allowed * (kind == "f")
        )
        return place, np.asarray(nearest, ours.dtype).reshape(ours.shape)


def _ends(program: Program) -> Dict[Port, str]:
    """The tensors that leave the group of operators that one node of the file became."""
    return {
        port: node.names[0]
        for node in program.graph.nodes
        if node.inputs and node.id not in program.static and len(node.names) == 1
        for port in (Port(node.id, index) for index in range(len(node.outputs)))
        if program.is_read(port) and all(each.names != node.names for each in program.readers(port))
    }


def _place(node: Node, error: Optional[float], reason: str) -> Place:
    operators = [node.source_op or ops.meaning(node)]
    return Place([node.label], [node.label], error, reason, operators, operators)
