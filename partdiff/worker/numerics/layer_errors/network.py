"""A file's nodes, grouped as a converter would fuse them.

One file has `Conv`, `BatchNormalization` and `Relu` where the other has `Conv`, `QuantizeLinear`
and `DequantizeLinear`. Only the tensors at the ends of such groups are in both.
"""

from __future__ import annotations

from typing import Container, Dict, Iterable, List, NamedTuple, Optional, Set

from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.numerics.layer_errors.operators import (
    CONVERSION,
    DYNAMIC_QUANTISATION,
    FUSABLE,
    LAYER,
    MOVE,
    kind_of,
)
from partdiff.worker.numerics.runtimes.messages import FileStructure

_MOVES = (MOVE, DYNAMIC_QUANTISATION)
_MOST_STEPS_BELOW = 200


class Segment(NamedTuple):
    """The nodes that compute one tensor from some others."""

    end: str
    starts: List[str]
    steps: List[DataflowNode]
    """Producers first."""
    heads: List[DataflowNode]
    """Those of the steps that begin a group."""

    @property
    def layers(self) -> List[DataflowNode]:
        return [step for step in self.heads if kind_of(step.op) == LAYER]

    @property
    def last_kind(self) -> str:
        return kind_of(self.heads[-1].op) if self.heads else ""


class FileNetwork:
    """Only data counts here: what depends on the values of an input, and not just on its size."""

    def __init__(self, structure: FileStructure) -> None:
        self.inputs, self.outputs = structure.inputs, structure.outputs
        self.steps: List[DataflowNode] = []
        """Producers first, each with only the data that it reads and writes."""
        self._writers: Dict[str, int] = {}
        self._readers: Dict[str, List[DataflowNode]] = {t: [] for t in self.inputs.values()}
        sizes = set(structure.sizes)
        for step in structure.steps:
            reads = [tensor for tensor in dict.fromkeys(step.reads) if tensor in self._readers]
            writes = step.writes[:1] if kind_of(step.op) == DYNAMIC_QUANTISATION else step.writes
            if reads and sizes.isdisjoint(writes):
                self._add(step._replace(reads=reads, writes=list(writes)))
        self.ends: List[str] = [self._end_of_group(t, ()) for t in self.inputs.values()]
        """The last tensor of each group, in the graph's order. An input may begin a group too."""
        self._heads: Set[int] = set()
        self._group()

    def writer(self, tensor: str) -> Optional[DataflowNode]:
        return self.steps[self._writers[tensor]] if tensor in self._writers else None

    def segment(self, end: str, stops: Container[str]) -> Segment:
        """Up to the nearest of `stops`, or else to the model's inputs."""
        starts: Dict[str, None] = {}
        found: Set[int] = set()
        pending = [end]
        while pending:
            tensor = pending.pop()
            if tensor in stops or tensor not in self._writers:
                starts[tensor] = None
            elif self._writers[tensor] not in found:
                found.add(self._writers[tensor])
                pending += self.steps[self._writers[tensor]].reads
        order = sorted(found)
        heads = [self.steps[at] for at in order if at in self._heads]
        return Segment(end, list(starts), [self.steps[at] for at in order], heads)

    def ends_below(self, starts: Iterable[str], stops: Container[str]) -> List[str]:
        """The ends of groups that follow closely on `starts`, but none at or behind `stops`."""
        reached = list(starts)
        seen = set(reached)
        for tensor in reached:
            for step in self._readers.get(tensor, ()) if len(seen) < _MOST_STEPS_BELOW else ():
                new = [each for each in step.writes if each not in seen and each not in stops]
                reached += new
                seen.update(new)
        return [end for end in self.ends if end in seen]

    def _add(self, step: DataflowNode) -> None:
        for tensor in step.reads:
            self._readers[tensor].append(step)
        for tensor in step.writes:
            self._writers[tensor], self._readers[tensor] = len(self.steps), []
        self.steps.append(step)

    def _group(self) -> None:
        fused: Set[int] = set()
        for at, step in enumerate(self.steps):
            if at in fused or kind_of(step.op) in (CONVERSION, *_MOVES):
                continue
            self._heads.add(at)
            for tensor in step.writes:
                if not self._readers[tensor] and tensor not in self.outputs:
                    continue
                end = self._end_of_group(tensor, FUSABLE)
                self.ends.append(end)
                while end != tensor:
                    fused.add(self._writers[end])
                    end = self.steps[self._writers[end]].reads[0]

    def _end_of_group(self, first: str, fusable: Container[str]) -> str:
        """A move belongs to the next group, unless more arithmetic follows it in this one."""
        end, tensor, is_moved = first, first, False
        while len(self._readers[tensor]) == 1 and tensor not in self.outputs:
            (step,) = self._readers[tensor]
            kind = kind_of(step.op)
            if len(step.reads) > 1 or not (kind in fusable or kind in (CONVERSION, MOVE)):
                break
            tensor = step.writes[0]
            is_moved = kind == MOVE or (is_moved and kind == CONVERSION)
            if not is_moved:
                end = tensor
        return end
