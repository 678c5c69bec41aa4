"""How a backend is declared."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple, Union

from partdiff.errors import PartdiffError, did_you_mean
from partdiff.snapshot import Aspect, Node, Remedy, RuleVerdict, SetOption, Settings

_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@dataclass(frozen=True)
class BackendOption:
    """What `--option NAME=VALUE` sets."""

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
    turns: str = ""
    """For a flag, what it turns on and off, in the backend's own words."""
    admits_dtype: Optional[str] = None
    """For a flag, the dtype that the backend refuses without it."""
    lenient: Union[str, bool, None] = None
    """The value with which the backend takes most, if that is not the default."""
    decides: bool = True
    """False if it describes the user's target, so that another value is no fix."""
    prunes: bool = False
    """For a flag, that it returns regions without heavy compute to the host."""
    lenient_for: str = ""
    """The operator that this concerns; empty for any that a check refuses."""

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

    def set_to(self, value: Union[str, int, bool]) -> SetOption:
        return SetOption(self.name, str(value).lower() if isinstance(value, bool) else str(value))

    def phrase(self, value: str) -> str:
        """What a user is told to do for this value."""
        if self.turns:
            return f"turn {self.turns} {'on' if self.parse(value) else 'off'}"
        return self.action.format(value) or f"use {self.name}={value}"

    def concerns(self, node: Node) -> bool:
        """Whether another value could change what becomes of this operator."""
        if self.lenient_for:
            return node.op == self.lenient_for
        if self.lenient is None:
            return bool(node.attempts)
        return any(verdict.outcome in ("refused", "accepted") for verdict in node.attempts)

    def decided(self, verdict: RuleVerdict) -> bool:
        """Whether this option had a say in the verdict."""
        if verdict.aspect is Aspect.DTYPE and verdict.observed == self.admits_dtype:
            return True
        return bool(self.tested_as) and self.tested_as in verdict.condition

    def _bad(self, text: str, advice: str) -> PartdiffError:
        return PartdiffError(f"option '{self.name}' cannot be '{text}'. {advice}")


@dataclass(frozen=True)
class Backend:
    """A pipeline that `--backend NAME` runs."""

    name: str
    summary: str
    options: Tuple[BackendOption, ...] = ()
    call: str = ""
    """The line of Python by which a user runs this pipeline, without its options."""
    needs_options: bool = False
    """Whether it cannot run with its defaults. `--backend all` then leaves it out."""
    passes_options_on: bool = False
    """Whether options that are not listed here go to the compiler."""

    def resolve(self, given: Mapping[str, Any]) -> Dict[str, Any]:
        """Every option's value, typed, with defaults filled in."""
        known = {option.name: option for option in self.options}
        others = {name: value for name, value in given.items() if name not in known}
        if others and not self.passes_options_on:
            name = next(iter(others))
            raise PartdiffError(
                f"backend '{self.name}' has no option '{name}'. {did_you_mean(name, known)}"
            )
        listed = {
            name: option.parse(given[name]) if name in given else option.default
            for name, option in known.items()
        }
        return {**listed, **others}

    def changed(self, options: Mapping[str, Any]) -> Dict[str, Any]:
        """Those of these resolved options that differ from their defaults."""
        defaults = self.resolve({})
        return {name: options[name] for name in defaults if options[name] != defaults[name]}

    def alternatives(self, settings: Settings, blamed: Sequence[Node]) -> List[Remedy]:
        """Each option's most lenient value, where that could matter to these operators."""
        found: List[Remedy] = []
        for option in self.options:
            value = option.default if option.lenient is None else option.lenient
            concerned = any(map(option.concerns, blamed))
            if concerned and option.decides and settings.options.get(option.name) != value:
                found.append(option.set_to(value))
        return found

    def flips(self, verdict: RuleVerdict, settings: Settings) -> List[Remedy]:
        """Remedies that turn over each flag which had a say in the verdict."""
        return [
            option.set_to(not settings.options[option.name])
            for option in self.options
            if option.decided(verdict)
        ]
