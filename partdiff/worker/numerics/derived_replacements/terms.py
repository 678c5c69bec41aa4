"""Expressions of a replacement's new side. A transpose is put off until something needs it."""

from __future__ import annotations

from typing import Any, List, NamedTuple, Optional, Sequence

from partdiff.catalog.engine import OperatorStyle
from partdiff.rewrites.replacement.axes import inverse, permuted
from partdiff.rewrites.replacement.writing import NotWritableError, call, written


class Term(NamedTuple):
    """Stands for `text`, of this shape, transposed by `axes` if there are any."""

    text: str
    shape: List[Any]
    axes: Sequence[int] = ()
    reshapes: Optional[Term] = None
    """The operand, if `text` is a reshape."""

    @property
    def order(self) -> List[int]:
        return list(self.axes or range(len(self.shape)))

    @property
    def seen(self) -> List[Any]:
        """The shape of what it stands for."""
        return permuted(self.shape, self.order)

    def transposed(self, axes: Sequence[int]) -> Term:
        return self._replace(axes=permuted(self.order, axes)) if axes else self


class TermWriter:
    """Writes the transposes and reshapes between terms, and leaves out those that cancel."""

    def __init__(self, style: OperatorStyle) -> None:
        self.style = style
        self.moved = False
        """Whether a transpose or a reshape was added."""
        self._parts: List[str] = []

    def named(self, term: Term) -> Term:
        self._parts.append(f"u{len(self._parts) + 1} = {term.text}")
        return Term(f"u{len(self._parts)}", term.shape, term.axes)

    def whole(self, result: Term) -> str:
        return "; ".join([*self._parts, result.text])

    def carried(self, term: Term, axes: Sequence[int], shape: List[Any], rightwards: bool) -> Term:
        """The other side's tensor. The left one, transposed and reshaped, is the right one."""
        if rightwards:
            return self.reshaped(term.transposed(axes), shape)
        turned = permuted(shape, axes) if axes else shape
        return self.reshaped(term, turned).transposed(inverse(axes))

    def reshaped(self, term: Term, shape: List[Any]) -> Term:
        if term.seen == shape:
            return term
        source = (term.reshapes or term._replace(axes=())) if _keeps_order(term) else term
        if source.seen == shape:
            return source
        if shape.count(None) > 1:
            raise NotWritableError
        self.moved = True
        operand = source if _keeps_order(source) else self.settled(source)
        sizes = written([-1 if size is None else size for size in shape])
        keyword = "" if "reshape" in self.style.take_numbers else "newshape="
        return Term(f"reshape({operand.text}, {keyword}{sizes})", shape, (), source)

    def settled(self, term: Term, axes: Sequence[int] = ()) -> Term:
        """The same tensor, with these axes still to be applied, or none."""
        moving = term.transposed(inverse(axes))
        if _keeps_order(moving):
            moving = self.reshaped(term._replace(axes=()), moving.seen)
        if moving.order == sorted(moving.order):
            return moving._replace(axes=axes)
        self.moved = True
        return Term(
            call(self.style.transpose, [moving.text], {"axes": moving.order}), moving.seen, axes
        )


def _keeps_order(term: Term) -> bool:
    """Whether its transpose moves only axes of size 1, and so is a reshape."""
    long = [axis for axis in term.order if term.shape[axis] != 1]
    return long == sorted(long)
