"""A JAX training step, with each batch split over the devices before the step asks for it.

Usage: python train_jax.py PHOTOS
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import feedline as fl


@jax.jit
def step(weights, images, labels):
    def loss(weights):
        logits = images.reshape(len(images), -1) @ weights
        return -jnp.mean(jnp.sum(labels * jax.nn.log_softmax(logits), axis=1))

    value, gradient = jax.value_and_grad(loss)(weights)
    return weights - 0.01 * gradient, value


def main(folder):
    photos = fl.image_folder(folder)
    classes = len(photos.classes)
    dataset = (
        photos.shuffle()
        .map(fl.Decode(), fl.Resize(16), fl.RandomFlip(), fl.Standardize(), fl.OneHot(classes))
        .batch(4 * jax.local_device_count(), last="drop")
    )
    sharding = NamedSharding(Mesh(np.array(jax.devices()), "batch"), PartitionSpec("batch"))
    weights = jnp.zeros((16 * 16 * 3, classes))
    with dataset.loader(
        shard="auto", fields=("image", "label"), framework="jax", device=sharding
    ) as loader:
        for epoch in range(5):
            for images, labels in loader:
                weights, loss = step(weights, images, labels)
            print(f"epoch {epoch}: loss {loss:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
