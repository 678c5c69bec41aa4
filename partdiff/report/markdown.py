"""The report as GitHub-flavoured Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from partdiff.analysis.results import Report
from partdiff.report.escaping import CODE_SPAN, printable, visible
from partdiff.report.view import summary
from partdiff.report.view.entries import Entry, entries, name_list
from partdiff.report.view.plan import Plan, no_plan, plans

_SPECIAL = re.compile(r"[\\`*\[\]|~#$!{}]|(?<![0-9A-Za-z])_|_(?![0-9A-Za-z])|^[-+=:]|^\d+(?=[.)])")
MOST_BYTES = 65_536
"""A comment on a pull request holds this many characters."""
_MOST_CODE = MOST_BYTES // 5
"""With more, the fix as a whole would be left out for its size."""
_LONG_CODE = "Its Python is too long to show here. `partdiff fix --script` writes it."
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# GitHub finds mentions, issues, commits, emoji and addresses in the rendered text, so no escape
# stops it. It leaves only code alone. This matches each whole word that holds one.
_LINKED = re.compile(
    r"(?<!\S)(\S*?(?:@|#\d|\bGH-\d|://|\bwww\.|(?<!:):[\w+-]+:|\b(?=\d*[a-f])[0-9a-f]{7,40}\b)\S*)",
    re.IGNORECASE,
)


def escape(content: str) -> str:
    """Text that no Markdown reader takes for markup, a link or a mention."""
    first, *rest = _LINKED.split(visible(content))
    # The comma keeps what follows a code span from being treated as the start of a line.
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return _plain(first) + "".join(code(word) + _plain(f",{after}")[1:] for word, after in pairs)


def _plain(content: str) -> str:
    escaped = _SPECIAL.sub(lambda m: m[0] + "\\" if m[0].isdigit() else "\\" + m[0], content)
    escaped = re.sub("[&<>]", lambda m: _ENTITIES[m[0]], escaped)
    return re.sub(r"^\s", lambda m: f"&#{ord(m[0])};", escaped)  # four would start a code block


def code(content: str) -> str:
    """A code span, whatever backticks or spaces the content has."""
    fence = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", content))])
    space = " " if "`" in content or content != content.strip() else ""
    return f"{fence}{space}{printable(content)}{space}{fence}"


def prose(content: str) -> str:
    """As `escape`, but what a message marks as code stays code."""
    first, *rest = CODE_SPAN.split(content)
    told = escape(first)
    for marked, after in zip(rest[::2], rest[1::2], strict=True):
        told = _joined(_joined(told, code(marked)), _mid_line(after))
    return told


def _mid_line(content: str) -> str:
    """As `escape`, for text that does not start its line."""
    return escape(f", {content}")[2:]


def _joined(first: str, second: str) -> str:
    """Two code spans that touch would be read as one longer fence."""
    touching = first.endswith("`") and second.startswith("`")
    return f"{first} {second}" if touching else first + second


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [list(map(_cell, header)), ["---", *["---:"] * (len(header) - 1)]]
    lines += [list(map(_cell, row)) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(content: str) -> str:
    """A bar ends a cell even inside a code span."""
    return re.sub(r"(?<!\\)\|", r"\\|", escape(content))


def code_block(source: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return f"{fence}{language}\n{printable(source, keep=chr(10))}\n{fence}"


def within(limit: int, parts: list[str], rest: str, separator: str = "\n\n") -> str:
    """As many whole parts as fit, so that no cut falls inside a fence or an escape."""
    notice = f"\n\nLeft out for size: {rest}. The JSON report has everything."
    room = limit - len(notice)
    for number, part in enumerate(parts):
        room -= len(part.encode()) + len(separator)
        if room < 0:
            return separator.join(parts[:number]) + notice
    return separator.join(parts)


def entry_block(entry: Entry) -> str:
    tag = f" `{entry.tag}`" if entry.tag else ""
    lines = [f"- **{entry.title}**{tag} {prose(entry.context)}. {prose(entry.text)}"]
    lines += [f"  - {_remark(entry, *each)}" for each in entry.remarks]
    if len(entry.code) > _MOST_CODE and not entry.alternative:
        lines.append(f"  - {_LONG_CODE}")
    elif entry.code and not entry.alternative:
        lines += ["", code_block(entry.code, "python")]
    return "\n".join(lines)


def _remark(entry: Entry, label: str, content: str) -> str:
    if label == "at":
        return f"{label}: {name_list(list(map(code, entry.names)))}"
    return f"{label}: {code(content) if label in entry.commands else prose(content)}"


def plan_block(plan: Plan) -> str:
    lines = [f"**{escape(plan.title)}:** {escape(plan.headline)}", ""]
    for number, step in enumerate(plan.steps, 1):
        flags = f", with {code(' '.join(step.flags))}" if step.flags else ""
        lines.append(f"{number}. {escape(step.summary)}: **{escape(step.gives)}**{flags}")
    entry = plan.entry
    lines += ["", f"- **{entry.title}** `{entry.tag}` {prose(entry.text)}"]
    lines += [f"- {_remark(entry, *r)}" for r in entry.remarks if not r[0].startswith("flags")]
    if len(entry.code) > _MOST_CODE:
        lines.append(f"- {_LONG_CODE}")
    elif entry.code:  # folded, so that the causes are not pushed off the screen
        python = code_block(entry.code, "python")
        lines += ["", "<details><summary>Python</summary>", "", python, "", "</details>"]
    return "\n".join(lines)


def render(report: Report) -> str:
    heading, sentence = summary.verdict(report)
    header = [summary.backend(report), *(side.label for side in report.sides)]
    blocks = [
        f"## {heading}",
        escape(sentence),
        within(
            MOST_BYTES // 4, [*map(plan_block, plans(report)), no_plan(report)], "the plan"
        ).strip(),
        table(header, [[title, *cells] for title, cells in summary.figure_rows(report)]),
        *map(escape, summary.captions(report)),
    ]
    told = entries(report)
    fixes_title = "Other fixes" if plans(report) else "Fixes"
    for title, fixes in (("Findings", False), (fixes_title, True)):
        if items := [entry_block(each) for each in told if each.is_fix == fixes]:
            blocks += [f"### {title}", within(MOST_BYTES // 3, items, "the rest of these")]
    blocks += [f"Note: {prose(note)}" for note in report.notes]
    return within(MOST_BYTES, list(filter(None, blocks)), "the rest") + "\n"
