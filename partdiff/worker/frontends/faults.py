"""Gathers what TVM's TensorFlow and TFLite importers get wrong in one model, kind by kind."""

from __future__ import annotations

from typing import Callable, Dict, Literal, NamedTuple, Set

from partdiff.errors import PartdiffError
from partdiff.snapshot import ImporterFault
from partdiff.worker.frontends.names import listed
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal

TURNS = 256
"""A longer loop is not unrolled."""
UNCHECKED = "partdiff has not checked that TVM's import of {} computes the same."


class Fault(NamedTuple):
    effect: Literal["refuses", "misreads"]
    stock: str
    workaround: str


def refuses(stock: str, workaround: str) -> Fault:
    return Fault("refuses", stock, workaround)


def misreads(stock: str, workaround: str) -> Fault:
    return Fault("misreads", stock, workaround)


def lacks(op: str, spelling: str) -> Fault:
    return refuses(f"has no converter for {op}", f"write it as {spelling}")


ROUNDING = misreads("rounds a half away from zero, not to the even number", "round ties apart")
OVERFLOW = misreads("gives infinity above 88", "take the exponential of -|x|")


class Faults:
    def __init__(self) -> None:
        self.applied: Set[str] = set()
        """Changes that no fault made necessary."""
        self._faults: Dict[Fault, Dict[str, str]] = {}
        self._warnings: Dict[str, Dict[str, str]] = {}

    def add(self, fault: Fault, name: str, op: str) -> None:
        self._faults.setdefault(fault, {})[name] = op

    def warn(self, sentence: str, name: str, op: str) -> None:
        """For what has no workaround. The nodes go in the place of `{}`."""
        self._warnings.setdefault(sentence, {})[name] = op

    def tell(self, journal: Journal, own_name: Callable[[str], str] = str) -> None:
        for change in sorted(self.applied):
            journal.applied(change)
        for fault, nodes in self._faults.items():
            names = list(dict.fromkeys(map(own_name, nodes)))
            told = ImporterFault(names, _operators(nodes), *fault)
            if not told.is_kept:
                journal.applied(f"{told.operator}: {fault.workaround}")
            journal.importer_fault(told)
        for sentence, nodes in self._warnings.items():
            journal.caveat(sentence.format(f"{_operators(nodes)} ({listed(map(own_name, nodes))})"))


def _operators(nodes: Dict[str, str]) -> str:
    return ", ".join(sorted(set(nodes.values())))


def countable(dtype: str) -> str:
    """A stand-in's result counts as bytes if TVM has no dtype for it, as for text."""
    return dtype if dtype.startswith(("float", "int", "uint", "bool")) else "uint8"


class NodeImportError(PartdiffError):
    """The importer has a converter for a node, and fails on it. The file may be at fault."""

    def __init__(self, trouble: str, advice: str) -> None:
        super().__init__(f"{trouble} {advice}")
        self.trouble, self.advice = trouble, advice


def failed_at(path: str, name: str, op: str, error: Exception) -> NodeImportError:
    return NodeImportError(
        f"{path}: TVM cannot import the {op} at '{name}': {describe(error)[0].rstrip('.')}.",
        "Pass --stand-in to go on past it, or cut it off with --output-node or --shape.",
    )
