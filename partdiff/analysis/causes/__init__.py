"""Every finding code. The first cause in the list that claims a blocker is its hypothesis."""

from partdiff.analysis.causes import (
    batch_norm_folded,
    composite,
    different_computation,
    different_models,
    dynamic_shape,
    fusable_external_op,
    importer_fault,
    layout_mismatch,
    layout_transform,
    op_spelling,
    pass_skipped,
    pattern_miss,
    pipeline_failed,
    quantization,
    redundant_op,
    region_cycle,
    region_dropped,
    rejected_by_check,
    stand_in,
    trivial_region,
    tuple_boundary,
    unbound_params,
    unsupported_op,
)
from partdiff.analysis.diagnosis import Cause
from partdiff.analysis.results import Finding

CLAIMS = (
    pipeline_failed.CAUSE,
    different_models.CAUSE,
    stand_in.CLAIM,
    quantization.CAUSE,
    unbound_params.CAUSE,
    dynamic_shape.CAUSE,
    layout_mismatch.CAUSE,
    pass_skipped.CAUSE,
    redundant_op.CAUSE,
    different_computation.CAUSE,
    batch_norm_folded.CAUSE,
    op_spelling.CAUSE,
    layout_transform.CAUSE,
    composite.CLAIM,
    rejected_by_check.CAUSE,
    pattern_miss.CAUSE,
    unsupported_op.CAUSE,
    region_cycle.CAUSE,
    region_dropped.CAUSE,
    tuple_boundary.CAUSE,
    trivial_region.CAUSE,
    fusable_external_op.CAUSE,
    importer_fault.CAUSE,
)
NEED_FRAGMENTS = frozenset(
    cause.code for cause in (different_models.CAUSE, *CLAIMS[CLAIMS.index(redundant_op.CAUSE) :])
)
"""The codes that rest on experiments with fragments, or hold only if those found nothing."""

CAUSES = tuple(cause for cause in CLAIMS if cause.code)
_BY_CODE = {cause.code: cause for cause in CAUSES}


def cause_of(finding: Finding) -> Cause:
    return _BY_CODE[finding.code]
