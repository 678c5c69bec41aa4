"""Lists what a program may rely on.

Run from the root of a release, it prints that release's fixture: its functions, flags, steps, codes
and JSON keys, and those fields of its results that its user docs show.
"""

import dataclasses
import inspect
import json
import re
import typing
from importlib import resources
from pathlib import Path

import click

import partdiff
from partdiff import cli


def arguments(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_KEYWORD:
            (keywords,) = typing.get_args(typing.get_type_hints(function)[each.name])
            yield from (f"{name}({key}=)" for key in keywords.__annotations__)
        elif each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name}=)"
        else:
            yield f"{name}({position}: {each.name})"


def members(path, kind, seen):
    """By the way to them from a public name, since the names of inner classes are private."""
    for inner in typing.get_args(kind):
        yield from members(path, inner, seen)
    if not dataclasses.is_dataclass(kind) or kind in seen:
        return
    yield from (f"{path}.{name}" for name in dir(kind) if isinstance(getattr(kind, name), property))
    for name, hint in typing.get_type_hints(kind).items():
        yield f"{path}.{name}"
        yield from members(f"{path}.{name}", hint, {*seen, kind, *PUBLIC_CLASSES})


def flags(name, command):
    yield name
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


def json_keys(path, schema):
    if isinstance(schema, dict):
        yield from (f"json {path}.{key}" for key in schema.get("properties", ()))
        for key, inner in schema.items():
            yield from json_keys(path if key in ("$defs", "properties") else f"{path}/{key}", inner)
    elif isinstance(schema, list):
        for inner in schema:
            yield from json_keys(path, inner)


PUBLIC = {name: getattr(partdiff, name) for name in partdiff.__all__}
PUBLIC_CLASSES = [thing for thing in PUBLIC.values() if inspect.isclass(thing)]


def surface():
    for name, thing in PUBLIC.items():
        yield name
        yield from arguments(name, thing) if inspect.isfunction(thing) else members(name, thing, ())
    yield from flags("partdiff", cli.partdiff)
    for engine in ("relay", "relax"):
        for backend in partdiff.backends(engine):
            yield f"{engine} backend {backend.name}"
            yield from (f"{engine} {backend.name} option {each.name}" for each in backend.options)
        listed = printed("backends", "--engine", engine).partition("--before")[2]
        yield from (
            f"{engine} step {step}" for step in re.findall(r"(?m)^([a-z]+-[a-z-]+)", listed)
        )
    codes = re.findall(r"(?m)^## `?([a-z-]+)", printed("explain", "--format", "markdown"))
    yield from (f"code {code}" for code in codes)
    schema = resources.files("partdiff") / "report" / "schema.json"
    yield from json_keys("", json.loads(schema.read_text()))


def printed(*words):
    from click.testing import CliRunner

    return CliRunner().invoke(cli.partdiff, words, catch_exceptions=False).output


def documented(entries, root):
    """Without the fields that neither the API's page nor a page that names their class shows."""
    pages = {
        page.name if page.name == "api.md" else str(page): page.read_text()
        for page in (root / "README.md", *root.glob("docs/**/*.md"))
        if page.stem not in ("contributing", "architecture", "glossary")
    }
    for entry in entries:
        owner, *fields = entry.split(".")
        if inspect.isclass(PUBLIC.get(owner)):
            naming = [text for text in pages.values() if f"`{owner}`" in text]
            shown = re.findall(r"[`.](\w+)", " ".join([pages["api.md"], *naming]))
            if not set(fields) <= set(shown):
                continue
        yield entry


if __name__ == "__main__":
    print(*sorted(documented(set(surface()), Path.cwd())), sep="\n")
