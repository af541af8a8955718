"""A zip of Stable-Baselines3 or a `.nemo` file is one checkpoint."""

import json
import shutil
import tarfile
import zipfile

import pytest
from saves import Lab, write


@pytest.fixture
def site(ckptdb, scratch, unpacked):
    return Lab(ckptdb, shutil.copytree(unpacked / "bundles", scratch / "root"))


def assert_as_trained(site, truths):
    site.index()
    site.ckptdb.run("scrub")
    rows = {site.relative(row["checkpoint"]): row for row in site.ckptdb.records("SELECT * FROM checkpoints")}
    assert rows.keys() == truths.keys()
    for path, truth in truths.items():
        row = rows[path]
        assert (row["status"], row["param_count"], row["global_step"]) == (
            "complete",
            truth["param_count"],
            truth["global_step"],
        )
        assert row["has_optimizer"] == path.endswith(".zip")
        query = "SELECT rms FROM tensor_values WHERE checkpoint = ? AND role = 'param' ORDER BY rms"
        assert site.ckptdb.column(query, row["checkpoint"]) == pytest.approx(truth["rms"], rel=1e-5)
    assert site.ckptdb.json("check", "--deep") == []


def test_each_has_the_weights_of_the_live_model(site):
    assert_as_trained(site, json.loads((site / "truth.json").read_text()))
    assert set(site.column("archive").values()) == {None}
    roles = site.ckptdb.rows("SELECT DISTINCT role FROM tensors WHERE path GLOB '*_target*'")
    assert roles == [("copy",)]
    settings = dict(site.ckptdb.rows("SELECT name, value FROM settings WHERE experiment GLOB '*/dqn'"))
    assert [value for name, value in settings.items() if name.endswith("gamma")] == [0.99]


def test_they_are_read_when_deflated_and_inside_an_archive(site, scratch):
    save = site / "ppo/ppo_cartpole.zip"
    with zipfile.ZipFile(save) as old, zipfile.ZipFile(scratch / "new", "w", zipfile.ZIP_DEFLATED) as new:
        for name in sorted(old.namelist()):
            new.writestr(name, old.read(name))
    (scratch / "new").replace(save)
    (scratch / "packed").mkdir()
    with tarfile.open(scratch / "packed/all.tar.gz", "w:gz") as out:
        out.add(site.root, ".")
    truths = json.loads((site / "truth.json").read_text())
    assert_as_trained(Lab(site.ckptdb, scratch / "packed"), {f"all.tar.gz/{path}": one for path, one in truths.items()})


def test_old_saves_are_reclaimed_and_the_newest_is_resumed(site):
    assert site.reclaimed("--keep-last", "2", "--older-than", "0s") == [f"sac/rl_model_{n}_steps.zip" for n in (16, 32)]
    assert site.latest("sac") == "rl_model_64_steps.zip"


@pytest.mark.parametrize("share", [0, 0.001, 0.2, 0.5, 0.9, 0.999])
def test_a_cut_save_is_damaged_and_passed_over(site, share):
    for path in ("sac/rl_model_64_steps.zip", "nemo/old.nemo"):
        whole = (site / path).read_bytes()
        write(site / path, whole[: int(len(whole) * share)])
    statuses = site.column("status")
    assert [path for path in sorted(statuses) if statuses[path] == "damaged"] == [
        "nemo/old.nemo",
        "sac/rl_model_64_steps.zip",
    ]
    assert site.latest("sac") == "rl_model_48_steps.zip"


def test_a_save_needs_only_what_the_loader_reads(site):
    with zipfile.ZipFile(site / "dqn/best_model.zip") as old, zipfile.ZipFile(site / "dqn/bare.zip", "w") as new:
        for name in ("data", "policy.pth"):
            new.writestr(name, old.read(name))
    counts = site.column("param_count")
    assert counts["dqn/bare.zip"] == counts["dqn/best_model.zip"]


def test_a_nemo_file_of_shards_is_not_guessed_at(site):
    with tarfile.open(site / "nemo/plain.nemo") as old, tarfile.open(site / "nemo/big.nemo", "w") as new:
        for rank in (0, 1):
            weights = old.getmember("./model_weights.ckpt")
            info = tarfile.TarInfo(f"./mp_rank_0{rank}/model_weights.ckpt")
            info.size = weights.size
            new.addfile(info, old.extractfile(weights))
    assert site.column("status")["nemo/big.nemo"] == "unreadable"
