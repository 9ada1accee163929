"""Has each model take a training step under `watch`. All but one are correct."""

import collections
import re
import time
from typing import Any

import numpy as np
import tensorflow as tf

import tfshapecheck as sc
from corpus import models
from corpus.entries import Entry, seed
from corpus.verifying import TRULY_SCRAMBLED

EVERY_TRACED = 4  # one model in so many takes a second step, in a `tf.function`
# TensorFlow sums a graph's gradients in no fixed order, so two unwatched runs differ there too.
TOLERANCES = {"eager": 0.0, "traced": 1e-6}


def _results(entry: Entry, model: Any, is_traced: bool) -> dict[str, list[Any]]:
    """A model that generates or detects has no gradient to follow there, so it does that too."""
    seed()
    inputs = entry.example()
    decoded = entry.call(model, inputs) if entry.decode else []
    results = {"eager": [*decoded, entry.train_step(model, inputs), *model.get_weights()]}
    if is_traced:
        step = tf.function(lambda inputs: entry.train_step(model, inputs))
        results["traced"] = [step(inputs), *model.get_weights()]
    return results


def _watched(entry: Entry, is_traced: bool) -> set[str]:
    """Prints what is amiss, and returns its sorts."""
    plain, model = entry.build(), entry.build()
    expected = _results(entry, plain, is_traced)
    with sc.watch(on_finding=lambda _: None) as watched:
        found = _results(entry, model, is_traced)
    report = watched.report
    is_real = entry.name in TRULY_SCRAMBLED  # the stage `verifying` shows that it is
    notes = [
        ("real bug" if is_real and one.kind == "scramble" else one.severity, f"[{one.kind}] {one}")
        for one in report.findings
    ]
    notes += [
        ("unshown", f"[{one.kind}] {one}") for one in report.silenced if "assert" not in one.kind
    ]
    notes += [("skipped", one) for one in report.skipped]
    for mode, values in expected.items():
        pairs, most = zip(found[mode], values, strict=True), TOLERANCES[mode]
        if changed := sum(not np.allclose(a, b, most, most, equal_nan=True) for a, b in pairs):
            notes.append(("changed", f"{changed} results, {mode}"))
    for sort, text in notes:
        print(f"    {sort}: {text}")
    return {sort for sort, _ in notes}


def run(only: re.Pattern[str]) -> bool:
    entries, counts = models.chosen(only), collections.Counter[str]()
    traced = entries[1::EVERY_TRACED]
    for entry in entries:
        print(entry.name + ", traced too" * (entry in traced))
        start = time.process_time()
        try:
            counts.update(_watched(entry, entry in traced))
        except Exception as error:  # one model must not hide the others
            print(f"    error: {type(error).__name__}: {str(error)[-1500:]}")
            counts["error"] += 1
        print(f"    {time.process_time() - start:.1f} CPU-seconds")
    print(f"\nOf {len(entries)} models under watch, {len(traced)} of them traced too:")
    print(f"  {counts['changed']} give another result (goal: none)")
    print(f"  {counts['error']} have an error (goal: none)")
    print(f"  {counts['real bug']} have a real bug, which is not counted as an error")
    print(f"  {counts['skipped']} have something that was skipped (goal: none)")
    print(f"  {counts['warning']} have a warning (goal: at most {len(entries) // 10})")
    print(f"  {counts['unshown']} have a warning inside an installed package, which is not shown")
    is_sound = not (counts["changed"] or counts["error"] or counts["skipped"])
    return bool(entries) and is_sound and counts["warning"] <= len(entries) // 10
