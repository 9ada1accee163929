"""`inherited`, and the contract in a docstring."""
# ruff: noqa: B027

import abc
import inspect
import pydoc

import keras
import pytest
import tensorflow as tf

import tfshapecheck as sc
from tests.modes import ones, rejected

X, SHORT = ones([2], [1])


class Base(abc.ABC):
    size = 2

    @abc.abstractmethod
    @sc.checked(x="{self.size}", mask="{x.shape[0]}", returns="n", where="{self.size} > 0")
    def apply(self, x, mask=None):
        """Applies it.

        Twice.
        """

    @staticmethod
    @sc.checked(x="2")
    def static(x): ...

    @sc.checked(x="2")
    @classmethod
    def of_class(cls, x): ...

    @property
    @sc.checked(returns="2")
    def value(self): ...

    @value.setter
    @sc.checked(new="n>=1")
    def value(self, new): ...

    @tf.function
    @sc.checked(x="2")
    def traced(self, x): ...


class Middle(Base):
    def apply(self, x, mask=None): ...


def compose(function):
    return tf.function(sc.inherited(function))


@pytest.mark.parametrize(
    "decorate",
    [sc.inherited, compose, lambda f: sc.inherited(tf.function(f))],
    ids=["plain", "under tf.function", "over it"],
)
def test_an_override_is_checked(decorate):
    class Child(Middle):
        @decorate
        def apply(self, inputs, mask, more=0):
            if tf.size(inputs) > 0:  # needs AutoGraph
                inputs += more
            return inputs

    class Grandchild(Child):
        @sc.inherited
        def apply(self, x, mask):
            return tf.reduce_sum(super().apply(x, mask))

    child = Child()
    for _ in range(2):
        child.apply(inputs=X, mask=None)
        with rejected("Child.apply: mask axis 0 is 1"):
            child.apply(X, SHORT)
    with rejected("Grandchild.apply: return has rank 0"):
        Grandchild().apply(X, X)
    assert list(inspect.signature(Child().apply).parameters) == ["inputs", "mask", "more"]
    assert not [name for name in vars(Child) if "inherited" in name]


def test_every_kind_of_method():
    class Child(Middle):
        @staticmethod
        @sc.inherited
        def static(x):
            return x

        @sc.inherited
        @classmethod
        def of_class(cls, x):
            return x

        @sc.inherited
        @property
        def value(self):
            return self.kept

        @value.setter
        @sc.inherited
        def value(self, new):
            self.kept = new

        @sc.inherited
        def traced(self, x):
            return x

    child = Child()
    for method in [Child.static, Child.of_class, child.traced] * 3:
        assert method(X) is X
        with rejected("x axis 0 is 1, but must be 2"):
            method(SHORT)
    child.value = X
    assert child.value is X
    child.value = SHORT
    with rejected("return axis 0 is 1"):
        child.value  # noqa: B018
    with rejected("n>=1 does not hold"):
        child.value = X[:0]


def test_a_keras_layer():
    class Block(keras.layers.Layer):
        @sc.checked(shape="b 2")
        def build(self, shape): ...

        @sc.checked(x="b d", returns="b d")
        def call(self, x): ...

    class Cut(Block):
        @sc.inherited
        def build(self, shape): ...

        @sc.inherited
        def call(self, x, training=False):
            return x[:2]

    Cut()(tf.ones([2, 2]), training=True)
    with rejected("return axis 0 is 2, but b = 3"):
        Cut()(tf.ones([3, 2]))
    with rejected("shape axis 1 is 3"):
        Cut()(tf.ones([2, 3]))


@pytest.mark.parametrize(
    ("name", "says"), [("other", "has no contract"), ("apply", "there is no parameter x")]
)
def test_what_cannot_be_inherited(name, says):
    def method(self): ...

    method.__name__ = name
    with pytest.raises((sc.SpecError, RuntimeError)) as caught:

        class Child(Base):
            locals()[name] = sc.inherited(method)

    assert says in str(caught.value.__cause__ or caught.value)
    with pytest.raises(sc.SpecError, match="in the body of its class"):
        sc.inherited(method)


def test_help_shows_the_contract():
    class Child(Base):
        @sc.inherited
        def apply(self, x, mask=None): ...

    lines = ["x: [{self.size}]", "mask: [{x.shape[0]}]", "return: [n]", "where: {self.size} > 0"]
    for method in (Base.apply, Child.apply):
        assert inspect.getdoc(method) == "\n    ".join(["Applies it.\n\nTwice.\n\nShapes:", *lines])
    ids = sc.Spec("b", dtype=tf.int32, values=sc.within(0, 5))
    function = sc.checked(x=({"ids": ids}, sc.each(sc.either("", "n")), ...))(lambda x: x)
    assert "x: ({ids: [b] int32 within(0, 5)}, each([] or [n]), ...)" in pydoc.render_doc(function)
