"""The view `imports` against what PyTorch says, and the warning `runs_code`. No pickle here is ever loaded."""

import json
import shutil
import sqlite3
import warnings
import zipfile
from contextlib import closing

import pytest
from harness import TOP

TRUTH = "imports/truth.jsonl"
SYSTEM = b"cposix\nsystem\n0"


@pytest.fixture(scope="module")
def root(unpacked):
    return unpacked / "imports"


@pytest.fixture(scope="module")
def indexed(module_ckptdb, root):
    module_ckptdb.run("index", root)
    return module_ckptdb


@pytest.fixture
def save(root, scratch):
    """Writes a sound file of torch.save, with more opcodes at the start of its pickle."""

    def write(opcodes, name="model.pt", keeps_rest=True):
        (scratch / "run").mkdir(exist_ok=True)
        with zipfile.ZipFile(root / "plain/model.pt") as old, zipfile.ZipFile(scratch / "run" / name, "w") as new:
            for member in old.namelist():
                data = old.read(member)
                if member.endswith("/data.pkl"):
                    data = data[:2] + opcodes + (data[2:] if keeps_rest else b"")
                new.writestr(member, data)
        return scratch / "run" / name

    return write


def text(value):
    return b"X" + len(value).to_bytes(4, "little") + value


def naming(names):
    return b"".join(b"c" + "\n".join(name.rsplit(".", 1)).encode() + b"\n0" for name in names)


def codes_of(ckptdb, place):
    ckptdb.run("index", place)
    return set(ckptdb.column("SELECT code FROM findings"))


@pytest.mark.each_truth(TRUTH)
def test_the_names_and_the_obstacle_agree_with_pytorch(indexed, root, truth):
    rows = indexed.records("SELECT * FROM imports WHERE checkpoint = ? ORDER BY name", str(root / truth["item"]))
    unsafe = [row["name"] for row in rows if not row["is_allowed"]]
    assert unsafe == truth["unsafe"]
    (obstacle,) = {row["obstacle"] for row in rows}
    assert (obstacle is None) == truth["loads_if_allowed"]
    assert (obstacle is None and not unsafe) == truth["loads"]


def test_the_recipe_lists_just_the_files_that_pytorch_refuses(indexed, unpacked):
    (block,) = [one for one in (TOP / "examples/recipes.sql").read_text().split("\n\n") if "FROM imports" in one]
    rows = indexed.rows(block[block.index("SELECT") :])
    truths = map(json.loads, (unpacked / TRUTH).read_text().splitlines())
    assert {f"{run}/{item}": (allow or "").split() for run, item, allow, _ in rows} == {
        truth["item"]: truth["unsafe"] for truth in truths if not truth["loads"]
    }


def test_harmless_classes_give_no_warning(indexed):
    assert indexed.rows("SELECT location, message FROM problems") == []


def test_all_that_pytorch_allows_is_allowed_and_nothing_like_it(ckptdb, root, save):
    allowed = set(json.loads((root / "rules.json").read_text())["allowed"])
    modules, names = map(set, zip(*(name.rsplit(".", 1) for name in allowed), strict=True))
    ckptdb.run("index", save(naming(f"{module}.{name}" for module in modules for name in names)))
    assert ckptdb.value("SELECT count(*) FROM imports") == len(modules) * len(names)
    assert set(ckptdb.column("SELECT name FROM imports WHERE is_allowed")) == allowed


def test_python_2s_names_are_renamed_as_pytorch_does(ckptdb, root, save):
    renamed = json.loads((root / "rules.json").read_text())["renamed"]
    ckptdb.run("index", save(naming(renamed)))
    assert set(ckptdb.column("SELECT name FROM imports WHERE NOT is_allowed")) == set(renamed.values())


@pytest.mark.parametrize(
    "opcodes",
    [
        SYSTEM,
        naming(["__builtin__.eval"]),
        naming(["subprocess.Popen"]),
        naming(["dill._dill._create_function"]),
        pytest.param(text(b"builtins") + text(b"exec") + b"\x930", id="from the stack"),
        pytest.param(text(b"glob") + text(b"os.system") + b"\x930", id="through another module"),
        pytest.param(text(b"posix") + b"cbuiltins\nstr\n)R\x930", id="a computed name"),
        pytest.param(b"\x82\x010", id="an extension code"),
        pytest.param(naming(f"m.n{i}" for i in range(5000)), id="too many names"),
        pytest.param(b"ctorch.storage\n_load_from_bytes\nC\x10" + SYSTEM + b".\x85R0", id="an inner pickle"),
    ],
)
def test_code_is_a_warning_and_no_damage(ckptdb, save, opcodes):
    assert codes_of(ckptdb, save(opcodes)) == {"runs_code"}
    assert ckptdb.rows("SELECT status, param_count FROM checkpoints") == [("complete", 105)]
    ckptdb.run("check")


@pytest.mark.parametrize("name", ["posix.getcwd", "builtins.getattr", "functools.partial", "code.models.Net"])
def test_a_name_that_runs_nothing_is_no_warning(ckptdb, save, name):
    assert codes_of(ckptdb, save(naming([name]))) == set()
    assert ckptdb.column("SELECT name FROM imports WHERE NOT is_allowed") == [name]


@pytest.mark.parametrize("rest", [b"\xff", b""], ids=["broken", "cut"])
def test_what_is_named_before_a_pickle_breaks_off_counts(ckptdb, save, rest):
    assert "runs_code" in codes_of(ckptdb, save(SYSTEM + rest, keeps_rest=False))
    assert ckptdb.rows("SELECT name, obstacle FROM imports") == [("posix.system", "unread")]


def test_a_pickle_that_cannot_be_read_further_is_a_warning(ckptdb, save):
    assert "runs_code" in codes_of(ckptdb, save(b"(S'true'\niposix\nsystem\n0"))


def test_a_file_that_is_only_cut_short_hides_nothing(ckptdb, save):
    file = save(b"")
    file.write_bytes(file.read_bytes()[:300])
    assert "runs_code" not in codes_of(ckptdb, file.parent)
    assert ckptdb.column("SELECT status FROM checkpoints") == ["damaged"]


def test_a_second_pickle_of_the_same_name_is_a_warning(ckptdb, save):
    file = save(b"")
    with zipfile.ZipFile(file, "a") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr("model/data.pkl", b"\x80\x02" + SYSTEM + b"N.")
    assert codes_of(ckptdb, file) == {"runs_code"}


@pytest.mark.parametrize("place", ["preamble", "keys"])
def test_every_pickle_of_the_legacy_form_counts(ckptdb, root, scratch, place):
    data = (root / "legacy/model.pt").read_bytes()
    at = data.index(b"\x80\x02}") + 2 if place == "preamble" else data.index(b".\x80\x02]") + 3
    (scratch / "model.pt").write_bytes(data[:at] + SYSTEM + data[at:])
    assert codes_of(ckptdb, scratch / "model.pt") == {"runs_code"}


@pytest.mark.parametrize("model", ["model.pt", "pytorch_model.bin"])
@pytest.mark.parametrize("start", [b"", b"\x80\x02"], ids=["protocol 0", "protocol 2"])
def test_code_in_place_of_a_model_is_indexed(ckptdb, scratch, start, model):
    (scratch / "run").mkdir()
    for name in (model, "results.pkl"):
        (scratch / "run" / name).write_bytes(start + SYSTEM + text(b"a command that is never run") + b".")
    assert "runs_code" in codes_of(ckptdb, scratch / "run")
    assert ckptdb.rows("SELECT item, name FROM imports") == [(str(scratch / "run" / model), "posix.system")]


def test_every_format_with_pickles_has_imports(ckptdb, unpacked):
    ckptdb.run("index", unpacked / "pytorch")
    assert ckptdb.rows("SELECT item FROM items WHERE item_id NOT IN (SELECT item_id FROM imports)") == []
    query = "SELECT DISTINCT format FROM imports JOIN items USING (item_id) WHERE obstacle = 'format'"
    assert set(ckptdb.column(query)) == {"dcp", "pickle", "torchscript"}


def test_a_later_shard_counts_for_its_item(ckptdb, unpacked, scratch):
    shard = max(shutil.copytree(unpacked / "pytorch/sharded", scratch / "model").glob("*.bin"))
    shard.write_bytes(shard.read_bytes().replace(b"collections\nOrderedDict", b"subprocess\ncheck_output", 1))
    ckptdb.run("index", shard.parent)
    assert ckptdb.rows("SELECT location, code FROM problems") == [(str(shard), "runs_code")]
    assert ckptdb.column("SELECT name FROM imports WHERE NOT is_allowed") == ["subprocess.check_output"]


def test_steps_share_their_rows_and_rescans_follow_the_files(ckptdb, save):
    files = [save(naming(["a.B"]), f"model_{step}.pt") for step in range(3)]
    unsafe = "SELECT name FROM imports WHERE NOT is_allowed ORDER BY item"
    for _ in range(2):
        ckptdb.run("index", files[0].parent)
        assert ckptdb.column(unsafe) == ["a.B"] * 3
        assert ckptdb.value("SELECT count(*) FROM _import_set") == 1
    files[0].unlink()
    save(naming(["c.Other"]), files[1].name)
    ckptdb.run("index", files[0].parent)
    assert ckptdb.column(unsafe) == ["c.Other", "a.B"]


def as_version_2(index, older):
    """Copies all that the tables of schema version 2 have room for."""
    with closing(sqlite3.connect(older)) as db:
        for script in sorted(TOP.glob("schema/migrations/000[12]_*.sql")):
            db.executescript(script.read_text())
        db.execute("ATTACH ? AS new", [str(index)])
        for (table,) in db.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != '_checksum'"
        ).fetchall():
            old, new = ({row[1] for row in db.execute(f"PRAGMA {one}.table_info({table})")} for one in ("main", "new"))
            if old <= new:
                db.execute(f"REPLACE INTO main.{table} ({', '.join(old)}) SELECT {', '.join(old)} FROM new.{table}")
        db.execute("UPDATE main._value_set SET reader = 'torch 2'")
        db.executescript(f"PRAGMA application_id = {int.from_bytes(b'ckpt')}; PRAGMA user_version = 2")
    older.replace(index)


def test_an_upgraded_index_gets_its_imports_and_keeps_its_digests(ckptdb, root, scratch):
    digests = "SELECT keys, digest FROM tensor_values ORDER BY keys"
    ckptdb.run("index", root / "namespace")
    ckptdb.run("scrub")
    before = ckptdb.rows(digests)
    as_version_2(ckptdb.db, scratch / "older.sqlite")
    assert ckptdb.json("query", "SELECT name FROM imports") == []
    ckptdb.run("index", root / "namespace")
    assert ckptdb.column("SELECT name FROM imports WHERE NOT is_allowed") == ["argparse.Namespace"]
    assert len(before) == 6
    assert ckptdb.rows(digests) == before


def test_show_prints_what_is_not_allowed(ckptdb, root):
    shown = ckptdb.run("show", root / "namespace/model.pt")
    assert "argparse.Namespace" in shown
    assert "OrderedDict" not in shown
    assert "\nimports" not in ckptdb.run("show", root / "plain/model.pt")
