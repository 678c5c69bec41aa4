"""The backend refuses this side's data or kernel layout.

TensorFlow and TFLite files are NHWC, and ONNX files are NCHW. Most backends take only one of the
two, and few pipelines convert. The finding quotes the check that failed. Operators that the same
pattern would have taken, such as a convolution's bias and ReLU, are counted with it.

The fix runs ConvertLayout first. If the pipeline has that pass and skipped it, this finding is a
consequence of pass-skipped.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff import catalog
from partdiff.analysis.causes import pass_skipped
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import layout_maker
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import stay
from partdiff.rewrites.step_names import CONVERT_LAYOUT, TRANSPOSE_AROUND
from partdiff.snapshot import Aspect, RuleVerdict, Step, ops

_ASPECTS = (Aspect.LAYOUT, Aspect.KERNEL_LAYOUT)
_STEPS = (CONVERT_LAYOUT, TRANSPOSE_AROUND)


def _refusal(blocker: Blocker) -> RuleVerdict | None:
    if blocker.unjudged and blocker.diagnosis.once(_no_layer_offloaded):
        ours, theirs = blocker.node.layout, [p.layout for p in blocker.partners if p.layout]
        if ours and theirs and ours != theirs[0]:
            reason = f"the layout is {ours} here, and {theirs[0]} where they are offloaded"
            return RuleVerdict(
                "refused", "inferred", "", reason, "layout", ours, theirs[0], choices=theirs[:1]
            )
    return next((a for a in blocker.refusals if a.aspect in _ASPECTS), None)


def _no_layer_offloaded(diagnosis: Diagnosis) -> bool:
    """If any convolution is offloaded, the others' layout may be the effect and not the cause."""
    return not any(
        layer.layout and diagnosis.side.offloaded(layer) for layer in diagnosis.side.outline.layers
    )


def claim(blocker: Blocker) -> Hashable | None:
    attempt = _refusal(blocker)
    if attempt is None or blocker.outcome == "accepted":
        return None
    return "kernel" if attempt.aspect is Aspect.KERNEL_LAYOUT else attempt.observed


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    first = min(blockers, key=lambda b: (not ops.is_layer(b.node), not b.node.layout))
    nodes, attempt = nodes_of(blockers), _refusal(first)
    assert attempt is not None
    engine = diagnosis.side.snapshot.settings.engine
    steps = catalog.steps_against(engine, diagnosis.side.graph, first.node, attempt)
    conversions = [step for step in steps if isinstance(step, Step) and step.name in _STEPS]
    theirs = {partner.attrs.get(attempt.subject) for partner in first.partners} - {None}
    was_skipped = pass_skipped.converting(diagnosis, nodes, attempt)
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        layout_maker(diagnosis.side, first.node, attempt.subject, attempt.observed),
        f"{stay(nodes)}: {attempt.reason}.",
        check=attempt,
        notes=[f"in {diagnosis.other_label} it is {layout}" for layout in theirs],
        help=f"convert the layout to {attempt.required} before partitioning",
        remedies=[*conversions, *(r for r in remedies_for(blockers) if not isinstance(r, Step))],
        follows_from=[{node.id for node in nodes}] if was_skipped else [],
    )


CAUSE = Cause("layout-mismatch", __doc__, claim, describe, removable=True, helps_by_remedy=True)
