import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tfrecord.writer import TFRecordWriter

from adapos import InputError
from adapos_training.importers.tfrecords import Records, checksum
from tests.training.importers.dichasus_writer import write_records

COUNT = 6


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A file whose records' times count them, and its bytes."""
    path = tmp_path_factory.mktemp("records") / "small.tfrecords"
    write_records(path, np.ones((COUNT, 2, 4), complex), range(1, COUNT + 1), np.zeros((COUNT, 3)))
    return path, path.read_bytes()


def read(path, content):
    path.write_bytes(content)
    records = Records(path)
    return [int(example["time"][0]) - 1 for example in records], " ".join(records.losses)


def test_the_checksum_of_the_standard_test_vector():
    rotated = 0xE3069283 >> 15 | (0xE3069283 & 0x7FFF) << 17
    assert int.from_bytes(checksum(b"123456789"), "little") == (rotated + 0xA282EAD8) % 2**32


def test_a_record_has_the_published_size_and_is_read_back(tmp_path):
    csi = np.random.default_rng(0).standard_normal((1, 32, 2048), np.float32).view(np.complex64)
    path = write_records(tmp_path / "one.tfrecords", csi, [2.5], [[1.1, 2.2, 3.3]])
    assert path.stat().st_size == 262_622 == 11_027_760_402 / 41_991
    (example,) = Records(path)
    np.testing.assert_array_equal(example["csi"] @ [1, 1j], csi[0])
    assert (example["time"].tolist(), example["pos-tachy"].tolist()) == ([2.5], [1.1, 2.2, 3.3])


@given(st.data())
def test_a_file_cut_anywhere_keeps_its_whole_records(small, data):
    path, content = small
    size = data.draw(st.integers(12, len(content)))
    whole, rest = divmod(size, len(content) // COUNT)
    kept, losses = read(path, content[:size])
    assert kept == list(range(whole))
    assert f"last {rest} bytes" in losses if rest else not losses


@given(st.data(), st.sampled_from(["changed", "lost"]))
def test_one_bad_byte_costs_only_its_record(small, data, fault):
    path, content = small
    size = len(content) // COUNT
    at = data.draw(st.integers(12, len(content) - size - 1))
    byte = bytes([content[at] ^ 0x10]) if fault == "changed" else b""
    kept, losses = read(path, content[:at] + byte + content[at + 1 :])
    assert kept == [number for number in range(COUNT) if number != at // size]
    assert "size of 1 record" in losses


def test_a_hole_of_zeros_is_skipped_however_long(small):
    path, content = small
    half = len(content) // 2
    kept, losses = read(path, content[:half] + bytes(2_097_150) + content[half:])
    assert kept == list(range(COUNT))
    assert "2,097,150 damaged bytes" in losses


@pytest.mark.parametrize("content", [b"", b"<!DOCTYPE html><p>Sign in", gzip.compress(bytes(100))], ids=len)
def test_another_kind_of_file_is_refused(small, content):
    with pytest.raises(InputError, match="not a TFRecord"):
        read(small[0], content)


def test_a_feature_that_is_absent_or_no_tensor_is_named(tmp_path):
    writer = TFRecordWriter(str(tmp_path / "other.tfrecords"))
    writer.write({"image": (b"\xff\xd8jpeg", "byte"), "label": (3, "int")})
    writer.close()
    (example,) = Records(tmp_path / "other.tfrecords")
    for key, cause in [("csi", "only image, label"), ("image", "not a tensor"), ("label", "not a tensor")]:
        with pytest.raises(InputError, match=cause):
            example[key]
