"""Notes in JSON Lines, or in one JSON array. Each is an object, or just a string."""

import json
from collections.abc import Iterator
from typing import Any

from attune_field.cli.notes.options import Fault, Found, Options, Row

_DECODER = json.JSONDecoder(strict=False)


def of_json(text: str, options: Options) -> Iterator[Found]:
    """People save either form under either name."""
    try:
        whole = _DECODER.decode(text)
    except (ValueError, RecursionError):
        yield from _of_lines(text, options)
        return
    if not isinstance(whole, list):
        yield _row("line 1", whole, options)
        return
    for number, item in enumerate(whole, 1):
        yield _row(f"item {number}", item, options)


def _of_lines(text: str, options: Options) -> Iterator[Found]:
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start) % (len(text) + 1)
        line, place = text[start:end].strip(), f"line {number}"
        if line not in ("", "[", "]") and not line.startswith(("#", "//")):
            try:
                value, end = _value(text, start, end)
                yield _row(place, value, options)
            except json.JSONDecodeError as error:
                yield Fault(place, f"it is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
            except (ValueError, RecursionError):
                yield Fault(place, "it is nested too deeply, or has too long a number")
        start, number = end + 1, number + text.count("\n", start, end + 1)


def _value(text: str, start: int, end: int) -> tuple[Any, int]:
    """And where it ends, for one that an editor has spread over lines, as far as the brace under its first."""
    line = text[start:end].rstrip()
    if line.strip() == "{" and (closing := text.find("\n" + line.replace("{", "}"), end)) >= 0:
        end = text.find("\n", closing + 1) % (len(text) + 1)
    return _DECODER.decode(text[start:end].rstrip().removesuffix(",").removeprefix("\ufeff")), end


def _row(place: str, value: Any, options: Options) -> Found:
    if isinstance(value, str):
        return Row(place, {options.content_column or "content": value})
    return Row(place, value) if isinstance(value, dict) else Fault(place, "a note is an object or a string")
