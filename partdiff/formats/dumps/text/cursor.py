"""A position in the text. The parser asks for tokens, since names may hold any character."""

from __future__ import annotations

import re
from collections.abc import Iterator

from partdiff.formats.dumps.size_caps import MOST_GAPS, MOST_NESTING, DumpError, LimitError

_SPACE = re.compile(r"(?:\s+|//[^\n]*)*+")
_BRACKET = re.compile(r"[()\[\]{}]")


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.gaps: list[DumpError] = []
        """The places at which something is missing, or could not be read."""
        self._depth = 0
        self.move(0)

    def move(self, position: int) -> None:
        space = _SPACE.match(self.text, position)
        self.position = space.end() if space else position

    def sees(self, literal: str) -> bool:
        return self.text.startswith(literal, self.position)

    def accept(self, literal: str) -> bool:
        if not self.text.startswith(literal, self.position):
            return False
        self.move(self.position + len(literal))
        return True

    def expect(self, literal: str) -> None:
        if not self.accept(literal):
            raise self.unexpected(f"'{literal}'")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.position)
        if found:
            self.move(found.end())
        return found

    def require(self, pattern: re.Pattern[str], wanted: str) -> re.Match[str]:
        found = self.match(pattern)
        if found is None:
            raise self.unexpected(wanted)
        return found

    def items(self, closer: str) -> Iterator[None]:
        """Yields before each item of a list with commas, and consumes its end."""
        while not self.accept(closer):
            yield
            if not self.accept(",") and not self.sees(closer):
                raise self.unexpected(f"',' or '{closer}'")

    def skip_brackets(self) -> None:
        """Passes over the bracket that opens here, and all that it holds."""
        depth = 0
        for bracket in _BRACKET.finditer(self.text, self.position):
            depth += 1 if bracket[0] in "([{" else -1
            if depth <= 0:
                self.move(bracket.end())
                return
        raise self.error("a bracket is never closed")

    def __enter__(self) -> None:
        """Enters one level of nesting."""
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise LimitError(f"it is nested deeper than the limit of {MOST_NESTING} levels")

    def __exit__(self, *error: object) -> None:
        self._depth -= 1

    def note_gap(self, error: DumpError) -> None:
        if isinstance(error, LimitError):
            raise error
        self.gaps.append(error)
        if len(self.gaps) > MOST_GAPS:
            raise LimitError(f"it is damaged in over the limit of {MOST_GAPS} places")

    def unexpected(self, wanted: str) -> DumpError:
        found = self.text[self.position : self.position + 30].partition("\n")[0]
        if not found:
            return self.error(f"the text is cut short where {wanted} should follow")
        return self.error(f"expected {wanted} but found {found!r}")

    def error(self, cause: str) -> DumpError:
        line = self.text.count("\n", 0, self.position) + 1
        return DumpError(f"at line {line}, {cause}")
