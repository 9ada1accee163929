"""One check, and one checked call, from start to end."""
