"""The reference text of finding codes, for `partdiff explain` and docs/reference/findings.md."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence

from rich.console import Console

from partdiff.analysis.diagnosis import Cause
from partdiff.report.console import paragraph, table

_CODE = re.compile(r"--[a-z-]+|\b\w+(?:\.\w+)+\([^)]*\)|\b(?:nn\.)?\w*_[\w*]+|\bnn\.\w+")


def draw(console: Console, causes: Sequence[Cause]) -> None:
    if len(causes) > 1:
        table(console, ["code", "meaning"], [[c.code, c.summary] for c in causes], numbers=2)
        return
    paragraph(console, (f"{causes[0].code}: ", "bold"), causes[0].summary)
    for words in causes[0].paragraphs[1:]:
        console.print()
        paragraph(console, words)


def render_markdown(causes: Sequence[Cause]) -> str:
    blocks = ["# Finding codes", "<!-- Written by `make docs` from partdiff/analysis/causes. -->"]
    for cause in causes:
        blocks.append(f"## {cause.code}")
        for words in cause.paragraphs:
            marked = _CODE.sub(lambda found: f"`{found[0]}`", words)
            blocks.append(textwrap.fill(marked, 100, break_on_hyphens=False))
    return "\n\n".join(blocks) + "\n"
