"""Which tensor of the user's file each tensor of TVM's import is."""

from __future__ import annotations

from collections import Counter
from typing import Dict, Iterator, List, Mapping, Optional, Sequence, Tuple, TypeVar

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Port, bare_input
from partdiff.worker.numerics import layouts
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.runtimes.client import Runtime
from partdiff.worker.numerics.runtimes.messages import FileInterface

T = TypeVar("T")
_BATCH_BYTES = 64 << 20


def last_of_their_node(program: Program) -> Dict[Port, str]:
    """The tensors that leave the group of operators that one node of the file became."""
    return {
        port: node.names[0]
        for node in program.graph.nodes
        if node.inputs and node.id not in program.static and len(node.names) == 1
        for port in (Port(node.id, index) for index in range(len(node.outputs)))
        if program.is_read(port) and all(each.names != node.names for each in program.readers(port))
    }


def input_names(program: Program, interface: FileInterface) -> Dict[Port, str]:
    """The file's name for each input of the import."""
    by_bare_name = {bare_input(name): name for name in interface.inputs}
    found = {}
    for node in program.inputs:
        name = (
            node.label
            if node.label in interface.inputs
            else by_bare_name.get(bare_input(node.label))
        )
        if name is not None:
            found[Port(node.id)] = name
    return found


def file_tensors(program: Program, runtime: Runtime, by_name: bool) -> Dict[Port, str]:
    """Those that are beyond doubt: a node's only result, of the same shape and type in both.

    The runtime has been started on inputs of the import's sizes.
    """
    interface = runtime.interface
    found = {
        p: interface.inputs[name].tensor for p, name in input_names(program, interface).items()
    }
    nodes = last_of_their_node(program) if by_name else {}
    counts = Counter(nodes.values())
    candidates = [
        (port, interface.results[name][0])
        for port, name in nodes.items()
        if counts[name] == 1 == len(interface.results.get(name, ()))
    ]
    for batch in batches([(each, program.type(each[0]).nbytes) for each in candidates]):
        for (port, tensor), kind in zip(batch, runtime.types([tensor for _, tensor in batch])):
            own = program.type(port)
            if kind == (layouts.shape_of(own), own.dtype) and None not in own.shape[1:]:
                found[port] = tensor
    return found


def batches(sized: Sequence[Tuple[T, int]]) -> Iterator[List[T]]:
    """A model is run once for each batch of tensors, so that they are never all in memory."""
    batch: List[T] = []
    total = 0
    for each, size in sized:
        if batch and total + size > max(_BATCH_BYTES, 2 * size):
            yield batch
            batch, total = [], 0
        batch.append(each)
        total += size
    if batch:
        yield batch


def by_label(program: Program, feed: Mapping[Port, T]) -> Dict[str, T]:
    return {node.label: feed[Port(node.id)] for node in program.inputs}


def unseen_by_tvm(program: Program) -> Optional[Node]:
    """A node that only stands in for operators of the file. No runtime is given those."""
    for node in program.graph.nodes:
        if ops.bare(node.op) == "call_extern" or node.op.startswith("partdiff."):
            return node
    return None
