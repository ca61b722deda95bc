"""Has a generator that logs all that it has yielded."""

import time

import numpy as np
import tensorflow as tf

history = []


def episodes():
    while True:
        history.append(np.random.rand(30000))  # LEAK
        yield history[-1][:10]


spec = tf.TensorSpec([10], tf.float64)
for episode in tf.data.Dataset.from_generator(episodes, output_signature=spec).take(300):
    tf.reduce_sum(episode)
    time.sleep(0.01)
