"""Keeps 4 MiB tensors until the allocator gives up, then prints how many it got."""

import traceback

import tensorflow as tf

kept = []
try:
    while len(kept) < 100:
        kept.append(tf.fill([1024, 1024], 1.0))
except tf.errors.ResourceExhaustedError:
    traceback.print_exc()
print(len(kept), flush=True)
