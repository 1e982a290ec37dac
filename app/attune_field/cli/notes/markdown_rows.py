"""Notes in Markdown: one for each paragraph, list item, quotation and row of a table."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, get_args

import yaml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from attune_field.cli.notes import columns
from attune_field.cli.notes.options import Found, Options, Remark, Row, Unreadable
from attune_protocol.units import UnitType

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(\w[^\n]*:.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_DAY = re.compile(r"\d{4}-\d\d-\d\d\b")
_MARKER = re.compile(r"\s*(?:[-+*]|\d+[.)])[ \t]*")
# What a word processor leaves of a list.
_BULLET = re.compile(r"^([ \t]*)[\N{BULLET}\N{WHITE BULLET}\N{BLACK SMALL SQUARE}][ \t]", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")


def of_markdown(text: str, options: Options) -> Iterator[Found]:
    shared, title, text = _front_matter(text, options)
    if str(shared.get("type", "finding")).lower() not in get_args(UnitType):  # Editors put the kind of page there.
        yield Remark(f"The front matter's type, {shared.pop('type')!r}, is no type of unit, and was left out.")
    text = _BULLET.sub(r"\1- ", text)
    lines = text.split("\n")
    blocks = SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).children
    headings = {0: title} if title else {}
    for block in blocks:
        if block.type == "heading":
            level = int(block.tag[1])
            headings = {at: each for at, each in headings.items() if at < level} | {level: _inline(block)}
            continue
        days = [found[0] for each in headings.values() if (found := _DAY.match(each))]
        inherited = shared | ({"occurred_at": days[-1]} if days else {})
        for node, values in _notes(block, lines, options):
            own = columns.parts_of(values, options)
            rest = {part: value for part, value in inherited.items() if not values.get(own.get(part, ""))}
            values = {name: value for name, value in values.items() if value or name == own["content"]}
            yield Row(f"line {_span(node)[0] + 1}", rest | values, " > ".join(filter(None, headings.values())))


def _front_matter(text: str, options: Options) -> tuple[dict[str, Any], str, str]:
    """What it says of every note, its title, and the text with blank lines in its place."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, "", text
    try:
        # Every value stays a string, since YAML would read some dates and numbers in a way of its own.
        values = dict(yaml.load(found[1], yaml.BaseLoader))
    except (yaml.YAMLError, TypeError, ValueError):
        raise Unreadable("line 1: the front matter is not YAML; put quotes around a value that holds ': '") from None
    shared = {part: values[name] for part, name in columns.parts_of(values, options).items() if part != "content"}
    return shared, str(shared.pop("title", "")), "\n" * found[0].count("\n") + text[found.end() :]


def _notes(
    block: SyntaxTreeNode, lines: list[str], options: Options
) -> Iterator[tuple[SyntaxTreeNode, dict[str, str]]]:
    content, before, after = options.content_column or "content", block.previous_sibling, block.next_sibling
    if block.type == "table":
        yield from _of_table(block, options)
    elif block.type in _LISTS:
        lead = f"{_source(before, lines)} " if before and _leads_in(before) else ""
        items = ((item, _source(item, lines)) for item in block.children)
        yield from ((item, {content: lead + text}) for item, text in items if text)
    elif block.type in _CODE and before and before.type == "paragraph":
        return  # It went with the paragraph that introduces it.
    elif block.type == "paragraph" and after and after.type in _CODE:
        yield block, {content: f"{_source(block, lines)}\n{_source(after, lines)}"}
    elif block.type != "hr" and not _leads_in(block) and (text := _source(block, lines)):
        yield block, {content: text}


def _of_table(table: SyntaxTreeNode, options: Options) -> Iterator[tuple[SyntaxTreeNode, dict[str, str]]]:
    head, *rows = (row for part in table.children for row in part.children)
    names = [_inline(cell) for cell in head.children]
    for row in rows:
        cells = [(name, _inline(cell)) for name, cell in zip(names, row.children, strict=False)]
        if not any(cell for _, cell in cells):
            continue
        if columns.is_record(names, options):
            yield row, dict(cells)
        else:
            text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
            yield row, {options.content_column or "content": text}


def _leads_in(block: SyntaxTreeNode) -> bool:
    """As "We decided:" does, which each item of the list needs in order to make sense alone."""
    after = block.next_sibling
    return (
        block.type == "paragraph" and bool(after and after.type in _LISTS) and _inline(block).rstrip("*_")[-1:] == ":"
    )


def _source(node: SyntaxTreeNode, lines: list[str]) -> str:
    start, end = _span(node)
    first, *rest = own = [line.rstrip() for line in lines[start:end]]
    if node.type == "list_item":
        own = [_MARKER.sub("", first, count=1), textwrap.dedent("\n".join(rest))]
    elif node.type == "blockquote":
        own = [re.sub(r"^\s*> ?", "", line) for line in own]
    text = "\n".join(own)
    return (_COMMENT.sub("", text) if node.type == "html_block" else text).strip()


def _inline(node: SyntaxTreeNode) -> str:
    return node.children[0].content.strip()


def _span(node: SyntaxTreeNode) -> tuple[int, int]:
    assert node.map
    return node.map
