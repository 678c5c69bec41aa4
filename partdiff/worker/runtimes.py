"""Runs a model in onnxruntime, TensorFlow or the TFLite interpreter, in a process without TVM.

Standard input holds the request, what is wanted, and the inputs of each run. The answers are the
runtime's name, and then a list of tensors for each thing wanted in each run; or an error's text.
"""

from __future__ import annotations

import os
import pickle
import sys
from typing import Any, Callable, Dict, Iterator, List, Tuple, Union

import numpy as np

from partdiff.catalog.requests import ModelRequest
from partdiff.snapshot.codec import decode
from partdiff.worker.journal import Journal

Wanted = Union[str, int]
"""A node's name, or an output's number."""
Fetch = Callable[[List[Wanted], Dict[str, Any]], Iterator[List[Any]]]
_BATCH_BYTES = 32 << 20


def packed(array: Any) -> Tuple[Any, ...]:
    """In a form that any version of numpy reads."""
    return array.shape, array.dtype.str, array.tobytes()


def unpacked(parts: Tuple[Any, ...]) -> Any:
    return np.frombuffer(parts[2], parts[1]).reshape(parts[0])


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a runtime may print

    def send(answer: Any) -> None:
        pickle.dump(answer, answers, 4)
        answers.flush()

    encoded, wanted, runs = pickle.load(sys.stdin.buffer)
    request = decode(ModelRequest, encoded)
    try:
        load = {"onnx": _onnxruntime, "tflite": _tflite}.get(request.format, _tensorflow)
        name, library, fetch = load(request, Journal(os.open(os.devnull, os.O_WRONLY)))
        send((f"{name} {library.__version__}", library.__file__))
        for feed in runs:
            arrays = {name: unpacked(each) for name, each in feed.items()}
            for batch in _batches(wanted):
                for results in fetch(batch, arrays):
                    send([packed(each) for each in results if _is_numeric(each)])
    except Exception as error:  # their errors have no common base
        send((str(error).strip().splitlines() or [type(error).__name__])[0][:300])
    os._exit(0)  # TensorFlow's destructors are slow


def _is_numeric(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "fiub"


def _batches(wanted: List[Tuple[Wanted, int]]) -> Iterator[List[Wanted]]:
    """The model is run once for each, so that its tensors are never all in memory."""
    batch: List[Wanted] = []
    total = 0
    for each, size in wanted:
        if batch and total + size > max(_BATCH_BYTES, 2 * size):
            yield batch
            batch, total = [], 0
        batch.append(each)
        total += size
    yield batch


def _onnxruntime(request: ModelRequest, journal: Journal) -> Tuple[str, Any, Fetch]:
    import onnx
    import onnxruntime

    from partdiff.worker.model_files.onnx_file import read_onnx

    source = read_onnx(request, journal)
    graph = source.model.graph
    tensors: Dict[Wanted, List[str]] = {n.name: list(filter(None, n.output)) for n in graph.node}
    tensors.update((at, [name]) for at, name in enumerate(source.outputs))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_cpu_mem_arena = False

    def fetch(batch: List[Wanted], feed: Dict[str, Any]) -> Iterator[List[Any]]:
        names = list(dict.fromkeys(n for each in (*batch, 0) for n in tensors.get(each, ())))
        del graph.output[:]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        session = onnxruntime.InferenceSession(
            source.model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        for value in graph.input:  # TVM drops one that is read only for its shape
            dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            feed.setdefault(
                value.name, np.zeros([n or 1 for n in source.inputs[value.name]], dtype)
            )
        found = dict(zip(names, session.run(names, feed)))
        return ([found[name] for name in tensors.get(each, ())] for each in batch)

    return "onnxruntime", onnxruntime, fetch


def _tensorflow(request: ModelRequest, journal: Journal) -> Tuple[str, Any, Fetch]:
    import tensorflow as tf

    from partdiff.worker.model_files.tf_file import read_graph

    source = read_graph(request, journal)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(source.model, name="")
    tensors: Dict[Wanted, List[Any]] = {
        source.renamed.get(op.name, op.name): list(op.outputs) for op in graph.get_operations()
    }
    for at, name in enumerate(source.outputs):
        tensors[at] = [graph.get_tensor_by_name(name if ":" in name else f"{name}:0")]
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    session = tf.compat.v1.Session(graph=graph, config=config)

    def fetch(batch: List[Wanted], feed: Dict[str, Any]) -> Iterator[List[Any]]:
        given = {}
        for name, shape in source.inputs.items():
            label = source.renamed.get(name, name)
            zeros = np.zeros([size or 1 for size in shape], tensors[label][0].dtype.as_numpy_dtype)
            given[tensors[label][0]] = feed.get(label, feed.get(f"{label}:0", zeros))
        return iter(session.run([tensors.get(each, []) for each in batch], given))

    return "TensorFlow", tf, fetch


def _tflite(request: ModelRequest, journal: Journal) -> Tuple[str, Any, Fetch]:
    import tensorflow as tf
    import tflite

    from partdiff.worker.model_files.tflite_file import File
    from partdiff.worker.model_files.tflite_write import write

    file = File(request, journal)
    file.settle_inputs()
    # The interpreter would also run an operator that no output needs, and that TVM never saw.
    every = tflite.Model.GetRootAsModel(file.content, 0).Subgraphs(0).OperatorsLength()
    is_whole = len(file.graphs) == 1 and len(file.main.operators) == every
    as_it_is = is_whole and not request.shapes and not request.outputs
    interpreter = tf.lite.Interpreter(
        model_content=file.content
        if as_it_is
        else write([file.main, *file.graphs[1:]], file.content),
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    numbers: Dict[Wanted, int] = {
        t["name"]: t["index"] for t in interpreter.get_tensor_details()[::-1]
    }
    numbers.update(enumerate(each["index"] for each in interpreter.get_output_details()))
    done: List[Any] = [None]

    def fetch(batch: List[Wanted], feed: Dict[str, Any]) -> Iterator[List[Any]]:
        if done[0] is not feed:
            done[0] = feed
            for name, array in feed.items():
                interpreter.set_tensor(numbers[name], array)
            interpreter.invoke()
        return (
            [interpreter.get_tensor(numbers[each])] if each in numbers else [] for each in batch
        )

    return "the TFLite interpreter of TensorFlow", tf, fetch
