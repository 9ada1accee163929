"""Verifies each model, with unknown sizes and with fixed ones. All but one are correct."""

import collections
import re
import time

import numpy as np

import tfshapecheck as sc
from corpus import models
from corpus.entries import DISTINCT, Entry, Sizes

SIZES: dict[str, Sizes | None] = {"unknown sizes": None, "fixed sizes": DISTINCT}


# keras-hub 0.32's XLNet reshapes its padding mask and its positions where it should transpose them.
TRULY_SCRAMBLED = ("hub/xlnet",)


def _depends_on_its_batch(entry: Entry) -> bool:
    """Whether an example gives another result when it is alone, which shows that a bug is real."""
    inputs = entry.example()
    alone = {name: tensor[:1] for name, tensor in inputs.items()}
    first, second = (entry.call(entry.model, one)[0][0] for one in (inputs, alone))
    return not np.allclose(first, second, rtol=0, atol=1e-5)


def _verify(entry: Entry, label: str, unfollowed: collections.Counter[str]) -> set[str]:
    """Prints what is amiss, and returns the severities."""
    try:
        report = sc.verify(entry.function(SIZES[label]), entry.specs(SIZES[label]))
    except Exception as error:  # one model must not hide the others
        print(f"    {label}: error: verify raised {error!r:.600}")
        return {"error"}
    for finding in report.findings:
        print(f"    {label}: [{finding.kind}] {finding}")
    if report.unknown_ops:
        print(f"    {label}: not followed: {', '.join(sorted(report.unknown_ops))}")
        unfollowed.update(list(report.unknown_ops))
    is_real = entry.name in TRULY_SCRAMBLED and _depends_on_its_batch(entry)
    return {
        "real bug" if is_real and one.kind == "scramble" else one.severity
        for one in report.findings
    }


def run(only: re.Pattern[str]) -> bool:
    entries = models.chosen(only)
    severities = {label: collections.Counter[str]() for label in SIZES}
    unfollowed = {label: collections.Counter[str]() for label in SIZES}
    for entry in entries:
        print(entry.name)
        start = time.process_time()
        for label in SIZES:
            severities[label].update(_verify(entry, label, unfollowed[label]))
        print(f"    {time.process_time() - start:.1f} CPU-seconds")
    passed = bool(entries)
    for label, counts in severities.items():
        ops = ", ".join(f"{op} ({count})" for op, count in sorted(unfollowed[label].items()))
        print(f"\nOf {len(entries)} models, with {label}:")
        print(f"  {counts['error']} have an error (goal: none)")
        print(f"  {counts['real bug']} have a real bug, which running them confirms")
        print(f"  {counts['warning']} have a warning (goal: at most {len(entries) // 10})")
        print(f"  ops not followed, and in how many models (goal: none): {ops or 'none'}")
        passed &= not counts["error"] and counts["warning"] <= len(entries) // 10 and not ops
    return passed
