"""A tool's arguments: read as models really send them, and described in few tokens."""

import json
import sys
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict

from attune_field.security.screening import screen
from attune_field.settings import Settings
from attune_protocol.errors import InvalidPayload
from attune_protocol.units import Classification
from attune_protocol.validation import parse

AnyCaseClassification = Annotated[
    Classification, BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name)
]

# Sizes are left to the Field, which knows its own limits.
_LIMITS = Settings.model_construct(max_content_bytes=sys.maxsize, max_values=sys.maxsize, max_nesting=100)
_WRAPPED = "\x00"
"""No real argument has this name, since a NUL is refused."""


class Arguments(BaseModel):
    """A subclass's docstring describes its tool, and those of its attributes describe the arguments."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)

    groups: ClassVar[tuple[str, ...]] = ()
    """Objects of the protocol whose keys are flat arguments here. A model that knows the protocol may send them."""

    @classmethod
    def read(cls, sent: dict[str, Any]) -> Self:
        if sent.keys() == {_WRAPPED} and isinstance(wrapped := _from_json(sent[_WRAPPED]), dict):
            sent = wrapped
        kinds = {name: part.get("type") for name, part in input_schema(cls)["properties"].items()}
        arguments = {
            name: _from_json(value) if kinds.get(name) in ("array", "object") else value
            for name, value in cls._flattened(sent).items()
            # Some models fill what they mean to leave out with null. To an argument of any type it is a value.
            if value is not None or kinds.get(name) is None
        }
        screen(arguments, _LIMITS)
        for name, value in arguments.items():
            if isinstance(value, bool) and kinds.get(name) in ("integer", "number"):
                raise InvalidPayload(f"{name}: must be a number")
        return parse(cls, arguments)

    @classmethod
    def _flattened(cls, sent: dict[str, Any]) -> dict[str, Any]:
        groups = {name: group for name in cls.groups if isinstance(group := _from_json(sent.get(name)), dict)}
        flat = {name: value for name, value in sent.items() if name not in groups}
        for name, group in groups.items():
            screen({name: group}, _LIMITS)
            for key, value in group.items():
                argument = name if (name, key) == ("confidence", "score") else key
                if flat.get(argument) is not None:
                    raise InvalidPayload(f"{argument}: given twice, once in {name}")
                flat[argument] = value
        return flat

    def given(self, *names: str) -> dict[str, Any]:
        return self.model_dump(include=set(names), exclude_none=True)


def wrap_unreadable(message: Any) -> bool:
    """Wrap a call's arguments if they hold a lone surrogate, and say whether they did.

    The MCP library would answer a bare "Parse error". Wrapped, they reach `Arguments.read`, which names the place.
    """
    match message:
        case {"method": "tools/call", "params": {"arguments": dict(arguments)} as params}:
            try:
                json.dumps(arguments, ensure_ascii=False).encode()
            except UnicodeEncodeError:
                params["arguments"] = {_WRAPPED: json.dumps(arguments)}
                return True
    return False


@cache
def input_schema(model: type[Arguments]) -> dict[str, Any]:
    """Without titles, references and nulls, which cost tokens and which some hosts cannot read."""
    whole = model.model_json_schema()
    definitions = whole.pop("$defs", {})

    def plain(schema: dict[str, Any]) -> dict[str, Any]:
        schema = dict(schema)
        if options := schema.pop("anyOf", None):
            (only,) = (option for option in options if option != {"type": "null"})
            schema = only | schema
        if reference := schema.pop("$ref", None):
            schema = definitions[reference.rpartition("/")[2]] | schema
        if "items" in schema:
            schema["items"] = plain(schema["items"])
        if "properties" in schema:
            schema["properties"] = {name: plain(part) for name, part in schema["properties"].items()}
            schema.pop("description", None)
        dropped = ("title", "additionalProperties", "minLength", "maxLength")
        return {key: value for key, value in schema.items() if key not in dropped and value is not None}

    return plain(whole)


def _from_json(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
