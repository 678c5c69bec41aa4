"""Freezes a SavedModel by reading it. TensorFlow's own loader would run the model's ops."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Dict, Iterable, List, Tuple

from partdiff.errors import PartdiffError
from partdiff.worker.journal import Journal
from partdiff.worker.model_files import ceilings, tensorflow_modules
from partdiff.worker.model_files.names import listed, unused
from partdiff.worker.model_files.tf_graphs import (
    INT32,
    become,
    become_identity,
    by_name,
    data_inputs,
    origin,
)

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")


def graph_file(path: str) -> Path:
    """`path` is the folder, or the file within it."""
    if not Path(path).is_dir():
        return Path(path)
    binary = Path(path) / "saved_model.pb"
    return binary if binary.exists() else binary.with_suffix(".pbtxt")


def serving_graph(saved: Any, path: str) -> Any:
    """The MetaGraphDef that is meant for inference."""
    if not saved.meta_graphs:
        raise ceilings.damaged(path, "it holds no graph")
    return min(saved.meta_graphs, key=lambda meta: list(meta.meta_info_def.tags) != ["serve"])


def signature(meta: Any, journal: Journal) -> Tuple[Dict[str, str], List[str]]:
    """The tensor behind each key of the serving signature, and the outputs among them."""
    keys = sorted(key for key in meta.signature_def if not key.startswith("__"))
    if not keys:
        return {}, []
    key = next((key for key in ("serving_default", "serve") if key in keys), keys[0])
    chosen = meta.signature_def[key]
    if len(keys) > 1 and key != "serving_default":
        journal.caveat(f"Of the signatures {listed(keys)}, '{key}' was imported.")
    tensors = {
        name: info.name for side in (chosen.outputs, chosen.inputs) for name, info in side.items()
    }
    return tensors, [chosen.outputs[name].name for name in sorted(chosen.outputs)]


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
    for node in list(graph.node):
        if not node.input or origin(nodes, node.input[0])[0].name not in stored:
            continue
        if node.op == "ReadVariableOp":
            become_identity(node, node.input[0])
        elif node.op == "ResourceGather":
            axis = graph.node.add(name=unused(f"{node.name}/axis", nodes))
            value = become(axis, "Const", dtype=INT32).attr["value"].tensor
            value.dtype, batch_dims = INT32, node.attr["batch_dims"].i
            value.int_val.append(batch_dims)
            types = {"Tparams": node.attr["dtype"].type, "Tindices": node.attr["Tindices"].type}
            become(node, "GatherV2", [*data_inputs(node), axis.name], Taxis=INT32, **types)
            node.attr["batch_dims"].i = batch_dims
    journal.applied("froze the SavedModel's variables")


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
