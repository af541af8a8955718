"""Saves that are large enough for the shortcuts: summed-up DCP metadata, and headers that steps share."""

import json
import os
import pickle
import sys
import types

import pytest
from saves import Lab, Tensor, safetensors_save, torch_global, write

# Python's pickler writes 1,000 members at a time, so each list of chunks takes two batches.
RANKS = 1100
PIECE_BYTES = 10
SHAPES = {"model.embed.weight": (2 * RANKS, 8), "model.head.weight": (2 * RANKS, 3)}

for package in ("torch.distributed", "torch.distributed.checkpoint"):
    sys.modules.setdefault(package, types.ModuleType(package))
CLASSES = {
    name: torch_global(f"torch.distributed.checkpoint.{module}", name)
    for module, names in {
        "metadata": "Metadata TensorStorageMetadata TensorProperties ChunkStorageMetadata MetadataIndex",
        "filesystem": "_StorageInfo",
        "planner": "WriteItem",
    }.items()
    for name in names.split()
}
FLOAT32, SIZE = torch_global("torch", "float32"), torch_global("torch", "Size")


class Size:
    def __init__(self, *extents):
        self.extents = extents

    def __reduce__(self):
        return SIZE, (self.extents,)


def new(name, **fields):
    made = CLASSES[name]()
    vars(made).update(fields)
    return made


def dcp_metadata(sharing=None, hole=None):
    """`sharing` names what several places refer to as one object, and `hole` is a rank that lacks a chunk."""
    tensors, places = {}, {}
    for number, (name, shape) in enumerate(SHAPES.items()):
        chunks, extent = [], Size(2, shape[1])
        for rank in range(RANKS):
            if rank == hole and number == 1:
                continue
            origin = Size(2 * rank, 0)
            sizes = extent if sharing == "sizes" else Size(2, shape[1])
            chunks.append(new("ChunkStorageMetadata", offsets=origin, sizes=sizes))
            index = new("MetadataIndex", fqn=name, offset=origin if sharing == "origins" else Size(2 * rank, 0))
            offset = (rank % 100 * len(SHAPES) + number) * PIECE_BYTES
            file = f"__{rank // 100}_0.distcp"
            places[index] = new("_StorageInfo", relative_path=file, offset=offset, length=PIECE_BYTES)
        properties = new("TensorProperties", dtype=FLOAT32)
        tensors[name] = new("TensorStorageMetadata", properties=properties, size=Size(*shape), chunks=chunks)
    plans = [new("WriteItem", tensor=one, size=one.size) for one in tensors.values() if sharing == "plans"]
    return new("Metadata", plans=plans, state_dict_metadata=tensors, storage_data=places)


def dcp_save(directory, metadata, protocol=4):
    write(directory / ".metadata", metadata if isinstance(metadata, bytes) else pickle.dumps(metadata, protocol))
    for file in range(RANKS // 100):
        write(directory / f"__{file}_0.distcp", bytes(100 * len(SHAPES) * PIECE_BYTES))


@pytest.fixture
def lab(ckptdb, scratch):
    return Lab(ckptdb, scratch / "lab")


def problems(lab):
    lab.index()
    return {(lab.relative(location), code) for location, code in lab.ckptdb.rows("SELECT location, code FROM problems")}


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("sharing", [None, "sizes", "origins", "plans"])
def test_many_ranks_give_the_true_shapes_and_a_hole_is_found(lab, sharing, protocol):
    dcp_save(lab / "step_1", dcp_metadata(sharing), protocol)
    dcp_save(lab / "step_2", dcp_metadata(sharing, hole=1050), protocol)
    assert lab.column("status") == {"step_1": "complete", "step_2": "damaged"}
    assert "model.head.weight" in lab.ckptdb.value("SELECT message FROM problems")
    rows = lab.ckptdb.rows("SELECT path, shape, dtype, stored_bytes FROM tensors WHERE step = 1")
    assert {path: (tuple(json.loads(shape)), *rest) for path, shape, *rest in rows} == {
        name: (shape, "float32", RANKS * PIECE_BYTES) for name, shape in SHAPES.items()
    }


def test_a_chunk_that_is_listed_twice_does_not_fill_a_hole(lab):
    metadata = dcp_metadata(hole=5)
    metadata.state_dict_metadata["model.head.weight"].chunks.append(
        new("ChunkStorageMetadata", offsets=Size(0, 0), sizes=Size(2, 3))
    )
    dcp_save(lab / "step_1", metadata)
    assert lab.column("status") == {"step_1": "damaged"}


def test_tied_tensors_may_share_their_chunks(lab):
    metadata = dcp_metadata()
    embed, head = metadata.state_dict_metadata.values()
    head.size, head.chunks = embed.size, embed.chunks
    dcp_save(lab / "step_1", metadata)
    assert lab.column("status") == {"step_1": "complete"}


def test_a_missing_or_short_file_of_a_rank_is_named(lab):
    metadata = pickle.dumps(dcp_metadata(), 4)
    for step in (1, 2):
        dcp_save(lab / f"step_{step}", metadata)
    (lab / "step_1/__10_0.distcp").unlink()
    write(lab / "step_2/__3_0.distcp", (lab / "step_2/__3_0.distcp").read_bytes()[:-1])
    assert problems(lab) == {("step_1/__10_0.distcp", "missing_data"), ("step_2/__3_0.distcp", "truncated_file")}


@pytest.mark.parametrize("sharing", [None, "sizes"])
def test_metadata_that_is_cut_or_corrupt_is_named(lab, sharing):
    whole, expected = pickle.dumps(dcp_metadata(sharing), 4), set()
    for step, end in enumerate([len(whole) // 10, len(whole) // 2, len(whole) - 1]):
        dcp_save(lab / f"cut/step_{step}", whole[:end])
        dcp_save(lab / f"corrupt/step_{step}", whole[:end] + b"\xff" * 300 + whole[end + 300 :])
        expected |= {
            (f"cut/step_{step}/.metadata", "truncated_file"),
            (f"corrupt/step_{step}/.metadata", "corrupt_file"),
        }
    # What a corrupt pickle would import is unknown, which is a problem of its own.
    assert {one for one in problems(lab) if one[1] != "runs_code"} == expected
    assert set(lab.column("status").values()) == {"damaged"}


SHARDS = {
    f"model-0000{shard}-of-00002.safetensors": {
        f"model.layers.{shard}.mlp.experts.{expert}.down_proj.weight": Tensor([0.5]) for expert in range(600)
    }
    for shard in (1, 2)
}
INDEX, SECOND = "model.safetensors.index.json", "model-00002-of-00002.safetensors"
WEIGHT_MAP = {name: shard for shard, tensors in SHARDS.items() for name in tensors}


def sharded_save(directory):
    for shard, tensors in SHARDS.items():
        safetensors_save(directory / shard, tensors)
    write(directory / INDEX, {"weight_map": WEIGHT_MAP})
    assert sum(path.stat().st_size for path in directory.iterdir()) > 160 << 10


def cut(directory):
    write(directory / SECOND, (directory / SECOND).read_bytes()[:-1])


def lose(directory):
    os.unlink(directory / SECOND)


def list_another_tensor(directory):
    """The index keeps its length."""
    write(directory / INDEX, (directory / INDEX).read_text().replace("experts.599.", "experts.600."))


@pytest.mark.parametrize("bad", [1, 2, 3])
@pytest.mark.parametrize("spoil", [cut, lose, list_another_tensor])
def test_steps_with_the_same_headers_get_their_own_verdicts(lab, spoil, bad):
    for step in (1, 2, 3):
        sharded_save(lab / f"step_{step}")
    spoil(lab / f"step_{bad}")
    lab.index("--jobs", "1")
    assert dict(lab.ckptdb.rows("SELECT step, status FROM checkpoints")) == {
        step: "damaged" if step == bad else "complete" for step in (1, 2, 3)
    }
    assert {location.split("/")[0] for location, _ in problems(lab)} == {f"step_{bad}"}
    sizes = "SELECT item, count(*), sum(stored_bytes) FROM tensors WHERE step != ? GROUP BY item"
    assert lab.ckptdb.rows(sizes, bad) == [
        (str(lab / f"step_{step}" / INDEX), 1200, 4800) for step in (1, 2, 3) if step != bad
    ]


def test_a_header_that_differs_in_one_byte_is_read_for_itself(lab):
    for step in (1, 2):
        sharded_save(lab / f"step_{step}")
    write(lab / "step_2" / SECOND, (lab / "step_2" / SECOND).read_bytes().replace(b"F32", b"I32", 1))
    lab.index("--jobs", "1")
    assert lab.ckptdb.rows("SELECT step FROM tensors WHERE dtype = 'int32'") == [(2,)]
