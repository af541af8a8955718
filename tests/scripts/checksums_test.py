"""A flipped bit fails a zip's CRC in every format that has one, however many scrubs the file is spread over."""

import io
import struct
import tarfile
import zipfile

import pytest
from harness import unpack
from saves import torch_save, weights, write


def last_byte_of(member, zipped):
    """The offset in a zip of the last byte of the member whose name ends so."""
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        info = next(one for one in archive.infolist() if one.filename.endswith(member))
    name_bytes, extra_bytes = struct.unpack_from("<HH", zipped, info.header_offset + 26)
    return info.header_offset + 30 + name_bytes + extra_bytes + info.compress_size - 1


def zip_in(file):
    """The start and the end of the zip that a file is, or holds first."""
    if file.suffix == ".nemo":
        with tarfile.open(file) as archive:
            weights = archive.getmember("./model_weights.ckpt")
        return weights.offset_data, weights.offset_data + weights.size
    if file.suffix == ".distcp":
        content = file.read_bytes()
        start = content.rindex(b"PK\x03\x04", 0, content.rindex(b"/data.pkl", 0, content.index(b"/data/0")))
        return start, content.index(b"PK\x05\x06", start) + 22
    return 0, file.stat().st_size


@pytest.mark.parametrize("budget", [(), ("--max-bytes", "1")], ids=["at once", "a tensor at a time"])
@pytest.mark.parametrize(
    ("fixture", "path", "member"),
    [
        ("pytorch", "pytorch/zip/model_100.pt", "data/0"),
        ("pytorch", "pytorch/zip/model_100.pt", "serialization_id"),
        ("pytorch", "pytorch/dcp/step-10/__1_0.distcp", "data/0"),
        ("torch_more", "torchscript/scripted/model.pt", "data/3"),
        ("torch_more", "torchscript/scripted/model.pt", "serialization_id"),
        ("bundles", "bundles/nemo/plain.nemo", "data/0"),
        ("bundles", "bundles/nemo/plain.nemo", "serialization_id"),
        ("bundles", "bundles/dqn/best_model.zip", "system_info.txt"),
        ("exports", "exports/npz/checkpoint_100.npz", "kernel.npy"),
        ("keras", "keras/forms/zip/model.keras", "model.weights.h5"),
        ("keras", "keras/forms/zip/model.keras", "config.json"),
    ],
)
def test_scrub_and_a_deep_check_find_a_flipped_bit(ckptdb, scratch, fixture, path, member, budget):
    unpack(fixture, scratch)
    file = scratch / path
    start, end = zip_in(file)
    content = bytearray(file.read_bytes())
    content[start + last_byte_of(member, content[start:end])] ^= 1
    write(file, bytes(content))
    ckptdb.run("index", file.parent)
    assert set(ckptdb.column("SELECT status FROM checkpoints")) == {"complete"}
    assert "corrupt_chunk" in [row["code"] for row in ckptdb.json("check", "--deep", codes=(1,))]
    assert any(ckptdb.json("scrub", *budget) == [] for _ in range(100))
    assert "corrupt_chunk" in [row["code"] for row in ckptdb.json("check", codes=(1,))]


def test_a_file_that_was_damaged_from_the_start_is_sound_once_repaired(ckptdb, scratch):
    file = scratch / "run/step_1.pt"
    torch_save(file, weights())
    sound = file.read_bytes()
    flipped = bytearray(sound)
    flipped[last_byte_of("data/0", sound)] ^= 1
    for content, codes in ((bytes(flipped), ["corrupt_chunk"]), (sound, [])):
        write(file, content)
        ckptdb.run("index", file.parent)
        ckptdb.run("scrub", "--again", "0s")
        assert ckptdb.column("SELECT code FROM findings WHERE code != 'newest_is_bad'") == codes


def test_a_small_budget_does_not_read_all_of_a_zips_member(ckptdb, scratch):
    torch_save(scratch / "step_1.pt", weights(layers=20, width=1000))
    (scratch / "root").mkdir()
    with zipfile.ZipFile(scratch / "root/run.zip", "w") as archive:
        archive.write(scratch / "step_1.pt", "run/step_1.pt")
    ckptdb.run("index", scratch / "root")
    (row,) = ckptdb.json("scrub", "--max-bytes", "8K")
    assert 0 < row["read_bytes"] <= 8192
