"""Estimate how many tokens a text takes, erring high. The Field does not know which model will read it."""

import re

CHARACTERS_PER_TOKEN = 4

_ASCII_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,6}|[0-9]{1,2}|[!-/:-@\[-`{-~]{1,2}|[\x00-\x7f]")


def estimate_tokens(text: str) -> int:
    wide_bytes = len(text.encode()) - len(text.encode("ascii", "ignore"))
    return max(len(_ASCII_TOKEN.findall(text)) + (2 * wide_bytes + 2) // 3, -(-len(text) // CHARACTERS_PER_TOKEN))
