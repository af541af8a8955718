"""Runs at the sizes of real training. Tensor data is sparse, and no framework is needed to write them."""

import json
import math
import pickle
import struct
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from archives import built

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/scripts"))
import saves

Shape = tuple[int, ...]


def write_sparse(path: Path, head: bytes, size: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as out:
        out.write(head)
        out.truncate(size)


def safetensors_head(shapes: dict[str, Shape]) -> tuple[bytes, int]:
    """The start of a file of bfloat16 tensors, and that file's size."""
    entries, end = {}, 0
    for name, shape in sorted(shapes.items()):
        start, end = end, end + 2 * math.prod(shape)
        entries[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(entries, separators=(",", ":")).encode()
    return struct.pack("<Q", len(text)) + text, 8 + len(text) + end


def expert_shards(layers: int, experts: int, shape: Shape) -> dict[str, tuple[bytes, int]]:
    """The head and the size of each file of a mixture of experts, with a shard for each layer."""
    files: dict[str, tuple[bytes, int]] = {}
    places: dict[str, str] = {}
    for layer in range(layers):
        name = f"model-{layer + 1:05}-of-{layers:05}.safetensors"
        shapes = {
            f"model.layers.{layer}.mlp.experts.{expert}.{projection}.weight": shape
            for expert in range(experts)
            for projection in ("w1", "w2", "w3")
        }
        files[name] = safetensors_head(shapes)
        places |= dict.fromkeys(shapes, name)
    index = json.dumps({"metadata": {}, "weight_map": places}, indent=2, sort_keys=True).encode()
    return files | {"model.safetensors.index.json": (index, len(index)), "config.json": (b"{}", 2)}


def experts(scratch: Path, steps: int = 10, layers: int = 61, shape: Shape = (2048, 7168)) -> Path:
    def fill(root: Path) -> None:
        for name, (head, size) in expert_shards(layers, 256, shape).items():
            for step in range(1, steps + 1):
                write_sparse(root / f"run/checkpoint-{1000 * step}" / name, head, size)

    return built(scratch / f"experts-{steps}x{layers}x{math.prod(shape)}", fill)


def llama_with_adam() -> dict[str, Shape]:
    """The layers of an 8B model, and two moments for each weight."""
    width, narrow, wide = 4096, 1024, 14336
    layer: dict[str, Shape] = {f"attention.{name}": (width, width) for name in ("wq", "wo")}
    layer |= {f"attention.{name}": (narrow, width) for name in ("wk", "wv")}
    layer |= {"feed_forward.w1": (wide, width), "feed_forward.w3": (wide, width), "feed_forward.w2": (width, wide)}
    layer |= {"attention_norm": (width,), "ffn_norm": (width,)}
    weights = {f"layers.{number}.{name}.weight": shape for number in range(32) for name, shape in layer.items()}
    places = ("model.{}", "optimizer.state.{}.exp_avg", "optimizer.state.{}.exp_avg_sq")
    return {place.format(name): shape for place in places for name, shape in weights.items()}


class DcpPickle:
    """Spells `.metadata` as Python's pickler does. Building its millions of objects first would take minutes."""

    def __init__(self) -> None:
        self.memo_size = 0
        self.shared: dict[tuple[str, ...], bytes] = {}

    def memoized(self, opcodes: bytes) -> bytes:
        self.memo_size += 1
        return opcodes + pickle.MEMOIZE

    def text(self, value: str) -> bytes:
        return self.memoized(pickle.SHORT_BINUNICODE + bytes([len(value)]) + value.encode())

    def once(self, *words: str) -> bytes:
        """A text or a global, which later uses refer back to."""
        if words in self.shared:
            return self.shared[words]
        opcodes = b"".join(map(self.text, words))
        if len(words) == 2:
            opcodes = self.memoized(opcodes + pickle.STACK_GLOBAL)
        number = self.memo_size - 1
        self.shared[words] = (
            pickle.BINGET + bytes([number]) if number < 256 else pickle.LONG_BINGET + struct.pack("<I", number)
        )
        return opcodes

    @staticmethod
    def integer(value: int) -> bytes:
        return pickle.dumps(value, 2)[2:-1]

    def size(self, shape: Shape) -> bytes:
        kind = self.once("torch", "Size")
        self.memo_size += 3
        close = (pickle.TUPLE1, pickle.TUPLE2)[len(shape) - 1]
        ending = pickle.MEMOIZE.join([close, pickle.TUPLE1, pickle.REDUCE, b""])
        return kind + b"".join(map(self.integer, shape)) + ending

    def new(self, name: str, module: str = "metadata") -> bytes:
        kind = self.once(f"torch.distributed.checkpoint.{module}", name)
        return self.memoized(kind + pickle.EMPTY_TUPLE + pickle.NEWOBJ) + self.memoized(pickle.EMPTY_DICT) + pickle.MARK

    END = pickle.SETITEMS + pickle.BUILD

    def tensor(self, name: str, shape: Shape, chunks: Sequence[tuple[Shape, Shape]]) -> Iterator[bytes]:
        yield self.text(name) + self.new("TensorStorageMetadata") + self.once("properties")
        kind = self.once("torch.distributed.checkpoint.metadata", "TensorProperties")
        yield self.memoized(kind + pickle.EMPTY_TUPLE + pickle.NEWOBJ) + pickle.MARK + self.once("torch", "float32")
        yield self.once("torch", "strided") + pickle.NEWFALSE
        encoding = self.once("torch.distributed.checkpoint.metadata", "_MEM_FORMAT_ENCODING")
        yield encoding + self.integer(0) + pickle.TUPLE1 + pickle.REDUCE + pickle.NEWFALSE + pickle.TUPLE + pickle.BUILD
        yield self.once("size") + self.size(shape) + self.once("chunks") + self.memoized(pickle.EMPTY_LIST)
        for start in range(0, len(chunks), 1000):
            yield pickle.MARK
            for origin, extent in chunks[start : start + 1000]:
                yield self.new("ChunkStorageMetadata") + self.once("offsets") + self.size(origin)
                yield self.once("sizes") + self.size(extent) + self.END
            yield pickle.APPENDS
        yield self.END

    def piece(self, name: str, origin: Shape, rank: int, offset: int, length: int) -> bytes:
        """Each rank sends its own copy of the tensor's name."""
        index = self.new("MetadataIndex") + self.once("fqn") + self.text(name) + self.once("index") + self.integer(rank)
        index += self.once("offset") + self.size(origin) + self.END
        place = self.new("_StorageInfo", "filesystem") + self.once("relative_path") + self.once(f"__{rank}_0.distcp")
        return index + place + self.once("offset") + self.integer(offset) + self.once("length") + self.integer(length)


def chunk_of(shape: Shape, rank: int, ranks: int) -> tuple[Shape, Shape]:
    rows = math.ceil(shape[0] / ranks)
    start = min(rank * rows, shape[0])
    return (start, *[0] * (len(shape) - 1)), (min(rows, shape[0] - start), *shape[1:])


def dcp_metadata(ranks: int, ends: list[int]) -> Iterator[bytes]:
    """Appends the size of each rank's file to `ends`."""
    out, shapes = DcpPickle(), llama_with_adam()
    yield pickle.PROTO + b"\4" + out.new("Metadata") + out.once("state_dict_metadata")
    yield out.memoized(pickle.EMPTY_DICT) + pickle.MARK
    for name, shape in shapes.items():
        yield from out.tensor(name, shape, [chunk_of(shape, rank, ranks) for rank in range(ranks)])
    yield pickle.SETITEMS + out.once("planner_data") + pickle.NONE + out.once("storage_meta") + pickle.NONE
    yield out.once("storage_data") + out.memoized(pickle.EMPTY_DICT)
    for rank in range(ranks):
        ends.append(0)
        yield pickle.MARK
        for name, shape in shapes.items():
            origin, extent = chunk_of(shape, rank, ranks)
            length = 4 * math.prod(extent) + 1200
            yield out.piece(name, origin, rank, ends[-1], length) + out.END
            ends[-1] += length
        yield pickle.SETITEMS
    yield out.END + pickle.STOP


def distributed(scratch: Path, ranks: int, steps: int) -> Path:
    """An 8B model with Adam, as torch.distributed.checkpoint saves it from so many ranks."""

    def fill(root: Path) -> None:
        ends: list[int] = []
        metadata = bytearray()
        for opcodes in dcp_metadata(ranks, ends):
            metadata += opcodes
        for step in range(1, steps + 1):
            write_sparse(root / f"step-{step}000/.metadata", bytes(metadata), len(metadata))
            for rank, end in enumerate(ends):
                write_sparse(root / f"step-{step}000/__{rank}_0.distcp", b"", end)

    return built(scratch / f"distributed-{ranks}x{steps}", fill)


def trainers(scratch: Path, runs: int, steps: int) -> Path:
    """Small runs of the Trainer, each with a config, a log and a best step."""

    def fill(root: Path) -> None:
        for number in range(runs):
            run = root / f"team{number % 7}/run{number}x"
            saves.write(run / "config.yaml", f"seed: {number}\nlr: {number % 9 + 1}e-4\n")
            rows = [{"step": 10 * step, "eval_loss": 1 / step + number / 1e6} for step in range(1, steps + 1)]
            saves.write(run / "metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows), 1)
            for step in range(1, steps + 1):
                saves.trainer_step(run, 10 * step, step / steps, best_model_checkpoint=f"{run.name}/checkpoint-10")

    return built(scratch / f"trainers-{runs}x{steps}", fill)


def ranked(scratch: Path, ranks: int) -> Path:
    """Three steps of DeepSpeed, with an optimizer's file and an expert's file for each rank."""

    def fill(root: Path) -> None:
        for step in (100, 200, 300):
            directory = root / f"run/global_step{step}"
            saves.torch_save(
                directory / "mp_rank_00_model_states.pt", {"module": saves.weights(), "global_steps": step}
            )
            for rank in range(ranks):
                state = {"optimizer_state_dict": saves.optimizer(step)}
                saves.torch_save(directory / f"zero_pp_rank_{rank}_mp_rank_00_optim_states.pt", state)
                expert = {f"experts.{rank}.weight": saves.Tensor([0.5])}
                saves.torch_save(directory / f"layer_0_expert_{rank}_mp_rank_00_model_states.pt", expert)

    return built(scratch / f"ranked-{ranks}", fill)


def log_line(step: int) -> str:
    return json.dumps({"step": step} | {f"loss_{n}": round(1 / (step + n + 1), 9) for n in range(20)}) + "\n"


def write_long_log(experiment: Path, size: int) -> tuple[Path, int]:
    """Writes a log of about so many bytes beside a checkpoint. Returns the log and its next step."""
    saves.trainer_step(experiment, 10, 0)
    log, step = experiment / "metrics.jsonl", 0
    tails = [log_line(step).partition(",")[2] for step in range(1000)]
    with log.open("w") as out:
        while out.tell() < size:
            out.write("".join(f'{{"step": {step + n},{tail}' for n, tail in enumerate(tails)))
            step += len(tails)
    return log, step
