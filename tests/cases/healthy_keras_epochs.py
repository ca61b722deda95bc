"""Trains a convolutional model from a pipeline, with validation and checkpoints."""

import tensorflow as tf

pairs = tf.data.Dataset.range(640).map(lambda i: (tf.random.uniform([32, 32, 3]), i % 10))
batches = pairs.cache().shuffle(200).batch(32).prefetch(tf.data.AUTOTUNE)
layers = tf.keras.layers
model = tf.keras.Sequential(
    [tf.keras.Input([32, 32, 3]), layers.Conv2D(8, 3), layers.Flatten(), layers.Dense(10)]
)
model.compile("adam", tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
save = tf.keras.callbacks.ModelCheckpoint("model.weights.h5", save_weights_only=True)
model.fit(batches, validation_data=batches.take(3), epochs=20, verbose=0, callbacks=[save])
