"""A range of numbers, and the same range in terms that compare exactly with a dtype's numbers."""

from __future__ import annotations

import math
import sys
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

NUMBER = (int, float)


class Allowed(NamedTuple):
    """A limit is None, a Python number, or a scalar tensor of integers. NaN is in no range."""

    low: Any = None
    high: Any = None
    closed: bool = False
    finite: bool = False

    def hold_for(self, smallest: Any, largest: Any) -> Any:
        """Whether all numbers with these extremes are allowed; or, given an array twice, which."""
        if self.finite:
            return (smallest > -math.inf) & (largest < math.inf)
        if self.high is None:
            return True if self.low is None else smallest >= self.low
        below = largest <= self.high if self.closed else largest < self.high
        return below if self.low is None else below & (smallest >= self.low)

    def words(self) -> list[Any]:
        if self.finite:
            return ["finite"]
        if self.high is None:
            return ["at least ", self.low]
        if self.low is None:
            return ["at most " if self.closed else "below ", self.high]
        return ["in [", self.low, ", ", self.high, "]" if self.closed else ")"]


def holder(dtype: tf.DType) -> tf.DType:
    """A dtype that has all the arithmetic, and holds each number of `dtype`."""
    if dtype.is_floating:
        return dtype if dtype.size > 1 else tf.float32
    return dtype if np.dtype(dtype.as_numpy_dtype).kind in "iu" else tf.int32


def fitted(allowed: Allowed, dtype: tf.DType) -> Allowed:
    """The same range for numbers of `dtype`, with each Python limit a float64, or of its holder."""
    low, high, closed, finite = allowed
    if dtype.is_floating:
        if isinstance(low, NUMBER):
            low = _float64(min(low, rounded(low, dtype)), math.inf)
        if isinstance(high, NUMBER) and closed:
            high = _float64(max(high, rounded(high, dtype)), -math.inf)
        elif isinstance(high, NUMBER):
            high = _float64(high, math.inf)
        return Allowed(low, high, closed, finite)
    least, most = holder(dtype).min, holder(dtype).max
    if isinstance(low, NUMBER):
        if low > most:
            return Allowed(1, 0)
        low = None if low <= least else math.ceil(low)
    if isinstance(high, NUMBER):
        if high < least:
            return Allowed(1, 0)
        high = None if high > most else math.floor(high) if closed else math.ceil(high)
    return Allowed(low, high, closed)


def rounded(limit: float, dtype: tf.DType) -> float:
    """A limit that no float holds, such as 0.1, is rounded as the numbers were. No other is."""
    if isinstance(limit, int) or not dtype.is_floating or Decimal(repr(limit)) == Decimal(limit):
        return limit
    with np.errstate(over="ignore"):
        nearest = float(dtype.as_numpy_dtype(limit))
    return nearest if abs(nearest - limit) < abs(limit) / 2 else limit  # neither 0 nor infinite


def _float64(limit: float, towards: float) -> float:
    """`limit`, or else the next float in that direction."""
    largest = sys.float_info.max
    near = float(min(max(limit, -largest), largest))
    falls_short = near < limit if towards > 0 else near > limit
    return (
        limit
        if isinstance(limit, float)
        else math.nextafter(near, towards)
        if falls_short
        else near
    )
