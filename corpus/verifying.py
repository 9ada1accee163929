"""Verifies each model, with unknown sizes and with fixed ones. All are correct programs."""

import collections
import re
import time

import tfshapecheck as sc
from corpus import models
from corpus.entries import DISTINCT, Entry, Sizes

SIZES: dict[str, Sizes | None] = {"unknown sizes": None, "fixed sizes": DISTINCT}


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
    return {finding.severity for finding in report.findings}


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
        print(f"  {counts['warning']} have a warning (goal: at most {len(entries) // 10})")
        print(f"  ops not followed, and in how many models (goal: none): {ops or 'none'}")
        passed &= not counts["error"] and counts["warning"] <= len(entries) // 10 and not ops
    return passed
