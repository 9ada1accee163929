"""Contracts meet TensorFlow: values are observed, and what is left open becomes graph ops."""
