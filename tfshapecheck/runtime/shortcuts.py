"""Where checks find the eager fast path."""

from tfshapecheck.runtime.eager.contracts import FastPathState, Shortcuts

Stage = FastPathState
NO_SHORTCUTS = Shortcuts()
