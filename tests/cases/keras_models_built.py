"""Trains a new model for each trial, and keeps them all."""

import numpy as np
import tensorflow as tf

x = np.random.rand(64, 512).astype(np.float32)
models = []
for _ in range(10):
    layers = [tf.keras.Input([512]), tf.keras.layers.Dense(1024), tf.keras.layers.Dense(512)]
    models.append(tf.keras.Sequential(layers))  # LEAK
    models[-1].compile(optimizer="adam", loss="mse")
    models[-1].fit(x, x, verbose=0)  # LEAK
