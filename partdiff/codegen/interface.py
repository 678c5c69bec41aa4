"""What an engine supplies so that its models, steps and pipelines can be written as Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Callable, Dict, List, Mapping, Optional, Sequence, Tuple

from partdiff.catalog.backend import Backend
from partdiff.codegen.source import PythonFile

Function = Callable[..., Any]
"""One that is copied into the generated code."""


@dataclass
class PipelineCode:
    """How one backend's pipeline is called."""

    lines: List[str]
    """Statements that have `mod` and `params`, and return the partitioned module."""
    needs: List[str] = field(default_factory=list)
    """Top-level code for them, such as imports."""
    functions: List[Function] = field(default_factory=list)
    instrument: Optional[Function] = None
    """A pass instrument that a script runs them under. A worker has its own."""

    def define_needs(self, source: PythonFile) -> None:
        for text in self.needs:
            source.add(text)
        for function in self.functions:
            source.define(function)


@dataclass
class ModelToLoad:
    """How a script imports the file that its constant `MODEL` names."""

    format: str
    shapes: Optional[Dict[str, Sequence[Optional[int]]]] = None
    """Of the inputs, with None for a symbolic size. Without them, the file's own hold."""
    outputs: Sequence[str] = ()
    converter_patches: Sequence[Tuple[str, Function]] = ()
    """Workarounds that no file can hold, each with the operator whose converter it changes."""
    apply_patch: Optional[Function] = None
    """Combines a converter with such a workaround, where the importer has a table of them."""
    has_functions: bool = False
    """Whether `main` calls other functions, which must then be kept."""


@dataclass(frozen=True)
class PatternDialect:
    """What differs between the engines' pattern languages, and between their operators."""

    helpers: ModuleType
    """Defines or imports every name that a replacement's code uses."""
    constructors: str
    """Where the operators' Python functions are, below `tvm`."""
    constant_pattern: str
    tuple_operands: Mapping[str, int]
    """The operators that take their tensors as tuples, and how many tuples each takes."""
    several_results: Sequence[str]
    kernel_call: str = ""
    """The operator that calls an importer's kernel, which is its first operand."""
    is_graph: bool = False
    """Whether a function is one nested expression, and not a list of bindings. Its calls then
    carry source names, and its constants may be computed from other constants."""


@dataclass(frozen=True)
class EngineCode:
    """An engine's part in generated code."""

    package: str
    """Its package below `tvm`."""
    prepare_opening: Sequence[str]
    """The first statements of `prepare`. They bind the weights and define the pass `typed`."""
    weights: str
    """What a user's own import has to hand over as `params`."""
    pipeline: Callable[[Backend, Mapping[str, Any]], PipelineCode]
    """For a listed backend, and the value of each of its options."""
    load: Callable[[ModelToLoad, PythonFile], List[str]]
    """The body of `load()`. It adds what that needs to the source."""
    print_regions: Callable[[PythonFile], List[str]]
    """Statements that print the operators in each region of `mod`, and on the host."""
    patterns: PatternDialect
