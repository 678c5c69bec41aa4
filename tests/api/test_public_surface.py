"""Nothing that a release documented goes away."""

import pytest
from api.public_surface import surface
from support import FIXTURES


@pytest.mark.parametrize(
    "release", sorted(FIXTURES.glob("formats/surface-*.txt")), ids=lambda p: p.stem
)
def test_names_arguments_fields_flags_steps_and_keys_stay(release):
    released = set(release.read_text().splitlines())
    assert len(released) > 500
    assert released - set(surface()) == set()
