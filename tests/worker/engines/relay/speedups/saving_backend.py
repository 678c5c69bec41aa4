"""A user's backend that saves the module before and after one of TVM's pipelines."""

import importlib
from pathlib import Path

import tvm
from tvm import relay


def run(mod, params, pipeline, folder):
    mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)
    Path(folder, f"{pipeline}.imported.json").write_text(tvm.ir.save_json(mod))
    source = importlib.import_module(f"tvm.relay.op.contrib.{pipeline}")
    mod = getattr(source, f"partition_for_{pipeline}")(mod)
    Path(folder, f"{pipeline}.partitioned.json").write_text(tvm.ir.save_json(mod))
    return mod
