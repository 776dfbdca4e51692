"""A few steps of TRL's GRPO on a small language model, with the judge's reward: python grpo.py [STEPS]

It shows that the parts fit, and no more: so few steps on a CPU teach the model nothing that we have measured.
"""

import os
import sys
import tempfile
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import datasets
import gymnasium
import transformers
import trl

from solitaire_agents import make_agent
from solitaire_core.wrappers import as_text

MODEL, ENV_ID = "HuggingFaceTB/SmolLM2-135M-Instruct", "scoundrel_env:Scoundrel-v0"
FIRST_DEAL = 2**40  # Far from the named sets.
OPENING = "I choose move number"  # Put in the model's mouth, which keeps so small a one to the point.
env = as_text(gymnasium.make(ENV_ID), judge=make_agent("value", ENV_ID))
tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)


def example(deal: int) -> dict[str, Any]:
    chat = [{"role": "user", "content": env.reset(seed=deal)[0]}]
    return {
        "prompt": tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False) + OPENING,
        "deal": deal,
    }


def judged(completions: list[str], deal: list[int], **_: Any) -> list[float]:
    """Minus the chance to win that each answer gives up, in the first room of its deal."""
    rewards = []
    for reply, number in zip(completions, deal, strict=True):
        env.reset(seed=number)
        rewards.append(float(env.step(OPENING + reply)[1]))
    return rewards


def main(steps: str = "3") -> None:
    prompts = datasets.Dataset.from_list([example(FIRST_DEAL + place) for place in range(int(steps))])
    with tempfile.TemporaryDirectory() as folder:
        settings = trl.GRPOConfig(
            folder,
            max_steps=int(steps),
            num_generations=4,
            per_device_train_batch_size=4,
            max_completion_length=2,
            model_init_kwargs={"dtype": "float32"},
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
        )
        trainer = trl.GRPOTrainer(MODEL, judged, settings, prompts)
        trainer.train()
    print(
        "Mean reward at each step:",
        [round(each["reward"], 3) for each in trainer.state.log_history if "reward" in each],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
