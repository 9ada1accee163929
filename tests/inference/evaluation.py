"""What a canonical size comes to, worked out without the algebra."""

import math

from tfshapecheck.core.sizes import polynomials, terms
from tfshapecheck.core.sizes.substitution import OPERATIONS


def evaluate(algebra, value, known):
    """Raises KeyError for a symbol that is not `known`."""
    if not isinstance(value, terms.Term):
        return value
    if value.op != polynomials.OP:
        operands = [evaluate(algebra, arg, known) for arg in value.args]
        return max(*operands, 0) if value.op == "positive" else OPERATIONS[value.op](*operands)

    def of_atom(number):
        atom = algebra.atoms[number]
        if not atom.args:
            return known[number]
        op = "div" if atom.op == "symbol" else atom.op
        return evaluate(algebra, terms.term(op, *atom.args), known)

    return sum(scale * math.prod(map(of_atom, atoms)) for atoms, scale in value.args)
