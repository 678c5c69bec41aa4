"""Imports models as a worker does, and compares their values with the runtime's.

`sweep.py` runs this in the engine's own Python, with one model's path on each line of the input.
"""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import re
import signal
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.differential.drawing import Array
from benchmarks.differential.records import CPU_SECONDS, Record, work_through
from partdiff.errors import PartdiffError
from partdiff.protocol.events import Event, Learned
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import ImporterFault
from partdiff.snapshot.fragments import Port
from partdiff.worker.numerics.program import OUTPUTS, NotRunnableError, Program
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal

_FORMATS = {".onnx": "onnx", ".pb": "graphdef", ".tflite": "tflite"}
_OF_VALUES = re.compile("may differ|own shapes|not checked|results differ|computes something else")


class Notes(Journal):
    def __init__(self) -> None:
        self.caveats: list[str] = []
        self.faults: list[ImporterFault] = []

    def send(self, event: Event) -> None:
        if isinstance(event, Learned):
            self.caveats += event.part.caveats
            self.faults += event.part.importer_faults

    def described_faults(self) -> list[str]:
        return [f"{fault.effect}: {fault.stock}" for fault in self.faults]


class Expected:
    """What `generate.store` saved beside a model."""

    def __init__(self, path: Path) -> None:
        stored = dict(np.load(path.with_suffix(".npz")))
        self.feeds = {key[3:]: array for key, array in stored.items() if key.startswith("in ")}
        self.results = [array for key, array in stored.items() if key.startswith("out ")]
        self._steps, self._tolerance = int(stored["steps"]), float(stored["tolerance"])

    def difference(self, results: list[Array]) -> str:
        """Empty if there is none. Where the runtime gives NaN or infinity, anything will do."""
        if len(results) != len(self.results):
            return f"{len(results)} results for {len(self.results)}"
        for found, right in zip(results, self.results, strict=True):
            both_indices = {found.dtype.name, right.dtype.name} <= {"int32", "int64"}
            if found.shape != right.shape or (found.dtype != right.dtype and not both_indices):
                return f"{found.dtype}{list(found.shape)} for {right.dtype}{list(right.shape)}"
            finite = np.isfinite(right)
            gaps = abs(found[finite].astype("f8") - right[finite].astype("f8"))
            if not (gaps <= self._allowed(right[finite])).all():
                return f"off by {gaps.max():.3g} of {abs(right[finite].astype('f8')).max():.3g}"
        return ""

    def _allowed(self, right: Array) -> Any:
        if right.dtype.kind != "f":
            return self._steps * (right.dtype.kind != "b")
        tolerance = max(self._tolerance, 1e-2 if right.dtype == "float16" else 2e-5)
        return tolerance * float(abs(right).max(initial=1))


def request_for(path: Path) -> ModelRequest:
    """As for `verify`. A graph's outputs have no order unless they are named."""
    count = len(Expected(path).results) if path.suffix == ".pb" else 0
    outputs = [f"out{at}" for at in range(count)]
    return ModelRequest(str(path), _FORMATS[path.suffix], outputs=outputs, exact=True)


def refusal(error: PartdiffError, path: Path) -> Record:
    is_named = re.search(r"\bat '|\bAt \S+ '", str(error))
    detail = str(error).replace(f"{path}: ", "")
    return {"verdict": "refused" if is_named else "raw error", "detail": detail}


def judge(path: Path, engine: str, *, compiles: bool) -> Record:
    """It runs on the kernels of `verify`, and if it `compiles`, on TVM's own alone too."""
    notes, expected = Notes(), Expected(path)
    try:
        program = _imported(request_for(path), notes, engine)
    except PartdiffError as error:
        return refusal(error, path)
    except Exception as error:
        return {"verdict": "raw error", "detail": " at ".join(describe(error))}
    record: Record = {"faults": notes.described_faults()}
    try:
        detail = expected.difference(_node_by_node(program, expected, stock=False))
    except NotRunnableError as error:
        cause = describe(error.__cause__ or error)[0]
        return {**record, "verdict": "cannot run", "detail": f"{error}: {cause}"}
    if compiles and not detail:
        by_tvm = _apart(lambda: expected.difference(_by_tvm(program, expected, engine)))
        if by_tvm is None:
            return {**record, "verdict": "cannot run", "detail": "only on the kernels of verify"}
        detail = by_tvm and f"on TVM's own kernels, {by_tvm}"
    if detail:
        is_told = any(map(_OF_VALUES.search, notes.caveats))
        return {**record, "verdict": "caveat" if is_told else "silently wrong", "detail": detail}
    effects = {fault.effect for fault in notes.faults}
    if effects == {"misreads"} and _stock_is_right(path, expected, engine):
        return {**record, "verdict": "fault, not shown"}
    return {**record, "verdict": "fault" if effects else "right"}


def _imported(request: ModelRequest, notes: Notes, engine: str) -> Program:
    importers = _of_engine(engine, "importers")
    if engine == "relax":
        imported = importers.import_model(request, notes)
        return _relax_program(imported.module, imported.sources())
    imported = _of_engine(engine, "speedups").run_importer(importers.import_model, request, notes)
    return _relay_program(imported.module, imported.params, imported.source_ops)


def _of_engine(engine: str, module: str) -> Any:
    return importlib.import_module(f"partdiff.worker.engines.{engine}.{module}")


def _relax_program(module: Any, sources: Any) -> Program:
    reading = _of_engine("relax", "reader").RelaxReader(module, sources).imported
    return _of_engine("relax", "program").program_of(module, reading, stock=False)


def _relay_program(module: Any, params: Any, source_ops: dict[str, str]) -> Program:
    from tvm import relay

    reader = _of_engine("relay", "reader").RelayReader(params, source_ops)
    typed = relay.transform.InferType()(module)
    return _of_engine("relay", "program").program_of(typed, params, reader, stock=False)


def _by_tvm(program: Program, expected: Expected, engine: str) -> list[Array]:
    """Relay compiles single operators faster than a model, and Relax the other way round."""
    if engine == "relay":
        return _node_by_node(program, expected, stock=True)
    return _outputs(program, program.run_built(_feed(program, expected)))


def _feed(program: Program, expected: Expected) -> dict[Port, Array]:
    return {Port(node.id): expected.feeds[node.label] for node in program.inputs}


def _node_by_node(program: Program, expected: Expected, *, stock: bool) -> list[Array]:
    program.stock, values = stock, _feed(program, expected)
    for node, results in program.run(dict(values)):
        values.update({Port(node.id, at): result for at, result in enumerate(results)})
    return _outputs(program, values)


def _outputs(program: Program, values: dict[Port, Array]) -> list[Array]:
    ports = [Port(-1 if o.node is None else o.node, o.index) for o in program.graph.outputs]
    return [
        np.asarray(values[port] if port in values else program.constant(OUTPUTS, at))
        for at, port in enumerate(ports)
    ]


def _stock_is_right(path: Path, expected: Expected, engine: str) -> bool:
    """On these inputs. `verify` exits with 1 for a misreading, so few should go unshown."""

    def difference() -> str:
        program = _stock_program(path, engine)
        return expected.difference(_node_by_node(program, expected, stock=False))

    return _apart(difference) == ""


def _apart(work: Callable[[], str]) -> str | None:
    """In a fork, as TVM may abort or write out of bounds. None if it does not finish."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            os.write(writing, f"{work()}\n".encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as answer:
        line = answer.read()
    os.waitpid(child, 0)
    return line.strip() if line else None


def _stock_program(path: Path, engine: str) -> Program:
    content: Any = path.read_bytes()
    if path.suffix == ".onnx":
        name, content = "onnx", importlib.import_module("onnx").load(path)
    elif path.suffix == ".pb":
        graph_def = importlib.import_module("tensorflow").compat.v1.GraphDef
        name, content = "tensorflow", graph_def.FromString(content)
    else:
        name, content = "tflite", importlib.import_module("tflite").Model.GetRootAs(content)
    result = getattr(importlib.import_module(f"tvm.{engine}.frontend.{name}"), f"from_{name}")(
        content
    )
    return (
        _relax_program(result, [])
        if engine == "relax"
        else _relay_program(result[0], result[1], {})
    )


def _warm_up_compiler() -> None:
    """So that each fork finds it loaded."""
    import tvm
    from tvm import relay

    x = relay.var("x", shape=[2])
    program = _relay_program(tvm.IRModule.from_expr(relay.sin(x)), {}, {})
    program.evaluate(program.graph.nodes[-1], [np.zeros(2, "float32")])


def main() -> None:
    engine = "relay" if importlib.util.find_spec("tvm.relay") else "relax"
    compile_every = int(sys.argv[2])
    paths = {path.stem: path for path in map(Path, sys.stdin.read().splitlines())}
    _of_engine(engine, "engine")
    if engine == "relay":
        _of_engine(engine, "speedups").install(Notes())
    if any(path.suffix == ".pb" for path in paths.values()):
        importlib.import_module("tensorflow")
    if any(path.suffix == ".onnx" for path in paths.values()):
        importlib.import_module("onnx.reference.ops")
        if engine == "relay":
            _of_engine(engine, "importers.onnx_model").restore_mapping()
    if engine == "relay":
        _warm_up_compiler()
    gc.freeze()

    def work(name: str) -> Record:
        compiles = compile_every > 0 and zlib.crc32(name.encode()) % compile_every == 0
        return judge(paths[name], engine, compiles=compiles)

    work_through(list(paths), work, Path(sys.argv[1]))


if __name__ == "__main__":
    main()
