"""Recognising files by content, and refusing what is no model."""

import gzip
import io
import os
import pickle
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CASES, MNIST_ONNX, MNIST_TF

from partdiff.errors import PartdiffError
from partdiff.formats.detect import MAX_BYTES, SNAPSHOT, detect


def zipped(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, "content")
    return stream.getvalue()


def message(path):
    with pytest.raises(PartdiffError) as caught:
        detect(path)
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (MNIST_ONNX.read_bytes(), "onnx"),
        (MNIST_TF.read_bytes(), "graphdef"),
        (b'\xef\xbb\xbf# saved\n\nnode {\n name: "x"', "pbtxt"),
        (b'{"partdiff_snapshot":1}', SNAPSHOT),
        (b'{\n "applied": [' + b'"a",' * 50_000 + b'"a"],\n "partdiff_snapshot": 1}', SNAPSHOT),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("name", ["model", "MODEL.PB", "model.onnx"])
def test_the_name_does_not_matter(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    assert detect(tmp_path / name) == kind


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\n\n\n\n\n\n<!DOCTYPE html>\n<html lang='en'>", "HTML page"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "Keras"),
        (zipped("metadata.json", "config.json"), "Keras"),
        (zipped("net/data.pkl", "net/data/0"), "torch.onnx.export"),
        (pickle.dumps({"weight": [1.0]}, 2), "torch.onnx.export"),
        (zipped("model.onnx"), "Unpack"),
        (gzip.compress(b"model", mtime=0), "Unpack"),
        (b'\x10\0\0\0\0\0\0\0{"a":{"dtype":1}}', "weights without a graph"),
        (b'model_checkpoint_path: "model.ckpt"', "checkpoint"),
        (b"404: Not Found", "no model that partdiff knows"),
    ],
    ids=range(12),
)
def test_what_is_no_model_is_named(tmp_path, content, words):
    (tmp_path / "model.onnx").write_bytes(content)
    assert words in message(tmp_path / "model.onnx")


def test_paths_that_are_no_file(tmp_path):
    (tmp_path / "net" / "1").mkdir(parents=True)
    (tmp_path / "net" / "1" / "saved_model.pb").touch()
    (tmp_path / "model.onnx").touch()
    os.mkfifo(tmp_path / "pipe")
    assert "no such file. Did you mean 'model.onnx'?" in message(tmp_path / "modle.onnx")
    assert "no such file" in message(tmp_path / "none" / "model.onnx")
    assert f"Did you mean {tmp_path / 'net' / '1'}?" in message(tmp_path / "net")
    assert "pipe" in message(tmp_path / "pipe").removeprefix(str(tmp_path / "pipe"))


@pytest.mark.parametrize("model", [MNIST_ONNX, MNIST_TF])
@pytest.mark.parametrize("part", [0.0001, 0.1, 0.5, 0.9])
def test_truncated(tmp_path, model, part):
    content = model.read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(len(content) * part)])
    assert "truncated" in message(tmp_path / "cut").removeprefix(str(tmp_path))


def test_too_large(tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.write(MNIST_ONNX.read_bytes())
        file.truncate(MAX_BYTES + 1)
    assert "too large" in message(tmp_path / "huge.onnx")


OPENINGS = [b"", b"\x08\x07", b"\x1c\0\0\0TFL3", (CASES / "deconv.pb").read_bytes()[:40]]


@given(st.sampled_from(OPENINGS), st.binary(max_size=200))
def test_any_bytes_give_a_format_or_a_clean_error(tmp_path_factory, opening, rest):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(opening + rest)
    try:
        assert detect(path) in ("onnx", "graphdef", "tflite", "saved_model")
    except PartdiffError as error:
        assert str(error).startswith(str(path))


def test_a_folder_of_models_gets_a_list_of_them(tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "model.safetensors").touch()
    assert "only a framework's own files" in message(tmp_path)
    for name in ("config.json", "onnx/model.onnx", "onnx/model_int8.onnx", "small.tflite"):
        (tmp_path / name).touch()
    listed = "3 models that it holds: onnx/model.onnx, onnx/model_int8.onnx, small.tflite."
    assert message(tmp_path).endswith(listed)
