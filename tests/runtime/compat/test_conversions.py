import runpy

import tensorflow as tf

from tfshapecheck.runtime.compat import conversions

SOURCE = "from tfshapecheck.runtime import callers\ndef f(seen): seen(callers.here().file)"


def test_equal_code_keeps_its_own_file(tmp_path):
    paths, seen, alive = [tmp_path / "a.py", tmp_path / "b.py"], [], []
    for path in paths:
        path.write_text(SOURCE)
        alive.append(tf.function(runpy.run_path(str(path))["f"]))
        conversions.forget()
        alive[-1](lambda file: seen.append(file))
    assert seen == list(map(str, paths))
