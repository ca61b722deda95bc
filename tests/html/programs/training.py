"""A cache that never completes, with marks."""

import ctypes
import time

import tensorflow as tf

mark = ctypes.CDLL(None).tfmemtrace_mark


def load_image(index):
    return tf.random.stateless_uniform([64, 64, 3], seed=[index, 0])


def make_dataset():
    images = tf.data.Dataset.range(64).map(load_image).repeat()
    # </script><!-- <script>alert(2)</script>
    images = images.cache()  # LEAK
    return images.batch(8).prefetch(1)


batches = iter(make_dataset())
for step in range(300):
    if step % 100 == 50:
        mark(b"<b>epoch</b> \xff%d" % (step // 100))
    next(batches)
    time.sleep(0.01)
