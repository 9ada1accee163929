"""The table of models. A library is imported only when one of its models is built."""

import re

from corpus.entries import Entry
from corpus.models import applications, hub, hugging_face

ENTRIES = (*applications.ENTRIES, *hub.ENTRIES, *hugging_face.ENTRIES)


def chosen(only: re.Pattern[str]) -> list[Entry]:
    entries = [entry for entry in ENTRIES if only.search(entry.name)]
    if not entries:
        print(f"No model's name matches {only.pattern!r}.")
    return entries
