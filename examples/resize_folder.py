"""A folder of images without labels, resized to 200x200, in batches of 100.

Usage: python resize_folder.py FOLDER
"""

import sys

import feedline as fl


def pipeline(folder):
    return fl.image_folder(folder, labels=None).map(fl.Decode(), fl.Resize((200, 200))).batch(100)


if __name__ == "__main__":
    with pipeline(sys.argv[1]).loader() as loader:
        for batch in loader:
            print(batch["image"].shape, batch["image"].dtype, "from", batch["key"][0])
