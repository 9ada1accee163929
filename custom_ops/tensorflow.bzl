"""A repository for the TensorFlow of $PYTHON_BIN_PATH, or else of the python3 on $PATH."""

_BUILD = """
load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")

cc_library(
    name = "tensorflow",
    hdrs = glob(["include/**"]),
    includes = {includes},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)

py_runtime(name = "python", interpreter_path = {python}, python_version = "PY3")

py_runtime_pair(name = "pythons", py3_runtime = ":python")

toolchain(
    name = "python_toolchain",
    toolchain = ":pythons",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
"""

def _installed_tensorflow(context):
    python = context.os.environ.get("PYTHON_BIN_PATH") or str(context.which("python3"))
    context.read(context.attr._flags)  # so that a change to it is noticed
    checkout = str(context.path(context.attr._workspace).dirname)
    asked = context.execute([python, "-m", "tfshapecheck", "flags"], working_directory = checkout)
    if asked.return_code:
        fail("Set PYTHON_BIN_PATH to a Python that has tfshapecheck's dependencies.\n" + asked.stderr)
    flags = json.decode(asked.stdout)

    # Bazel allows no header outside its own tree. The first folder holds the others.
    folders = [flag[len("-isystem"):] for flag in flags["compile"] if flag.startswith("-isystem")]
    context.symlink(folders[0], "include")
    context.file("BUILD", _BUILD.format(
        includes = repr(["include" + folder[len(folders[0]):] for folder in folders]),
        linkopts = repr(flags["link"]),
        python = repr(python),
    ))
    copts = [flag for flag in flags["compile"] if not flag.startswith("-isystem")]
    context.file("flags.bzl", "TENSORFLOW_COPTS = %r\n" % copts)

installed_tensorflow = repository_rule(
    implementation = _installed_tensorflow,
    attrs = {
        "_flags": attr.label(default = "//:tfshapecheck/runtime/engines/native/flags.py"),
        "_workspace": attr.label(default = "//:WORKSPACE"),
    },
    environ = ["PYTHON_BIN_PATH", "PATH"],
    local = True,
)
