"""Each module has a `measure()` that yields results."""
