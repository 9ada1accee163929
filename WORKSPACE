workspace(name = "tfshapecheck_project")

load("//:custom_ops/tensorflow.bzl", "installed_tensorflow")

installed_tensorflow(name = "installed_tensorflow")

register_toolchains("@installed_tensorflow//:python_toolchain")
