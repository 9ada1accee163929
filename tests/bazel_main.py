"""Runs pytest for Bazel, on the ops as Bazel built them: `bazel_main.py LIBRARY [arguments]`."""

import os
import shutil
import sys

import pytest

from tfshapecheck.runtime.engines.native import building

if __name__ == "__main__":
    os.environ["TFSHAPECHECK_CACHE"] = os.environ["TEST_TMPDIR"]
    library = building.library_path()
    library.parent.mkdir()
    shutil.copy(sys.argv[1], library)
    sys.exit(pytest.main(["-p", "no:cacheprovider", *sys.argv[2:]]))
