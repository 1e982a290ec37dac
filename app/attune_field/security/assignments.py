"""Find a secret by the name that it is given: in JSON, YAML, an environment, code, a command line or a sentence."""

import re
import string
from collections.abc import Iterator
from itertools import chain

from attune_field.security.rewriting import Span
from attune_field.security.secret_values import is_stand_in, is_unmistakable, looks_generated

CUES = ("pass", "pw", "secret", "token", "key", "credential", "auth")

_LONGEST_NAME = 64
_NAME_END = r"pass(?:word|wd|phrase|code)?|pwd?|secret|token|key(?:_base)?|credentials?|auth(?:orization)?"
_STAGE = r"(?:_(?:prod|production|staging|dev|test|live|\d))?"
_KEY = re.compile(rf"(?P<end>{_NAME_END})s?{_STAGE}\Z", re.IGNORECASE)
_ANY_NAME = re.compile(rf"(?:{_NAME_END})[^a-z]")
"""Several times faster than a search that ignores case, and enough to dismiss "passed" or "author"."""
_ASSIGNMENT = re.compile(
    rf"(?P<end>{_NAME_END}){_STAGE}(?:(?:\\?[\"']\]?|\*\*|`|: (?:str|string|String|bytes)(?= =))?"
    r"(?P<sign>[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:))(?:\*\*(?= ))?[ \t]{0,40}+"
    r"|\r?\n[ \t]{1,40}+value: |(?<=\") value=)"
    r"|(?P<verb>(?: (?:for|of|to)(?: [\w.@-]{1,40}+){1,3}?)? (?:is(?: now)?|was|(?:set|changed|reset) to):? )"
    r"| (?:- )?|[\"'], ?(?=[\"'])|\((?=[\"'])|>)",
    re.IGNORECASE | re.ASCII,
)
_NEXT_LINE = re.compile(r"\r?\n[ \t]{0,40}+")
_WORD_BESIDE = re.compile(r"([\w!@#$%^&*?+/-]{8,4096}+=*+)(?=[.,;)]?(?:\s|\Z))")
_ELEMENT = re.compile(r"([^\s<>]{1,4096}+)</")
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_.-"
_QUALIFIERS = ("api ", "access ", "secret ", "private ", "master ")
_QUOTED = re.compile(r"""[bru]?(\\?["']|`)((?:(?!\1)(?:\\.|[^\\\n])){1,4096}+)\1""")
_BARE = re.compile(r"""(?:[^\s"'`,;&]|[,;&](?![\w.-]{1,40}=)(?=[^\s"'`]))++""")
_EXPRESSION = re.compile(r"[(\[{]|[*&][a-z_-]++\Z|[A-Za-z_][\w.]*+\)[.:,)]|[A-Za-z_]\w*+(?:\??\.[A-Za-z_]\w*+)++!?\Z")
_CALL = re.compile(r"[*&!]?[A-Za-z_][\w.:>?-]*+[(\[<](?:[^\n]{0,200}?[)\]>]|\r?\n)")
_SPEAKS_OF_ONE = re.compile(r"[a-z_-]*(?:pass|pw|secret|token|key|cred|auth)[a-z_-]*", re.IGNORECASE)
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z|#)")

_KINDS = (
    (None, r"(?:^|_)(?:is|has|use|no|show|forgot|require)_[a-z]+$"),
    ("aws_secret_key", r"secret_?access_?key$|aws_secret(?:_key)?$"),
    (
        "password",
        r"pass_?(?:word|wd|phrase|code)$|(?:db|user|admin|root|smtp|mail|redis|mysql|pg|ssh|ftp|require)_?(?:pass|pwd)$",
    ),
    ("api_key", r"api_?key$|(?:access|account|subscription|license|app)_?key$"),
    ("secret", r"secret$|(?:secret|private|master|signing|encryption)_?key(?:_base)?$"),
    (None, r"(?:^|_)(?:page|next|continuation|sync|cancel|cancellation|idempotency|[be]os|pad|unk|stop)_token$"),
    ("token", r"token$"),
    ("credential", r"(?:^|_)(?:credentials?|auth|authorization)$"),
    ("pwd", r"^(?:pass|pwd)$|(?:^|_)pw$"),
)
# In lower case these endings are everyday code, as in render_pass and row_key.
_VARIABLE_KINDS = (
    (
        None,
        r"(?:PUBLIC|PUB|PUBLISHABLE|SITE|HOST|GPG|CACHE|IDEMPOTENCY|PARTITION|SORT|ROW|OBJECT|S3|LOCK|ROUTING)_KEY$",
    ),
    ("key", r"^[A-Z0-9_]+_KEY$"),
    ("pwd", r"^[A-Z0-9_]+_(?:PASS|PWD)$"),
)
_KIND_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _KINDS]
_VARIABLE_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _VARIABLE_KINDS]
_SHORTEST_GENERATED = {"pwd": 6, "token": 8, "credential": 16}
"""These names have other senses, so the value must look the part."""
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-.: ]")


def assigned_secrets(text: str) -> Iterator[Span]:
    if not _ANY_NAME.search(text.lower()):
        return
    judged_until = 0
    for match in _ASSIGNMENT.finditer(text):
        if match.start() < judged_until:
            continue
        name = _name(text, match)
        if not (kind := _kind(name)):
            continue
        below = _NEXT_LINE.match(text, match.end())
        if below or not (match["sign"] or match["verb"] or name.startswith("--")):
            start, end = _beside(text, (below or match).end())
            value = text[start:end]
            secret = is_unmistakable(value, password=kind == "password") and _is_secret(kind, value)
            judged_until = end if len(value) > 256 else judged_until
        elif quoted := _QUOTED.match(text, match.end()):
            start, end = quoted.span(2)
            secret = _is_secret(kind, quoted[2]) and not _is_between_strings(quoted[2])
        elif bare := _BARE.match(text, match.end()):
            value = bare[0] if bare[0].startswith(("$", "{", "[", "<")) else bare[0].rstrip(".:)]}>\\")
            start, end = bare.start(), bare.start() + len(value)
            secret = _is_bare_secret(kind, value, bare, name, is_setting=_is_setting(text, match, name, bare.end()))
            # A long value is read once, or "token=token=…" would cost its length squared.
            judged_until = end if len(bare[0]) > 256 else judged_until
        else:
            continue
        if secret:
            judged_until = end
            yield Span(start, end, _reported(kind))


def kind_of_key(key: str) -> str | None:
    """The kind of secret that a key of a JSON object names, if any."""
    named = _KEY.search(key, max(0, len(key) - 32))
    return named and _kind(key[: named.end("end")][-_LONGEST_NAME:])


def kind_under_key(key: str, value: str) -> str | None:
    kind = kind_of_key(key)
    return _reported(kind) if kind and _is_secret(kind, value) else None


def _name(text: str, match: re.Match[str]) -> str:
    near = text[max(0, match.start() - _LONGEST_NAME) : match.end("end")]
    before = near.rstrip(_NAME_CHARACTERS)
    if match["end"].lower() == "key" and before.lower().endswith(_QUALIFIERS):
        before = before[:-1].rstrip(string.ascii_letters)
    return near[len(before) :]


def _beside(text: str, position: int) -> tuple[int, int]:
    """What follows a name that nothing assigns to, as in `ENV NAME value`, `set("name", "value")` or an element."""
    if quoted := _QUOTED.match(text, position):
        return quoted.span(2)
    if text[position - 1] == ">":
        element = _ELEMENT.match(text, position)
        return element.span(1) if element else (position, position)
    word = _WORD_BESIDE.match(text, position)
    return word.span(1) if word else (position, position)


def _kind(name: str) -> str | None:
    words = _WORD_BREAK.sub("_", name).lower()
    kinds = chain(
        (kind for kind, pattern in _KIND_PATTERNS if pattern.search(words)),
        (kind for kind, pattern in _VARIABLE_PATTERNS if pattern.search(name)),
    )
    return next(kinds, None)


def _reported(kind: str) -> str:
    return {"pwd": "password", "key": "api_key"}.get(kind, kind)


def _is_secret(kind: str, value: str) -> bool:
    """Of a value that is known to be a literal."""
    if is_stand_in(value) or (kind != "password" and " " in value):
        return False
    if kind == "key":
        return is_unmistakable(value)
    if shortest := _SHORTEST_GENERATED.get(kind):
        is_number = value.replace(".", "").replace(",", "").isdigit()
        return len(value) >= shortest and not is_number and looks_generated(value)
    return kind == "password" or len(value) >= 6


def _is_bare_secret(kind: str, value: str, bare: re.Match[str], name: str, *, is_setting: bool) -> bool:
    if _EXPRESSION.match(value) or _CALL.match(bare.string, bare.start()) or not _is_secret(kind, value):
        return False
    if looks_generated(value):
        return True
    if is_setting and name.isupper() and bare.string[bare.start() - 1] == "=" and not value.isupper():
        return True
    names_a_variable = _SPEAKS_OF_ONE.fullmatch(value[:_LONGEST_NAME]) or "_" in value or bare[0].endswith(")")
    return is_setting and len(value) >= 4 and not names_a_variable


def _is_setting(text: str, match: re.Match[str], name: str, end: int) -> bool:
    """Whether a plain word is the secret here, as in NAME=word, --name word, or a line that is all "name: word"."""
    if match["sign"] == "=":
        return not text.startswith(",", end)
    if not match["sign"]:
        return not match["verb"] and bool(_LINE_END.match(text, end) or text.startswith(" -", end))
    start = match.end("end") - len(name)
    before = text[max(0, start - _LONGEST_NAME) : start].rpartition("\n")[2]
    return not before.strip(" \t-") and bool(_LINE_END.match(text, end))


def _is_between_strings(value: str) -> bool:
    """As in input("Password: ") + "!", where the quote closes a string."""
    return value[0] in " ),"
