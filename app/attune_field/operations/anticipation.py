"""Have the model start on a hint while the caller's key is still being checked."""

from typing import Any

from attune_field.node import Node
from attune_field.ranking.need import Need


def anticipate_attune(node: Node, field: str, message: Any) -> None:
    """Only a guess, from a message that has not been validated. A wrong one costs time, and changes no answer."""
    match message:
        case {"session_id": str() | None as session_id, "payload": {"context_hint": str(hint)}} if node.embedding:
            index = node.loaded(field)
            authors = [author for space in index.spaces_of([session_id]) for author in space.authors] if index else []
            if topic := Need.of("", "", ()).with_hint(hint, authors).hint:
                node.embedding.expect(topic.text)
