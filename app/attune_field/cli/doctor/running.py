"""The Field that is running, if one is."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import httpx

from attune import AttuneError, sync
from attune_field.cli.doctor.check import Check
from attune_field.settings import Settings
from attune_protocol.administration import Health
from attune_protocol.local import KEY_FILE, URL_FILE

_NAME = "field"
_SECONDS = 10


def check(settings: Settings, url: str | None, token: str | None) -> Iterator[Check]:
    named, local = url or os.environ.get("ATTUNE_URL"), _read(settings.data_dir / URL_FILE)
    url = (named or local or "").rstrip("/")
    try:
        address = httpx.URL(url)
        is_loopback = address.host in ("127.0.0.1", "::1", "localhost")
        health = Health.model_validate_json(
            httpx.get(f"{url}/readyz", timeout=_SECONDS, trust_env=not is_loopback).content
        )
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, OverflowError):
        if named:
            yield Check(
                _NAME, "fault", "No Field answers at the URL that was given", "Start it, or correct ATTUNE_URL."
            )
        else:
            yield Check(_NAME, "info", "None is running on this data directory", "Start one with 'attune serve'.")
        return
    yield _readiness(health, str(address.copy_with(userinfo=b"", query=None)))

    token = token or os.environ.get("ATTUNE_TOKEN")
    if not token and url == local:  # The operator key goes nowhere else.
        token = settings.operator_token or _read(settings.data_dir / KEY_FILE)
    if not token:
        yield Check("key", "info", "There is none to ask for its deferred work", "Set ATTUNE_TOKEN.")
    elif health.status in ("ready", "degraded"):
        yield _status(url, token)


def _readiness(health: Health, url: str) -> Check:
    match health.status:
        case "ready":
            return Check(_NAME, "ok", f"It is ready, at {url}")
        case "starting":
            return Check(_NAME, "warning", "It is loading its models", "Wait. A first start downloads them.")
        case "degraded":
            return Check(
                _NAME, "fault", f"It is degraded: {health.reason}", "Its log names the cause. It keeps trying."
            )
    return Check(_NAME, "fault", f"It is not ready: {health.reason or health.status}", "Its log names the cause.")


def _status(url: str, token: str) -> Check:
    try:
        with sync.connect(url, token=token, timeout=_SECONDS, retry_for=0) as field:
            status = field.status()
    except AttuneError as error:
        return Check("key", "fault", f"The Field's status cannot be read: {error.message}", error.suggested_action)
    if not status.pending:
        return Check("deferred work", "ok", f"None is left in field {status.field}")
    fix = "It is done between requests. If the count does not fall, see the node's log."
    return Check("deferred work", "info", f"{status.pending} jobs are left in field {status.field}", fix)


def _read(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        return path.read_text().strip()
    return None
