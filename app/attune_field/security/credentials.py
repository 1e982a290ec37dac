"""Find credentials by their shape, or by the syntax around them.

Every pattern must stay linear: an unbounded run either always ends in a match, or cannot hold the pattern's own start.
"""

import base64
import binascii
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from attune_field.security import assignments
from attune_field.security.rewriting import Finder, Span
from attune_field.security.secret_values import is_stand_in, looks_generated


class _Rule(NamedTuple):
    kind: str
    cues: list[str]
    """In lower case. A text with none of them is spared the pattern."""
    pattern: re.Pattern[str]
    """Its one group is the secret."""
    confirms: Callable[[str], object]


# In a log line or a URL, the letter before a token may be the end of an escape.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_ALNUM = "[A-Za-z0-9]"
_PEM_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_GAP = r"(?:[\s\"',>#+]|\\{1,2}[nr])*+"
_PEM_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}+"
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_BASE64 = "[A-Za-z0-9+/=]"


def _token(kind: str, cues: str, shape: str, confirms: Callable[[str], object] = bool) -> _Rule:
    return _rule(kind, cues, f"{_START}({shape})(?!{_ALNUM})", confirms)


def _rule(kind: str, cues: str, pattern: str, confirms: Callable[[str], object] = bool) -> _Rule:
    return _Rule(kind, cues.split(), re.compile(pattern, re.ASCII), confirms)


def _option(cues: str, command: str, option: str) -> _Rule:
    """A password as a command's short option, which only other options may come before."""
    others = r"(?: -\S{1,64}+(?: [^\s-]\S{0,63}+)?){0,8}?"
    return _rule(
        "password", cues, rf"\b(?:{command}){others} {option}[\"']?(?!-|\d+:\d)([^\s\"'`]{{1,256}}+)", _is_given
    )


def _is_not_words(token: str) -> bool:
    """For a prefix that an id such as sk-analyst-for-europe has too."""
    parts = re.split("[-_]", token)[1:]
    mixed = sum(len(part) for part in parts if not re.fullmatch(r"[A-Z]?[a-z]*\d{0,4}|[A-Z]*\d{0,4}|\d+", part))
    return mixed >= 18 or any(len(part) >= 24 for part in parts)


def _is_given(secret: str) -> bool:
    return not is_stand_in(secret)


def _is_bearer_token(secret: str) -> bool:
    return looks_generated(secret) and not is_stand_in(secret)


def _is_login(encoded: str) -> bool:
    try:
        login = base64.b64decode(encoded + "==").decode()
    except (binascii.Error, UnicodeDecodeError):
        return False
    return ":" in login and login.isprintable()


_RULES = (
    _rule(
        "private_key",
        "-----begin",
        # A key that was cut short has no last line, so the body is matched for what it is.
        rf"(-----BEGIN {_PEM_LABEL}(?:{_PEM_GAP}{_PEM_HEADER}){{0,4}}+(?:{_PEM_GAP}{_BASE64}{{16,}}+)++"
        rf"(?:(?:{_PEM_GAP}{_BASE64}++){{0,2}}+{_PEM_GAP}-----END {_PEM_LABEL})?"
        rf"|-----BEGIN {_PEM_LABEL}(?:[^-]|-(?!----))++-----END {_PEM_LABEL})",
        re.compile(r"[a-z][A-Z0-9]|[A-Za-z0-9+/]{16}|[A-Z]{3}[a-z]").search,
    ),
    _token("private_key", "age-secret", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}+"),
    _token("attune_key", "atk_", r"atk_[\w-]{32,}+", _is_not_words),
    _token("github_token", "ghp_ gho_ ghu_ ghs_ ghr_", rf"gh[pousr]_{_ALNUM}{{30,}}+"),
    _token("github_token", "github_pat_", r"github_pat_\w{36,}+"),
    _token("gitlab_token", "glpat- gldt- glrt- glptt- glcbt-", r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}+(?:\.\w\w\.\w+)?"),
    _token("google_key", "aiza gocspx- ya29.", r"AIza[\w-]{30,}+|GOCSPX-[\w-]{24,}+|ya29\.(?:\w\.)?[\w-]{20,}+"),
    _token("huggingface_token", "hf_", rf"hf_{_ALNUM}{{30,}}+"),
    _token("npm_token", "npm_", rf"npm_{_ALNUM}{{30,}}+"),
    _token("pypi_token", "pypi-", r"pypi-[\w-]{32,}+", _is_not_words),
    _token("aws_key_id", "akia asia", r"A[KS]IA[A-Z0-9]{16}"),
    # It has no prefix of its own, but it travels with its id.
    _rule(
        "aws_secret_key",
        "akia asia",
        r"A[KS]IA[A-Z0-9]{16}\b(?s:.){1,80}?(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{40})(?![A-Za-z0-9+/=])",
        lambda secret: secret != secret.lower(),
    ),
    _token("anthropic_key", "sk-ant-", r"sk-ant-[\w-]{20,}+", _is_not_words),
    _token("openai_key", "sk-", rf"sk-(?!{_UUID})[\w-]{{20,}}+", _is_not_words),
    _token("slack_token", "xox xapp-", r"(?:xox[abceoprs]|xapp)-\d[A-Za-z0-9-]{9,}+"),
    _rule("slack_webhook", "hooks.slack", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,}+)"),
    _rule("discord_webhook", "/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d++/([\w-]{30,}+)"),
    _token("stripe_key", "k_live_ k_test_ whsec_", rf"(?:[sr]k_(?:live|test)|whsec)_{_ALNUM}{{16,}}+"),
    _token("sendgrid_key", "sg.", r"SG\.[\w-]{16,32}+\.[\w-]{32,}+"),
    _token("docker_token", "dckr_", r"dckr_[po]at_[\w-]{20,}+"),
    _token("digitalocean_token", "_v1_", r"do[opr]_v1_[0-9a-f]{64}"),
    _token("shopify_token", "shp", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    _token("vault_token", "hvs.", r"hvs\.[\w-]{24,}+", looks_generated),
    _token("groq_key", "gsk_", rf"gsk_{_ALNUM}{{40,}}+"),
    _token("xai_key", "xai-", rf"xai-{_ALNUM}{{60,}}+"),
    _token("perplexity_key", "pplx-", rf"pplx-{_ALNUM}{{40,}}+"),
    _token("replicate_token", "r8_", rf"r8_{_ALNUM}{{37}}"),
    _token("langsmith_key", "lsv2_", r"lsv2_(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}"),
    _token("databricks_token", "dapi", r"dapi[0-9a-f]{32}(?:-\d)?"),
    _token("supabase_token", "sbp_", r"sbp_[0-9a-f]{40}"),
    _token("atlassian_token", "atatt3", r"ATATT3[\w=-]{60,}+"),
    _token("linear_key", "lin_api_", rf"lin_api_{_ALNUM}{{40,}}+"),
    _token("notion_token", "ntn_", rf"ntn_{_ALNUM}{{40,}}+"),
    _token("telegram_token", ":aa", r"(?:bot)?\d{8,10}:AA[\w-]{32,}+"),
    _token(
        "jwt",
        "eyj",
        r"eyJ[\w-]{8,}+(?:\.[\w-]++|\.(?=\.)){0,4}+",
        lambda token: token.count(".") >= 2 or ".eyJ" in token,
    ),
    _rule("password", "://", r"://[^\s:/@\[]{0,128}+:(?!\d+[,;])([^\s/\"<>]{1,256})@(?=[\w\[/${])", _is_given),
    _rule(
        "password", "curl", r"\bcurl\b[^\n]{0,200}? (?:-u|--user) ?[\"']?[^\s:]{1,64}+:([^\s\"']{1,256}+)", _is_given
    ),
    _option("mysql mariadb", "mysql(?:dump|admin)?|mariadb(?:-dump)?", "-p"),
    _option("sshpass", "sshpass", "-p ?"),
    _option("login", r"(?:docker|podman) login(?: [^\s-]\S{0,63}+)?", "-p "),
    _option("redis-cli", "redis-cli", "-a "),
    _rule(
        "password",
        "identified password",
        r"(?i)\b(?:identified (?:with \w{1,40}+ )?by|(?:with|encrypted|login) password) '([^'\n]{1,256}+)'",
        _is_given,
    ),
    _rule("password", "auth", r"(?i)auth ?=? ?\([\"'][^\"'\s]{1,64}+[\"'], ?[\"']([^\"'\s]{1,256}+)", _is_bearer_token),
    _rule("token", "://", rf"https?://({_ALNUM}{{32,256}}+)(?::x-oauth-basic)?@", looks_generated),
    _rule("private_key", "key-data", rf"client-key-data: ({_BASE64}{{40,}}+)"),
    _rule(
        "session_cookie",
        "cookie",
        r"(?i)\bcookie[\"']?: [^\n]{0,200}?(?:session(?:_?id)?|sessid|\bsid)=([\w%.+/=-]{16,}+)",
        _is_bearer_token,
    ),
    _rule("password", "password>", r"(?i)<password>([^<>\n]{1,256}+)</password>", _is_given),
    _rule("bearer_token", "bearer", r"(?i)\bbearer[ \t]++([\w~+/-]{8,}+(?:\.[\w~+/-]++)*+=*+)", _is_bearer_token),
    _rule("basic_auth", "basic", rf"(?i)\bbasic[ \t]++({_BASE64}{{8,}}+)", _is_login),
    _rule(
        "bearer_token",
        "authorization",
        r"(?i)authorization[\"']?: ?[\"']?(?:bearer|token|api-?key) ([\w~+/=-]{16,}+(?:\.[\w~+/=-]++)*+)",
        _is_given,
    ),
    _rule("signature", "sig= signature=", r"(?i)[?&](?:sig|x-(?:amz|goog)-signature)=([\w%+/=-]{32,}+)"),
)
_RULES_BY_CUE = {
    cue: [index for index, each in enumerate(_RULES) if cue in each.cues] for rule in _RULES for cue in rule.cues
}
_CUES = (*_RULES_BY_CUE, *assignments.CUES)


def credential_finder(texts: list[str]) -> Finder | None:
    """A finder with only the rules whose cues are in `texts`, or None if it would find nothing there."""
    if not (cues := set(filter("\n".join(texts).lower().__contains__, _CUES))):
        return None
    rules = [_RULES[index] for index in sorted({index for cue in cues for index in _RULES_BY_CUE.get(cue, ())})]
    lowered = list(map(str.lower, texts))
    suspects = {text for cue in cues for text, lower in zip(texts, lowered, strict=True) if cue in lower}

    def find(text: str, key: str) -> Iterator[Span]:
        holds = text.lower().__contains__
        for rule in rules:
            if any(map(holds, rule.cues)):
                matches = rule.pattern.finditer(text)
                yield from (Span(*match.span(1), rule.kind) for match in matches if rule.confirms(match[1]))
        if any(map(holds, assignments.CUES)):
            yield from assignments.assigned_secrets(text)
        if key and (kind := assignments.kind_under_key(key, text)):
            yield Span(0, len(text), kind)

    return find if any(assignments.kind_of_key(text) or any(find(text, "")) for text in suspects) else None
