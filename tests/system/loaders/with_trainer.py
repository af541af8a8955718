"""The Trainer of Transformers, with `load_best_model_at_end`."""

from pathlib import Path

import torch
import transformers
from loaders.job import LOSSES, STEPS, Job, digest, state_of

TOKENS = [{"input_ids": torch.arange(4) + start, "labels": torch.arange(4) + start} for start in range(12)]


def state_of_trainer(trainer):
    parts = {"weights": trainer.model, "optimizer": trainer.optimizer, "scheduler": trainer.lr_scheduler}
    return state_of(trainer.state.global_step, **{name: part.state_dict() for name, part in parts.items()})


class Trainer(Job):
    has_separate_optimizer = True

    def make_trainer(self):
        sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        arguments = transformers.TrainingArguments(
            output_dir=str(self.run),
            max_steps=100,
            per_device_train_batch_size=1,
            learning_rate=0.01,
            eval_strategy="steps",
            eval_steps=STEPS[0],
            save_steps=STEPS[0],
            load_best_model_at_end=True,
            metric_for_best_model="error",
            greater_is_better=False,
            use_cpu=True,
            disable_tqdm=True,
            report_to=[],
        )
        trainer = transformers.Trainer(
            model=transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=16, use_cache=False, **sizes)),
            args=arguments,
            train_dataset=TOKENS,
            eval_dataset=TOKENS[:1],
            compute_metrics=lambda _: {"error": LOSSES[trainer.state.global_step]},
        )
        trainer.remove_callback(transformers.PrinterCallback)
        transformers.logging.disable_progress_bar()
        return trainer

    def train(self):
        job, trainer = self, self.make_trainer()

        class Watch(transformers.TrainerCallback):
            def on_save(self, args, state, control, **_):
                job.finish_save(state_of_trainer(trainer))
                control.should_training_stop = state.global_step == STEPS[-1]

        trainer.add_callback(Watch)
        trainer.train()

    def train_one_step(self, path):
        """Returns the state before the step, and the model that the Trainer ends with."""
        return self.watch_one_step(lambda trainer: trainer.train(resume_from_checkpoint=str(path)))

    def watch_one_step(self, start):
        trainer, states = self.make_trainer(), []

        class Watch(transformers.TrainerCallback):
            def on_step_begin(self, args, state, control, **_):
                states.append(state_of_trainer(trainer))
                control.should_training_stop = True

        trainer.add_callback(Watch)
        start(trainer)
        return states[0], trainer.model

    def resume(self, path):
        return self.train_one_step(path)[0]

    def run_snippet(self, snippet, names):
        return self.watch_one_step(lambda trainer: exec(snippet, names | {"trainer": trainer}))[0]

    def load_best(self, path):
        return digest(self.train_one_step(path)[1].state_dict())

    def load_weights(self, path):
        return digest(transformers.LlamaForCausalLM.from_pretrained(path).state_dict())

    def found_by_itself(self):
        return Path(transformers.trainer_utils.get_last_checkpoint(self.run))

    def newest(self):
        return self.run / f"checkpoint-{STEPS[-1]}"
