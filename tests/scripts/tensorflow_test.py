"""The views agree with the live models that TensorFlow and ONNX's exporters saved, and damage to their files shows."""

import json
import os
import shutil

import pytest

LONG_AGO = 1_700_000_000
SHARD = "data-00000-of-00001"


@pytest.fixture(scope="module")
def scrubbed(module_ckptdb, unpacked):
    module_ckptdb.run("index", unpacked / "tensorflow", unpacked / "onnx")
    module_ckptdb.run("scrub")
    return module_ckptdb


@pytest.fixture
def copy(unpacked, scratch):
    return lambda fixture, name="run": shutil.copytree(unpacked / fixture, scratch / "root" / name, dirs_exist_ok=True)


def statuses(ckptdb, top):
    for path in top.rglob("*"):
        os.utime(path, (LONG_AGO, LONG_AGO))
    ckptdb.run("index", top)
    rows = ckptdb.rows("SELECT checkpoint, status FROM checkpoints")
    return {os.path.relpath(checkpoint, top): status for checkpoint, status in rows}


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def cut(path):
    os.truncate(path, path.stat().st_size - 3)


@pytest.mark.parametrize("family", ["tensorflow", "onnx"])
def test_the_checkpoints_and_their_weights_are_those_of_the_live_models(scrubbed, unpacked, family):
    truths = [json.loads(line) for line in (unpacked / family / "truth.jsonl").read_text().splitlines()]
    found = scrubbed.column("SELECT DISTINCT checkpoint FROM items WHERE format = ?", family)
    assert sorted(found) == sorted(str(unpacked / family / truth["checkpoint"]) for truth in truths)
    for truth in truths:
        path = str(unpacked / family / truth["checkpoint"])
        columns = ", ".join(truth["columns"])
        assert scrubbed.records(f"SELECT {columns} FROM checkpoints WHERE checkpoint = ?", path) == [
            truth["columns"]
        ], path
        if truth["weights"]:
            rows = scrubbed.rows("SELECT shape, rms FROM tensor_values WHERE checkpoint = ? AND role = 'param'", path)
            weights = sorted([json.loads(shape), rms] for shape, rms in rows)
            assert weights == [[shape, pytest.approx(rms, rel=1e-5)] for shape, rms in sorted(truth["weights"])], path


def test_sound_files_pass_a_deep_check(scrubbed):
    assert [row for row in scrubbed.json("check", "--deep") if row["severity"] == "error"] == []


@pytest.mark.parametrize(
    ("checkpoint", "twin"),
    [
        ("tensorflow/shards/net.index", "tensorflow/shards-twin/model.npz"),
        ("tensorflow/keras3-saved-model", "tensorflow/keras3-manager/ckpt-3.index"),
        ("onnx/external/net.onnx", "onnx/twin/net.pt"),
        ("onnx/file-per-tensor/net.onnx", "onnx/twin/net.pt"),
        ("onnx/typed/net.onnx", "onnx/raw/net.onnx"),
        ("onnx/typed/net.onnx", "onnx/types-twin/model.npz"),
    ],
)
def test_a_weight_has_one_digest_in_every_format(scrubbed, unpacked, checkpoint, twin):
    def digests(path, condition):
        sql = f"SELECT digest FROM tensor_values WHERE checkpoint = ? AND {condition}"
        return set(scrubbed.column(sql, str(unpacked / path)))

    assert set() < digests(twin, "role = 'param'") <= digests(checkpoint, "digest NOT NULL")


@pytest.mark.parametrize(
    ("checkpoint", "path", "expected"),
    [
        ("keras3-manager/ckpt-1.index", "optimizer/_trainable_variables/0", ("param", "sequential/dense/kernel", None)),
        ("keras3-manager/ckpt-1.index", "optimizer/_variables/2", ("optimizer", "sequential/dense/kernel", "momentum")),
        ("keras3-manager/ckpt-1.index", "best_loss", ("other", None, None)),
        ("keras3-manager/ckpt-1.index", "save_counter", ("counter", None, None)),
        ("keras3-saved-model", "variables/9", ("rng", None, None)),
        ("keras2-manager/ckpt-1.index", "optimizer/_variables/2", ("optimizer", "dense/kernel", "v")),
        ("keras2-saved-model", "keras_api/metrics/1/true_positives", ("other", None, None)),
        ("keras2-weights/cp-0002.ckpt.index", "layer_with_weights-1/bias/*/m", ("optimizer", "dense_4/bias", "m")),
        ("agent/ckpt-1.index", "target_model/*/kernel", ("copy", "dense_7/kernel", None)),
        ("saver/model.ckpt-2.index", "embedding/Adam_1", ("optimizer", "embedding", "Adam_1")),
        ("saver/model.ckpt-2.index", "train/Variable/Momentum", ("optimizer", "Variable", "Momentum")),
        ("saver/model.ckpt-2.index", "Variable/ExponentialMovingAverage", ("ema", "Variable", None)),
        ("../onnx/inline/net.onnx", "2.running_var", ("batch_stats", "2/running_var", None)),
        ("../onnx/quantised-static/net.onnx", "4.weight_scale", ("other", None, None)),
    ],
)
def test_roles_names_and_slots(scrubbed, unpacked, checkpoint, path, expected):
    sql = "SELECT role, name, slot FROM tensors WHERE checkpoint = ? AND path GLOB ?"
    assert scrubbed.rows(sql, os.path.normpath(unpacked / "tensorflow" / checkpoint), path) == [expected]


@pytest.mark.parametrize(
    ("fixture", "file", "checkpoint"),
    [
        ("tensorflow/shards", "net.data-00001-of-00005", "net.index"),
        ("tensorflow/module", f"variables/variables.{SHARD}", "."),
        ("tensorflow/module", "variables/variables.index", "."),
        ("onnx/external", "net.onnx.data", "net.onnx"),
        ("onnx/file-per-tensor", "4.weight", "net.onnx"),
        ("onnx/subfolder", "data/all", "net.onnx"),
    ],
)
@pytest.mark.parametrize("damage", [cut, os.remove])
def test_a_rescan_finds_a_file_that_is_cut_or_gone(ckptdb, copy, fixture, file, checkpoint, damage):
    run = copy(fixture)
    assert statuses(ckptdb, run) == {checkpoint: "complete"}
    damage(run / file)
    assert statuses(ckptdb, run) == {checkpoint: "damaged"}


@pytest.mark.parametrize(
    ("file", "damage", "status"),
    [
        ("saved_model.pb", os.remove, "incomplete"),
        ("saved_model.pb", cut, "damaged"),
        ("variables", shutil.rmtree, "damaged"),
        ("assets/words.txt", os.remove, "damaged"),
    ],
)
def test_a_saved_model_needs_its_graph_variables_and_assets(ckptdb, copy, file, damage, status):
    model = copy("tensorflow/module")
    damage(model / file)
    assert statuses(ckptdb, model) == {".": status}


PART = "ckpt-3_temp/part-00000-of-00001"


@pytest.mark.parametrize(
    ("shard", "index"),
    [
        (f"{PART}.{SHARD}.tempstate123", None),
        (f"{PART}.{SHARD}", f"{PART}.index.tempstate456"),
        (f"{PART}.{SHARD}", f"{PART}.index"),
        (f"ckpt-3.{SHARD}", f"{PART}.index"),
        (f"ckpt-3.part-00000-of-00001.{SHARD}", "ckpt-3.part-00000-of-00001.index"),
        (f"ckpt-3.{SHARD}.tempstate123", None),
        (f"ckpt-3.{SHARD}", "ckpt-3.index.tempstate456"),
    ],
)
def test_a_save_that_was_killed_is_incomplete_and_is_passed_over(ckptdb, copy, shard, index):
    run = copy("tensorflow/keras3-manager")
    os.renames(run / f"ckpt-3.{SHARD}", run / shard)
    os.renames(run / "ckpt-3.index", run / index) if index else os.remove(run / "ckpt-3.index")
    found = statuses(ckptdb, run)
    assert [found.pop("ckpt-1.index"), found.pop("ckpt-2.index")] == ["complete", "complete"]
    assert set(found.values()) == {"incomplete"}
    assert ckptdb.run("latest", run) == f"{run}/ckpt-2.index\n"
    listed = ckptdb.json("reclaim", "--all-formats", "--keep-last", "1", "--older-than", "0s")
    assert [row["checkpoint"] for row in listed if not row["checkpoint"].endswith("_temp")] == []


def test_checksums_show_a_flipped_bit(ckptdb, copy):
    run = copy("tensorflow/keras2-manager")
    flip(run / f"ckpt-3.{SHARD}", 100)
    assert set(statuses(ckptdb, run).values()) == {"complete"}
    assert ckptdb.run("latest", run) == f"{run}/ckpt-2.index\n"
    assert "corrupt_chunk" in {row["code"] for row in ckptdb.json("check", "--deep", codes=(1,))}
    ckptdb.run("scrub", codes=(0, 1))
    assert "corrupt_chunk" in {row["code"] for row in ckptdb.json("check", codes=(1,))}


def test_the_count_of_updates_orders_saves_that_have_no_step(ckptdb, scratch, unpacked):
    # The older file's optimizer has made eight updates, and the newer one's two.
    for age, (fixture, name) in enumerate([("keras2-weights/cp-0002.ckpt", "b"), ("keras2-root/net", "a")]):
        for suffix in ("index", SHARD):
            path = shutil.copy(unpacked / f"tensorflow/{fixture}.{suffix}", scratch / f"{name}.{suffix}")
            os.utime(path, (LONG_AGO - age, LONG_AGO - age))
    assert ckptdb.run("latest", scratch) == f"{scratch}/a.index\n"


def test_two_models_may_share_their_external_data(ckptdb, copy):
    run = copy("onnx/external")
    shutil.copy(run / "net.onnx", run / "tuned.onnx")
    assert statuses(ckptdb, run) == {"net.onnx": "complete", "tuned.onnx": "complete"}
    cut(run / "net.onnx.data")
    assert statuses(ckptdb, run) == {"net.onnx": "damaged", "tuned.onnx": "damaged"}


def test_an_export_in_a_step_is_not_counted_again(ckptdb, copy, unpacked):
    step = copy("onnx/twin", "step_5")
    shutil.copy(unpacked / "onnx/inline/net.onnx", step / "a.onnx")
    shutil.copy(unpacked / "onnx/quantised-dynamic/net.onnx", step / "a_quantized.onnx")
    for _ in range(2):
        assert statuses(ckptdb, step.parent) == {"step_5": "complete"}
        assert ckptdb.value("SELECT param_count FROM checkpoints") == 816
        (step / "net.pt").unlink(missing_ok=True)


def test_latest_prefers_any_checkpoint_to_an_export(ckptdb, scratch, unpacked):
    shutil.copy(unpacked / "onnx/twin/net.pt", scratch / "epoch_1.pt")
    shutil.copy(unpacked / "onnx/inline/net.onnx", scratch / "epoch_2.onnx")
    assert ckptdb.run("latest", scratch) == f"{scratch}/epoch_1.pt\n"
