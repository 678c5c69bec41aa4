"""Freezes a SavedModel by reading it. TensorFlow's own loader would run the model's ops."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Dict, Iterable, List, NamedTuple, Optional, Tuple

from partdiff.errors import PartdiffError
from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.names import listed, unused
from partdiff.worker.frontends.source import Shape
from partdiff.worker.frontends.tensorflow import tensorflow_modules
from partdiff.worker.frontends.tensorflow.tf_graphs import (
    INT32,
    Nodes,
    become,
    become_identity,
    by_name,
    data_inputs,
    origin,
    reach,
    shape_of,
    split,
)
from partdiff.worker.process.journal import Journal

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_UPDATE = re.compile(r"Assign(Add|Sub)?(VariableOp)?|ResourceScatter\w+|ResourceStridedSliceAssign")


class Signature(NamedTuple):
    keys: Dict[str, str]
    """The tensor behind each."""
    inputs: Dict[str, Optional[Shape]]
    outputs: List[str]


def graph_file(path: str) -> Path:
    """`path` is the folder, or the file within it."""
    if not Path(path).is_dir():
        return Path(path)
    binary = Path(path) / "saved_model.pb"
    return binary if binary.exists() else binary.with_suffix(".pbtxt")


def serving_graph(saved: Any, path: str, journal: Journal) -> Any:
    """The MetaGraphDef that is meant for inference, on the most ordinary device."""
    if not saved.meta_graphs:
        raise ceilings.damaged(path, "it holds no graph")

    def distance(meta: Any) -> Tuple[Any, ...]:
        tags = meta.meta_info_def.tags
        return "serve" not in tags, "train" in tags, "tpu" in tags, len(tags), sorted(tags)

    chosen = min(saved.meta_graphs, key=distance)
    tags, *every = (",".join(meta.meta_info_def.tags) for meta in (chosen, *saved.meta_graphs))
    if "serve" not in chosen.meta_info_def.tags:
        journal.caveat(f"No graph of this SavedModel is tagged 'serve', so '{tags}' was imported.")
    elif len(every) > 1 and tags != "serve":
        journal.caveat(f"The SavedModel has the tag sets {listed(every)}. '{tags}' was imported.")
    return chosen


def signature(meta: Any, journal: Journal) -> Signature:
    keys = sorted(key for key in meta.signature_def if not key.startswith("__"))
    if not keys:
        return Signature({}, {}, [])
    key = next((key for key in ("serving_default", "serve") if key in keys), keys[0])
    chosen = meta.signature_def[key]
    if len(keys) > 1 and key != "serving_default":
        journal.caveat(f"Of the signatures {listed(keys)}, '{key}' was imported.")
    plain = [(n, i) for side in (chosen.outputs, chosen.inputs) for n, i in side.items() if i.name]
    return Signature(
        {name: info.name for name, info in plain},
        {name: shape for info in chosen.inputs.values() for name, shape in _tensors(info).items()},
        [tensor for name in sorted(chosen.outputs) for tensor in _tensors(chosen.outputs[name])],
    )


def _tensors(info: Any) -> Dict[str, Optional[Shape]]:
    """A sparse or a ragged tensor is several."""
    if info.HasField("coo_sparse"):
        parts = ("indices", "values", "dense_shape")
        return dict.fromkeys(getattr(info.coo_sparse, f"{part}_tensor_name") for part in parts)
    if info.HasField("composite_tensor"):
        return {
            n: s for part in info.composite_tensor.components for n, s in _tensors(part).items()
        }
    return {info.name: shape_of(info.tensor_shape) if info.HasField("tensor_shape") else None}


def mention_updates(nodes: Nodes, outputs: List[str], journal: Journal) -> None:
    """An assignment is tied to the outputs by control inputs only, and these are dropped."""
    updates = [name for name, node in nodes.items() if _UPDATE.fullmatch(node.op)]
    if updates:
        before = {name: [split(t)[0] for t in node.input] for name, node in nodes.items()}
        run = reach(nodes.keys() & {split(tensor)[0] for tensor in outputs}, before)
        if names := listed(run.intersection(updates)):
            journal.caveat(
                f"The model changes its variables as it runs ({names}). "
                "The import leaves that out, and reads the values that were saved."
            )


def checkpoint_keys(graph: Any) -> Dict[str, bytes]:
    """Where each variable is stored, traced through the graph's own restore ops."""
    nodes, keys = by_name(graph), {}
    for node in graph.node:
        if node.op in ("Assign", "AssignVariableOp") and len(data_inputs(node)) == 2:
            (variable, _), (restore, position) = (origin(nodes, t) for t in data_inputs(node))
            if variable.op in VARIABLES and restore.op == "RestoreV2":
                names, slices = (
                    origin(nodes, tensor)[0].attr["value"].tensor.string_val
                    for tensor in restore.input[1:3]
                )
                if position < len(names) and not any(slices[position : position + 1]):
                    keys[variable.name] = names[position]
    return keys


def freeze(graph: Any, keys: Dict[str, bytes], path: str, journal: Journal) -> None:
    """Turn each variable that has a key into a constant."""
    nodes = by_name(graph)
    stored = {name: keys[name] for name, n in nodes.items() if name in keys and n.op in VARIABLES}
    if not stored:
        return
    for name, array in zip(stored, _read(stored.values(), path, journal)):
        tensor = tensorflow_modules.full().make_tensor_proto(array)
        become(nodes[name], "Const", dtype=tensor.dtype).attr["value"].tensor.CopyFrom(tensor)
    read_constants(graph)
    journal.applied("froze the SavedModel's variables")


def read_constants(graph: Any) -> None:
    """Have the nodes that read a variable read the constant that it became."""
    nodes = by_name(graph)
    for node in list(graph.node):
        reads = node.input and node.op in ("ReadVariableOp", "ResourceGather")
        if not reads or origin(nodes, node.input[0])[0].op != "Const":
            continue
        node.input[0] = origin(nodes, node.input[0])[0].name
        if node.op == "ReadVariableOp":
            become_identity(node, node.input[0])
        else:
            axis = graph.node.add(name=unused(f"{node.name}/axis", nodes))
            value = become(axis, "Const", dtype=INT32).attr["value"].tensor
            value.dtype, batch_dims = INT32, node.attr["batch_dims"].i
            value.int_val.append(batch_dims)
            types = {"Tparams": node.attr["dtype"].type, "Tindices": node.attr["Tindices"].type}
            become(node, "GatherV2", [*data_inputs(node), axis.name], Taxis=INT32, **types)
            node.attr["batch_dims"].i = batch_dims


def _read(keys: Iterable[bytes], path: str, journal: Journal) -> List[Any]:
    folder = graph_file(path).parent / "variables"
    journal.depends(folder)
    tf = tensorflow_modules.full()
    try:
        # An absolute path cannot be taken for the address of a remote file system.
        reader = tf.compat.v1.train.NewCheckpointReader(str(folder.absolute() / "variables"))
        return [reader.get_tensor(key) for key in keys]
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError):
        raise PartdiffError(
            f"{path}: the weights of this SavedModel, in its variables folder, are missing, "
            "truncated or Git LFS pointers. Copy the whole folder again."
        ) from None
