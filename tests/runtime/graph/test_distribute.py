"""tf.distribute, on logical CPUs and on two worker processes."""

import contextlib
import json
import os
import socket
import subprocess
import sys

PROGRAM = [sys.executable, "-m", "tests.runtime.graph.distributed_programs"]


def test_mirrored_strategy():
    subprocess.run([*PROGRAM, "mirrored"], check=True, timeout=300)


def test_a_mismatch_on_one_worker_ends_both():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    with contextlib.ExitStack() as stack:
        workers = []
        for index, role in enumerate(["sound", "faulty"]):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            workers.append(
                subprocess.Popen(
                    [*PROGRAM, role], env=environment | {"TF_CONFIG": config}, **options
                )
            )
            stack.callback(workers[-1].kill)
        faulty, sound = (worker.communicate(timeout=240)[0] for worker in reversed(workers))
    for output in (sound, faulty):
        assert "good 16.0" in output, output
        assert "\nsecond " not in output
    assert "[errors: y axis 0" in faulty
    assert "contract at distributed_programs.py:" in faulty
    assert all(worker.returncode for worker in workers)
