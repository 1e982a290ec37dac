"""Print to a terminal or a pipe. Text from the Field goes through `plain`, as any agent may have written it."""

import json
import re
import sys
from collections.abc import Iterable
from typing import NoReturn

from pydantic_core import to_jsonable_python
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

console = Console(markup=False, emoji=False, highlight=False)
notices = Console(markup=False, emoji=False, highlight=False, stderr=True, style="dim", soft_wrap=True)
_unwrapped = Console(markup=False, emoji=False, highlight=False, width=1_000_000)

# Control characters move the cursor or retitle the window, and bidirectional overrides reorder what is shown.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object, style: str = "") -> Text:
    """Text that is shown and never obeyed: no markup, and control characters spelt out."""
    return Text(_UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n")), style)


def one_line(text: object, style: str = "") -> Text:
    return plain(" ".join(str(text).split()), style)


def print_line(*parts: Text | str) -> None:
    """One line however long, so that it can be copied or piped."""
    console.print(Text.assemble(*parts), soft_wrap=True)


def print_views(*views: RenderableType) -> None:
    """In a pipe, lines are neither wrapped nor padded, so that a phrase or an id can be found whole."""
    if console.is_terminal:
        console.print(*views)
        return
    with _unwrapped.capture() as captured:
        _unwrapped.print(*views)
    console.out("\n".join(line.rstrip(" ") for line in captured.get().split("\n")), end="")


def print_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value)), flush=True)


def print_outcome(answer: object, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(answer)
    else:
        print_line(one_line(sentence))


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(one_line(cell) for cell in row))
    print_views(table)


def fail(message: object) -> NoReturn:
    sys.exit(f"error: {one_line(message).plain}")
