"""What is known of the sizes in a graph, and how ops, calls, branches and loops carry it."""
