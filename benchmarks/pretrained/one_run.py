"""One uncached `show`: python one_run.py MODEL KEYWORDS_AS_JSON. It prints the report both ways."""

from __future__ import annotations

import json
import sys

import partdiff

if __name__ == "__main__":
    report = partdiff.show(sys.argv[1], cache=False, **json.loads(sys.argv[2]))
    data = json.loads(partdiff.render(report, "json"))
    print(json.dumps({"data": data, "text": partdiff.render(report)}))
