"""Constraints on sizes, their evaluator and their reports. Nothing here imports TensorFlow."""
