"""Plants slips in the models' source, and counts those of the silent ones that `verify` finds."""

import collections
import itertools
import re
from collections.abc import Iterator

import tfshapecheck as sc
from corpus import edits, models, mutants
from corpus.entries import DISTINCT, Entry, Sizes
from corpus.mutants import Mutant

MOST_FOR_A_MODEL = 3
GOAL = 2 / 3
LABELS = ("fixed sizes", "unknown sizes")


def _mutants(entry: Entry, taken: set[edits.Site]) -> Iterator[tuple[Mutant, Sizes]]:
    """Models share code, and a site is tried only in the first that comes to it."""
    for site, owner in mutants.reached(entry):
        if site not in taken:
            taken.add(site)
            if found := mutants.silent(entry, site, owner):
                yield found


def _findings(program: Entry | Mutant, entry: Entry, sizes: Sizes | None) -> set[tuple[str, str]]:
    try:
        report = sc.verify(program.function(sizes), entry.specs(sizes))
    except Exception as error:  # counts as a miss
        print(f"    verify raised {error!r:.300}")
        return set()
    return {(finding.kind, finding.line) for finding in report.findings}


def run(only: re.Pattern[str]) -> bool:
    planted = collections.Counter[str]()
    found = {label: collections.Counter[str]() for label in LABELS}
    taken: set[edits.Site] = set()
    for entry in models.chosen(only):
        before: dict[Sizes | None, set[tuple[str, str]]] = {}
        for mutant, fixed in itertools.islice(_mutants(entry, taken), MOST_FOR_A_MODEL):
            kind = mutant.site.kind
            planted[kind] += 1
            print(f"{entry.name}, {kind}, at {'distinct' if fixed == DISTINCT else 'alike'} sizes")
            print(f"    {mutant}")
            verdicts = []
            for label, sizes in zip(LABELS, (fixed, None), strict=True):
                if sizes not in before:
                    before[sizes] = _findings(entry, entry, sizes)
                new = {name for name, _ in _findings(mutant, entry, sizes) - before[sizes]}
                found[label][kind] += bool(new)
                verdicts.append(f"{label}: {', '.join(sorted(new)) or 'MISSED'}")
            print(f"    {'; '.join(verdicts)}")
    print(f"\nSilent mutants that are found (goal: {GOAL:.0%})")
    print(" " * 20 + "".join(f"{label:>22}" for label in LABELS))
    for name, kinds in [*((kind, [kind]) for kind in edits.KINDS), ("all", edits.KINDS)]:
        if total := sum(planted[kind] for kind in kinds):
            counts = [sum(found[label][kind] for kind in kinds) for label in LABELS]
            cells = [f"{count} of {total}, {count / total:.0%}" for count in counts]
            print(f"{name:20}" + "".join(f"{cell:>22}" for cell in cells))
    return bool(planted) and all(one.total() >= GOAL * planted.total() for one in found.values())
