"""From a row to the payload of a RECORD. What is not understood here is passed on for RECORD's rules to refuse."""

import re
import unicodedata
from typing import Any

from attune_field.cli.notes import dates
from attune_field.cli.notes.options import Options, Row
from attune_protocol.record import RecordPayload
from attune_protocol.validation import parse

_SCORE = re.compile(r"(\d*[.,]?\d+(?:[eE][+-]?\d+)?)\s*(%?)")
_NO_VALUE = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "nan", "null", "none"}


def payload_of(row: Row, parts: dict[str, str], source: str, options: Options) -> RecordPayload:
    """Raises ValueError, or the protocol's error."""
    given = {part: _tidy(row.values[name]) for part, name in parts.items()}
    given = {part: value for part, value in given.items() if not _is_blank(part, value)}
    origin = f"Imported from {source}"
    purpose = given.get("purpose") or options.purpose or origin + (f": {row.under}" if row.under else "")
    intent = {"purpose": purpose} | {part: str(given[part]) for part in ("task_id", "question") if part in given}
    payload = {part: given[part] for part in ("mode", "relations") if part in given} | {
        "type": _word(given.get("type", options.type or "observation")),
        "content": _content(given),
        "intent": _intent(intent, given.get("intent", {})),
        "classification": str(given.get("classification", options.classification or "PUBLIC")).upper(),
    }
    if confidence := _confidence(given, options):
        is_scored = confidence.get("score") is not None
        payload["confidence"] = {"reasoning": origin} | confidence if is_scored else confidence
        payload.setdefault("mode", "committed" if is_scored else "draft")
    if "occurred_at" in given:
        payload["occurred_at"] = dates.moment(str(given["occurred_at"]), options.date_order)
    return parse(RecordPayload, payload)


def _tidy(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _is_blank(part: str, value: Any) -> bool:
    if not isinstance(value, str):
        return value is None
    return value.casefold() in _NO_VALUE if part not in ("content", "title") else not value


def _word(value: Any) -> Any:
    return re.sub(r"[\s-]+", "_", value.lower()) if isinstance(value, str) else value


def _content(given: dict[str, Any]) -> str:
    pieces = [given[part] for part in ("title", "content") if part in given]
    if not pieces:
        raise ValueError("it has no text")
    if any(isinstance(piece, list | dict) for piece in pieces):
        raise ValueError("its text must be a string")
    return "\n".join(dict.fromkeys(map(str, pieces)))


def _intent(ours: dict[str, Any], given: Any) -> Any:
    if isinstance(given, str):
        return ours | {"purpose": given}
    return ours | given if isinstance(given, dict) else given


def _confidence(given: dict[str, Any], options: Options) -> dict[str, Any]:
    stated = given.get("confidence")
    confidence: dict[str, Any] = {part: given[part] for part in ("reasoning", "evidence") if part in given}
    confidence |= stated if isinstance(stated, dict) else {"score": stated}
    confidence["score"] = options.confidence if confidence.get("score") is None else _score(confidence["score"])
    if isinstance(confidence.get("evidence"), str):
        confidence["evidence"] = [confidence["evidence"]]
    return {name: value for name, value in confidence.items() if value is not None}


def _score(value: Any) -> Any:
    """A share has no thousands, so a comma is a decimal one."""
    if not isinstance(value, str):
        return value
    if not (found := _SCORE.fullmatch(unicodedata.normalize("NFKC", value).strip())):
        raise ValueError(f"the confidence {value[:40]!r} is not a number from 0 to 1, or a percentage")
    return float(found[1].replace(",", ".")) / (100 if found[2] else 1)
