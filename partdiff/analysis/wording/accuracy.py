"""How closely two files' outputs agree, in words."""

from __future__ import annotations

from partdiff.analysis.wording.english import count, listing
from partdiff.snapshot.verification import OutputAgreement, Verification

WITHOUT_REAL_DATA = (
    "Without real data these figures mean little: random inputs are not what the model was "
    "trained or calibrated on."
)
_MOST_OUTPUTS = 5


def remarks(result: Verification) -> list[tuple[str, str]]:
    """Labelled sentences, with the output that agrees least first."""
    ranked = sorted(result.agreement, key=lambda each: (not each.reason, -(each.error or 0)))
    told = [("output", _agreement(result, each)) for each in ranked[:_MOST_OUTPUTS]]
    if hidden := len(ranked[_MOST_OUTPUTS:]):
        told.append(("output", f"{hidden} more agree better. The JSON report lists them."))
    worst = ranked[0]
    if worst.worst_sample and worst.error and result.samples > 1:
        ratio = decibels(worst.lowest_snr_db)
        told.append(
            ("worst sample", f"`{worst.worst_sample}`, where `{worst.left}` has an SNR of {ratio}.")
        )
    return told


def seeded_inputs(result: Verification) -> list[str]:
    """A note, if the user gave samples for only some of the inputs."""
    names = listing(f"`{name}`" for name in result.ungiven_inputs)
    return [f"No sample was given for {names}, so seeded values stand in."] if names else []


def samples(result: Verification) -> str:
    if result.real_input:
        return "the given input" if result.samples == 1 else count(result.samples, "sample")
    return count(result.samples, "seeded input")


def cosine(similarity: float | None) -> str:
    """With enough digits that only 1 is shown as 1."""
    candidates = (f"{similarity:.{digits}f}" for digits in range(4, 8))
    return next((text for text in candidates if float(text) < 1), "1")


def decibels(ratio: float | None) -> str:
    return "infinity" if ratio is None else f"{ratio:.1f} dB"


def percent(share: float) -> str:
    """Only nothing is 0%, and only everything is 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def _agreement(result: Verification, output: OutputAgreement) -> str:
    if output.reason:
        where = f", first on `{output.worst_sample}`" if output.worst_sample else ""
        return f"`{output.left}` cannot be compared: {output.reason}{where}."
    if not output.error:
        return f"`{output.left}` is the very same on {samples(result)}."
    figures = [
        f"a cosine similarity of {cosine(output.cosine)}",
        f"an SNR of {decibels(output.snr_db)} (an RMS error of {output.error:.2g})",
    ]
    if output.top1 is not None:
        figures.append(f"a top-1 agreement of {percent(output.top1)}")
    return f"On {samples(result)}, `{output.left}` has {listing(figures)}."
