"""Builds and traces a deep model, and hardly trains it."""

import numpy as np
import tensorflow as tf

x = np.random.rand(64, 256).astype(np.float32)
hidden = inputs = tf.keras.Input([256])
for _ in range(30):
    hidden = tf.keras.layers.BatchNormalization()(tf.keras.layers.Dense(256)(hidden))
model = tf.keras.Model(inputs, hidden)
model.compile(optimizer="adam", loss="mse")
model.fit(x, x, validation_data=(x, x), verbose=0)
model.predict(x, verbose=0)
