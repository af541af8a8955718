"""Compares the rows of TorchScript programs with what the live models held."""

import json
import zipfile

import pytest

TRUTH = "torchscript/truth.jsonl"


@pytest.fixture(scope="module")
def root(unpacked):
    return unpacked / "torchscript"


@pytest.fixture(scope="module")
def indexed(module_ckptdb, root):
    module_ckptdb.run("index", root)
    module_ckptdb.run("scrub")
    return module_ckptdb


def is_program(truth):
    return truth["format"] == "torchscript"


def repack(source, target, change):
    """`change` gets a member's name below the top folder and its bytes. It gives the new bytes, or None to drop it."""
    target.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (data := change(name.split("/", 1)[1], old.read(name))) is not None:
                new.writestr(name, data)


@pytest.mark.each_truth(TRUTH, where=is_program)
def test_each_weight_counts_once_and_has_its_values(indexed, root, truth):
    item = str(root / truth["item"])
    facts = indexed.rows("SELECT format, status, param_count FROM items WHERE item = ?", item)
    assert facts == [("torchscript", "complete", truth["param_count"])]
    rows = indexed.records(
        "SELECT t.path, t.shape, t.dtype, mean FROM tensors AS t JOIN tensor_values USING (item_id, position) "
        "WHERE t.item = ? AND t.role = 'param' ORDER BY mean, t.path",
        item,
    )
    weights = sorted(truth["parameters"], key=lambda weight: (weight["mean"], weight["keys"]))
    assert [(json.loads(r["shape"]), r["dtype"]) for r in rows] == [(w["shape"], w["dtype"]) for w in weights]
    assert [r["mean"] for r in rows] == pytest.approx([w["mean"] for w in weights], abs=1e-6)
    if truth["has_keys"]:
        assert [r["path"] for r in rows] == [w["keys"][0] for w in weights]
        assert set(truth["state_keys"]) <= set(indexed.column("SELECT path FROM tensors WHERE item = ?", item))


def test_what_is_no_weight_has_its_role(indexed, root):
    query = "SELECT path, role FROM tensors WHERE item = ? AND role != 'param'"
    assert dict(indexed.rows(query, str(root / "scripted/model.pt"))) == {
        **dict.fromkeys(["again.weight", "again.bias", "tied.weight"], "copy"),
        **dict.fromkeys(["bn.running_mean", "bn.running_var", "bn.num_batches_tracked"], "batch_stats"),
        **dict.fromkeys(["table", "offset"], "other"),
    }


@pytest.mark.parametrize("item", ["scripted/model.pt", "traced/classifier.torchscript", "repacked/model.pt"])
def test_digests_are_those_of_the_state_dict(indexed, root, item):
    query = "SELECT keys, digest FROM tensor_values WHERE item = ?"
    saved = set(indexed.rows(query, str(root / "state-dict/model.pt")))
    assert len(saved) == 20
    assert saved <= set(indexed.rows(query, str(root / item)))


def test_freezing_keeps_the_digests(indexed, root):
    query = "SELECT digest FROM tensor_values WHERE item = ? ORDER BY digest"
    assert indexed.column(query, str(root / "frozen/model.pt")) == indexed.column(
        query, str(root / "extra/detector.pt")
    )


def test_packed_weights_count(indexed, root):
    query = "SELECT dtype, sum(elements) FROM tensors WHERE item = ? AND role = 'param' GROUP BY dtype"
    assert dict(indexed.rows(query, str(root / "quantised/model.pt"))) == {"int8": 90, "float32": 15}


def test_a_program_without_weights_is_no_checkpoint(indexed):
    assert indexed.rows("SELECT item FROM items WHERE item LIKE '%no-weights%'") == []


def test_nothing_is_wrong(indexed):
    assert indexed.rows("SELECT location, message FROM problems") == []
    indexed.run("check", "--deep")


@pytest.mark.parametrize(
    "item, member, data, code",
    [
        ("scripted", "data/0", None, "missing_data"),
        ("scripted", "data/0", b"x", "truncated_file"),
        ("scripted", "code/__torch__.py", None, "missing_data"),
        ("scripted", "constants.pkl", b"\x80\x02", "truncated_file"),
        ("frozen", "constants/3", None, "missing_data"),
    ],
)
def test_a_lost_or_short_member_is_damage(ckptdb, scratch, root, item, member, data, code):
    repack(root / item / "model.pt", scratch / "run/net.pt", lambda name, old: data if name == member else old)
    ckptdb.run("index", scratch / "run")
    assert ckptdb.rows("SELECT format, status FROM items") == [("torchscript", "damaged")]
    assert ckptdb.column("SELECT code FROM problems") == [code]


@pytest.mark.parametrize("item", ["scripted/model.pt", "frozen/model.pt", "extra/detector.pt"])
def test_a_cut_program_is_damaged_whatever_its_name(ckptdb, scratch, root, item):
    (scratch / "run").mkdir()
    (scratch / "run/classifier.pt").write_bytes((root / item).read_bytes()[:2000])
    ckptdb.run("index", scratch / "run")
    assert ckptdb.rows("SELECT format, status FROM items") == [("torchscript", "damaged")]


def test_the_constants_have_imports_too(ckptdb, scratch, root):
    """The file is never loaded."""

    def change(name, data):
        return data[:2] + b"cposix\nsystem\n0" + data[2:] if name == "constants.pkl" else data

    repack(root / "frozen/model.pt", scratch / "run/net.pt", change)
    ckptdb.run("index", scratch / "run")
    assert ckptdb.rows("SELECT is_allowed, obstacle FROM imports WHERE name = 'posix.system'") == [(0, "format")]
    assert ckptdb.column("SELECT code FROM problems") == ["runs_code"]
