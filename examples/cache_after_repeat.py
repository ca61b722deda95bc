"""A tf.data cache after an endless repeat() stores every element, and never reads one back.

Pass --fixed to cache first.
"""

import sys
import time

import tensorflow as tf


def load_image(index: tf.Tensor) -> tf.Tensor:
    return tf.random.stateless_uniform([64, 64, 3], seed=[index, 0])


images = tf.data.Dataset.range(100).map(load_image)
if "--fixed" in sys.argv:
    images = images.cache().repeat().map(tf.image.random_flip_left_right)
else:
    images = images.repeat().map(tf.image.random_flip_left_right)
    images = images.cache()  # LEAK

for batch in images.batch(8).take(400):
    brightness = tf.reduce_mean(batch)
    time.sleep(0.01)  # In place of a training step.
