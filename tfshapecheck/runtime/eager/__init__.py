"""The eager fast path, for contracts and ops alike: checks as generated Python.

Once a check has passed, its contract or its rule is evaluated again with every size left unknown.
What that defers is compiled, behind guards that recognise arguments of the same layout: the same
types, lengths and keys. Such a shortcut can only say "this passes". All else is the evaluator's.
"""
