"""Compares the views with what PyTorch, NumPy and JAX were given to save."""

import json
from collections import defaultdict

import pytest

EXPECTED = "pytorch/expected.jsonl"
EVERY_NAME = ["a/weight", "a/bias", "b/weight", "b/bias", "head/weight", "head/bias"]


@pytest.fixture(scope="module")
def root(unpacked):
    return unpacked / "pytorch"


@pytest.fixture(scope="module")
def truths(unpacked):
    return [json.loads(line) for line in (unpacked / EXPECTED).read_text().splitlines()]


@pytest.fixture(scope="module")
def indexed(module_ckptdb, root):
    module_ckptdb.run("index", root)
    module_ckptdb.run("scrub")
    return module_ckptdb


@pytest.fixture
def by_keys(indexed, root):
    def find(view, item):
        rows = indexed.records(f"SELECT * FROM {view} WHERE item = ?", str(root / item))
        return {tuple(json.loads(row["keys"])): row for row in rows}

    return find


@pytest.fixture
def by_path(indexed, root):
    def find(item, column, where="1"):
        return dict(indexed.rows(f"SELECT path, {column} FROM tensors WHERE item = ? AND {where}", str(root / item)))

    return find


def leaves_with_values(truth):
    return [leaf for leaf in truth["leaves"] or [] if "content" in leaf]


def test_the_items_are_those_that_were_saved_and_no_data(indexed, root, truths):
    saved = {(t["item"], t["format"]) for t in truths} | {("data/scripted_model.pt", "torchscript")}
    assert set(indexed.rows("SELECT item, format FROM items")) == {(str(root / item), kind) for item, kind in saved}


def test_no_item_has_a_problem(indexed):
    assert indexed.rows("SELECT location, message FROM problems") == []


@pytest.mark.each_truth(EXPECTED)
def test_an_item_is_in_its_checkpoint(indexed, root, truth):
    query = "SELECT c.* FROM checkpoints c JOIN items i USING (checkpoint_id) WHERE i.item = ?"
    (row,) = indexed.records(query, str(root / truth["item"]))
    wanted = {name: truth[name] for name in ("status", "step", "framework", "param_count") if name in truth}
    wanted["checkpoint"] = str(root / truth["checkpoint"])
    assert {name: row[name] for name in wanted} == wanted


@pytest.mark.each_truth(EXPECTED, where=lambda truth: truth["leaves"])
def test_shapes_and_dtypes_are_those_saved(by_keys, truth):
    found = {keys: (json.loads(row["shape"]), row["dtype"]) for keys, row in by_keys("tensors", truth["item"]).items()}
    assert found == {tuple(leaf["keys"]): (leaf["shape"], leaf["dtype"]) for leaf in truth["leaves"]}


@pytest.mark.each_truth(EXPECTED, where=leaves_with_values)
def test_means_and_maxima_are_those_saved(by_keys, truth):
    found = by_keys("tensor_values", truth["item"])
    for leaf in leaves_with_values(truth):
        row = found[tuple(leaf["keys"])]
        assert row["mean"] == pytest.approx(leaf["mean"], abs=1e-5 * (1 + abs(leaf["mean"]))), leaf["keys"]
        assert row["max_value"] == pytest.approx(leaf["max_value"], rel=1e-6, abs=0), leaf["keys"]


def test_equal_values_have_one_digest_however_they_are_stored(by_keys, truths):
    digests = defaultdict(set)
    for truth in truths:
        found = by_keys("tensor_values", truth["item"])
        for leaf in leaves_with_values(truth):
            digests[leaf["content"]].add(found[tuple(leaf["keys"])]["digest"])
    assert {len(found) for found in digests.values()} == {1}
    assert len(set.union(*digests.values())) == len(digests)


def test_a_deep_check_finds_nothing(indexed):
    indexed.run("check", "--deep")


@pytest.mark.parametrize("form", ["zip", "legacy"])
def test_a_tied_weight_is_a_copy_and_takes_no_bytes(by_path, form):
    assert by_path(f"{form}-more/tied.pt", "stored_bytes", "role = 'copy'") == {"head.weight": 0}


@pytest.mark.parametrize("form", ["zip", "legacy"])
def test_views_of_one_storage_are_not_copies(by_path, form):
    assert by_path(f"{form}-more/views.pt", "role", "role != 'param'") == {}


def test_an_average_that_is_saved_first_does_not_make_the_model_a_copy(by_path):
    roles = by_path("zip-more/ema-first.pt", "role", "path LIKE '%head.bias'")
    assert roles == {"ema/head.bias": "ema", "model/head.bias": "param"}


def test_a_module_says_what_its_buffers_are(by_path):
    roles = by_path("zip-more/module.pt", "role")
    assert [roles[key] for key in ("conv.table", "bn.running_var")] == ["other", "batch_stats"]


@pytest.mark.parametrize(
    "item, slot, names",
    [
        ("optimizers/named.pt", "exp_avg", EVERY_NAME),
        ("optimizers/reversed.pt", "momentum_buffer", ["head/bias", "head/weight", *[None] * 4]),
        ("optimizers/foreign.pt", "exp_avg", [None] * 2),
        ("folders/checkpoint-20/optimizer.pt", "exp_avg", [None] * 6),
    ],
)
def test_slots_are_named_only_where_that_is_proved(by_path, item, slot, names):
    assert list(by_path(item, "name", f"slot = '{slot}' ORDER BY position").values()) == names


def test_a_distributed_checkpoint_names_every_slot(by_path):
    assert sorted(by_path("dcp/step-10", "name", "slot = 'exp_avg'").values()) == sorted(EVERY_NAME)


def test_slices_give_a_lower_bound_and_no_shape(indexed, root, by_keys):
    step = "megatron-two/iter_0001000"
    row = by_keys("tensors", f"{step}/mp_rank_01/model_optim_rng.pt")["model", "a.weight"]
    assert (row["role"], row["shape"], json.loads(row["write_shape"])) == ("param", None, [6, 3])
    assert indexed.value("SELECT min_param_count FROM checkpoints WHERE checkpoint = ?", str(root / step)) == 60
