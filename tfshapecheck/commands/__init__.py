"""The command line and the pytest plugin. They import TensorFlow only once they need it."""
