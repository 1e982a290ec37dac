"""What the Field is sent: an item's value as JSON, the text that it is found by, and a user's words as a hint."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from langgraph.store.base import get_text_at_path
from pydantic_core import PydanticSerializationError

from attune._link import encode

# The Field reads no more of a hint than this, and would refuse a message that holds a whole document.
_LONGEST_HINT = 2000


def as_json(value: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(json.loads(encode(value)))
    except (PydanticSerializationError, TypeError, ValueError) as error:
        raise TypeError(f"value: cannot be written as JSON: {error}") from None


def text_of(value: dict[str, Any], index: Literal[False] | list[str] | None) -> str:
    """Plain lines, since the quotes and escapes of JSON would blur the embedding and cost readers tokens."""
    if index is False:
        return ""
    if isinstance(index, list | tuple):
        return "\n".join(text for path in index for text in get_text_at_path(value, path))
    return "\n".join(
        f"{key}: {each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)}"
        for key, each in value.items()
    )


def as_hint(text: str | None) -> str | None:
    """A character that the Field refuses must not end the user's turn."""
    return text.strip()[:_LONGEST_HINT].replace("\0", " ").encode(errors="replace").decode() if text else None
