"""Writes the Example target's seeds into the folder given: `python example_seeds.py FOLDER`."""

import sys
from pathlib import Path

from feedline.records.messages import Example, SequenceExample

FEATURES = {
    "a": {"bytes_list": {"value": [b"cat", b"", b"dog" * 50]}},
    "floats": {"float_list": {"value": [0.5, -1e30]}},
    "integers": {"int64_list": {"value": [0, 300, -1, 2**63 - 1]}},
    "empty": {"int64_list": {}},
    "": {},
}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    lists = {name: {"feature": [feature, {}, feature]} for name, feature in FEATURES.items()}
    messages = [
        *(Example(features={"feature": {name: feature}}) for name, feature in FEATURES.items()),
        *(SequenceExample(feature_lists={"feature_list": {k: v}}) for k, v in lists.items()),
        SequenceExample(context={"feature": FEATURES}, feature_lists={"feature_list": lists}),
    ]
    seeds = [message.SerializeToString(deterministic=True) for message in messages]
    seeds.append(seeds[0] + seeds[1] + seeds[0])  # Split maps, and a repeated name.
    seeds.append(bytes.fromhex("0a0d0a0b0a016112061a0408010802"))  # Integers that are not packed.
    for number, seed in enumerate(seeds):
        (folder / f"example-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
