"""Write runs of Trainer-like and plain torch.save checkpoints with the real libraries. The layers are many and narrow.

usage: write_mixed.py ARCHIVE CHECKPOINTS
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

STEPS_PER_RUN = 10
WIDTH = 16


def make_model(depth: int) -> Any:
    def layer() -> Any:
        parts = {
            f"{name}_proj": torch.nn.Linear(WIDTH, WIDTH, bias=False) for name in ("q", "k", "v", "o", "up", "down")
        }
        return torch.nn.ModuleDict({**parts, "norm": torch.nn.LayerNorm(WIDTH)})

    layers = torch.nn.ModuleList(layer() for _ in range(depth))
    return torch.nn.ModuleDict({"embed_tokens": torch.nn.Embedding(64, WIDTH), "layers": layers})


def save_as_trainer(folder: Path, model: Any, optimizer: Any, step: int) -> None:
    folder.mkdir()
    save_file(model.state_dict(), folder / "model.safetensors", {"format": "pt"})
    torch.save(optimizer.state_dict(), folder / "optimizer.pt")
    torch.save({"cpu": torch.get_rng_state()}, folder / "rng_state.pth")
    torch.save({"last_epoch": step}, folder / "scheduler.pt")
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "hidden_size": WIDTH}))
    state = {"global_step": step, "log_history": [{"step": step, "loss": 100 / step}]}
    (folder / "trainer_state.json").write_text(json.dumps(state))


def write_run(run: Path, number: int, steps: int) -> None:
    run.mkdir(parents=True)
    model = make_model(depth=6 + number % 20)
    optimizer = torch.optim.AdamW(model.parameters())
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    optimizer.step()
    for step in range(500, 500 * steps + 1, 500):
        optimizer.param_groups[0]["lr"] = 1 / step
        if number % 2 == 0:
            save_as_trainer(run / f"checkpoint-{step}", model, optimizer, step)
        else:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            torch.save(state, run / f"ckpt_{step}.pt")


def main(archive: Path, checkpoints: int) -> None:
    for number, first in enumerate(range(0, checkpoints, STEPS_PER_RUN)):
        write_run(archive / f"team-{number % 4}" / f"run-{number}-a", number, min(STEPS_PER_RUN, checkpoints - first))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
