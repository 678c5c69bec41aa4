"""Types, and the comments in which the printer gives types and spans."""

from __future__ import annotations

import re

from partdiff.formats.dumps.size_caps import DumpError, is_possible
from partdiff.formats.dumps.text.cursor import Cursor
from partdiff.formats.dumps.text.syntax import UNKNOWN, Expr, Type
from partdiff.snapshot import Tensor

_DTYPE = r"(?:bool|(?:u?int|b?float|e\dm\d_float)\d{1,3}(?:x\d{1,4})?)\b"
_TENSOR = re.compile(rf"Tensor\s*\[\s*\(([^()]*)\)\s*,\s*({_DTYPE}|[\w\[\]]{{1,40}}?)\s*\]")
_SCALAR = re.compile(_DTYPE)
_SIZE = re.compile(r"\s*(-?[0-9]{1,30})(?:i\d\d)?\s*")
_NAME = re.compile(r"[\w.]+|\?")

_OPEN = re.compile(r"/(?:\*|(?=\s))")
_CLOSE = re.compile(r"\*/")
_CLOSE_WITHOUT_STAR = re.compile(r"\*/|(?<=\s)/(?![^\s,;)}])")
_LOST_STAR = re.compile(r"/\s+(?:ty|span)=|\]\)?\s/[,;)]")
_SPAN = re.compile(r"(?:^|\s)span=")
_POSITION = re.compile(r":-?\d{1,10}:-?\d{1,10}$")


def parse_type(cursor: Cursor) -> Type:
    """Functions, references and algebraic types are all UNKNOWN."""
    if found := cursor.match(_TENSOR):
        sizes = (_SIZE.fullmatch(size) for size in found[1].split(",") if size.strip())
        shape = tuple(int(size[1]) if size and size[1] != "-1" else None for size in sizes)
        if not is_possible(shape):
            raise cursor.error("a tensor has an impossible shape")
        return Tensor(shape, found[2]) if _SCALAR.fullmatch(found[2]) else UNKNOWN
    if found := cursor.match(_SCALAR):
        return Tensor((), found[0])
    with cursor:
        if cursor.accept("("):
            return tuple([parse_type(cursor) for _ in cursor.items(")")])
        name = cursor.require(_NAME, "a type")[0]
        if name == "Tensor":
            raise cursor.unexpected("a shape and a dtype")
        while cursor.sees("[") or cursor.sees("("):
            cursor.skip_brackets()
        if name == "fn" and cursor.accept("->"):
            parse_type(cursor)
        return UNKNOWN


class Comments:
    """Markdown takes pairs of asterisks for emphasis, which leaves `/ ty=float32 /`."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        text = cursor.text
        damaged = text.count("/*") != text.count("*/") or _LOST_STAR.search(text)
        self._close = _CLOSE_WITHOUT_STAR if damaged else _CLOSE
        self._types: dict[str, Type] = {}

    def annotate(self, expr: Expr) -> None:
        """Gives `expr` the type and span in the comments at the cursor."""
        cursor = self._cursor
        while opened := _OPEN.match(cursor.text, cursor.position):
            close = self._close if opened[0] == "/*" else _CLOSE_WITHOUT_STAR
            closed = close.search(cursor.text, opened.end())
            if closed is None:
                raise cursor.error("the text is cut short inside a comment")
            comment = cursor.text[opened.end() : closed.start()].strip()
            before, *span = _SPAN.split(comment, maxsplit=1)
            if before.startswith("ty=") and (kind := self._type(before[3:])) != UNKNOWN:
                expr.type = kind
            if span:
                expr.span = _POSITION.sub("", span[0])
            elif not before.startswith("ty="):
                expr.span = before  # as TVM 0.8 prints it
            cursor.move(closed.end())

    def _type(self, text: str) -> Type:
        if text not in self._types:
            inner = Cursor(text)
            try:
                self._types[text] = parse_type(inner)
            except DumpError as error:
                raise self._cursor.error(f"the type {text[:60]!r} is damaged") from error
            if inner.position < len(text):  # or the comment would swallow the next operator
                raise self._cursor.error("a comment is not closed after its type")
        return self._types[text]
