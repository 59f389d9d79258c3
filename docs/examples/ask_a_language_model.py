"""A language model answers exported puzzles from their text. It needs `pip install transformers torch`.

rpmgen export exam.zarr --format sheets --split test_fair --limit 40 --out sheets
python ask_a_language_model.py sheets/test_fair/metadata.jsonl answers.jsonl
rpmgen grade answers.jsonl exam.zarr --limit 40
"""

import argparse
import json
import re
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


@torch.no_grad()
def ask(model, tokenizer, text: str) -> str:
    """The letter that the model finds likeliest as its first word. A small model often writes none if left free."""
    letters = re.findall(r"^([A-Z]): ", text, re.MULTILINE)
    question = [{"role": "user", "content": f"{text}\n\nAnswer with one letter."}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    logits = model(**prompt, logits_to_keep=1).logits[0, -1]
    return letters[int(logits[tokenizer.convert_tokens_to_ids(letters)].argmax())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("puzzles", type=Path, help="the metadata.jsonl of an exported split")
    parser.add_argument("answers", type=Path, help="a new file for the answers")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a chat model on Hugging Face")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    with arguments.puzzles.open(encoding="utf-8") as puzzles, arguments.answers.open("x", encoding="utf-8") as answers:
        for puzzle in map(json.loads, puzzles):
            choice = ask(model, tokenizer, puzzle["text"])
            print(json.dumps({"id": puzzle["id"], "choice": choice}), file=answers, flush=True)


if __name__ == "__main__":
    main()
