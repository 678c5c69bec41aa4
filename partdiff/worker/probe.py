"""The script by which `doctor` looks at an interpreter. It prints one JSON object on each line.

Its first argument is a JSON object: for each engine, the module that a Python needs to serve it.
The facts that need no TVM come first, since importing a broken TVM may abort the process.
"""

import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import resource
import runpy
import sys
from pathlib import Path
from typing import Any, Dict, List, Set, Tuple

MARK = "partdiff-probe "
_DISTRIBUTIONS = {
    "onnx": ("onnx", "onnx-weekly"),
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tf-nightly"),
    "tflite": ("tflite",),
    "pyxir": ("pyxir",),
    "onnxruntime": ("onnxruntime", "onnxruntime-openvino", "onnxruntime-gpu"),
}


def say(**facts: Any) -> None:
    print(f"\n{MARK}{json.dumps(facts)}", flush=True)


def installed() -> Dict[str, str]:
    """The version of each framework that is there, without the seconds that importing takes."""
    found = {}
    for module, names in _DISTRIBUTIONS.items():
        if importlib.util.find_spec(module):
            matches = [d for name in names for d in importlib.metadata.distributions(name=name)]
            found[module] = matches[0].version if matches else "of unknown version"
    return found


def tvm_owners() -> Dict[str, Dict[str, str]]:
    """For each folder of packages, the distributions that wrote a `tvm` into it."""
    owners: Dict[str, Dict[str, str]] = {}
    for distribution in importlib.metadata.distributions():
        files = (distribution.read_text("RECORD") or "").splitlines()
        if any(line.startswith("tvm/__init__.py,") for line in files):
            folder = str(Path(str(distribution.locate_file(""))).resolve())
            owners.setdefault(folder, {})[distribution.metadata["Name"]] = distribution.version
    return owners


def patches(here: Path, other_engines: Set[str]) -> List[Tuple[str, str, bool]]:
    """Each target, the reason to change it, and whether it is there."""
    runpy.run_path(str(here / "launch.py"))["expose_partdiff"]()
    from partdiff.worker.process.patches import DECLARED

    unloaded = []
    for file in sorted(here.rglob("*.py")):
        name = ".".join(file.relative_to(here.parent.parent).with_suffix("").parts)
        declares = re.search(r"\b(Patch|AddedModule)\(", file.read_text("utf-8"))
        if declares and other_engines.isdisjoint(name.split(".")):
            try:
                importlib.import_module(name.replace(".__init__", ""))
            except Exception as error:
                unloaded.append((name, f"its patches cannot be listed: {error}", False))
    found = [(each.target, f"to {each.reason}", each.exists()) for each in DECLARED.values()]
    return sorted(found) + unloaded


def providers(here: Path, backend: str) -> List[str]:
    """Those of ONNX Runtime that load: the one for this backend or, without one, all built in."""
    runpy.run_path(str(here / "launch.py"))["expose_partdiff"]()
    import onnxruntime

    importlib.import_module("partdiff.worker.engines.onnxruntime.engine")  # it checks the version
    from partdiff.worker.engines.onnxruntime.providers import full_name

    return [full_name(backend)] if backend else onnxruntime.get_available_providers()


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    spec = importlib.util.find_spec("tvm")
    say(
        python=platform.python_version(),
        packages=installed(),
        owners=tvm_owners(),
        location=str(Path(spec.origin).resolve().parent) if spec and spec.origin else "",
    )
    try:
        if "--providers" in sys.argv:
            say(providers=providers(here, sys.argv[-1]))
            os._exit(0)
        import tvm

        modules = json.loads(sys.argv[1])
        served = [name for name in modules if importlib.util.find_spec(modules[name])]
        if not served:
            raise ModuleNotFoundError(f"it has neither {' nor '.join(modules.values())}")
        engine = served[0]
        importlib.import_module(modules[engine])
        llvm = tvm.get_global_func("target.build.llvm", True) is not None
        say(tvm=str(tvm.__version__), engine=engine, llvm=llvm)
        if "--patches" in sys.argv:
            say(patches=patches(here, set(modules) - {engine}))
    except Exception as error:
        lines = str(error).strip().splitlines() or [""]
        say(error=f"{type(error).__name__}: {lines[-1]}")
    os._exit(0)


if __name__ == "__main__":
    main()
