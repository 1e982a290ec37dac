"""Tell a secret from what code and prose put where one would stand."""

import re

PLACEHOLDER = re.compile(r"\[[A-Z_]+\]")

_STAND_IN = re.compile(
    r"""
      (?-i:\[[A-Z_]+\]\W*) | \[(?:redacted|hidden|filtered|masked)\]
    | \$[{(].* | \$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+|\d) | \$env:\w+ | %\w+% | %(?:\(\w+\))?s | \#?\{.*\} | \{[{%].* | <.*>
    | [\W_x]* | .*(?:\*{3}|\.{3}|…) | (?:your|insert|replace)[-_ ].* | .*[-_ ]here
    | (?:~|\.{1,2})?(?:/(?-i:[a-z_.][a-z0-9_.-]*))+ | (?:https?|op|vault|file)://.* | (?:arn|env|vault):.*
    | (?:/home/|/Users/|[a-z]:\\)[\w./\\-]+ | [\w./\\~-]+\.(?:pem|key|crt|p12|pfx|json|ya?ml|txt) | id=[\w-]+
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
    | \d+(?:-[a-z]+)+ | \d[\d.]*(?:-\d[\d.]*)?(?:[mn]?s|min|[hdk%]|[kmg]i?b)(?:/[a-z]+)? | \$\d+\.\d+(?:/\w+)?
    | 20\d\d-[01]\d(?:-[0-3]\d(?:T[\d:.+-]+Z?)?)?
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
_RUN = re.compile(r"\b(?!0x)[A-Za-z0-9]{20,}+")
_MIXED_PASSWORD = re.compile(r"(?=.*[a-z])(?=.*\d)(?=.*[A-Z!@#$%^&*])[A-Za-z0-9!@#$%^&*?+]{8,64}")
_LONGEST_JUDGED = 512


def is_stand_in(value: str) -> bool:
    """A variable, a template, a blank, a type or a remark."""
    if len(value) > _LONGEST_JUDGED:
        return False
    if _STAND_IN.fullmatch(value) or _NO_SECRET.fullmatch(value) or _VARIABLE.fullmatch(value):
        return True
    return " " in value and bool(_SENTENCE.search(value) or PLACEHOLDER.search(value))


def is_unmistakable(value: str, *, password: bool = False) -> bool:
    """For a place where an identifier such as oauth2-proxy is as likely as a secret."""
    if password and _MIXED_PASSWORD.fullmatch(value[:_LONGEST_JUDGED]):
        return True
    runs = _RUN.findall(value[:_LONGEST_JUDGED].replace("_", " "))
    return any(map(_is_noise, runs))


def _is_noise(run: str) -> bool:
    """Hexadecimal, or changing between digits and cases more often than a name in camel case does."""
    if re.fullmatch("[0-9a-fA-F]{32,}", run):
        return not run.isdigit()
    changes = 2 * len(re.findall(r"\d+", run)) + len(re.findall("[a-z][A-Z]|[A-Z]{2}[a-z]", run))
    return changes * 3 > min(len(run), 24) and (len(run) >= 32 or not run.isalpha())


def looks_generated(value: str) -> bool:
    """Neither words nor an identifier made of words."""
    if value.isdigit():
        return len(value) >= 6
    if not value.isascii() and value.isalpha():
        return False
    flips = len(re.findall("[a-z][A-Z]", value))
    return not _WORDS.fullmatch(value) or (flips >= 4 and flips * 5 > len(value))
