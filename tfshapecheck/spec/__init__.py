"""From what users write to contracts. Nothing here imports TensorFlow."""
