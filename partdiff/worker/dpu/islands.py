"""Grows islands of supported layers and picks the one that PyXIR keeps.

PyXIR's bookkeeping is followed with its slips, since they decide sizes, ties and crashes.
"""

from __future__ import annotations

import itertools
from typing import Container, Dict, List, Sequence, Set, Tuple

from partdiff.worker.dpu.layers import XLayer


def choose_island(order: Sequence[XLayer], supported: Container[XLayer]) -> Tuple[Set[XLayer], int]:
    """The layers that are kept, and how many islands there were."""
    islands = _Islands()
    left: Dict[XLayer, Set[str]] = {}  # the islands that the data has passed through and left
    for layer in order:
        left[layer] = set().union(*(left[producer] for producer in layer.inputs))
        if layer in supported:
            islands.admit(layer, left[layer])
        elif layer in islands.offers:
            # This forgets the earlier ones, so a branch that is cut twice can rejoin its source.
            left[layer] = set(islands.decline(layer))
    rolls = islands.rolls
    largest = max(sorted(rolls), key=lambda name: len(rolls[name]), default="")
    kept = {layer for layer, names in islands.offers.items() if names[0] == largest}
    return kept, len(rolls)


class _Islands:
    def __init__(self) -> None:
        self.rolls: Dict[str, List[XLayer]] = {}
        """Whose length is an island's size. It may list a layer twice, or one that went away."""
        self.offers: Dict[XLayer, List[str]] = {}
        self._names = map(str, itertools.count())  # ties go by text, so "10" beats "2"

    def admit(self, layer: XLayer, left: Set[str]) -> None:
        offered = self.offers.get(layer, [])
        if not offered or left.intersection(offered):
            self._found([layer])
        elif len(offered) > 1:
            self._found([member for name in offered for member in self.rolls.pop(name)])
        home = self.offers[layer][0]
        for reader in layer.consumers:
            earlier = self.offers.get(reader, [])
            self.offers[reader] = [home] if home in earlier else [*earlier, home]
            if reader not in self.rolls[home]:
                self.rolls[home].append(reader)

    def decline(self, layer: XLayer) -> List[str]:
        offered = self.offers.pop(layer)
        for name in offered:
            self.rolls[name].remove(layer)
        return offered

    def _found(self, members: List[XLayer]) -> None:
        name = next(self._names)
        self.rolls[name] = members
        self.offers.update((member, [name]) for member in members)
