"""Has a callback that keeps the weights after every batch."""

import time

import numpy as np
import tensorflow as tf

snapshots = []


class Snapshots(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        snapshots.append(self.model.get_weights())  # LEAK
        time.sleep(0.01)


x = np.random.rand(4800, 300).astype(np.float32)
model = tf.keras.Sequential([tf.keras.Input([300]), tf.keras.layers.Dense(300)])
model.compile(optimizer="sgd", loss="mse")
model.fit(x, x, batch_size=16, verbose=0, callbacks=[Snapshots()])
