"""Describes the edges among steps without their numbers, so that a moved edge is a changed value.

Each description is local. One that covered all of a step's ancestors would make a single change
show at every later step.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from partdiff.formats.dumps.executor.document import ExecutorStep


class Wiring:
    def __init__(self, steps: dict[int, ExecutorStep]) -> None:
        """`steps` has no weights, and producers come before their readers."""
        self._steps = steps
        self._depths: dict[int, int] = {}
        self._readers: Counter[int] = Counter()
        for number, step in steps.items():
            sources = {source for source, _ in step.inputs if source in steps}
            self._depths[number] = 1 + max((self._depths[s] for s in sources), default=0)
            self._readers.update(sources)
        self._kinds = {n: (self._depths[n], tuple(step.outputs)) for n, step in steps.items()}
        self._alike: Counter[Hashable] = Counter(self._kinds.values())

    def of(self, number: int) -> dict[str, object]:
        """Nothing for a step in a plain chain."""
        inputs = (entry for entry in self._steps[number].inputs if entry[0] in self._steps)
        reads = [self._describe(number, source, index) for source, index in inputs]
        attrs: dict[str, object] = {} if reads in ([], ["1 back"]) else {"reads": reads}
        if self._readers[number] > 1:
            attrs["readers"] = self._readers[number]
        return attrs

    def _describe(self, reader: int, source: int, index: int) -> str:
        step = self._steps[source]
        words = f"{self._depths[reader] - self._depths[source]} back"
        if len(step.outputs) > 1:
            words = f"output {index} from {words}"
        if self._alike[self._kinds[source]] > 1 and "Compiler" not in step.attrs:
            words += f" ({step.attrs.get('hash', '?') if step.function else step.name})"
        return words
