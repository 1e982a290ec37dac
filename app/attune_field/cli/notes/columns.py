"""The names that people give to the parts of a note."""

import re
from collections.abc import Iterable

from attune_field.cli.notes.options import Options

# Of several names for one part, the earliest here is taken.
_NAMES = {
    "content": ("content", "text", "note", "notes", "body", "memory", "message"),
    "title": ("title", "subject"),
    "occurred_at": ("occurred_at", "date", "datetime", "timestamp", "created_at", "created", "time"),
    "confidence": ("confidence", "confidence_score"),
    "task_id": ("task_id", "task"),
    "classification": ("classification",),
    **{
        name: (name,)
        for name in ("type", "purpose", "question", "reasoning", "evidence", "intent", "relations", "mode")
    },
}


def parts_of(names: Iterable[str], options: Options) -> dict[str, str]:
    """For each part that these names cover, the one that holds it."""
    given = {plain(name): name for name in names}
    wanted = _NAMES | ({"content": (options.content_column,)} if options.content_column else {})
    found: dict[str, str] = {}
    for part, aliases in wanted.items():
        if name := next((given.pop(each) for each in map(plain, aliases) if each in given), None):
            found[part] = name
    return found


def plain(name: str) -> str:
    """`Created At`, `created_at` and `createdAt` are one name."""
    return re.sub(r"[\W_]", "", name).casefold() or name


def lacking_content(options: Options) -> str:
    if options.content_column:
        return f"is called {options.content_column!r}"
    return f"is called {', '.join(_NAMES['content'][:-1])} or {_NAMES['content'][-1]}; name one with --content-column"


def is_record(names: list[str], options: Options) -> bool:
    """Whether a table in a document is one of notes. Another may have a column of remarks, but is about the rest."""
    parts = parts_of(names, options)
    return "content" in parts and (len(parts) == len(names) or options.content_column is not None)
