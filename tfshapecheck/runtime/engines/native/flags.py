"""How to compile an op for the installed TensorFlow. `build-ops` and Bazel both ask here."""

from __future__ import annotations

import os
import pathlib
import platform
from typing import NamedTuple

import tensorflow as tf

# XLA's headers name these without their place in the wheel.
_BUNDLED = (
    "highwayhash",
    "farmhash_archive/src",
    "llvm-project/llvm/include",
    "llvm-project/mlir/include",
    "stablehlo",
)


class Flags(NamedTuple):
    compile: list[str]
    link: list[str]


def flags() -> Flags:
    include = tf.sysconfig.get_include()
    folders = [include, *(os.path.join(include, "external", name) for name in _BUNDLED)]
    link = tf.sysconfig.get_link_flags()
    return Flags(
        [
            *(flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")),
            # As TensorFlow itself was built: some of its classes change their layout without it.
            "-DNDEBUG",
            *("-O2", "-ftree-vectorize", "-fPIC"),
            *(f"-isystem{folder}" for folder in folders),
        ],
        # XLA is in a second library, beside the one that TensorFlow names.
        [*link, link[-1].replace("tensorflow_framework", "tensorflow_cc")],
    )


def tensorflow_build() -> tuple[object, ...]:
    """What tells this TensorFlow from any other that a library could have been built for."""
    libraries = sorted(pathlib.Path(tf.sysconfig.get_lib()).glob("libtensorflow_*"))
    return (
        tf.version.VERSION,
        tf.version.GIT_VERSION,
        tf.version.COMPILER_VERSION,
        platform.machine(),
        platform.libc_ver(),
        [(library.name, library.stat().st_size) for library in libraries],
    )
