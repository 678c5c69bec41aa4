"""Turns `--before` steps into the source of `prepare(mod, params)`."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import List, Sequence

from tvm import relay

from partdiff import catalog
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker import user_code
from partdiff.worker.steps import assemble, split_step

_FOLDER = Path(__file__).parent / "rewrites"


def prepare_source(steps: Sequence[str]) -> str:
    if not steps:
        return ""
    rewrites = catalog.rewrites("relay")
    imports, files, body = ["import tvm", "from tvm import relay"], [], []
    for step in steps:
        name, argument = split_step(step)
        if catalog.is_function(step):
            needed, call = user_code.as_step(step, "typed(mod)")
            imports += needed
            body.append(f"mod = {call}")
        elif step == "bind-params":  # every `prepare` starts with that
            continue
        elif name in rewrites or (name == "ConvertLayout" and argument):
            rewrite = rewrites.get(name, rewrites["convert-layout"])
            files.append(_FOLDER / f"{rewrite.function}.py")
            body.append(f"mod = {rewrite.call(argument)}")
        else:
            _require_pass(step, list(rewrites))
            body.append(f"mod = relay.transform.{step}()(typed(mod))")
    lines = [
        "def prepare(mod, params):",
        "    typed = relay.transform.InferType()",
        '    mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)',
        *(["    with tvm.transform.PassContext(opt_level=3):"] if body else []),
        *(f"        {line}" for line in body),
        "    return typed(mod)",
    ]
    return assemble(files, imports, lines)


def _require_pass(name: str, rewrites: List[str]) -> None:
    passes = [key for key in dir(relay.transform) if key[0].isupper() and _needs_no_argument(key)]
    if name == "ConvertLayout":
        raise PartdiffError("step 'ConvertLayout' needs a layout. Write convert-layout=NCHW.")
    if name not in passes:
        raise PartdiffError(
            f"unknown step '{name}'. {did_you_mean(name, rewrites + passes)} A step is a rewrite "
            "from `partdiff backends`, a pass of relay.transform, or FILE.py:function."
        )


def _needs_no_argument(name: str) -> bool:
    maker = getattr(relay.transform, name)
    try:
        inspect.signature(maker).bind()
    except (TypeError, ValueError):
        return False
    return inspect.isfunction(maker)
