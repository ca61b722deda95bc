"""Loads a SavedModel again and again, and lets go of each."""

import gc
import time

import tensorflow as tf

model = tf.Module()
model.table = tf.Variable(tf.random.normal([2000, 1000]))
model.look_up = tf.function(lambda i: model.table[i], input_signature=[tf.TensorSpec([], tf.int32)])
tf.saved_model.save(model, "saved")
for request in range(15):
    loaded = tf.saved_model.load("saved")
    loaded.look_up(request)
    gc.collect()
    time.sleep(0.05)
