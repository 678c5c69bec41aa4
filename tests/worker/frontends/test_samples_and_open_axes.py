"""A user's .npy samples, and the other sizes at which a model with open axes is tried."""

import numpy as np
import pytest

from partdiff import PartdiffError
from partdiff.snapshot import Tensor
from partdiff.worker.frontends.open_axes import other_sizes
from partdiff.worker.numerics.samples import read_sample

IMAGE = Tensor((1, 3, 4, 5), "float32")


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("batched", [False, True])
def test_a_sample_may_lack_its_batch_and_have_its_channels_last(tmp_path, channels_last, batched):
    image = np.arange(60).reshape(IMAGE.shape)
    stored = image.transpose(0, 2, 3, 1) if channels_last else image
    np.save(tmp_path / "x.npy", stored if batched else stored[0])
    np.testing.assert_array_equal(read_sample(str(tmp_path / "x.npy"), "x", IMAGE), image)


def test_an_oversized_sample_is_refused_by_its_header(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (1 << 40, 3, 4, 5)}
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(PartdiffError, match=r"huge\.npy: its shape is \[1099511627776, 3, 4, 5\]"):
        read_sample(str(tmp_path / "huge.npy"), "x", IMAGE)


def test_an_image_is_tried_at_every_kind_of_size():
    tried = [s["x"] for s in other_sizes({"x": ["N", 3, "H", None]}, {"x": [1, 3, 224, 224]})]
    assert len(tried) < 20 and all(shape[1] == 3 for shape in tried)
    assert {1, 2, 3} == {shape[0] for shape in tried}
    assert {1, 112, 192, 223, 225, 256, 448} <= {shape[2] for shape in tried}
    assert [1, 3, 256, 224] in tried and [1, 3, 224, 225] in tried


def test_axes_of_one_name_move_together_and_cross_thresholds():
    declared = {"ids": [1, "length"], "mask": [1, "length"]}
    tried = other_sizes(declared, {"ids": [1, 16], "mask": [1, 16]}, thresholds=[5, 512, 1 << 62])
    assert all(sizes["ids"] == sizes["mask"] for sizes in tried)
    lengths = [sizes["ids"][1] for sizes in tried]
    assert 4 in lengths and max(lengths) == 513


def test_fixed_inputs_have_no_other_sizes():
    assert other_sizes({"x": [1, 3]}, {"x": [1, 3]}) == []
