"""Keras training that keeps a large array for each batch, unless it is told that it is fixed."""

import sys
import time

import numpy as np
import tensorflow as tf
import tfmemtrace

kept = []


class Record(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        kept.append(np.ones(1 << 19, np.uint8))  # LEAK
        if sys.argv[1:] == ["fixed"]:
            kept.clear()
        time.sleep(0.01)


model = tf.keras.Sequential([tf.keras.Input([8]), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
callbacks = [Record(), tfmemtrace.keras_callback()]
model.fit(np.ones((80, 8)), np.ones(80), batch_size=4, epochs=16, verbose=0, callbacks=callbacks)
