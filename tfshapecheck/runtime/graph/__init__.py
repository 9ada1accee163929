"""What checks do to a graph that is being traced."""
