"""Mutated dumps give a sound Snapshot or a PartdiffError. PARTDIFF_FUZZ sets the rounds."""

import json
import os
import random
import re

import pytest
from formats.dumps.dump_support import ONNX_DUMP, TF_DUMP, as_forum_post, read, without_types
from support import FIXTURES

from partdiff.analysis.align import align
from partdiff.errors import PartdiffError
from partdiff.export import to_dot

ROUNDS = int(os.environ.get("PARTDIFF_FUZZ", "400"))
TEXTS = [path.read_text() for path in (TF_DUMP, ONNX_DUMP, FIXTURES / "dumps" / "mixed.relay.txt")]
TEXTS += [*map(as_forum_post, TEXTS), *map(without_types, TEXTS)]
GRAPH = (FIXTURES / "dumps" / "mixed.graph.json").read_text()

WORDS = [
    "0",
    "-1",
    "9" * 25,
    "1e999f",
    "nanf",
    "None",
    "?",
    '""',
    "[]",
    "()",
    "%0",
    "@main",
    "²",
    "\0",
]
VALUES = [None, True, -1, 0, 2, 10**30, 1.5, "", "0", "fused_", "\ud800", [], [[]], {}, [[0, 0, 0]]]


def mutate_text(text, rng):
    tokens = re.findall(r'[%@]?[\w.]+|"[^"\n]*"|\[[\d, ]*\]|\s+|.', text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        # A token of the same kind keeps the syntax, and so reaches past the parser.
        alike = [
            t
            for t in tokens
            if t[:1] == tokens[at][:1] or t[:1].isalpha() & tokens[at][:1].isalpha()
        ]
        tokens[at] = rng.choice(
            ["", rng.choice(WORDS), "".join(tokens[other : other + 9]), *rng.choices(alike, k=3)]
        )
    mutated = "".join(tokens)
    return mutated[: rng.randrange(len(mutated))] if rng.random() < 0.05 else mutated


def mutate_json(text, rng):
    if rng.random() < 0.3:
        return mutate_text(text, rng)
    owner = document = json.loads(text)
    while True:
        key = rng.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
        if not (isinstance(owner[key], dict | list) and owner[key] and rng.random() < 0.9):
            owner[key] = rng.choice(VALUES)
            return json.dumps(document)
        owner = owner[key]


@pytest.mark.parametrize(
    ("format", "seeds", "mutate"),
    [("relay-text", TEXTS, mutate_text), ("graph-json", [GRAPH], mutate_json)],
    ids=["relay-text", "graph-json"],
)
def test_only_clean_errors(format, seeds, mutate):
    rng, accepted = random.Random(0), 0
    for _ in range(ROUNDS):
        try:
            graph = read(mutate(rng.choice(seeds), rng), format).partitioned
        except PartdiffError as error:
            assert str(error).isprintable()
        else:
            accepted += 1
            align(graph, graph)
            to_dot(graph).encode()
    assert 0.1 < accepted / ROUNDS < 1
