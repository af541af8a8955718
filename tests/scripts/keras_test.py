"""Keras's files, against what the live models held when tools/fixtures/write_keras.py saved them."""

import json
import math
import shutil
import struct

import pytest
from harness import unpack

RUNS = ["documented", "dotted", "epochs", "improvement", "scored", "tutorial"]


@pytest.fixture(scope="module")
def top(module_scratch):
    unpack("keras", module_scratch)
    return module_scratch / "keras"


@pytest.fixture(scope="module")
def index(module_ckptdb, top):
    module_ckptdb.run("index", top)
    module_ckptdb.run("scrub")
    return module_ckptdb


def facts(index, path):
    (row,) = index.records("SELECT * FROM checkpoints WHERE checkpoint = ?", str(path))
    return row


def roles(index, path, columns="name, role"):
    return set(index.rows(f"SELECT {columns} FROM tensors WHERE checkpoint = ?", str(path)))


def test_the_weights_are_those_of_the_live_model(index, top):
    truths = [json.loads(line) for line in (top / "truth.jsonl").read_text().splitlines()]
    assert len(truths) > 40
    sql = """SELECT t.shape, v.mean FROM tensors AS t LEFT JOIN tensor_values AS v USING (item, path)
             WHERE t.checkpoint = ? AND t.role = 'param'"""
    found, wanted = {}, {}
    for truth in truths:
        name = truth["checkpoint"]
        row = facts(index, top / name)
        weights = sorted((json.loads(shape), mean) for shape, mean in index.rows(sql, str(top / name)))
        found[name] = row["status"], row["has_optimizer"], row["param_count"] is not None, weights
        live = sorted((one["shape"], one["mean"]) for one in truth["weights"])
        wanted[name] = "complete", truth["has_optimizer"], True, [(s, pytest.approx(m, abs=1e-6)) for s, m in live]
    assert {name: one for name, one in found.items() if one != wanted[name]} == {}
    assert index.column("SELECT DISTINCT format FROM items WHERE item NOT LIKE '%.npz'") == ["keras"]


def test_a_weight_has_one_digest_in_every_form_and_format(index, top):
    sql = "SELECT checkpoint, digest FROM tensor_values WHERE role = 'param' AND checkpoint LIKE ? ORDER BY 2"
    digests = {}
    for checkpoint, digest in index.rows(sql, f"{top}/forms/%"):
        digests.setdefault(checkpoint, []).append(digest)
    assert len(digests) == len(list((top / "forms").iterdir()))
    assert all(one == digests[f"{top}/forms/npz/model.npz"] for one in digests.values())


@pytest.mark.parametrize(
    ("path", "name", "role"),
    [
        ("keras3/plain/model.keras", "layers/dense_1/kernel", "param"),
        ("keras3/plain/model.keras", "layers/batch_normalization/moving_variance", "batch_stats"),
        ("keras3/norms/model.keras", "layers/spectral_normalization/kernel", "copy"),
        ("keras3/recurrent/model.keras", "layers/lstm/cell/recurrent_kernel", "param"),
        ("keras3/subclassed/model.keras", "ema_body/layers/dense/bias", "ema"),
        ("keras3/plain/model.h5", "dense/kernel", "param"),
        ("keras2/norms/model.h5", "normalization/variance", "batch_stats"),
        ("keras2/shared/model.h5", "right/common/kernel", "copy"),
        ("transformers/sharded", "bert/encoder/layer_1/output/dense/bias", "param"),
        ("transformers/whole", "bert/encoder/layer_1/output/dense/bias", "param"),
    ],
)
def test_variables_have_names_and_roles(index, top, path, name, role):
    assert (name, role) in roles(index, top / path)


@pytest.mark.parametrize(
    ("path", "slot"),
    [("keras3/plain/model.h5", "velocity"), ("keras2/plain/model.h5", "v"), ("keras2/old_optimizer/model.h5", "v")],
)
def test_a_legacy_slot_has_the_name_of_its_weight(index, top, path, slot):
    assert ("dense_1/kernel", "optimizer", slot) in roles(index, top / path, "name, role, slot")


def test_a_numbered_slot_has_no_name(index, top):
    found = roles(index, top / "keras3/mixed_precision/model.keras", "role, name, slot")
    assert {one[1:] for one in found if one[0] == "optimizer"} == {(None, None), (None, "iterations")}


@pytest.mark.parametrize("mode", ["int8", "int4"])
def test_quantised_weights_have_only_a_lower_bound(index, top, mode):
    row = facts(index, top / f"types/{mode}/model.keras")
    assert (row["status"], row["param_count"]) == ("complete", None)
    assert 0 < row["min_param_count"] <= 6 * 4 + 4


def test_data_sets_are_no_checkpoints(index, top):
    assert index.column("SELECT checkpoint FROM checkpoints WHERE checkpoint LIKE ?", f"{top}/data%") == []


@pytest.mark.parametrize(
    ("folder", "status", "code"),
    [
        ("unread/compressed", "unreadable", "unsupported"),
        ("unread/linked", "unreadable", "unsupported"),
        ("damaged/interrupted", "damaged", "missing_data"),
        ("damaged/interrupted_shards", "damaged", "missing_data"),
        ("damaged/killed", "damaged", "corrupt_file"),
        ("damaged/weight_gone", "damaged", "missing_data"),
    ],
)
def test_what_is_not_whole_says_why(index, top, folder, status, code):
    sql = "SELECT status, code FROM checkpoints JOIN problems USING (checkpoint) WHERE checkpoint LIKE ?"
    assert index.rows(sql, f"{top}/{folder}/%") == [(status, code)]


@pytest.mark.parametrize("run", RUNS)
def test_a_run_resumes_from_its_last_whole_epoch_and_gives_up_its_first(ckptdb, scratch, top, run):
    saves = sorted(shutil.copytree(top / "runs" / run, scratch / "run").iterdir())
    assert ckptdb.run("latest", scratch / "run").strip() == str(saves[3])
    saves[3].write_bytes(saves[3].read_bytes()[:9000])
    assert ckptdb.run("latest", scratch / "run").strip() == str(saves[2])
    ckptdb.run("index", scratch / "run")
    assert ckptdb.column("SELECT step FROM checkpoints ORDER BY checkpoint") == [1, 2, 3, 4]
    listed = ckptdb.json("reclaim", "--keep-last", "2", "--older-than", "0s", "--all-formats")
    assert [row["checkpoint"] for row in listed] == [str(saves[0])]


def test_a_backup_gives_way_to_the_one_before_only_if_it_is_cut(ckptdb, scratch, top):
    newest = shutil.copytree(top / "runs/backup", scratch / "backup") / "latest.weights.h5"
    assert ckptdb.run("latest", newest.parent).strip() == str(newest)
    newest.write_bytes(newest.read_bytes()[:9000])
    assert ckptdb.run("latest", newest.parent).strip() == f"{newest}.bkp"


@pytest.mark.parametrize(
    ("gone", "checkpoint"),
    [("*_00002.*", "model.weights.json"), ("*.h5", "model.weights.json"), ("*.json", "model_00000.weights.h5")],
)
def test_shards_that_lack_a_file_are_one_damaged_checkpoint(ckptdb, scratch, top, gone, checkpoint):
    folder = shutil.copytree(top / "forms/sharded", scratch / "run")
    for file in folder.glob(gone):
        file.unlink()
    ckptdb.run("index", folder)
    assert ckptdb.rows("SELECT checkpoint, status FROM checkpoints") == [(str(folder / checkpoint), "damaged")]


def test_a_renamed_index_keeps_its_shards(ckptdb, scratch, top):
    folder = shutil.copytree(top / "forms/sharded", scratch / "run")
    renamed = (folder / "model.weights.json").rename(folder / "best.weights.json")
    ckptdb.run("index", folder)
    assert ckptdb.rows("SELECT checkpoint, status FROM checkpoints") == [(str(renamed), "complete")]


def test_whole_files_that_are_named_like_shards_are_steps(ckptdb, scratch, top):
    (scratch / "run").mkdir()
    for number, save in enumerate(sorted((top / "runs/tutorial").iterdir())):
        shutil.copy(save, scratch / f"run/ckpt_{number:05}.weights.h5")
    ckptdb.run("index", scratch / "run")
    assert ckptdb.rows("SELECT step, status FROM checkpoints ORDER BY 1") == [(i, "complete") for i in range(4)]


def test_latest_passes_over_weights_that_are_not_finite(ckptdb, scratch, top, index):
    saves = sorted(shutil.copytree(top / "runs/epochs", scratch / "run").iterdir())
    sql = "SELECT max_value FROM tensor_values WHERE checkpoint = ? AND path = 'layers/dense/vars/0'"
    largest = struct.pack("<f", index.value(sql, str(top / "runs/epochs" / saves[3].name)))
    saves[3].write_bytes(saves[3].read_bytes().replace(largest, struct.pack("<f", math.nan)))
    assert ckptdb.run("latest", scratch / "run").strip() == str(saves[2])
