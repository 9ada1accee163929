"""Works out contracts for a project's functions from a run.

`recording` keeps each call with its ops. `replaying` follows those ops again on fresh symbols, so
that only the function's own work ties two axes. `merging` finds what all calls agree on, `checking`
tries that on each of them, and `rewriting` puts it into the source.
"""
