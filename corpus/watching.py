"""Has each model take a training step under `watch`, eagerly and traced. All are correct."""

import collections
import re
import time
from typing import Any

import numpy as np
import tensorflow as tf

import tfshapecheck as sc
from corpus import models
from corpus.entries import Entry, seed


def _results(entry: Entry, model: Any) -> list[Any]:
    """A model that generates or detects has no gradient to follow there, so it does that too."""
    seed()
    inputs = entry.example()
    decoded = entry.call(model, inputs) if entry.decode else []
    step = tf.function(lambda inputs: entry.train_step(model, inputs))
    return [*decoded, entry.train_step(model, inputs), step(inputs), *model.get_weights()]


def _watched(entry: Entry) -> set[str]:
    """Prints what is amiss, and returns its sorts."""
    plain, model = entry.build(), entry.build()
    expected = _results(entry, plain)
    with sc.watch(on_finding=lambda _: None) as watched:
        found = _results(entry, model)
    report = watched.report
    notes = [(one.severity, f"[{one.kind}] {one}") for one in report.findings]
    notes += [
        ("unshown", f"[{one.kind}] {one}") for one in report.silenced if "assert" not in one.kind
    ]
    notes += [("skipped", one) for one in report.skipped]
    pairs = enumerate(zip(found, expected, strict=True))
    changed = [index for index, (a, b) in pairs if not np.array_equal(a, b, equal_nan=True)]
    notes += [("changed", f"{len(changed)} results, first number {changed[0]}")] if changed else []
    for sort, text in notes:
        print(f"    {sort}: {text}")
    return {sort for sort, _ in notes}


def run(only: re.Pattern[str]) -> bool:
    entries, counts = models.chosen(only), collections.Counter[str]()
    for entry in entries:
        print(entry.name)
        start = time.process_time()
        try:
            counts.update(_watched(entry))
        except Exception as error:  # one model must not hide the others
            print(f"    error: {type(error).__name__}: {str(error)[-1500:]}")
            counts["error"] += 1
        print(f"    {time.process_time() - start:.1f} CPU-seconds")
    print(f"\nOf {len(entries)} models, under watch:")
    print(f"  {counts['changed']} give another result (goal: none)")
    print(f"  {counts['error']} have an error (goal: none)")
    print(f"  {counts['skipped']} have something that was skipped (goal: none)")
    print(f"  {counts['warning']} have a warning (goal: at most {len(entries) // 10})")
    print(f"  {counts['unshown']} have a warning inside an installed package, which is not shown")
    is_sound = not (counts["changed"] or counts["error"] or counts["skipped"])
    return bool(entries) and is_sound and counts["warning"] <= len(entries) // 10
