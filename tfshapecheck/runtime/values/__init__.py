"""Checks on the numbers in a tensor. Each reads all of it, so they run only at level "all"."""

from tfshapecheck.runtime.values.checks import at_hand, check, error, host_array, passes
from tfshapecheck.runtime.values.limits import Allowed

__all__ = ["Allowed", "at_hand", "check", "error", "host_array", "passes"]
