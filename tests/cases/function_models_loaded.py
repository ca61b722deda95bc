"""Loads a SavedModel for each request, and keeps it."""

import time

import tensorflow as tf

model = tf.Module()
model.table = tf.Variable(tf.random.normal([1000, 1000]))
model.look_up = tf.function(lambda i: model.table[i], input_signature=[tf.TensorSpec([], tf.int32)])
tf.saved_model.save(model, "saved")
loaded = []
for request in range(30):
    loaded.append(tf.saved_model.load("saved"))  # LEAK
    loaded[-1].look_up(request)
    time.sleep(0.08)
