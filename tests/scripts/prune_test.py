"""ckptdb-prune moves only what it can prove again, puts every byte back, and purges only what it moved."""

import json
import math
import os
import shutil
import struct
import subprocess

import pytest
from saves import Lab, Tensor, optimizer, safetensors_save, state, torch_save, trainer_run, trainer_step, weights, write

POLICY = "[[rule]]\nkeep-last = 2\nkeep-optimizer = 1\n"
OLDEST, SECOND, STRIPPED = ROWS = "run/checkpoint-10", "run/checkpoint-20", "run/checkpoint-30/optimizer.pt"
SURVIVOR = "run/checkpoint-40"
NOW = ("--older-than", "0")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@pytest.fixture
def lab(ckptdb, scratch):
    lab = Lab(ckptdb, scratch / "lab")
    trainer_run(lab / "run")
    assert tuple(lab.plan(POLICY)) == ROWS
    return lab


def each(status, paths=ROWS):
    return dict.fromkeys(paths, status)


def in_trash(lab, path):
    (found,) = (lab / "run/.ckptdb-trash").glob("*/" + path.removeprefix("run/"))
    return found


def edit_json(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def test_undo_restores_every_byte_mode_and_time(lab):
    before = lab.contents()
    assert lab.prune("apply", "", "--dry-run") == each("ready")
    assert lab.contents() == before
    assert lab.prune("apply") == lab.prune("apply") == lab.prune("list") == each("trashed")
    assert not any((lab / path).exists() for path in ROWS)
    moved = lab.contents()
    assert moved["run/checkpoint-30"] == before["run/checkpoint-30"]
    assert lab.prune("undo", "", "--dry-run") == lab.prune("purge", "", "--dry-run", *NOW) == each("ready")
    assert lab.contents() == moved
    assert lab.prune("undo", SECOND) == {SECOND: "restored"}
    assert lab.prune("undo") == each("restored", [OLDEST, STRIPPED])
    assert lab.contents() == before
    assert lab.prune("apply") == each("trashed")


def test_purge_waits_a_week_and_leaves_no_trace(lab):
    before = lab.contents()
    lab.prune("apply")
    assert lab.prune("purge") == {}
    edit_json(
        in_trash(lab, ".ckptdb-record.json"), lambda record: record.update(trashed_at=record["trashed_at"] - 7 * 86400)
    )
    assert lab.prune("purge", OLDEST) == {OLDEST: "purged"}
    assert lab.prune("purge") == each("purged", ROWS[1:])
    assert lab.contents() == {path: facts for path, facts in before.items() if not path.startswith(ROWS)}


@pytest.mark.parametrize("has_final_model", [False, True])
def test_the_index_counts_the_trash_and_raises_no_alarm(lab, has_final_model):
    if has_final_model:
        safetensors_save(lab / "run/model.safetensors", weights(), 9)
        write(lab / "run/config.json", {"model_type": "llama"}, 9)
    trainer_step(lab / "run", 40, 3, best_model_checkpoint=str(lab / OLDEST))
    assert tuple(lab.plan(POLICY + 'overrule = "pointers"\n')) == ROWS
    lab.prune("apply")
    assert lab.findings() == []
    assert all(lab.column("is_good").values())
    assert lab.latest() == "checkpoint-40"
    sizes = {path: file.stat().st_size for path in lab.contents() if (file := lab / path).is_file()}
    assert lab.ckptdb.rows("SELECT file_bytes + other_bytes, trash_bytes FROM roots") == [
        (
            sum(sizes.values()),
            sum(size for path, size in sizes.items() if ".ckptdb-trash" in path and "-record" not in path),
        )
    ]
    trashed = lab.ckptdb.column("SELECT checkpoint FROM trash WHERE trashed_at > unixepoch() - 600 ORDER BY 1")
    assert list(map(lab.relative, trashed)) == [OLDEST, SECOND, "run/checkpoint-30"]
    assert lab.ckptdb.column("SELECT reason FROM removed_checkpoints") == ["pruned"] * 2
    assert lab.plan(POLICY) == {}
    assert lab.prune("purge", "", *NOW) == each("purged")
    assert lab.findings() == []
    assert lab.ckptdb.value("SELECT trash_bytes FROM roots") == 0


def test_no_path_into_the_trash_is_a_checkpoint_to_index_or_resume(lab):
    lab.prune("apply")
    batch = in_trash(lab, OLDEST).parent
    for path in (batch.parent, batch, batch / "checkpoint-20"):
        assert not lab.ckptdb.run("latest", path, codes=(1, 2))
        lab.ckptdb.run("index", path, codes=(0, 2))
    assert not lab.ckptdb.column("SELECT 1 FROM checkpoints WHERE instr(checkpoint, '.ckptdb-trash')")


@pytest.mark.parametrize(
    "change",
    [
        lambda lab: write(lab / OLDEST / "notes.txt", "needed"),
        lambda lab: safetensors_save(lab / OLDEST / "model.safetensors", weights(value=0.25), 0.5),
        lambda lab: (lab / OLDEST).chmod(0o555),
        lambda lab: (lab / "run/best").symlink_to("checkpoint-10"),
        lambda lab: [write(lab / "far/away/x", ""), (lab / "far/away/base").symlink_to(lab / OLDEST)],
        lambda lab: write(lab / "far/away/config.yaml", f"init: {lab / OLDEST}\n"),
        lambda lab: write(lab / "run/best.json", {"checkpoint": "checkpoint-10"}),
    ],
    ids=["note", "rewritten", "read-only", "symlink", "far symlink", "far config", "best"],
)
def test_a_row_that_has_changed_or_is_needed_since_the_plan_stays(lab, change):
    change(lab)
    assert lab.prune("apply", code=3) == each("trashed") | {OLDEST: "skipped"}
    assert (lab / OLDEST).exists()


def overwrite(file, old, new):
    """Rot changes no size and no time."""
    times = file.stat()
    content = file.read_bytes()
    at = content.rindex(struct.pack("<f", old))
    file.write_bytes(content[:at] + struct.pack("<f", new) + content[at + 4 :])
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda survivor: shutil.rmtree(survivor),
        lambda survivor: os.truncate(survivor / "model.safetensors", 20),
        lambda survivor: (survivor / "optimizer.pt").unlink(),
        lambda survivor: overwrite(survivor / "model.safetensors", 0.5, math.nan),
        lambda survivor: overwrite(survivor / "optimizer.pt", 0.1, 0.2),
    ],
    ids=["gone", "cut", "no optimizer", "NaN", "checksum"],
)
def test_nothing_moves_without_its_survivor(lab, change):
    change(lab / SURVIVOR)
    before = lab.contents()
    assert lab.prune("apply", code=3) == each("skipped")
    assert lab.contents() == before


def test_the_survivor_is_read_beyond_the_sample(lab):
    for hour, step in enumerate((100, 200)):
        values = [0.5] * 3_000_000
        values[1_234_567] = math.nan if step == 200 else 0.5
        safetensors_save(lab / f"large/step_{step}.safetensors", {"w.weight": Tensor(values)}, hour)
    assert list(lab.plan('[[rule]]\npath = "large"\nkeep-last = 1\n')) == ["large/step_100.safetensors"]
    assert lab.prune("apply", code=3) == {"large/step_100.safetensors": "skipped"}


@pytest.mark.parametrize(
    "path",
    [SURVIVOR, "run/checkpoint-30", "run", f"{OLDEST}/../checkpoint-40", f"{OLDEST}/model.safetensors", "../plan.json"],
)
@pytest.mark.parametrize("fields", [["path"], ["path", "checkpoint"]], ids=" ".join)
def test_an_edited_row_moves_nothing(lab, scratch, path, fields):
    edit_json(
        scratch / "plan.json",
        lambda plan: plan.update(rows=[plan["rows"][0] | dict.fromkeys(fields, f"{lab.root}/{path}")]),
    )
    before = lab.contents()
    assert list(lab.prune("apply", code=3).values()) == ["skipped"]
    assert lab.contents() == before


def test_edited_rules_move_nothing_and_a_row_that_is_struck_out_stays(lab, scratch):
    (scratch / "policy.toml").unlink()
    edit_json(scratch / "plan.json", lambda plan: plan.update(policy="[[rule]]\nkeep-last = 1\n"))
    assert lab.prune("apply", code=3) == each("skipped")
    edit_json(scratch / "plan.json", lambda plan: plan.update(policy=POLICY, rows=plan["rows"][1:]))
    assert lab.prune("apply") == each("trashed", ROWS[1:])
    assert (lab / OLDEST).exists()


def test_a_rule_that_was_added_to_the_policy_since_counts(lab, scratch):
    write(scratch / "policy.toml", f'[[rule]]\npath = "run"\nkeep = "all"\n{POLICY}')
    assert lab.prune("apply", code=3) == each("skipped")


def test_a_plan_from_options_can_come_through_a_pipe(lab):
    plan = lab.ckptdb.run("reclaim", "--keep-last", "3", "--keep-every", "1000", "--all-formats", "--plan", "-")
    subprocess.run(
        [lab.ckptdb.pruner().program, "apply", "-", "--db", lab.ckptdb.db], input=plan, text=True, check=True
    )
    assert lab.prune("list") == {OLDEST: "trashed"}


@pytest.mark.parametrize(
    "text", ["", "[]", '{"rows": []}', '{"ckptdb_plan": 2}', '{"ckptdb_plan": 1, "policy": "", "rows": [7]}']
)
def test_what_is_no_plan_is_refused_by_name(lab, scratch, text):
    write(scratch / "plan.json", text)
    assert "plan.json" in lab.ckptdb.pruner().call("apply", scratch / "plan.json", codes=(2,)).stderr


def test_a_bucket_is_refused(lab, scratch):
    (scratch / "plan.json").write_text((scratch / "plan.json").read_text().replace(str(lab.root), "s3://bucket"))
    for words in [("apply", scratch / "plan.json"), *((name, "gs://bucket/run") for name in ("list", "undo", "purge"))]:
        assert "aws s3 rm" in lab.ckptdb.pruner().call(*words, codes=(2,)).stderr


def test_the_files_of_one_optimizer_move_together(lab, scratch):
    for hour, step in enumerate((100, 200)):
        torch_save(lab / f"gan/step_{step}/model.pt", weights(), hour)
        for name in ("optimizer_g.pt", "optimizer_d.pt"):
            torch_save(lab / f"gan/step_{step}/{name}", optimizer(step), hour)
    assert len(lab.plan('[[rule]]\npath = "gan"\nkeep-optimizer = 1\n')) == 2
    edit_json(scratch / "plan.json", lambda plan: plan["rows"].pop())
    assert list(lab.prune("apply", code=3).values()) == ["skipped"]


def test_names_of_any_bytes_come_back(lab):
    run = lab / os.fsdecode(b'odd \n\xff"\x1b[2J')
    for hour, step in enumerate((100, 200)):
        torch_save(run / os.fsdecode(b"\xfe'%s_step_%d.pt" % (b"\\x41", step)), state(step), hour)
    before = lab.contents()
    assert len(lab.plan('[[rule]]\npath = "odd*"\nkeep-last = 1\n')) == 1
    assert list(lab.prune("apply").values()) == ["trashed"]
    assert "\x1b" not in lab.ckptdb.pruner().run("list", lab.root)
    lab.prune("undo")
    assert lab.contents() == before


@pytest.mark.parametrize(
    "take",
    [os.mkdir, lambda path: write(path, "new"), lambda path: path.symlink_to("nowhere")],
    ids=["directory", "file", "symlink"],
)
def test_undo_refuses_a_name_that_has_been_taken(lab, take):
    lab.prune("apply")
    take(lab / OLDEST)
    assert lab.prune("undo", OLDEST, code=3) == {OLDEST: "skipped"}
    assert lab.prune("undo", code=3) == each("restored") | {OLDEST: "skipped"}
    assert lab.prune("list") == {OLDEST: "trashed"}


def test_an_optimizer_goes_back_into_its_own_checkpoint_alone(lab):
    before = lab.contents()
    lab.prune("apply")
    assert list(lab.plan("[[rule]]\nkeep-last = 1\n")) == ["run/checkpoint-30"]
    lab.prune("apply")
    assert lab.prune("undo", STRIPPED, code=3) == {STRIPPED: "skipped"}
    (lab / "run/checkpoint-30").mkdir()
    assert lab.prune("undo", STRIPPED, code=3) == {STRIPPED: "skipped"}
    (lab / "run/checkpoint-30").rmdir()
    assert set(lab.prune("undo", "", "--dry-run").values()) == {"ready"}
    lab.prune("undo")
    assert lab.contents() | {"run": None} == before | {"run": None}


def test_an_owner_can_move_a_step_back_and_can_rename_the_run(lab):
    lab.prune("apply")
    in_trash(lab, OLDEST).rename(lab / OLDEST)
    (lab / "run").rename(lab / "renamed")
    assert list(lab.prune("purge", "", *NOW)) == [path.replace("run/", "renamed/") for path in ROWS[1:]]
    assert sorted(os.listdir(lab / "renamed")) == [f"checkpoint-{step}" for step in (10, 30, 40)]


def test_purge_deletes_only_what_apply_put_there(lab, scratch):
    lab.prune("apply")
    batch = in_trash(lab, OLDEST).parent
    added = [
        batch.parent / "mine/file",
        batch / "mine",
        batch / "checkpoint-10/notes.txt",
        batch / "checkpoint-30/mine",
        scratch / "outside/file",
    ]
    for file in added:
        write(file, "not yours")
    (batch / "checkpoint-20/link").symlink_to(scratch / "outside")
    done = lab.prune("purge", "", *NOW, code=3)
    assert [path for path, status in done.items() if status == "purged"] == [SECOND, STRIPPED]
    assert all(file.exists() for file in added)
    assert (batch / "checkpoint-10/model.safetensors").exists()


@pytest.mark.parametrize("path", ["../../checkpoint-40", "/etc", "."])
def test_a_record_cannot_lead_out_of_its_batch(lab, path):
    lab.prune("apply")
    edit_json(in_trash(lab, ".ckptdb-record.json"), lambda record: record["entries"][0].update(path=path))
    before = lab.contents()
    for command, options in [("purge", NOW), ("undo", ())]:
        assert set(lab.prune(command, "", *options, code=3).values()) == {"skipped"}
    assert lab.contents() == before


@pytest.mark.parametrize("link", ["run/.ckptdb-trash", "run"])
def test_apply_follows_no_symlink(lab, scratch, link):
    (lab / link).mkdir(exist_ok=True)
    (lab / link).rename(scratch / "elsewhere")
    (lab / link).symlink_to(scratch / "elsewhere")
    before = sorted((scratch / "elsewhere").rglob("*"))
    assert set(lab.prune("apply", code=3).values()) == {"skipped"}
    assert sorted((scratch / "elsewhere").rglob("*")) == before


def test_the_search_for_trash_follows_no_symlink(lab, scratch):
    lab.prune("apply")
    (lab / "run").rename(scratch / "elsewhere")
    (lab / "run").symlink_to(scratch / "elsewhere")
    assert lab.prune("purge", "", *NOW) == {}
    assert list((scratch / "elsewhere").glob(".ckptdb-trash/*/checkpoint-10/*"))


def test_purge_crosses_no_mount(lab, scratch):
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode:
        pytest.skip("needs the right to mount")
    lab.prune("apply")
    write(scratch / "disk/file", "on another mount")
    (inside := in_trash(lab, OLDEST) / "mounted").mkdir()
    pruner = lab.ckptdb.pruner()
    pruner.launcher = ("unshare", "--mount", "sh", "-c", f'mount --bind {scratch}/disk {inside} && exec "$@"', "sh")
    rows = pruner.json("purge", lab.root, *NOW, codes=(3,))
    assert [row["status"] for row in rows] == ["skipped", "purged", "purged"]
    assert "mount point" in rows[0]["why"]
    assert (scratch / "disk/file").exists()


@as_root
def test_the_trash_has_the_owners_and_modes_of_where_it_came_from(lab):
    for path, owner, mode in [("run", 1001, 0o2770), ("run/checkpoint-30", 1002, 0o700)]:
        os.chown(lab / path, owner, 2000)
        (lab / path).chmod(mode)
    lab.plan(POLICY)
    lab.prune("apply")
    holder = in_trash(lab, STRIPPED).parent
    for made, model in [(holder, "run/checkpoint-30"), (holder.parent, "run"), (holder.parent.parent, "run")]:
        ours, theirs = made.stat(), (lab / model).stat()
        assert (ours.st_uid, ours.st_gid, ours.st_mode) == (theirs.st_uid, theirs.st_gid, theirs.st_mode)


@as_root
def test_a_strangers_trash_in_a_sticky_run_is_not_used(lab):
    (lab / "run").chmod(0o1777)
    write(lab / "run/.ckptdb-trash/theirs", "")
    os.chown(lab / "run/.ckptdb-trash", 1003, 1003)
    assert lab.prune("apply", code=3) == each("skipped")


def test_the_trash_of_accelerate_lies_above_its_checkpoints(lab):
    run = lab / "project/checkpoints"
    for number in range(3):
        safetensors_save(run / f"checkpoint_{number}/model.safetensors", weights(), number)
        torch_save(run / f"checkpoint_{number}/optimizer.bin", optimizer(10 * number + 10), number)
        torch_save(run / f"checkpoint_{number}/random_states_0.pkl", {"step": 0}, number)
    before = lab.contents()
    rows = lab.plan(POLICY + 'path = "project"\n')
    assert lab.prune("apply") == lab.prune("list", "project/checkpoints") == each("trashed", rows)
    assert sorted(os.listdir(run)) == ["checkpoint_1", "checkpoint_2"]
    assert lab.findings() == []
    assert lab.ckptdb.column("SELECT checkpoint FROM trash ORDER BY 1") == [f"{run}/checkpoint_{n}" for n in (0, 1)]
    assert lab.ckptdb.column("SELECT reason FROM removed_checkpoints") == ["pruned"]
    lab.prune("undo", "project/checkpoints")
    assert lab.contents() == before


def test_the_trash_of_a_trainer_that_uploads_its_run_lies_above_it(lab):
    for hour, step in enumerate((10, 20, 30, 40)):
        torch_save(lab / f"run/checkpoint-{step}/training_args.bin", {"push_to_hub": True}, hour)
    lab.plan(POLICY)
    assert lab.prune("apply") == lab.prune("list", "run") == each("trashed")
    assert not (lab / "run/.ckptdb-trash").exists()
    lab.index()
    assert lab.ckptdb.column("SELECT reason FROM removed_checkpoints") == ["pruned"] * 2
    assert lab.prune("purge", "run", *NOW) == each("purged")


def test_purge_leaves_what_no_good_checkpoint_follows_any_more(lab):
    lab.prune("apply")
    os.truncate(lab / SURVIVOR / "model.safetensors", 20)
    assert lab.prune("purge", "", *NOW, "--dry-run", code=3) == each("ready") | {STRIPPED: "skipped"}
    shutil.rmtree(lab / "run/checkpoint-30")
    assert lab.prune("purge", "", *NOW, code=3) == each("skipped")
    trainer_step(lab / "run", 50, 9)
    assert lab.prune("purge", "", *NOW) == each("purged")


def test_purge_leaves_what_has_been_pointed_at_since(lab):
    lab.prune("apply")
    lab.index()
    (lab / "base").symlink_to(lab / OLDEST)
    write(lab / "queued/config.yaml", f"resume_from_checkpoint: {lab / SECOND}\n")
    lab.index()
    assert lab.prune("purge", "", *NOW, code=3) == each("skipped") | {STRIPPED: "purged"}
