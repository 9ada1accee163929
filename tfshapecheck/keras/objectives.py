"""What each stock loss and metric needs of its targets and its sample weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from tfshapecheck.keras.needs import Need, rank_of, spec_of
from tfshapecheck.runtime.compat import keras as compat
from tfshapecheck.runtime.compat import keras_objects

Settings: TypeAlias = Mapping[str, Any]


class Use(NamedTuple):
    """One call of a loss or a metric."""

    y_true: Any
    y_pred: Any
    settings: Settings
    drops_one: bool  # whether Keras makes up for a last axis of 1 that only one of the two has
    is_legacy: bool
    counted: Callable[[Any], Any] | None = None  # takes labels; says which of them have a weight


Rule: TypeAlias = Callable[[Use], Iterator[Need]]


def alike(use: Use) -> Iterator[Need]:
    """The output's shape."""
    y_true, y_pred = use.y_true, use.y_pred
    specs = ["*shape", "*shape"]
    if use.drops_one:
        y_pred, specs[0] = _spare_axis(y_pred, _rank(y_true), specs[0], False)
        y_true, specs[1] = _spare_axis(y_true, _rank(y_pred), specs[1], use.is_legacy)
    yield Need("y_pred", y_pred, specs[0])
    yield Need("y_true", y_true, specs[1])


def labels(use: Use) -> Iterator[Need]:
    """The output's shape without its axis of classes, or with 1 there. Labels in range."""
    axis = use.settings.get("axis", -1)
    names = [f"d{index}" for index in range(axis if axis >= 0 else ~axis)]

    def around(middle: str) -> str:
        return " ".join([*names, middle, "*rest"] if axis >= 0 else ["*shape", middle, *names])

    y_true, spec = _spare_axis(use.y_true, _rank(use.y_pred) - 1, around(""), True)
    yield Need("y_pred", use.y_pred, around("classes"))
    yield Need("y_true", y_true, spec if spec == around("") else around("1"))
    if not use.settings.get("from_sorted_ids") and rank_of(use.y_pred) != 0:
        yield _in_range("y_true", use.y_true, _size(use.y_pred, axis), use)


def _overlap(use: Use) -> Iterator[Need]:
    """A label for each prediction, or a one-hot vector where it says so. Labels in range."""
    count = use.settings["num_classes"]
    is_sparse = [use.settings.get(f"sparse_y_{side}", True) for side in ("true", "pred")]
    if is_sparse[0] == is_sparse[1]:
        yield from alike(use._replace(drops_one=True, is_legacy=True))
    else:
        ids, scores = use[:2] if is_sparse[0] else use[1::-1]
        found = list(labels(use._replace(y_true=ids, y_pred=scores)))[:2]
        names = ("y_pred", "y_true") if is_sparse[0] else ("y_true", "y_pred")
        yield from (need._replace(name=name) for need, name in zip(found, names, strict=True))
    if is_sparse[0]:
        yield _in_range("y_true", use.y_true, count, use)


def _transcript(use: Use) -> Iterator[Need]:
    """`b _` for an output of `b t classes`. Labels in range."""
    yield Need("y_pred", use.y_pred, "b _ classes")
    yield Need("y_true", use.y_true, "b _")
    yield _in_range("y_true", use.y_true, _size(use.y_pred, -1), use)


def _identity(use: Use) -> Iterator[Need]:
    """`b` or `b 1` for an output of `b d`."""
    yield Need("y_pred", use.y_pred, "b _")
    yield Need("y_true", *_spare_axis(use.y_true, 1, "b", True))


def _words(text: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(text.split(), rule)


# In Keras 3, these metrics take a last axis of 1 at its word, and broadcast it.
_LITERAL = """Hinge SquaredHinge CategoricalHinge KLDivergence Poisson BinaryCrossentropy
    BinaryFocalCrossentropy CategoricalCrossentropy CategoricalFocalCrossentropy Dice Tversky
    CategoricalAccuracy TopKCategoricalAccuracy FBetaScore"""
RULES = {
    **_words(
        """MeanSquaredError MeanAbsoluteError MeanAbsolutePercentageError MeanRelativeError Huber
        MeanSquaredLogarithmicError RootMeanSquaredError LogCosh LogCoshError CosineSimilarity
        R2Score PearsonCorrelation ConcordanceCorrelation Accuracy BinaryAccuracy AUC Precision
        Recall TruePositives TrueNegatives FalsePositives FalseNegatives PrecisionAtRecall
        RecallAtPrecision SensitivityAtSpecificity SpecificityAtSensitivity""",
        alike,
    ),
    **_words(_LITERAL, alike),
    **_words(
        """SparseCategoricalCrossentropy SparseCategoricalFocalCrossentropy
        CategoricalGeneralizedCrossEntropy SparseCategoricalAccuracy
        SparseTopKCategoricalAccuracy""",
        labels,
    ),
    "IoU": _overlap,
    "CTC": _transcript,
    "Circle": _identity,
}
# Keras offers most of them as a class and as a function: `LogCosh` and `log_cosh`.
_SPELLINGS = {name.lower(): name for name in RULES}


def identify(objective: Any) -> tuple[str, Settings]:
    """The key in `RULES` of a loss, a metric or a function, or "" if it is custom; its settings."""
    function, keywords = compat.wrapped_function(objective)
    method = getattr(type(objective), "update_state", None) or getattr(
        type(objective), "call", None
    )
    if not keras_objects.is_stock(method or objective):
        return "", {}
    names = keras_objects.stock_classes(type(objective)) or [getattr(objective, "__name__", "")]  # type: ignore[arg-type]
    for name in names:
        if key := _SPELLINGS.get(name.replace("_", "").lower()):
            return key, {**getattr(objective, "__dict__", {}), **keywords}
    key, settings = identify(function) if function else ("", {})
    return key, {**settings, **keywords}


def example_target(loss: Any, y_pred: Any) -> Any:
    """A target that a stock loss takes with this output. None for any other loss."""
    key, settings = identify(loss)
    rule = RULES.get(key)
    if rule in (None, alike):
        return rule and tf.stop_gradient(y_pred)
    return tf.cast(tf.argmax(y_pred, settings.get("axis", -1)), y_pred.dtype)


def of_loss(loss: Any, y_true: Any, y_pred: Any) -> list[Need]:
    key, settings = identify(loss)
    if not key or not _are_dense(y_true, y_pred):
        return []
    return list(RULES[key](Use(y_true, y_pred, settings, True, keras_objects.is_legacy(loss))))


def of_loss_values(loss: Any, y_true: Any, y_pred: Any, values: Any, weight: Any) -> list[Need]:
    """`values` is what the loss gives, before Keras weights and reduces it."""
    if not _are_dense(values) or rank_of(values) == 0:
        return []
    needs = []
    is_single = values.shape.is_fully_defined() and values.shape.num_elements() == 1
    if not identify(loss)[0] and not is_single and _are_dense(y_true, y_pred) and rank_of(y_true):
        # A model may give several rows for each target, as a siamese one does.
        is_plain = not rank_of(y_pred) or y_pred.shape[0] == y_true.shape[0] is not None
        needs += [
            Need("y_true", y_true, "b ..."),
            Need("y_pred", y_pred, "..." if is_plain else "p ..."),
        ]
        counts = ["b"] if is_plain else ["_>=min(b,p)", "_<=max(b,p)"]
        needs += [Need("the loss", values, f"{count} ...") for count in counts]
        if rank_of(values) == 2 >= max(_rank(y_true), rank_of(y_pred) or 0):
            needs += _no_wider(values, y_true, y_pred)
    if _are_dense(weight) and rank_of(weight) != 0 and not is_single:
        is_legacy = keras_objects.is_legacy(loss)
        weight, spec = _spare_axis(weight, _rank(values), "*#values", is_legacy)
        if rank_of(weight) == (rank_of(values) or 0) - 1 and (is_legacy or values.shape[-1] == 1):
            needs.append(Need("the loss", values, "*values _"))
        else:
            needs.append(Need("the loss", values, "*values"))
        needs.append(Need("sample_weight", weight, spec))
    return needs


def _no_wider(values: Any, *sides: Any) -> list[Need]:
    """Keras reduces a loss for each column too. More columns than that came from a broadcast."""
    widths: list[Any] = [
        1 if rank_of(side) == 1 else side.shape[1] if rank_of(side) else None for side in sides
    ]
    return [] if None in widths else [Need("the loss", values, f"_ _<={max(widths)}")]


def of_metric(metric: Any, y_true: Any, y_pred: Any, weight: Any, ignored: Any) -> list[Need]:
    """`ignored` are the labels that the model's losses leave out."""
    key, settings = identify(metric)
    if not key or not _are_dense(y_true, y_pred):
        return []
    is_legacy = keras_objects.is_legacy(metric)
    wraps_loss = keras_objects.is_a(compat.wrapped_function(metric)[0], "Loss")
    drops_one = is_legacy or wraps_loss or key not in _LITERAL.split()

    def counted(ids: Any) -> Any:
        keep = tf.ones_like(ids, tf.bool)
        for label in ignored:
            keep &= tf.not_equal(tf.cast(ids, tf.float32), label)
        for one in (weight, compat.mask_of(y_pred)):
            if _are_dense(one):  # weights and masks line up with the labels on the left
                extra = tf.ones([tf.maximum(tf.rank(ids) - tf.rank(one), 0)], tf.int32)
                shape = tf.concat([tf.shape(one), extra], 0)[: tf.rank(ids)]
                keep &= tf.reshape(tf.cast(one, tf.bool), shape)
        return keep

    has_exceptions = ignored or weight is not None or compat.mask_of(y_pred) is not None
    use = Use(y_true, y_pred, settings, drops_one, is_legacy, counted if has_exceptions else None)
    needs = []
    if _are_dense(weight) and rank_of(weight) and (rank := rank_of(y_pred)):
        names = [f"w{index}" for index in range(rank)]
        needs.append(Need("y_pred", y_pred, spec_of(names)))
        if _rank(weight) < rank and type(axis := settings.get("axis")) is int:
            del names[axis]
        spec = [*(f"#{name}" for name in names), 1][: _rank(weight)]
        needs.append(Need("sample_weight", weight, spec_of(spec)))
    return [*RULES[key](use), *needs]


def _in_range(name: str, ids: Any, count: Any, use: Use) -> Need:
    def checked() -> Any:
        keep = use.counted(ids) if use.counted else True
        if (ignored := use.settings.get("ignore_class")) is not None:
            keep &= tf.not_equal(tf.cast(ids, tf.float32), ignored)
        numbers = tf.cast(ids, tf.int32) if ids.dtype == tf.bool else ids
        return numbers if keep is True else tf.where(keep, numbers, tf.zeros_like(numbers))

    return Need(name, checked, None, count)


def _spare_axis(value: Any, rank: Any, spec: str, even_unknown: bool) -> tuple[Any, str]:
    """The value and spec to check, given that it may have a last axis of 1 beyond `rank` axes."""
    if rank_of(value) is None or not isinstance(rank, int):
        shape, own = tf.shape(value), tf.rank(value)
        is_spare = tf.equal(own, rank + 1) & tf.reduce_all(tf.equal(shape[-1:], 1))
        return tf.reshape(value, shape[: own - tf.cast(is_spare, tf.int32)]), spec
    is_spare = _rank(value) == rank + 1 and (even_unknown or value.shape[-1] == 1)
    return value, f"{spec} 1" if is_spare else spec


def _rank(value: Any) -> Any:
    return tf.rank(value) if rank_of(value) is None else rank_of(value)


def _size(value: Any, axis: int) -> Any:
    rank = rank_of(value)
    if rank is not None and not -rank <= axis < rank:
        return 0  # the check of the shapes fails first
    return (rank and value.shape[axis]) or tf.shape(value)[axis]


def _are_dense(*values: Any) -> bool:
    return all(isinstance(value, tf.Tensor) for value in values)
