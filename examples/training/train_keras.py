"""Keras 3's `fit`, on any of its backends.

Usage: python train_keras.py PHOTOS
"""

import sys

import keras

import feedline as fl


def batches(photos, *steps):
    dataset = photos.map(fl.Decode(), fl.Resize(32), *steps, fl.Standardize()).batch(8)
    return fl.for_keras(dataset.loader(fields=("image", "label")))


def main(folder):
    train, valid = fl.image_folder(folder).split(0.75, 0.25, stratify=True)
    model = keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            keras.layers.Conv2D(16, 3, strides=2, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(len(train.classes), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    history = model.fit(
        batches(train.shuffle(), fl.RandomFlip()),
        validation_data=batches(valid),
        epochs=5,
        verbose=0,
    )
    for epoch, loss in enumerate(history.history["val_loss"]):
        print(f"epoch {epoch}: loss {loss:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
