"""The step `replace`, which both engines declare alike."""

from __future__ import annotations

from typing import Callable, List, Sequence, Tuple

from partdiff.catalog import spellings
from partdiff.rewrites.replacement import syntax, words
from partdiff.rewrites.rewrite import Obstacle, Rewrite
from partdiff.snapshot import Step

NAME = "replace"


def replacing(
    engine: str,
    needs: Callable[[str], Tuple[Rewrite, ...]] = lambda _: (),
    named: Sequence[Tuple[str, str]] = (),
) -> Rewrite:
    """`named` are the lines that are tried as rewrites of their own."""

    def applies(obstacle: Obstacle) -> List[str]:
        lines = spellings.lines_against(engine, obstacle)
        return [str(line) for line in lines if line[:2] not in named]

    def describe(argument: str) -> str:
        line = syntax.parse(argument)
        spelling = spellings.listed(engine).get(line)
        if spelling is None:
            return words.summary(line)
        return spelling.summary or words.summary(line, spelling.name)

    return Rewrite(
        None,
        "put one spelling in place of another",
        applies,
        argument="(?s).*",
        example="'OLD -> NEW'",
        needs=needs,
        step_name=NAME,
        replacement=syntax.parse,
        describe=describe,
    )


def order(step: Step) -> Tuple[int, int, str]:
    """Longer spellings go first, before another step changes a part of them."""
    if step.name != NAME:
        return 0, 0, step.argument
    old, new, _ = syntax.parse(step.argument)
    old_size, new_size = (len([*syntax.calls(each)]) for each in (old, new))
    return -old_size, -new_size, step.argument
