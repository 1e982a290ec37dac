"""Tell a secret from what code and prose put where one would stand."""

import re

PLACEHOLDER = re.compile(r"\[[A-Z_]+\]")

_STAND_IN = re.compile(
    r"""
      (?-i:\[[A-Z_]+\]\W*) | \[(?:redacted|hidden|filtered|masked)\]
    | \$[{(].* | \$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+|\d) | \$env:\w+ | %\w+% | %(?:\(\w+\))?s | \#?\{.*\} | \{[{%].* | <.*>
    | [\W_x]* | .*(?:\*{3}|\.{3}|…) | (?:your|insert|replace)[-_ ].* | .*[-_ ]here
    | (?:~|\.{1,2})?(?:/(?-i:[a-z_.][a-z0-9_.-]*))+ | (?:https?|op|vault|file)://.* | (?:arn|env|vault):.*
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_NO_SECRET = re.compile(
    r"""
      none|null|nil|undefined|true|false|yes|no|on|off|n/a|tbd|todo|str|string|text|bytes|int|bool|boolean|any|secretstr
    | required|optional|redacted|hidden|masked|empty|blank|unset|set|missing|unknown|valid|invalid|ok|wrong|incorrect
    | (?:un)?changed|expired|rotated|revoked|reset|enabled|disabled|encrypted|hashed|omit|include|same-origin
    | await|new|lambda|requires?|[a-z_.]+\(\)
    | (?:sha|aes|rsa|hs|rs|es|utf|base|md|pbkdf|argon|oauth|ed|x)-?\d+(?:id|i|d)?(?:-[a-z0-9]+)*|bcrypt|scrypt
    | \d+(?:-[a-z]+)+ | \d[\d.]*(?:[mn]?s|min|[hdk%]|[kmg]i?b)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SENTENCE = re.compile(
    r"\b(?:must|should|cannot|required|invalid|enter|see|stored|rotated?|at least|too short"
    r"|(?:is|has|in|for|of) (?:the|a|not))\b",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*+(?:_[A-Z0-9]++)*_(?:PASSWORD|PASS|SECRET|TOKEN|KEY)")
_WORDS = re.compile(r"[_.-]*+(?:[A-Z]?[a-z]{2,}+[_./-]*+|[A-Z]++[_./-]*+|[a-z](?![A-Z])[_./-]*+)++")
_LONGEST_JUDGED = 512


def is_stand_in(value: str) -> bool:
    """A variable, a template, a blank, a type or a remark."""
    if len(value) > _LONGEST_JUDGED:
        return False
    if _STAND_IN.fullmatch(value) or _NO_SECRET.fullmatch(value) or _VARIABLE.fullmatch(value):
        return True
    return " " in value and bool(_SENTENCE.search(value) or PLACEHOLDER.search(value))


def looks_generated(value: str) -> bool:
    """Neither words nor an identifier made of words."""
    if value.isdigit():
        return len(value) >= 6
    if not value.isascii() and value.isalpha():
        return False
    flips = len(re.findall("[a-z][A-Z]", value))
    return not _WORDS.fullmatch(value) or (flips >= 4 and flips * 5 > len(value))
