"""Converts Keras's MobileNetV2 for the benchmark's LiteRT.js, into the given folder.

Beside the model go an input and Keras's output for it, as raw float32.
"""

import sys
from pathlib import Path

import keras
import tensorflow as tf

IMAGE_SHAPE = (224, 224, 3)


def seeded_mobilenet() -> keras.Model:
    """An untrained network with the batch statistics of a trained one.

    Without them the activations vanish, and any engine would agree on the output.
    """
    keras.utils.set_random_seed(0)
    # It ends in logits, as the ONNX file does.
    model = keras.applications.MobileNetV2(
        input_tensor=keras.Input(IMAGE_SHAPE, batch_size=1),
        input_shape=IMAGE_SHAPE,
        weights=None,
        classifier_activation=None,
    )
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(keras.random.uniform(layer.gamma.shape, 0.5, 1.5))
            layer.beta.assign(keras.random.normal(layer.beta.shape, stddev=0.2))
    model(keras.random.uniform((1, *IMAGE_SHAPE), -1, 1), training=True)
    return model


def main() -> None:
    folder = Path(sys.argv[1])
    model = seeded_mobilenet()
    image = keras.random.uniform((1, *IMAGE_SHAPE), -1, 1)
    (folder / "input.bin").write_bytes(image.numpy().tobytes())
    (folder / "output.bin").write_bytes(model(image, training=False).numpy().tobytes())
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())


if __name__ == "__main__":
    main()
