"""Where TensorFlow 2.18 has the module that Lingvo looks for in training.tracking."""
