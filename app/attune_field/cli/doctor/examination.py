"""The order of the checks."""

import asyncio
from typing import Any

from attune_field.cli.doctor import configuration, folder, models, running, services
from attune_field.cli.doctor.check import Check


def examine(flags: dict[str, Any], url: str | None, token: str | None) -> list[Check]:
    settings, checks = configuration.read(flags)
    if settings is None:
        return checks
    return [
        *checks,
        *folder.check(settings),
        *asyncio.run(services.check(settings)),
        *models.check(settings),
        *running.check(settings, url, token),
    ]
