import os
import subprocess
import sys

import numpy as np
import pytest

import feedline as fl


def test_mistakes_name_the_fix():
    dataset = fl.from_arrays(x=np.arange(4)).batch(2)
    with pytest.raises(fl.FeedlineError, match=r"dataset\.loader"):
        fl.for_keras(dataset)
    with pytest.raises(fl.FeedlineError, match="fields="):
        fl.for_keras(dataset.loader())
    # Keras would take a dict for the inputs, with the targets among them.
    with pytest.raises(fl.FeedlineError, match=r"takes tuples.*fields=\("):
        fl.for_keras(dataset.loader(fields={"inputs": "x", "targets": "x"}))


@pytest.mark.large
@pytest.mark.parametrize("backend", ["jax", "tensorflow", "torch"])
def test_each_keras_epoch_has_each_sample_once(backend):
    """In a process of its own, since Keras picks its backend on import."""
    variables = os.environ | {"KERAS_BACKEND": backend}
    result = subprocess.run([sys.executable, __file__], env=variables, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def check_backend():
    import keras

    class Total(keras.metrics.Sum):
        def update_state(self, y_true, y_pred, sample_weight=None):
            super().update_state(y_true)

        def result(self):
            return self.total + 0  # A copy, which validation cannot overwrite.

    # Powers of two, so that a total says which samples were seen.
    x = 2 ** np.arange(14, dtype=np.float32)[:, None]
    dataset = fl.from_arrays(x=x, y=x)

    def adapted(batches, fields=("x", "y")):
        return fl.for_keras(batches.loader(fields=fields))

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=[Total("total")])
    train, valid = adapted(dataset.shuffle().batch(4)), adapted(dataset.take(10).batch(4))
    history = model.fit(train, validation_data=valid, epochs=3, verbose=0).history
    assert history["total"] == [2**14 - 1] * 3, history
    assert history["val_total"] == [2**10 - 1] * 3, history

    np.testing.assert_array_equal(model.predict(adapted(dataset.batch(4), ["x"]), verbose=0), x)

    padded = adapted(fl.from_arrays(x=x, y=x + 1).batch(4, last="pad"), ["x", "y", "valid"])
    model.set_weights([np.ones((1, 1)), np.full(1, 1.0)])  # Exact, except on the padding.
    assert model.evaluate(padded, verbose=0, return_dict=True)["loss"] == 0
    scorer = keras.Sequential(model.layers)
    scorer.compile(loss="mse", metrics=["mae"])
    off_by_one = adapted(fl.from_arrays(x=x, y=x + 2).batch(4, last="pad"), ["x", "y", "valid"])
    assert scorer.evaluate(off_by_one, verbose=0, return_dict=True) == {"loss": 1, "mae": 1}

    stream = adapted(dataset.filter(lambda sample: True).batch(4))
    history = model.fit(stream, steps_per_epoch=4, epochs=2, verbose=0).history
    assert history["total"] == [2**14 - 1] * 2, history

    def fresh():  # Keras looks at a batch first to build it.
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.0), "mse", metrics=[Total("total")])
        return model

    def totals(loader, epochs):
        return [float(y.sum()) for _ in range(epochs) for _, y in loader]

    for batches in (dataset.shuffle().batch(4), dataset.filter(bool).shuffle(9).batch(4)):
        loader, resumed = (batches.loader(seed=1, fields=("x", "y")) for _ in "12")
        expected = totals(loader, 3)
        loader.set_epoch(0)
        settings = {"steps_per_epoch": 1, "epochs": 9, "shuffle": True}
        valid = {"validation_data": adapted(dataset.batch(2)), "validation_steps": 2}
        history = fresh().fit(fl.for_keras(loader), verbose=0, **settings, **valid).history
        assert history["total"] == expected[:9], history
        assert history["val_total"] == [15] * 9, history

        loader.load_state_dict(resumed.state_dict())
        next(iter(loader))
        resumed.load_state_dict(loader.state_dict())
        history = fresh().fit(fl.for_keras(resumed), verbose=0, **settings).history
        assert history["total"] == expected[1:10], history


if __name__ == "__main__":
    check_backend()
