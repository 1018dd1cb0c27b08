"""Train a LoRA adapter further by GRPO, with each rollout graded by the state that it leaves."""

import argparse

from datasets import Dataset
from environment import load, state_reward
from peft import AutoPeftModelForCausalLM
from transformers import AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer

# How to read the calls that ../finetune/chat.jinja writes. A model that TRL knows needs neither.
RESPONSE_TEMPLATE = {
    "defaults": {"role": "assistant"},
    "start_anchor": "<|im_start|>assistant\n",
    "fields": {
        "tool_calls": {
            "open": "<tool_call>",
            "close": "</tool_call>",
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": "{content}"},
        },
        "content": {"close": "<|im_end|>", "content": "text"},
    },
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("campaign")
parser.add_argument("adapter", help="the one to start from")
parser.add_argument("output")
parser.add_argument("--steps", type=int, default=5)
args = parser.parse_args()

set_seed(0)
rows, environments = load(args.campaign)
tokenizer = AutoTokenizer.from_pretrained(args.adapter, padding_side="left")  # saved with its chat template
tokenizer.response_template = RESPONSE_TEMPLATE
trainer = GRPOTrainer(
    model=AutoPeftModelForCausalLM.from_pretrained(args.adapter, is_trainable=True, dtype="float32"),
    processing_class=tokenizer,
    train_dataset=Dataset.from_list(rows),
    reward_funcs=state_reward,
    environment_factory=environments,
    args=GRPOConfig(
        output_dir=args.output,
        max_steps=args.steps,
        num_generations=4,  # rollouts of one task, whose rewards are compared
        per_device_train_batch_size=4,
        max_completion_length=128,
        max_tool_calling_iterations=2,
        learning_rate=1e-4,
        logging_steps=1,
        save_strategy="no",
        # For a CPU. On a GPU, drop these three.
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
    ),
)
trainer.train()
trainer.save_model(args.output)
