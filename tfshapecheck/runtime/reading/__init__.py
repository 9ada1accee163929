"""Values and nests to shapes."""
