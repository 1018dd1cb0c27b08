"""Fit a LoRA adapter to an `sft` export: python train.py MODEL DATA.jsonl OUTPUT"""

import sys
from pathlib import Path

from datasets import load_dataset
from peft import LoraConfig
from transformers import AutoTokenizer, set_seed
from trl import SFTConfig, SFTTrainer

model, data, output = sys.argv[1:]
set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(model)
tokenizer.chat_template = Path(__file__).with_name("chat.jinja").read_text()
trainer = SFTTrainer(
    model=model,
    processing_class=tokenizer,
    train_dataset=load_dataset("json", data_files=data, split="train"),
    peft_config=LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"),
    args=SFTConfig(
        output_dir=output,
        assistant_only_loss=True,  # tool results and the user's words are context, not something to imitate
        num_train_epochs=2,
        per_device_train_batch_size=2,
        learning_rate=1e-3,
        save_strategy="no",
        # For a CPU. On a GPU, drop these three.
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
    ),
)
trainer.train()
trainer.save_model(output)
