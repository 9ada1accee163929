load("@installed_tensorflow//:flags.bzl", "TENSORFLOW_COPTS")

package(default_visibility = ["//visibility:public"])

py_library(
    name = "library",
    srcs = glob(["tfshapecheck/**/*.py"]),
    data = ["tfshapecheck/py.typed"] + glob(["custom_ops/**"]),
    imports = ["."],
)

# No TensorFlow in it.
cc_library(
    name = "interpreter",
    hdrs = [
        "custom_ops/interpreter.h",
        "custom_ops/message.h",
        "custom_ops/program.h",
    ],
)

# What a header from `tfshapecheck header` needs.
cc_library(
    name = "contract",
    hdrs = ["custom_ops/contract.h"],
    deps = [
        ":interpreter",
        "@installed_tensorflow//:tensorflow",
    ],
)

VALUES = [
    "custom_ops/values.cc",
    "custom_ops/values.h",
]

cc_binary(
    name = "tfshapecheck_ops.so",
    srcs = VALUES + [
        "custom_ops/attributes.h",
        "custom_ops/ops.cc",
        "custom_ops/xla_kernels.cc",
    ],
    copts = TENSORFLOW_COPTS,
    linkshared = True,
    deps = [":contract"],
)

cc_binary(
    name = "warp_op.so",
    srcs = [
        "custom_ops/example/warp.cc",
        "custom_ops/example/warp_contract.h",
    ],
    copts = TENSORFLOW_COPTS,
    linkshared = True,
    deps = [":contract"],
)

SANITIZERS = [
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
]

# Each compiles the code that it tests, so that the sanitizers see all of it.
[cc_test(
    name = name,
    size = "small",
    srcs = sources + [
        "custom_ops/tests/%s.cc" % name,
        "custom_ops/tests/expect.h",
    ],
    copts = SANITIZERS + [
        "-std=c++17",
        "-O1",
        "-D_GLIBCXX_ASSERTIONS",
        "-Werror",
    ],
    linkopts = SANITIZERS,
    deps = [":interpreter"],
) for name, sources in [
    ("interpreter_test", []),
    ("values_test", VALUES),
]]

PYTHON_TESTS = [path[len("tests/"):-len(".py")] for path in glob(["tests/**/test_*.py"])]

# `//...` runs the tests that try the library as Bazel builds it; `:python_tests` runs them all.
TESTS_OF_THE_OPS = [
    "test_mode_table",
    "runtime/engines/test_native",
    "runtime/engines/test_native_names",
    "runtime/engines/test_native_raw",
    "runtime/engines/test_native_steps",
    "runtime/engines/test_native_values",
]

[py_test(
    name = name,
    timeout = "long",
    srcs = ["tests/bazel_main.py"],
    args = [
        "$(rootpath :tfshapecheck_ops.so)",
        "tests/%s.py" % name,
    ],
    data = [":tfshapecheck_ops.so"] + glob([
        "*.md",
        "pyproject.toml",
        "benchmarks/**/*.py",
        "docs/**",
        "examples/**",
        "tests/**",
    ]),
    legacy_create_init = False,
    main = "tests/bazel_main.py",
    tags = [] if name in TESTS_OF_THE_OPS else ["manual"],
    deps = [":library"],
) for name in PYTHON_TESTS]

test_suite(
    name = "python_tests",
    tags = ["manual"],
    tests = PYTHON_TESTS,
)
