"""Specs as JSON text, for Keras's files. Keras would turn tuples into lists, and rewrite dicts."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from tfshapecheck.core.errors import SpecError
from tfshapecheck.spec.tree import Each, Either, Fields, Instance, Items, Node, Optional, Spec
from tfshapecheck.spec.values import Within, finite, within

FORMAT = 2  # adds either and open tuples to format 1


def dumps(node: Node, dtype_name: Callable[[Any], str]) -> str:
    def encode(node: Node) -> Any:
        match node:
            case Spec() if node.dtypes is None and not node.values:
                return node.shape
            case Spec():
                values = [
                    [v.low, v.high, v.closed] if isinstance(v, Within) else "finite"
                    for v in node.values
                ]
                dtypes = node.dtypes and [dtype_name(dtype) for dtype in node.dtypes]
                return {"shape": node.shape, "dtype": dtypes, "values": values}
            case Items(items, is_open):
                return {"first" if is_open else "items": [encode(item) for item in items]}
            case Either(items):  # a layer is given tensors, which no Instance stands for
                return {"either": [encode(one) for one in items if not isinstance(one, Instance)]}
            case Fields(fields):
                if not all(isinstance(key, str | int) for key, _ in fields):
                    raise SpecError("only a spec whose keys are text or integers can be saved")
                return {"fields": [[key, encode(item)] for key, item in fields]}
            case Optional(inner):
                return {"optional": encode(inner)}
            case Each(inner):
                return {"each": encode(inner)}
        return None

    return json.dumps(encode(node), ensure_ascii=False)


def loads(text: str, version: object) -> Node:
    if version not in (1, FORMAT):
        raise SpecError(f"this spec is in format {version}; upgrade tfshapecheck to read it")
    try:
        return _decode(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise SpecError(f"this stored spec is damaged: {error}") from None


def _decode(data: Any) -> Node:
    match data:
        case None:
            return None
        case str():
            return Spec(data)
        case {"shape": shape, "dtype": dtype, "values": values}:
            conditions = [finite if v == "finite" else within(*v[:2], closed=v[-1]) for v in values]
            return Spec(shape, dtype=dtype, values=conditions)
        case {"items": items}:
            return Items(tuple(map(_decode, items)))
        case {"first": items}:
            return Items(tuple(map(_decode, items)), is_open=True)
        case {"either": [_, *_] as items}:
            return Either(tuple(map(_decode, items)))
        case {"fields": fields}:
            return Fields(tuple((key, _decode(item)) for key, item in fields))
        case {"optional": inner}:
            return Optional(_decode(inner))
        case {"each": inner}:
            return Each(_decode(inner))
    raise ValueError(f"{data!r} is no spec")
