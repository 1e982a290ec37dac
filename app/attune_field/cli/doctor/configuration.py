"""Whether the settings can be read, and whether any is misspelt."""

import difflib
import os
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from attune_field.cli.doctor.check import Check
from attune_field.plugins import plugin
from attune_field.ranking.choice import chosen_ranker
from attune_field.settings import Settings, StartupError
from attune_protocol.validation import describe

_NAME = "settings"
_PREFIX = "ATTUNE_"
_FIX = "Correct it, or unset it for the default. docs/settings.md lists what each takes."
# The CLI, the SDK, attune.memory and Compose read these.
_OF_OTHERS = {
    *("URL", "TOKEN", "AGENT_ID", "STORAGE_DIR", "NEW_MASTER_KEY", "SOURCE_MASTER_KEY", "PUBLISH", "ENV"),
    *("CLAUDE_MEMORY", "DEFAULT_TTL_SECONDS", "ENCRYPTION", "REDIS_MOCK", "REDIS_REQUIRED"),
    *("LOAD_ENTERPRISE_MEMORY", "LOAD_PROJECT_MEMORY", "LOAD_USER_MEMORY"),
}


def read(flags: dict[str, Any]) -> tuple[Settings | None, list[Check]]:
    settings, faults = None, []
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
        chosen_ranker(settings)
        if settings.detector:
            plugin("detectors", settings.detector)
    except ValidationError as invalid:
        for fault in invalid.errors():
            name, *inside = fault["loc"] or ("*",)
            faults.append(describe(fault | {"loc": (_PREFIX + str(name).upper(), *inside)}))
    except (SettingsError, StartupError) as error:
        faults.append(str(error))
    checks = [*(Check(_NAME, "fault", fault, _FIX) for fault in faults), *_unknown()]
    if settings is None:
        checks.append(Check(_NAME, "info", "Nothing else is checked until the settings can be read"))
    return settings, checks or [Check(_NAME, "ok", "All are valid")]


def _unknown() -> Iterator[Check]:
    known = {name.upper() for name in Settings.model_fields} | _OF_OTHERS
    for variable in sorted(os.environ):
        name = variable.upper().removeprefix(_PREFIX)
        if variable.upper().startswith(_PREFIX) and name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            fix = f"Did you mean {_PREFIX}{near[0]}?" if near else "Unset it."
            yield Check(_NAME, "warning", f"{variable} is no setting, and is ignored", fix)
