"""Trains a small CNN on synthetic images fed by tf.data."""

import time

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
images = rng.integers(0, 255, (4096, 32, 32, 3), dtype=np.uint8)
labels = rng.integers(0, 10, 4096)


def augment(image: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.image.random_flip_left_right(tf.cast(image, tf.float32) / 255.0), label


data = tf.data.Dataset.from_tensor_slices((images, labels))
data = data.shuffle(1024).map(augment, num_parallel_calls=2).batch(32).prefetch(2)
layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        layers.Input((32, 32, 3)),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPool2D(),
        layers.Conv2D(32, 3, activation="relu"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
model.fit(data.take(4), verbose=0)

start, cpu = time.perf_counter(), time.process_time()
model.fit(data, epochs=3, verbose=0)
print(f"steady wall={time.perf_counter() - start:.3f} cpu={time.process_time() - cpu:.3f}")
