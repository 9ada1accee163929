"""Enforces each model, which must then give the same results, and train to the same weights."""

import re
import time
from typing import Any

import numpy as np
import tensorflow as tf

import tfshapecheck as sc
from corpus import models
from corpus.entries import Entry, seed

EVERY_TRAINED = 4  # one model in so many


def _results(entry: Entry, model: Any) -> dict[str, list[Any]]:
    inputs = entry.example()
    traced = tf.function(lambda inputs: entry.call(model, inputs), [entry.specs()])
    results = {}
    for mode, run in {"eager": lambda x: entry.call(model, x), "traced": traced}.items():
        seed()
        results[mode] = run(inputs)
    return results


def _trained(entry: Entry, model: Any) -> list[Any]:
    step = tf.function(lambda inputs: entry.train_step(model, inputs), [entry.specs()])
    seed()
    for _ in range(2):
        step(entry.example())
    return model.get_weights()


def _compare(entry: Entry, is_trained: bool) -> None:
    # A second model, since a sampler or a dropout layer draws other numbers at each call.
    plain, enforced = entry.build(), sc.keras.enforce(entry.build())
    expected, found = _results(entry, plain), _results(entry, enforced)
    if is_trained:
        expected["trained"], found["trained"] = _trained(entry, plain), _trained(entry, enforced)
    for mode, values in expected.items():
        for index, (one, other) in enumerate(zip(found[mode], values, strict=True)):
            # A check can keep Grappler from fusing two ops, which then round differently.
            tolerance = 0 if mode == "eager" else 1e-5
            np.testing.assert_allclose(one, other, tolerance, tolerance, err_msg=f"{mode} {index}")


def run(only: re.Pattern[str]) -> bool:
    entries = models.chosen(only)
    trained = [entry for entry in entries if not entry.decode][::EVERY_TRAINED]
    changed = 0
    for entry in entries:
        print(entry.name + ", and its training" * (entry in trained))
        start = time.process_time()
        try:
            _compare(entry, entry in trained)
        except Exception as error:  # one model must not hide the others
            print(f"    error: {type(error).__name__}: {str(error)[-1500:]}")
            changed += 1
        print(f"    {time.process_time() - start:.1f} CPU-seconds")
    print(f"\nOf {len(entries)} models, {len(trained)} of them trained too:")
    print(f"  {changed} fail or give another result after enforce (goal: none)")
    return bool(entries) and not changed
