"""Errors that are the user's to fix, as opposed to bugs in partdiff."""

from __future__ import annotations

import difflib
from typing import Iterable


class PartdiffError(Exception):
    """Bad usage or bad input. The message names the file, the cause and the next step."""


def did_you_mean(word: str, known: Iterable[str], *, most: int = 20) -> str:
    """A sentence that offers the nearest known word, or else lists the known ones."""
    choices = sorted(set(known))
    folded = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), list(folded), n=1)
    if nearest:
        return f"Did you mean '{folded[nearest[0]]}'?"
    if not choices:
        return "There are none to choose from."
    rest = f" and {len(choices) - most} more" if len(choices) > most else ""
    return f"Choose from: {', '.join(choices[:most])}{rest}."
