"""Whether two files give the same tensors the same names, or the same positions."""

from __future__ import annotations

from dataclasses import replace
from typing import Dict, List, Optional, Sequence, Tuple

from partdiff.snapshot.fragments import Counterparts, Landmarks, Port, bare_input
from partdiff.snapshot.verification import Place
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.runtimes.messages import FileInterface

Names = Dict[Port, str]


class Interfaces:
    def __init__(self, programs: Sequence[Program], files: Sequence[FileInterface]) -> None:
        self._files = files
        self._inputs = [file_tensors.input_names(*each) for each in zip(programs, files)]
        self._outputs: List[Names] = [
            {
                Port(output.node, output.index): bare_input(name)
                for output, name in zip(program.graph.outputs, file.outputs)
                if output.node is not None and output.node not in program.static
            }
            for program, file in zip(programs, files)
        ]

    def by_name(self, landmarks: Landmarks) -> Optional[Landmarks]:
        """With outputs of one name as counterparts, if that pairs them in another way."""
        theirs = {name: port for port, name in self._outputs[1].items()}
        if set(theirs) != set(self._outputs[0].values()) or not self.crossed_outputs(landmarks):
            return None
        outputs = [Counterparts(port, theirs[name]) for port, name in self._outputs[0].items()]
        return replace(landmarks, outputs=outputs)

    def crossed_outputs(self, landmarks: Landmarks) -> List[Place]:
        """The outputs whose name the other file gives to another tensor."""
        ours, theirs = (set(names.values()) for names in self._outputs)
        return [
            Place([], [], reason=f"the output `{a}` of the one is the output `{b}` of the other")
            for a, b in self._names(self._outputs, landmarks.outputs)
            if a != b and (a in theirs or b in ours)
        ]

    def renamed(self, landmarks: Landmarks) -> List[str]:
        """A note for each input and output that has another name."""
        return [
            f"The {kind} `{a}` is called `{b}` in the other file."
            for kind, names, ends in (
                ("input", self._inputs, landmarks.inputs),
                ("output", self._outputs, landmarks.outputs),
            )
            for a, b in self._names(names, ends)
            if bare_input(a) != bare_input(b)
        ]

    def inputs_are_shuffled(self, landmarks: Landmarks) -> bool:
        """Whether some inputs were matched although neither their names nor their positions do."""
        orders = [list(file.inputs) for file in self._files]
        types = [
            {(each.dtype, tuple(sorted(each.in_use))) for each in file.inputs.values()}
            for file in self._files
        ]
        return len(types[0]) < len(orders[0]) and any(
            bare_input(a) != bare_input(b) and orders[0].index(a) != orders[1].index(b)
            for a, b in self._names(self._inputs, landmarks.inputs)
        )

    @staticmethod
    def _names(names: Sequence[Names], ends: List[Counterparts]) -> List[Tuple[str, str]]:
        return [
            (names[0][each.left], names[1][each.right])
            for each in ends
            if each.left in names[0] and each.right in names[1]
        ]
