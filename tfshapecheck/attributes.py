"""`attribute`: a contract on what is assigned to an attribute."""

from __future__ import annotations

import inspect
from typing import Any

from tfshapecheck.runtime import callers
from tfshapecheck.runtime.calls import assignments
from tfshapecheck.runtime.calls.guard import Guard
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.reading.dtypes import require_dtypes
from tfshapecheck.spec import contract as contracts
from tfshapecheck.spec.contract import Where
from tfshapecheck.spec.tree import SpecLike


@private.unconverted
def attribute(spec: SpecLike, /, *, where: Where = None) -> Any:
    """In a class body, declares an attribute whose value is checked at each assignment.

    `spec` may read `{self...}`. A refused assignment keeps the old value, and a Keras layer forgets
    a weight that `add_weight` has just made for it.
    """
    return _Attribute(spec, where)


class _Attribute:
    """Values live in the instance, so reading one costs nothing and Keras tracks it as usual."""

    def __init__(self, spec: SpecLike, where: Where) -> None:
        self._spec, self._where, self._location = spec, where, callers.here()
        # Now, since before Python 3.12 an error in __set_name__ becomes a RuntimeError.
        require_dtypes(self._contract("the value").leaf_specs())

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        guard = Guard(f"{owner.__name__}.{name}", self._location, self._contract(name), None)

        def check(instance: Any, assigned: str, value: Any) -> None:
            # A subclass may have declared the attribute anew.
            if assigned == name and inspect.getattr_static(type(instance), name) is self:
                guard.check((instance, value))

        assignments.watch(owner, check)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        # For the class too: tf_keras tracks no attribute that the class seems to have.
        raise AttributeError(f"{self._name} has not been assigned")

    def _contract(self, name: str) -> contracts.Contract:
        return contracts.for_arguments(("self", name), {name: self._spec}, self._where)
