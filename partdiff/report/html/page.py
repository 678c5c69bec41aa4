"""Fills the templates, and inlines the script and the styles."""

from __future__ import annotations

import base64
import functools
import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup, escape

from partdiff.analysis.results import DiffReport, Report
from partdiff.analysis.wording import english
from partdiff.report import escaping
from partdiff.report.html.data import graph_data
from partdiff.report.view import entries, plan, suite, summary, verification
from partdiff.report.view.passes import timeline
from partdiff.snapshot.verification import Verification
from partdiff.version import __version__

_WORD = re.compile(r".{1,14}?(?:(?<=[_/ -])|(?=\.\D)|(?<=[a-z])(?=[A-Z])|$)|.{14}")


def render(report: Report) -> str:
    return _fill("report.html", report=report)


def render_suite(
    title: str,
    entries: Sequence[suite.CheckView],
    notes: Sequence[str] = (),
    exit_code: int | None = None,
) -> str:
    """An overview, the worst first, and then the whole report of each check that has one."""
    checks = suite.worst_first(entries)
    now = datetime.now(UTC)
    return _fill(
        "suite.html", title=title, checks=checks, notes=notes, exit_code=exit_code, written=now
    )


def render_verification(result: Verification) -> str:
    return _fill("verification.html", result=result, view=verification)


def _fill(template: str, **values: Any) -> str:
    page = _templates().get_template(template).render(values)
    return escaping.without_commands(page, escaping.XML)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_visible,
    )
    templates.filters.update(lines=_lines, prose=_prose, breakable=_breakable)
    templates.tests["diff"] = lambda report: isinstance(report, DiffReport)
    script = f'"use strict";\n(() => {{\n{_joined("scripts", ".js")}}})();\n'
    styles = _joined("styles", ".css")
    templates.globals.update(
        summary=summary,
        suite=suite,
        entries_of=entries.entries,
        plans_of=plan.plans,
        no_plan=plan.no_plan,
        english=english,
        timeline=timeline,
        graph_data=graph_data,
        version=__version__,
        script=Markup(script),
        styles=Markup(styles),
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(styles)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )
    return templates


def _visible(value: Any) -> Any:
    """Whatever a template prints has its control characters spelt out."""
    return escaping.visible(value) if type(value) is str else value


def _lines(text: str) -> Markup:
    return escape(escaping.visible(text.replace("\r\n", "\n"), keep="\n\t"))


def _prose(text: str) -> Markup:
    parts = map(_lines, escaping.CODE_SPAN.split(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def _breakable(name: str) -> Markup:
    """A name that may wrap between its words, and inside one only if that is very long."""
    return Markup("<wbr>").join(_WORD.findall(escaping.visible(name)))


def _joined(folder: str, suffix: str) -> str:
    files = sorted((resources.files(__package__) / folder).iterdir(), key=lambda file: file.name)
    return "\n".join(file.read_text("utf-8") for file in files if file.name.endswith(suffix))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
