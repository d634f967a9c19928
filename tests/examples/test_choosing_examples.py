import numpy as np
import pandas as pd
import pytest
from batches import encoded, picture

pytestmark = pytest.mark.large

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}


@pytest.fixture(autouse=True)
def seeded():
    import torch

    threads = torch.get_num_threads()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def photos(folder, count, name="{i:03}.jpg"):
    """Writes tinted photos, and gives the colour of each."""
    colours = [[*COLOURS][i % 4] for i in range(count)]
    for i, colour in enumerate(colours):
        (path := folder / name.format(i=i, colour=colour)).parent.mkdir(exist_ok=True)
        image = picture(i, 40 + i % 3 * 20, 80 - i % 3 * 20) * np.array(COLOURS[colour], np.uint8)
        path.write_bytes(encoded(image))
    return colours


def learns(names):
    return np.mean(names["losses"][-5:]) < 0.8 * names["losses"][0]


def test_the_submission_is_in_the_order_of_the_test_table(example, tmp_path):
    for name, count in ("train", 40), ("test", 8):
        rows = {
            "id": [f"{i:03}" for i in range(count)],
            "diagnosis": photos(tmp_path / name, count),
        }
        table = pd.DataFrame(rows | {"patient": np.arange(count) // 3}).sample(
            frac=1, random_state=0
        )
        (table if name == "train" else table[["id"]]).to_csv(tmp_path / f"{name}.csv", index=False)
    names = example("choosing/k_fold.py", tmp_path, tmp_path / "submission.csv")
    submitted = pd.read_csv(tmp_path / "submission.csv", dtype=str)
    assert submitted.to_numpy().tolist() == table[["id", "diagnosis"]].to_numpy().tolist()
    assert names["accuracy"] > 0.7


def test_captions_are_mixed_and_learnt(example, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "a", "photo", *COLOURS])}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(tmp_path)
    for name, form in ("web", "{}"), ("own", "a {} photo"):
        rows = [f"{i:03}.jpg,{form.format(c)}\n" for i, c in enumerate(photos(tmp_path / name, 12))]
        (tmp_path / name / "captions.csv").write_text("file,caption\n" + "".join(rows[::-1]))
    names = example("choosing/captions.py", tmp_path / "web", tmp_path / "own", tmp_path)
    assert sorted(names["train"][0]["attention_mask"].sum(axis=1)) == [1] * 6 + [3] * 2
    assert learns(names)


def test_the_denoiser_learns_on_three_sizes_past_a_bad_file(example, tmp_path):
    photos(tmp_path, 18)
    (tmp_path / "bad.jpg").write_text("<html>")
    names = example("choosing/aspect_buckets.py", tmp_path)
    shapes = {batch["image"].shape[2:] for batch in names["train"].loader(on_error="replace")}
    assert shapes == set(names["SIZES"]) and learns(names)


def test_the_embedding_learns(example, tmp_path):
    photos(tmp_path, 24, "{colour}/{i}.jpg")
    assert learns(example("choosing/metric_learning.py", tmp_path))
