"""What `catalog.fragments` asks of an open model, on either engine."""

from __future__ import annotations

from typing import List

from partdiff.catalog.engine import Engine
from partdiff.protocol.numerics import (
    CheckSteps,
    CheckWrittenFile,
    CompareFragments,
    DeriveReplacements,
    FindIdentities,
    FindNonFinite,
    NonFiniteOutputs,
    VerifyImport,
    VerifyPair,
)
from partdiff.protocol.requests import ModelRequest, TaskModel
from partdiff.snapshot import Numerics
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.snapshot.verification import Verification
from partdiff.worker.numerics.derived_replacements import derive_replacements
from partdiff.worker.numerics.files import against_runtime, finite_outputs, two_files
from partdiff.worker.numerics.files.conclusion import Conclusion, unlike_outputs
from partdiff.worker.numerics.given_samples import MOST_FOR_IMPORTS, GivenSamples
from partdiff.worker.numerics.imports import identities
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.pairs.standard import REWRITES


class NumericTasks(TaskModel):
    engine: Engine

    def compare_fragments(self, task: CompareFragments) -> List[FragmentPair]:
        sweep = Sweep(self.program(), self.other_program(task.right.request), task.landmarks)
        return sweep.run().respelled()

    def find_identities(self, task: FindIdentities) -> List[Fragment]:
        return identities.find(self.program(), set(task.around))

    def derive_replacements(self, task: DeriveReplacements) -> List[str]:
        own = self.program()
        better = self.other_program(task.better.request) if task.better else own
        return derive_replacements(own, better, task.pairs, task.is_left, self.engine.operators)

    def check_steps(self, task: CheckSteps) -> Numerics:
        before, after = self.program(task.original), self.program(task.rewritten)
        inputs = [{node.label: node.type for node in each.inputs} for each in (before, after)]
        if not inputs[1].items() <= inputs[0].items():
            return Numerics("different", reason="the model's inputs changed")
        if [o.type for o in before.graph.outputs] != [o.type for o in after.graph.outputs]:
            return Numerics("different", reason="the outputs' number, shapes or types changed")
        if reason := unlike_outputs(before, after):
            return Numerics("different", reason=reason)
        given = GivenSamples([before, after], [task.inputs, []])
        real = list(map(given.read, given.spread(MOST_FOR_IMPORTS)))
        sweep = Sweep(before, after, task.landmarks, REWRITES, same_interface=True)
        return Conclusion(sweep.run(), real).numerics()

    def verify_pair(self, task: VerifyPair) -> Verification:
        left = self.program(task.steps[0])
        right = self.other_program(task.right.request, task.steps[1])
        requests = task.left, task.right.request
        return two_files.verify(left, right, task, requests, self._accepted(*requests))

    def find_non_finite(self, task: FindNonFinite) -> NonFiniteOutputs:
        return finite_outputs.find(self.program(), task, self._accepted(task.model))

    def check_written_file(self, task: CheckWrittenFile) -> Numerics:
        original = self.other_program(task.original.request)
        return two_files.check_written(original, self.program(), task)

    def verify_import(self, task: VerifyImport) -> Verification:
        program = self.program(task.steps)
        return against_runtime.verify(program, task, self._accepted(task.model))

    def tensorflow_operators(self) -> List[str]:
        """Those that the engine has converters for, if it has a TensorFlow importer."""
        return []

    def _accepted(self, *requests: ModelRequest) -> List[str]:
        """A runtime gets the branches that partdiff left out only if TVM would accept them."""
        needed = any(request.format not in ("onnx", "tflite", "module") for request in requests)
        return self.tensorflow_operators() if needed else []
