"""Gives a compiled function ever longer inputs."""

import time

import numpy as np
import tensorflow as tf

WEIGHTS = np.random.rand(400, 400).astype(np.float32)


@tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None, 400])])
def energy(frames):
    return tf.reduce_sum(tf.tanh(frames @ WEIGHTS))


for length in range(5, 45):
    energy(tf.ones([length, 400]))  # LEAK
    time.sleep(0.03)
