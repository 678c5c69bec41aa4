"""A file's nodes in terms that all formats share, and how to cut a part out of them."""

from __future__ import annotations

import abc
import functools
import hashlib
from typing import Any, Callable, Collection, Dict, List, NamedTuple, Sequence, Tuple

from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.numerics.runtimes.messages import (
    FileInput,
    Precision,
    QuantisationParameters,
    Wanted,
)

Session = Callable[[Dict[str, Any]], List[Any]]
"""From the given tensors to the wanted ones."""
_SIZE_READERS = ("Shape", "ShapeN", "Size", "Rank", "SHAPE", "RANK")


class Cut(NamedTuple):
    steps: Tuple[int, ...]
    """In the order in which a walk from the wanted tensors meets them."""
    leaves: Tuple[str, ...]
    """The tensors that they read and do not compute."""


class FileGraph(abc.ABC):
    """Each format fills in the fields. A constant is a step that reads nothing."""

    steps: List[DataflowNode]
    inputs: Dict[str, FileInput]
    outputs: List[str]
    """Their tensors."""

    @abc.abstractmethod
    def spelling(self, step: int) -> bytes:
        """All that decides what a step computes, without any name."""

    @abc.abstractmethod
    def session(self, steps: Sequence[int], dtypes: Dict[str, str], wanted: List[str]) -> Session:
        """Runs those steps as the file has them. `dtypes` has the tensors that will be given."""

    @abc.abstractmethod
    def precision(self) -> Precision:
        """The coarsest numbers anywhere in the graph."""

    def quantisation(self) -> Dict[str, QuantisationParameters]:
        """For each integer tensor that has one fixed scale."""
        return {}

    @functools.cached_property
    def writers(self) -> Dict[str, int]:
        return {tensor: at for at, step in enumerate(self.steps) for tensor in step.writes}

    def tensor(self, wanted: Wanted) -> str:
        return self.outputs[wanted] if isinstance(wanted, int) else wanted

    def has(self, wanted: Wanted) -> bool:
        tensor = self.tensor(wanted)
        return tensor in self.writers or any(tensor == e.tensor for e in self.inputs.values())

    def cut(self, given: Collection[str], wanted: Sequence[str]) -> Cut:
        """What leads from the given tensors, or else from the model's inputs, to the wanted."""
        return self._walk({*given, *(each.tensor for each in self.inputs.values())}, wanted)

    def cut_with_sizes(self, given: Collection[str], wanted: str) -> Cut:
        """The same, but the size of a tensor that lies further up is a leaf too.

        TVM's import has constants in place of such sizes, so it does not read those tensors.
        """
        inputs = {each.tensor for each in self.inputs.values()}
        near = self._walk({*given, *inputs, *self.sizes}, [wanted])
        at_hand = {*given, *(tensor for at in near.steps for tensor in self.steps[at].writes)}
        far = {
            size
            for size in self.sizes
            if not at_hand.issuperset(self.steps[self.writers[size]].reads)
        }
        return self._walk({*given, *inputs, *far}, [wanted])

    @functools.cached_property
    def sizes(self) -> List[str]:
        """The tensors that tell only how large another one is."""
        steps = (self.steps[at] for at in self.cut((), self.outputs).steps)
        return [tensor for step in steps if step.op in _SIZE_READERS for tensor in step.writes]

    def digest(self, cut: Cut, wanted: str, leaves: Dict[str, bytes]) -> str:
        """`leaves` says what stands at each leaf, in a way that does not depend on names."""
        numbers = {at: number for number, at in enumerate(cut.steps)}

        def reference(tensor: str) -> object:
            if tensor in leaves:
                return leaves[tensor]
            step = self.writers[tensor]
            return numbers[step], list(self.steps[step].writes).index(tensor)

        parts: List[object] = [reference(wanted)]
        for at in cut.steps:
            parts += [self._hashed_spelling(at), *map(reference, self.steps[at].reads)]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _hashed_spelling(self, step: int) -> bytes:
        if step not in self._hashes:
            self._hashes[step] = hashlib.sha256(self.spelling(step)).digest()
        return self._hashes[step]

    @functools.cached_property
    def _hashes(self) -> Dict[int, bytes]:
        return {}

    def _walk(self, stops: Collection[str], wanted: Sequence[str]) -> Cut:
        steps: Dict[int, None] = {}
        leaves: Dict[str, None] = {}
        pending = list(reversed(wanted))
        while pending:
            tensor = pending.pop()
            if tensor in stops:
                leaves[tensor] = None
            elif self.writers[tensor] not in steps:
                steps[self.writers[tensor]] = None
                pending += reversed(self.steps[self.writers[tensor]].reads)
        return Cut(tuple(steps), tuple(leaves))


class OpenFile(NamedTuple):
    """What each format's `open_file` returns."""

    runtime: str
    library: Any
    graphs: List[FileGraph]
    """The first that has the tensors in question is run."""
    output_names: List[str]
    integers: List[int]
    caveat: str = ""
