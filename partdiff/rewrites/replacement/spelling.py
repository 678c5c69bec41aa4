"""A family of equal spellings, from which replacements are made."""

from __future__ import annotations

from typing import List, NamedTuple, Sequence

from partdiff.rewrites.replacement.syntax import Replacement


class Spelling(NamedTuple):
    """Ways to write one function. Each may end in `if CONDITION`."""

    name: str
    forms: Sequence[str] = ()
    """These replace each other. The first is the usual one."""
    olds: Sequence[str] = ()
    """These are replaced, and replace nothing."""
    news: Sequence[str] = ()
    """These replace, and are not looked for."""
    when: str = ""
    summary: str = ""
    step: str = ""
    """The rewrite that is tried for it, if one has a name of its own."""

    def lines(self, old: str) -> List[Replacement]:
        made = []
        for new in (*self.forms, *self.news):
            parts = [each.partition(" if ") for each in (old, new)]
            guards = [*(part[2] for part in parts), self.when]
            when = " and ".join(dict.fromkeys(filter(None, guards)))
            if new != old:
                made.append(Replacement(parts[0][0], parts[1][0], when))
        return made
