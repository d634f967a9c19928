"""Photos and captions from two datasets, mixed three to one, and tokenised after `batch`.

Each FOLDER has photos, and captions.csv with the columns file and caption. TOKENIZER is the name or
the folder of a Hugging Face tokenizer.

Usage: python captions.py FOLDER FOLDER TOKENIZER
"""

import sys
from pathlib import Path

import torch
from torch import nn
from transformers import AutoTokenizer

import feedline as fl


def captioned(folder):
    return fl.image_folder(folder, labels=None).join(fl.csv(Path(folder, "captions.csv")), "file")


def pipeline(folders, tokenizer):
    def tokenize(batch):
        # Threads share the tokenizer, so every call has the same settings.
        text = list(batch["caption"])
        tokens = tokenizer(text, padding=True, truncation=True, max_length=32, return_tensors="np")
        return batch | dict(tokens)

    tokenize({"caption": ["The first call stores the settings, before any thread starts."]})
    steps = fl.Decode(), fl.RandomResizedCrop(32, (0.7, 1)), fl.Rescale(1 / 255), fl.ChannelsFirst()
    return fl.mix([*map(captioned, folders)], [3, 1]).map(*steps).batch(8).map(tokenize)


if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(sys.argv[3])
    eye = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, 32))
    words = nn.EmbeddingBag(len(tokenizer), 32, padding_idx=tokenizer.pad_token_id)
    optimizer = torch.optim.Adam([*eye.parameters(), *words.parameters()], lr=0.02)

    train, losses = pipeline(sys.argv[1:3], tokenizer).take(30), []
    fields = {"pixel_values": "image", "input_ids": "input_ids"}
    with train.loader(fields=fields, framework="torch") as loader:
        for batch in loader:
            scores = eye(batch["pixel_values"]) @ words(batch["input_ids"]).T
            loss = nn.functional.cross_entropy(scores, torch.arange(len(scores)))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
