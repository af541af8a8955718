"""Layouts of custom training loops, where names, times and notes mislead."""

import argparse
import math
import os

import pytest
from saves import LONG_AGO, Lab, Tensor, optimizer, safetensors_save, state, torch_save, weights, write

SIX = range(1, 7)
HIGH = (0.5, 0.9, 0.8, 0.7, 0.65, 0.6)
LOW = (0.5, 0.1, 0.2, 0.3, 0.35, 0.4)


@pytest.fixture
def lab(ckptdb, scratch):
    return Lab(ckptdb, scratch / "lab")


def save_epochs(run, **recorded):
    for epoch in SIX:
        torch_save(run / f"epoch_{epoch}.pt", state(100 * epoch, epoch=epoch, **recorded), epoch)


def reclaimed(lab):
    return lab.reclaimed("--keep-last", "2", "--older-than", "0s")


def errors(lab):
    lab.index()
    return lab.ckptdb.column("SELECT code FROM findings WHERE severity = 'error'")


def lose_times(run, *names):
    for second, name in enumerate(names):
        os.utime(run / name, (LONG_AGO + 500 * 3600 + second,) * 2)


@pytest.mark.parametrize("steps", [(100, 200, 300), (250, 350)])
def test_keep_last_counts_the_newest_attempt(lab, steps):
    for hour in SIX:
        torch_save(lab / f"run/step_{100 * hour}.pt", state(step=100 * hour), hour)
    for hour, step in enumerate(steps, 50):
        torch_save(lab / f"run/step_{step}.pt", state(step=step), hour)
    assert lab.latest() == f"step_{steps[-1]}.pt"
    assert f"run/step_{steps[-2]}.pt" not in reclaimed(lab)


def test_keep_last_counts_slots_by_their_counters(lab):
    for slot, step in enumerate((600, 700, 300, 400, 500)):
        torch_save(lab / f"run/ckpt_{slot}.pt", state(step, step=step), step / 100)
    assert "run/ckpt_0.pt" not in reclaimed(lab)


@pytest.mark.parametrize(("steps", "last"), [("step-{}/lit_model.pth", "final"), ("step_{}/checkpoint.pt", "last")])
def test_a_directory_without_a_step_is_a_save_of_the_run(lab, steps, last):
    for hour in SIX:
        torch_save(lab / "run" / steps.format(100 * hour), state(100 * hour, step=100 * hour), hour)
    file = steps.split("/")[1]
    torch_save(lab / "run" / last / file, state(670, step=670), 6.7)
    assert lab.latest() in (last, f"{last}/{file}")


@pytest.mark.parametrize("old", ["model_best.pth.tar", "model_final.pt", "imagenet.pt"])
def test_an_old_file_does_not_beat_the_rolling_save_of_a_new_attempt(lab, old):
    torch_save(lab / "run" / old, state(9000, epoch=80), 1)
    torch_save(lab / "run/checkpoint.pth.tar", state(300, epoch=3), 300)
    assert lab.latest() == "checkpoint.pth.tar"


def test_a_base_does_not_beat_the_steps_after_a_copy(lab):
    torch_save(lab / "run/imagenet.pt", state(9000, epoch=90))
    save_epochs(lab / "run")
    lose_times(lab / "run", *(f"epoch_{epoch}.pt" for epoch in SIX), "imagenet.pt")
    assert lab.latest() in ("epoch_6.pt", 2)


def test_a_later_stage_with_another_head_is_not_behind_the_first(lab):
    for epoch in SIX:
        torch_save(lab / f"run/pretrain_epoch_{epoch}.pt", state(100 * epoch, epoch=epoch), epoch)
    torch_save(lab / "run/finetune_epoch_1.pt", {"model": weights(3), "optimizer": optimizer(100, 3), "epoch": 1}, 7)
    assert lab.latest() in ("finetune_epoch_1.pt", 2)


def test_saves_with_no_extension_are_found(lab):
    for hour in SIX:
        torch_save(lab / f"run/g_{5000 * hour:08d}", {"generator": weights(width=1000)}, hour)
        rest = {"mpd": weights(3, 1000), "optim_g": optimizer(5000 * hour), "steps": 5000 * hour, "epoch": hour}
        torch_save(lab / f"run/do_{5000 * hour:08d}", rest, hour)
    assert lab.latest() in ("g_00030000", "do_00030000")


@pytest.mark.parametrize("saves", ["checkpoints", "models"])
@pytest.mark.parametrize(
    ("name", "content"), [("best.json", {"best_epoch": 2}), ("results.json", {"best_checkpoint": "SAVES/epoch_2.pt"})]
)
def test_a_note_above_the_run_names_its_best(lab, saves, name, content):
    save_epochs(lab / "run" / saves)
    write(
        lab / "run" / name,
        {key: value.replace("SAVES", saves) if isinstance(value, str) else value for key, value in content.items()},
        6,
    )
    assert reclaimed(lab) == [f"run/{saves}/epoch_{epoch}.pt" for epoch in (1, 3, 4)]


def test_a_tracker_above_the_run_is_obeyed(lab):
    save_epochs(lab / "run/checkpoints")
    write(lab / "run/last_checkpoint", "checkpoints/epoch_3.pt", 60)
    assert lab.latest() == "checkpoints/epoch_3.pt"


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("epoch={}-val_mAP={:.2f}.ckpt", HIGH),
        ("epoch={}-mIoU={:.2f}.ckpt", HIGH),
        ("epoch={}-val_loss_epoch={:.2f}.ckpt", LOW),
        ("epoch={}-val_max_error={:.2f}.ckpt", LOW),
        ("epoch={}-val_loss={:.2e}.ckpt", [score / 1000 for score in LOW]),
    ],
)
def test_the_best_by_any_score_in_the_names_stays(lab, name, scores):
    for epoch, score in enumerate(scores, 1):
        torch_save(lab / "run" / name.format(epoch, score), state(100 * epoch, epoch=epoch), epoch)
    assert "run/" + name.format(2, scores[1]) not in reclaimed(lab)


def test_a_known_score_does_not_excuse_another(lab):
    names = [
        f"run/epoch={epoch}-train_loss={1 / epoch:.2f}-val_score={score:.2f}.ckpt"
        for epoch, score in enumerate(HIGH, 1)
    ]
    for epoch, name in enumerate(names, 1):
        torch_save(lab / name, state(100 * epoch, epoch=epoch), epoch)
    assert names[1] not in reclaimed(lab)


def test_a_negative_score_keeps_its_sign(lab):
    for epoch, reward in enumerate((-500, -100, -200, -300, -350, -400), 1):
        torch_save(lab / f"run/epoch{epoch}_reward{reward:.1f}.pt", state(100 * epoch, epoch=epoch), epoch)
    assert "run/epoch2_reward-100.0.pt" not in reclaimed(lab)
    assert not lab.ckptdb.column("SELECT value FROM metrics WHERE value > 0")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("best_k_models.yaml", "/w/run/epoch_2.pt: 0.1\n/w/run/epoch_6.pt: 0.3\n"),
        ("league.json", {"ratings": {"epoch_2.pt": 1200}}),
        ("best.json", {"name": "epoch_2", "acc": 0.9}),
        ("best.txt", "epoch_2\n"),
        ("results.yaml", "best_checkpoint: epoch_2.pt\n"),
        ("opponents.txt", "epoch_2.pt\n"),
        ("KEEP.txt", "epoch_2.pt\n"),
        ("league.jsonl", '{"path": "epoch_2.pt", "elo": 1200}\n'),
        ("eval/best.json", {"checkpoint": "epoch_2.pt"}),
        ("epoch_2.pt.keep", ""),
    ],
)
def test_a_save_that_a_small_file_names_stays(lab, name, content):
    save_epochs(lab / "run")
    write(lab / "run" / name, content, 6)
    assert reclaimed(lab) == [f"run/epoch_{epoch}.pt" for epoch in (1, 3, 4)]


def test_a_pool_that_is_keyed_by_name_stays(lab):
    save_epochs(lab / "run", pool={"epoch_2.pt": 1200.0})
    assert "run/epoch_2.pt" not in reclaimed(lab)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("summary.json", {"best_epoch": 2.0}),
        ("summary.json", {"epoch_best": 2}),
        ("summary.json", {"best_ep": 2}),
        ("summary.json", {"best": {"val": {"epoch": 2}}}),
        ("best.txt", "epoch=2 val_acc=0.91\n"),
        ("best.txt", "best_epoch = 2\r\n"),
        ("best.csv", "epoch,acc\n2,0.9\n"),
        ("best.csv", 'Results;\r\n\r\n"Acc";"Best Epoch"\r\n0.9;2\r\n'),
        ("best.csv", "acc;epoch\r0,9;2.0\r"),
        ("best.json", '// Chosen by accuracy.\n{"best_epoch": 2,}'),
        ("best_result.txt", "Best epoch: 2, acc: 0.91\n"),
    ],
)
def test_a_best_epoch_stays_however_it_is_written(lab, name, content):
    save_epochs(lab / "run")
    write(lab / "run" / name, content, 6)
    assert "run/epoch_2.pt" not in reclaimed(lab)


def test_a_best_epoch_stays_where_no_document_is_stored(lab):
    save_epochs(lab / "run")
    write(lab / "run/best.json", {"best_epoch": 2}, 6)
    lab.index("--no-documents")
    assert lab.ckptdb.column("SELECT checkpoint FROM pointers") == [str(lab / "run/epoch_2.pt")]


def test_a_best_epoch_may_be_a_scalar_array(lab):
    """As `np.argmin(losses)` is."""
    save_epochs(lab / "run", best_epoch=Tensor(2.0))
    assert "run/epoch_2.pt" not in reclaimed(lab)


def test_a_save_whose_score_is_the_recorded_best_stays(lab):
    for epoch, score in enumerate(HIGH, 1):
        tree = state(100 * epoch, epoch=epoch, val_acc=score, best_acc=max(HIGH[:epoch]), is_best=epoch <= 2)
        torch_save(lab / f"run/epoch_{epoch}.pt", tree, epoch)
    assert "run/epoch_2.pt" not in reclaimed(lab)


@pytest.mark.parametrize(
    "recorded",
    [
        [{"val_loss": 0.5 if epoch == 3 else math.inf} for epoch in range(1, 6)],
        [{"train_loss": 1 / epoch, "val_metrics": {"loss": 0.5 if epoch < 4 else math.nan}} for epoch in range(1, 6)],
    ],
)
def test_a_validation_loss_does_not_condemn_finite_weights(lab, recorded):
    for epoch, scores in enumerate(recorded, 1):
        torch_save(lab / f"run/epoch_{epoch}.pt", state(100 * epoch, epoch=epoch, **scores), epoch)
    assert (lab.latest(), errors(lab)) == ("epoch_5.pt", [])


def test_a_score_keeps_the_split_that_it_lies_under(lab):
    torch_save(lab / "run/last.pt", state(train_metrics={"loss": 0.25}, val_metrics={"loss": 0.75, "acc": 0.5}))
    lab.index()
    assert sorted(lab.ckptdb.column("SELECT value FROM metrics")) == [0.25, 0.5, 0.75]


@pytest.mark.parametrize("extra", ["upload.done", "hf/model.safetensors", "../encoder_step_{}.pt"])
def test_what_is_added_after_a_whole_save_is_no_part_of_it(lab, extra):
    is_beside = extra.startswith("..")
    name = "step_{}.pt" if is_beside else "step_{}/state.pt"
    for step in SIX:
        torch_save(lab / "run" / name.format(step), state(step), step)
    for step in range(1, 6):
        if is_beside:
            torch_save(lab / f"run/encoder_step_{step}.pt", weights(1), step + 0.3)
        elif extra.endswith("done"):
            write(lab / f"run/step_{step}" / extra, "", step + 0.5)
        else:
            safetensors_save(
                lab / f"run/step_{step}" / extra, {f"model.{key}": one for key, one in weights().items()}, step + 0.3
            )
            write(lab / f"run/step_{step}/hf/config.json", {"layers": 2}, step + 0.3)
    assert (lab.latest(), errors(lab)) == ("step_6.pt" if is_beside else "step_6", [])


@pytest.mark.parametrize("last", ["train.pt", "running_states.json", "info.json"])
def test_a_save_needs_each_file_that_was_written_with_the_earlier_ones(lab, last):
    for step in SIX:
        torch_save(lab / f"run/step{step}/model.pt", weights(), step)
        torch_save(lab / f"run/step{step}/optim.pt", optimizer(step), step)
        if step < 6:
            (torch_save if last.endswith(".pt") else write)(lab / f"run/step{step}" / last, {"global_step": step}, step)
    assert lab.latest() == "step5"


def test_an_empty_state_file_is_as_bad_as_none(lab):
    for step in SIX:
        torch_save(lab / f"run/step_{step}/model.pt", state(step), step)
        write(lab / f"run/step_{step}/state.json", {"step": step} if step < 6 else "", step)
    assert lab.latest() == "step_5"


def test_colossalai_killed_before_its_optimizer(lab):
    for hour in SIX:
        step = lab / f"run/epoch-0_step-{100 * hour}"
        torch_save(step / "modeling/pytorch_model.bin", weights(), hour)
        write(step / "modeling/config.json", {"layers": 2}, hour)
        if hour < 6:
            torch_save(step / "optimizer/pytorch_optim.bin", optimizer(100 * hour), hour)
    assert lab.latest() == "epoch-0_step-500"


@pytest.mark.parametrize(
    "files",
    [
        ("actor/checkpoint.pt", "critic/checkpoint.pt"),
        ("model/pp_00/tp_00/sdp_00.pt", "optimizer/pp_00/tp_00/sdp_00.pt"),
        ("policies/default_policy/policy_state.pkl",),
    ],
)
def test_all_that_lies_below_a_step_is_one_save(lab, files):
    for step in SIX:
        for file in files:
            torch_save(lab / f"run/step_{step}" / file, optimizer(step) if "optimizer" in file else state(step), step)
    assert lab.latest() == "step_6"


@pytest.mark.parametrize("name", ["{}epoch.pth", "ep{:03d}-loss0.5.pth", "model_state_e{}_b0.th"])
def test_names_that_differ_in_one_number_are_not_ordered_by_the_times_of_a_copy(lab, name):
    for epoch in SIX:
        torch_save(lab / "run" / name.format(epoch), weights())
    lose_times(lab / "run", *(name.format(epoch) for epoch in (4, 6, 1, 5, 3, 2)))
    assert lab.latest() in (name.format(6), 2)


@pytest.mark.parametrize(
    "name", ["model_{}000_steps.pt", "model_{}k.pt", "style-{:06d}.pt", "checkpoint_{0:09d}_{0}4096.pth"]
)
def test_a_roll_back_among_uncertain_numbers_is_seen(lab, name):
    for number, hour in (*zip(SIX, SIX, strict=True), (2, 52), (3, 53)):
        torch_save(lab / "run" / name.format(number), state(1000 * number), hour)
    assert lab.latest() in (name.format(3), 2)


def test_a_rolling_pair_of_files_is_resumable(lab):
    for epoch in SIX:
        torch_save(lab / f"run/model_{epoch}.pt", weights(), epoch)
        torch_save(lab / f"run/optimizer_{epoch}.pt", optimizer(100 * epoch), epoch)
    torch_save(lab / "run/model_latest.pt", weights(), 6.7)
    torch_save(lab / "run/optimizer_latest.pt", optimizer(670), 6.7)
    assert lab.latest() == "model_latest.pt"


def test_a_pointer_holds_the_other_files_of_its_step(lab):
    for step in SIX:
        torch_save(lab / f"run/model_step_{step}.pt", weights(), step)
        torch_save(lab / f"run/optimizer_step_{step}.pt", optimizer(step), step)
    write(lab / "run/config.yaml", "resume: model_step_2.pt\n", 7)
    assert not {"run/model_step_2.pt", "run/optimizer_step_2.pt"} & set(reclaimed(lab))


@pytest.mark.parametrize(
    ("name", "content", "latest"),
    [
        ("latest.txt", "epoch_3.pt", "epoch_3.pt"),
        ("latest.json", {"path": "epoch_3.pt"}, "epoch_3.pt"),
        ("latest.json", {"resume": "epoch_3.pt"}, "epoch_6.pt"),
        ("last_evaluated.txt", "epoch_3.pt", "epoch_6.pt"),
        ("latest_eval.json", {"checkpoint": "epoch_3.pt"}, "epoch_6.pt"),
    ],
)
def test_a_tracker_is_named_for_the_latest_save_and_nothing_else(lab, name, content, latest):
    save_epochs(lab / "run")
    write(lab / "run" / name, content, 50)
    assert lab.latest() == latest


def test_a_tracker_that_many_later_saves_have_outlived_is_stale(lab):
    save_epochs(lab / "run")
    write(lab / "run/latest", "epoch_2.pt", 2)
    assert lab.latest() in ("epoch_6.pt", 2)


def test_a_rank_of_lora_is_no_part_of_a_save(lab):
    for rank, count in ((4, 3), (8, 3), (16, 2)):
        for step in range(1, count + 1):
            torch_save(lab / f"run/lora_rank{rank}_step_{step}.pt", state(step, step=step), rank + step)
    assert errors(lab) == []


def test_a_job_may_go_on_with_fewer_ranks(lab):
    for step in SIX:
        world = 4 if step < 6 else 2
        torch_save(lab / f"run/step_{step}/model.pt", state(step), step)
        for rank in range(world):
            torch_save(
                lab / f"run/step_{step}/rng_rank{rank}.pt", {"cpu": Tensor([1.0] * 4), "world_size": world}, step
            )
    assert (lab.latest(), errors(lab)) == ("step_6", [])


def test_jobs_that_differ_in_a_setting_are_no_steps(lab):
    for size in (1000, 2000, 4000, 8000):
        tree = state(size // 10, epoch=10, args=argparse.Namespace(n_train=size))
        torch_save(lab / f"run/model_n_train_{size}.pt", tree, size / 1000)
    assert reclaimed(lab) == []


def test_no_documents_stores_no_settings_of_a_pickle(lab):
    torch_save(
        lab / "run/last.pt", state(args=argparse.Namespace(acme_key="hush1", data="/home/alice/hush/patients.csv"))
    )
    lab.index("--no-documents")
    assert b"hush" not in lab.ckptdb.db.read_bytes()


@pytest.mark.parametrize("name", ["run/latest_token.txt", "run/final_api_key.txt", "notes/latest_notes.txt"])
def test_a_note_that_names_no_save_is_not_stored(lab, name):
    save_epochs(lab / "run")
    write(lab / name, "hush1")
    lab.index()
    assert b"hush" not in lab.ckptdb.db.read_bytes()


def test_a_full_fine_tune_does_not_need_its_base(lab):
    save_epochs(lab / "pre")
    save_epochs(lab / "tuned", args=argparse.Namespace(base_model="../pre/epoch_2.pt"))
    lab.index()
    (lab / "pre/epoch_2.pt").unlink()
    assert errors(lab) == []


def test_saves_that_list_the_earlier_ones_cost_no_square(lab):
    for step in range(1, 151):
        torch_save(
            lab / f"run/step_{step}.pt", state(step, saved=[f"/x/run/step_{one}.pt" for one in range(1, step)]), step
        )
    lab.index()
    assert lab.ckptdb.value("SELECT count(*) FROM pointers") < 2000


def test_a_path_that_fits_its_own_experiment_names_no_other(lab):
    for job in range(10):
        save_epochs(
            lab / f"job{job}/seed_0/checkpoints", args=argparse.Namespace(resume="seed_0/checkpoints/epoch_1.pt")
        )
    lab.index()
    assert lab.ckptdb.value("SELECT count(*) FROM pointers WHERE instr(checkpoint, experiment || '/') != 1") == 0


def test_a_final_model_goes_before_the_weights_of_an_earlier_step(lab):
    for hour in SIX:
        torch_save(lab / f"run/model_{100 * hour}.pt", weights(), hour)
    torch_save(lab / "run/model_final.pt", weights(), 6.5)
    assert lab.latest() == "model_final.pt"


def save_steps(run, directory, names, last=None, seconds=1):
    """Saves the steps 100 to 400. The last has only the files in `last`, if that is given."""
    for hour, step in enumerate(range(100, 500, 100)):
        for number, name in enumerate(last if last and step == 400 else names):
            torch_save(run / directory.format(step) / name, state(step), hour + number * seconds / 3600)


PARTS = [["model.pt", "model_1.pt"], ["actor.pt", "critic_1.pt", "critic_2.pt"], ["ckpt_0.pt", "ckpt_1.pt"]]


@pytest.mark.parametrize("names", PARTS)
def test_the_numbered_parts_of_a_step_stay_together(lab, names):
    save_steps(lab / "run", "step_{}", names)
    assert lab.latest() == "step_400"
    assert lab.reclaimed() == []
    lab.index("--steps", "step_*")
    assert lab.reclaimed() == [f"run/step_{step}" for step in (100, 200, 300)]
    save_steps(lab / "torn", "step_{}", names, names[:1])
    assert lab.latest("torn") == (3 if "0" in names[0] else "step_300")


@pytest.mark.parametrize("directory", ["step_{}", "sft_step{}", "{}"])
def test_no_part_of_a_step_is_reclaimed_as_a_step(lab, directory):
    save_steps(lab / "run", directory, [f"ckpt_{rank}.pt" for rank in range(3)], seconds=300)
    assert lab.reclaimed() == []


def test_a_copied_run_that_is_named_like_a_step_is_not_reclaimed_whole(lab):
    for steps in (1000, 2000):
        torch_save(lab / f"sweep/step_{steps}/model.pt", state(steps, global_step=steps))
        for epoch in (1, 2):
            torch_save(lab / f"sweep/step_{steps}/model_{epoch}.pt", weights())
    assert lab.reclaimed() == []


@pytest.mark.parametrize("run", ["resnet_epoch100", "checkpoint_7", "4812345"])
def test_a_run_that_is_named_like_a_step_has_steps_of_its_own(lab, run):
    torch_save(lab / run / "checkpoint_0.pth", state(100))
    assert lab.latest(run) == "checkpoint_0.pth"
    torch_save(lab / run / "checkpoint_1.pth", state(200), 1)
    assert lab.reclaimed() == [f"{run}/checkpoint_0.pth"]


@pytest.mark.parametrize(
    ("directory", "names"),
    [("step_{}", ["model.pt", "ema_9999.pt"]), ("{}", PARTS[0]), ("{}", ["rank_0.pt", "rank_1.pt"])],
)
def test_latest_does_not_name_a_save_that_may_be_torn(lab, directory, names):
    save_steps(lab / "run", directory, names, names[:1])
    assert lab.latest() in (directory.format(300), 2)


def test_latest_is_unsure_of_a_later_step_that_passes_for_a_run(lab):
    torch_save(lab / "run/step_100/model.pt", state(100), 1)
    for number in (20, 40):
        torch_save(lab / f"run/step_200/model_{number}.pt", state(200), 2)
    done = lab.ckptdb.call("latest", lab / "run", codes=(3,))
    assert "step_200 is named like a later step" in done.stderr
