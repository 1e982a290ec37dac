"""The server's log: one line for each entry, as text or JSON, with the id of the request that caused it."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from attune_field.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else TextFormatter())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Below warnings, libraries log URLs, statements and frames, which hold tickets and the text of units.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    logging.getLogger("attune_field").setLevel(level)
    logging.captureWarnings(True)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts = "".join(f" {name}={value}" for name, value in _facts(record).items())
        line = f"{_time(record)} {record.levelname:<7} {record.getMessage()}{facts}"
        return f"{line}\n{failure}" if (failure := _failure(record)) else line


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        entry |= {"message": record.getMessage(), **_facts(record)}
        if failure := _failure(record):
            entry["exception"] = failure
        return json.dumps(entry)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _facts(record: logging.LogRecord) -> dict[str, Any]:
    """Those given as `extra={"facts": ...}`."""
    facts = {"request_id": request_id.get(), **getattr(record, "facts", {})}
    return {name: value for name, value in facts.items() if value is not None}


def _failure(record: logging.LogRecord) -> str | None:
    """The place and the type, but not the message, which may quote a unit."""
    if not record.exc_info or (error := record.exc_info[1]) is None:
        return None
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
