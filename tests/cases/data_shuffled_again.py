"""Shuffles the shuffled dataset in each epoch. All buffers are empty again at an epoch's end."""

import sys
import time

import tensorflow as tf

images = tf.data.Dataset.range(10**6).map(lambda i: tf.fill([32768], tf.cast(i, tf.float32)))
for _epoch in range(24):
    shuffled = images.shuffle(32)  # LEAK
    if "--fixed" not in sys.argv:
        images = shuffled
    for _image in shuffled.take(40):
        time.sleep(0.005)
