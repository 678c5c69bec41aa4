"""How a backend is declared. Declarations import no TVM, so the parent can read them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Mapping, Tuple, Union

from partdiff.errors import PartdiffError, did_you_mean

if TYPE_CHECKING:
    from partdiff.worker.journal import Journal

_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@dataclass(frozen=True)
class Option:
    name: str
    default: Union[str, int, bool]
    help: str
    choices: Tuple[str, ...] = ()
    pattern: str = ""
    """A regular expression that a text value must match."""
    tested_as: str = ""
    """For a flag, its name in the backend's checks. A refusal that tests it proposes a flip."""
    action: str = ""
    """What a user does to get the value `{}`, if that is not to pass an option."""

    def parse(self, value: Any) -> Union[str, int, bool]:
        text = ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
        if isinstance(self.default, bool):
            if text.lower() not in _TRUTH:
                raise self._bad(text, "Give true or false.")
            return _TRUTH[text.lower()]
        if isinstance(self.default, int):
            if not re.fullmatch(r"[0-9]{1,9}", text):
                raise self._bad(text, "Give a whole number.")
            return int(text)
        if self.choices and text not in self.choices:
            raise self._bad(text, did_you_mean(text, self.choices))
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise self._bad(text, f"Give a value such as '{self.default}'.")
        return text

    def _bad(self, text: str, advice: str) -> PartdiffError:
        return PartdiffError(f"option '{self.name}' cannot be '{text}'. {advice}")


@dataclass
class Run:
    """What a backend's `partition` is given."""

    module: Any
    params: Any
    options: Dict[str, Any]
    journal: Journal
    observer: Any
    """The engine's observer of checks, to which a backend may add verdicts of its own."""
    rules: Dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Backend:
    name: str
    summary: str
    partition: Callable[[Run], Any]
    options: Tuple[Option, ...] = ()
    call: str = ""
    """The line of Python by which a user runs this pipeline, for printed fixes."""

    def resolve(self, given: Mapping[str, Any]) -> Dict[str, Any]:
        """Every option's value, typed, with defaults filled in."""
        known = {option.name: option for option in self.options}
        for name in given:
            if name not in known:
                raise PartdiffError(
                    f"backend '{self.name}' has no option '{name}'. {did_you_mean(name, known)}"
                )
        return {
            name: option.parse(given[name]) if name in given else option.default
            for name, option in known.items()
        }

    def flips(self, condition: str, options: Mapping[str, Any]) -> List[str]:
        """Remedies that turn over each flag which the condition tests."""
        return [
            f"option:{option.name}={str(not options[option.name]).lower()}"
            for option in self.options
            if option.tested_as and option.tested_as in condition
        ]
