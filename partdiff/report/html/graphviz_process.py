"""A program that lays out each line of its input, a DOT graph, and writes a line of JSON."""

import json
import sys

import pygraphviz

if __name__ == "__main__":
    for source in sys.stdin:
        drawn = pygraphviz.AGraph(string=source).draw(format="json0", prog="dot")
        print(json.dumps(json.loads(drawn)), flush=True)
