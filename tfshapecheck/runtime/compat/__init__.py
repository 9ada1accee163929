"""Every private name of TensorFlow, Keras and AutoGraph that this package relies on."""
