"""JAX has its own copy of TensorFlow's thread pools and allocators. Both work here, in turns."""

import importlib
import os

import numpy as np
from scenarios import play

for name in os.environ["IMPORT_ORDER"].split():
    importlib.import_module(name)

import jax  # noqa: E402
import tensorflow as tf  # noqa: E402

FLOATS = 2**15  # 128 KiB, so 8 elements make a MiB.
kept = []


def in_turns():
    double = jax.jit(lambda x: x * 2)

    def element(index):
        return np.array(double(np.full(FLOATS, index, np.float32)))

    numbers = tf.data.Dataset.range(10**6)
    doubled = numbers.map(lambda i: tf.numpy_function(element, [i], tf.float32), 2)
    kept.append(iter(doubled.shuffle(65)))  # shuffle
    for _ in range(200):
        batch = next(kept[0]).numpy()
        assert batch[0] % 2 == 0 and double(batch)[-1] == 2 * batch[0]
    kept.append(jax.numpy.ones(64 * FLOATS).block_until_ready())


play(in_turns)
