"""The samples of `--input`, as inputs for one model or for two."""

from __future__ import annotations

from typing import Dict, Iterator, List, NamedTuple, Sequence

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import RealInput
from partdiff.snapshot.fragments import Counterparts, Port, bare_input
from partdiff.worker.numerics import feeds, layouts
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.samples import read_sample, sample_files

MOST_FOR_IMPORTS = 4
"""How many samples two imports are compared on. They run far more slowly than a runtime."""


class GivenSample(NamedTuple):
    name: str
    """Its file's name in a folder. Empty if it is the only sample."""
    feeds: List[feeds.Feed]
    """For each model, those inputs that the user gave."""

    @property
    def words(self) -> str:
        return f"the sample `{self.name}`" if self.name else "the given input"


class GivenSamples:
    """Each sample is read when it is asked for, so a folder may be larger than the memory."""

    def __init__(
        self,
        programs: Sequence[Program],
        given: Sequence[Sequence[RealInput]],
        counterparts: Sequence[Counterparts] = (),
    ) -> None:
        """An input that is named for both sides need only be one side's."""
        self._programs, self._counterparts = programs, counterparts
        self._paths: List[Dict[Port, str]] = [{} for _ in programs]
        used = set()
        for program, entries, paths in zip(programs, given, self._paths):
            for entry in entries:
                for node in program.inputs:
                    if bare_input(node.label) == bare_input(entry.name):
                        paths[Port(node.id)] = entry.path
                        used.add(entry.name)
        for entry in (entry for entries in given for entry in entries if entry.name not in used):
            labels = (f"'{node.label}'" for each in programs for node in each.inputs)
            raise PartdiffError(
                f"{entry.path}: there is no input '{entry.name}' to give it to. Name one of "
                f"{', '.join(dict.fromkeys(labels))}; left: or right: limits --input to one side."
            )
        self._files = sample_files([path for paths in self._paths for path in paths.values()])

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[GivenSample]:
        return map(self.read, range(len(self)))

    def spread(self, most: int) -> List[int]:
        """The positions of at most so many samples, evenly apart."""
        count = min(most, len(self))
        return [at * len(self) // count for at in range(count)]

    def ungiven(self, side: int) -> List[str]:
        """The inputs of one model for which there is no sample, on either side."""
        given = set(self._paths[side])
        for ends in self._counterparts:
            if ends.left in self._paths[0] or ends.right in self._paths[1]:
                given.add((ends.left, ends.right)[side])
        return [node.label for node in self._programs[side].inputs if Port(node.id) not in given]

    def read(self, position: int) -> GivenSample:
        name, files = self._files[position]
        arrays = [
            {
                port: read_sample(
                    files[path], program.graph.nodes[port.node].label, program.type(port)
                )
                for port, path in paths.items()
            }
            for program, paths in zip(self._programs, self._paths)
        ]
        for ends in self._counterparts:
            self._share(ends, arrays)
        converted = [
            {port: feeds.as_input(program, port, array) for port, array in own.items()}
            for program, own in zip(self._programs, arrays)
        ]
        return GivenSample(name, converted)

    def _share(self, ends: Counterparts, arrays: List[Dict[Port, Array]]) -> None:
        """Gives two corresponding inputs the same real values, before either is quantised."""
        ports = ends.left, ends.right
        paths = {paths[port] for paths, port in zip(self._paths, ports) if port in paths}
        if len(paths) != 1:  # neither has a sample, or each has its own
            return
        sources = [side for side in (0, 1) if ports[side] in arrays[side]]
        stored = arrays[sources[0]][ports[sources[0]]].dtype.name
        # Integers of a quantised input's own type are its steps, and mean nothing to the other.
        same_type = [
            side for side in sources if self._programs[side].type(ports[side]).dtype == stored
        ]
        source = (same_type or sources)[0]
        program, array = self._programs[source], arrays[source][ports[source]]
        if len(same_type) == 2:
            return
        real = feeds.dequantised(program, ports[source], array) if same_type else array
        axes = layouts.expected(self._programs[0], ends.left, self._programs[1], ends.right) or ()
        target = 1 - source
        shape = layouts.shape_of(self._programs[target].type(ports[target]))
        move = layouts.to_right if target else layouts.to_left
        arrays[target][ports[target]] = move(real, axes, shape)
