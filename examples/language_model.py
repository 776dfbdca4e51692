"""A small language model plays Scoundrel through Hugging Face's transformers: python language_model.py [DEALS]

Any function from a prompt to an answer is an agent. For a hosted model, call its maker's client in that function.
"""

import sys
import tempfile
from pathlib import Path

import transformers

from solitaire_experiments import evaluate, review

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class LanguageModel:
    def __init__(self, name: str = MODEL, opening: str = "", most_tokens: int = 40) -> None:
        """`opening` is put in the model's mouth, which keeps a small one to the point."""
        transformers.logging.set_verbosity_error()
        self.generate = transformers.pipeline("text-generation", name, device="cpu", dtype="float32")
        self.opening, self.most_tokens = opening, most_tokens

    def __call__(self, prompt: str) -> str:
        chat = [{"role": "user", "content": prompt}]
        if self.opening:
            chat.append({"role": "assistant", "content": self.opening})
        (reply,) = self.generate(chat, max_new_tokens=self.most_tokens, do_sample=False)
        return str(reply["generated_text"][-1]["content"])


def main(count: str = "4") -> None:
    agents = {
        "free": LanguageModel(),
        "led": LanguageModel(opening="I choose move number", most_tokens=2),
        "random": "random",
    }
    with tempfile.TemporaryDirectory() as folder:
        deals = range(1_000_000, 1_000_000 + int(count))
        # One model on one CPU gains nothing from calls in parallel, as a server would.
        results = evaluate(agents, "Scoundrel-v0", deals, luck=True, records=folder, calls=1)
        print(results)
        for name, result in results.items():
            unreadable, judged = result.unreadable.sum(), review(Path(folder, name))
            moves = sum(len(game.actions) for game in judged.games)
            print(f"{name}: {unreadable} of {moves} answers unreadable; {100 * judged.lost_per_move:.1f} lost on each")
    print("First answers:", *(repr(results[name].transcripts[0][0]["answer"]) for name in ("free", "led")))


if __name__ == "__main__":
    main(*sys.argv[1:])
