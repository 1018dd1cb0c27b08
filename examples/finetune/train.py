"""Fit a LoRA adapter to an `sft` export by SFT, or to a `preference` export by DPO."""

import argparse
from pathlib import Path

from datasets import load_dataset
from peft import LoraConfig
from transformers import AutoTokenizer, set_seed
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("data")
parser.add_argument("output")
parser.add_argument("--steps", type=int, default=-1, help="stop after so many, in place of two epochs")
args = parser.parse_args()

set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(args.model)
tokenizer.chat_template = Path(__file__).with_name("chat.jinja").read_text()
dataset = load_dataset("json", data_files=args.data, split="train")
settings = {
    "output_dir": args.output,
    "max_length": None,  # TRL's default is 1,024 tokens, which many a policy and its tools fill alone
    "num_train_epochs": 2,
    "max_steps": args.steps,
    "per_device_train_batch_size": 2,
    "save_strategy": "no",
    # For a CPU. On a GPU, drop these three.
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
}
if "chosen" in dataset.column_names:
    trainer_class, config = DPOTrainer, DPOConfig(learning_rate=1e-5, **settings)
else:
    # Tool results and the user's words are context, not something to imitate.
    trainer_class, config = SFTTrainer, SFTConfig(assistant_only_loss=True, learning_rate=1e-3, **settings)
trainer = trainer_class(
    model=args.model,
    processing_class=tokenizer,
    train_dataset=dataset,
    peft_config=LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"),
    args=config,
)
trainer.train()
trainer.save_model(args.output)
