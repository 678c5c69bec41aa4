"""What `verify` found. Operators go by their names in the user's files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Dict, List, Optional

NOT_FINITE = "only one of them gives NaN or infinity"
ROUNDED_WEIGHTS = "the weights of one are the other's, rounded to float16"


@dataclass
class Place:
    """Corresponding operators. A side that has none there names the one before."""

    left: List[str]
    right: List[str]
    error: Optional[float] = None
    """The largest difference, over the largest magnitude."""
    reason: str = ""
    left_ops: List[str] = field(default_factory=list)
    right_ops: List[str] = field(default_factory=list)
    input: str = ""
    """The input that shows a difference, as a clause such as "`x` is 128"."""
    other_weights: bool = False
    """The same layer has other weights in the two files. `reason` says how many."""
    # The rest is for the rows of `Verification.layers`.
    compared: bool = True
    """If not, `reason` says why. If so, an error of None is not finite."""
    is_layer: bool = False
    """Whether it holds a convolution, a matrix product or a recurrent operator."""
    own_error: Optional[float] = None
    """What it adds by itself: the RMS of the difference, over that of the float file's result."""
    running_error: Optional[float] = None
    """The same in a run from end to end."""
    clipped_range: Optional[float] = None
    """The share of the float file's range that the other cannot hold. None if it has no limits."""
    clipped_values: Optional[float] = None
    """The share of the float file's values that lie there."""

    def mirrored(self) -> Place:
        return replace(
            self, left=self.right, right=self.left, left_ops=self.right_ops, right_ops=self.left_ops
        )


@dataclass
class OutputAgreement:
    """How closely one output agrees with its counterpart, over all the samples."""

    left: str
    right: str
    error: Optional[float] = None
    """The RMS of the difference, over that of the more precise file's output."""
    cosine: Optional[float] = None
    """The mean of the samples' cosine similarities."""
    snr_db: Optional[float] = None
    """None if there is no noise."""
    top1: Optional[float] = None
    """The share of the rows of scores that have the same highest. None if there are no scores."""
    worst_sample: str = ""
    """The file with the lowest signal-to-noise ratio, if the samples are a folder's."""
    lowest_snr_db: Optional[float] = None
    lowest_cosine: Optional[float] = None
    lowest_cosine_sample: str = ""
    reason: str = ""
    """Why there are no figures, if there are none."""


@dataclass
class Verification:
    same_outputs: Optional[bool] = None
    """None if partdiff cannot tell."""
    differences: List[Place] = field(default_factory=list)
    untested: List[Place] = field(default_factory=list)
    layers: List[Place] = field(default_factory=list)
    """The error along the network, in a run from end to end."""
    outputs: List[Place] = field(default_factory=list)
    notes: List[str] = field(default_factory=list)
    left: str = ""
    right: str = ""
    runtime: bool = False
    """The left side is TVM's import, and the right side the format's own runtime."""
    quantised: bool = False
    """Only one side is."""
    real_input: bool = False
    """`layers` and `outputs` were measured on the user's data."""
    basis: str = ""
    """What the verdict rests on, in a few words."""
    worst_layer: Optional[Place] = None
    """The one that adds most error by itself, which is its `error`."""
    agreement: List[OutputAgreement] = field(default_factory=list)
    samples: int = 0
    """On how many inputs `agreement` was measured."""
    layer_samples: int = 0
    """On how many of them each layer's own error was. 0 if `layers` has no own errors."""
    ungiven_inputs: List[str] = field(default_factory=list)
    """Those that got seeded values beside the user's samples."""
    short_names: Dict[str, str] = field(default_factory=dict)
    """How reports give the names that TFLite's converter has joined."""
    unrelated: bool = False
    """The two are different networks, and not one network with changes."""
    misreadings: List[Place] = field(default_factory=list)
    """For one file, where stock TVM computes something else. `differences` starts with these."""
    same_with_workarounds: Optional[bool] = None
    """For one file, the verdict on partdiff's import, which is what `fix` writes."""

    def short(self, name: str) -> str:
        return self.short_names.get(name, name)

    @property
    def first_difference(self) -> Optional[Place]:
        return next(iter(self.differences), None)

    @property
    def exit_code(self) -> int:
        return {True: 0, False: 1, None: 2}[self.same_outputs]
