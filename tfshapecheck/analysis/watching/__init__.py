"""Finds shape bugs in a program while it runs."""

from tfshapecheck.analysis.watching.watcher import Watched, watch

__all__ = ["Watched", "watch"]
