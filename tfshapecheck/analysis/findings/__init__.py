"""Each kind of finding."""
