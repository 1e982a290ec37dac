"""Whether an item's value is one that a filter asks for."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from attune_protocol.errors import InvalidPayload
from attune_protocol.items import JsonObject

Test = Callable[[Any], bool]


def holding(wanted: JsonObject) -> Test:
    """A test of objects, to which a key that is missing is null. A faulty filter is refused before any is tested."""
    tests = {key: _test_of(each) for key, each in wanted.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(key)) for key, test in tests.items())


def _test_of(wanted: Any) -> Test:
    if isinstance(wanted, list):
        each = [_test_of(part) for part in wanted]
        return lambda value: (
            isinstance(value, list) and len(value) == len(each) and all(map(operator.call, each, value))
        )
    if not isinstance(wanted, dict):
        return partial(operator.eq, wanted)
    if not any(key.startswith("$") for key in wanted):
        return holding(wanted)
    if not wanted.keys() <= _OPERATORS.keys():
        unknown = min(wanted.keys() - _OPERATORS.keys())
        raise InvalidPayload(f"filter: {unknown[:80]!r} is no operator", f"Use {', '.join(_OPERATORS)}.")
    return lambda value: all(_OPERATORS[name](value, bound) for name, bound in wanted.items())


def _ordered(compare: Callable[[Any, Any], bool], value: Any, bound: Any) -> bool:
    """As numbers if both can be read so, else as texts, which suits ISO dates. Nothing else has an order."""
    if isinstance(value, int | float) and isinstance(bound, int | float):
        return compare(value, bound)
    try:
        return compare(float(value), float(bound))
    except (TypeError, ValueError, OverflowError):
        return isinstance(value, str) and isinstance(bound, str) and compare(value, bound)


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": partial(_ordered, operator.gt),
    "$gte": partial(_ordered, operator.ge),
    "$lt": partial(_ordered, operator.lt),
    "$lte": partial(_ordered, operator.le),
}
