"""Trains a model beside threads, forks and subinterpreters, and prints exactly what it learned."""

import hashlib
import os
import queue
import threading

import keras
import numpy as np
import tensorflow as tf

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

keras.utils.set_random_seed(1)
tf.config.experimental.enable_op_determinism()
statuses = set()


def batches():
    """Each comes from a thread of its own."""

    def read(number):
        x = np.random.default_rng(number).random([32, 64], "float32")
        ready.put((x, x.sum(1)))

    ready = queue.SimpleQueue()
    for number in range(40):
        threading.Thread(target=read, args=[number]).start()
        yield ready.get()


class Disturb(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        child = os.fork()
        if child == 0:
            os._exit(sum([number for number in range(1000)]) % 256)
        statuses.add(os.waitpid(child, 0)[1])
        interpreter = interpreters.create()
        interpreters.run_string(interpreter, "import time; a = [[]] * 9999; time.sleep(0.1)")
        interpreters.destroy(interpreter)


signature = tf.TensorSpec([32, 64]), tf.TensorSpec([32])
data = tf.data.Dataset.from_generator(batches, output_signature=signature).prefetch(2)
model = keras.Sequential([keras.Input([64]), keras.layers.Dense(32, "relu"), keras.layers.Dense(1)])
model.compile("adam", "mse")
history = model.fit(data, epochs=20, verbose=0, shuffle=False, callbacks=[Disturb()])
print(history.history["loss"], statuses)
print(hashlib.sha256(b"".join(array.tobytes() for array in model.get_weights())).hexdigest())

# Eager steps, so that walks also meet tensors and variables that no collection has seen yet.
snapshots = []
for x, y in data.repeat(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x)[:, 0] - y))
    snapshots.append([tf.Variable(each) for each in tape.gradient(loss, model.trainable_weights)])
print(sum(float(tf.reduce_sum(each)) for snapshot in snapshots for each in snapshot))
