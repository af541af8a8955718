"""Fine-tunes the last layer of a small model at three rates, of which the highest diverges: fine_tune.py DIRECTORY"""

import json
import sys
from pathlib import Path

import torch
import transformers

TOKENS = [{"input_ids": torch.arange(6) + start, "labels": torch.arange(6) + start} for start in range(8)]
RATES = {"slow": 0.001, "fast": 0.03, "diverged": 1e30}


def main(top):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=16, **sizes)).save_pretrained(top / "base")
    for name, rate in RATES.items():
        model = transformers.LlamaForCausalLM.from_pretrained(top / "base").requires_grad_(False)
        model.model.layers[-1].requires_grad_(True)
        arguments = transformers.TrainingArguments(
            output_dir=str(top / name),
            max_steps=12,
            learning_rate=rate,
            per_device_train_batch_size=2,
            logging_steps=1,
            eval_strategy="steps",
            eval_steps=2,
            save_steps=4,
            use_cpu=True,
            disable_tqdm=True,
            report_to=[],
        )
        (top / name).mkdir()
        (top / name / "args.json").write_text(json.dumps({"model_name_or_path": str(top / "base")}))
        transformers.Trainer(model=model, args=arguments, train_dataset=TOKENS, eval_dataset=TOKENS[:2]).train()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
