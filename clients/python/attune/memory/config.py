"""Where the memory lives, and how it behaves."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from attune.memory.types import ConfigurationError, Environment
from attune_protocol.local import default_data_dir
from attune_protocol.memory import DEFAULT_TTL_SECONDS

REDIS_HOST = "localhost"
REDIS_PORT = 6379

_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_SWITCHES = {
    "encryption_enabled": "ENCRYPTION",
    "redis_mock": "REDIS_MOCK",
    "redis_required": "REDIS_REQUIRED",
    "claude_memory_enabled": "CLAUDE_MEMORY",
    "load_enterprise_memory": "LOAD_ENTERPRISE_MEMORY",
    "load_project_memory": "LOAD_PROJECT_MEMORY",
    "load_user_memory": "LOAD_USER_MEMORY",
}


def variable(name: str) -> str | None:
    values = (os.environ.get(prefix + name, "").strip() for prefix in ("ATTUNE_", "EMPATHY_"))
    return next(filter(None, values), None)


def default_storage_dir() -> str:
    return variable("STORAGE_DIR") or variable("DATA_DIR") or str(default_data_dir())


def _environment() -> Environment:
    try:
        return Environment(variable("ENV") or Environment.DEVELOPMENT)
    except ValueError as error:
        raise ConfigurationError(f"ATTUNE_ENV names the {error}") from None


def _redis_url() -> str | None:
    return variable("REDIS_URL") or os.environ.get("REDIS_URL") or None


@dataclass
class MemoryConfig:
    """The fields that say where the memory lives default to their variables, so that all of a program agrees on it.

    The order is attune-ai's. `file_session_*`, `redis_auto_start` and `*compact_state*` are taken for the sake of its
    programs, and change nothing.
    """

    environment: Environment = field(default_factory=_environment)
    file_session_enabled: bool = True
    file_session_dir: str = ".attune"
    redis_url: str | None = field(default_factory=_redis_url, repr=False)
    redis_host: str = REDIS_HOST
    redis_port: int = REDIS_PORT
    redis_mock: bool = False
    """Use no Redis, whatever else names one."""
    redis_auto_start: bool = False
    redis_required: bool = False
    """Refuse to open unless the Field's Redis answers."""
    default_ttl_seconds: int = DEFAULT_TTL_SECONDS
    storage_dir: str | Path = field(default_factory=default_storage_dir)
    encryption_enabled: bool = True
    """Turning it off only logs a warning: the Field has no way to keep SENSITIVE text in clear."""
    claude_memory_enabled: bool = True
    load_enterprise_memory: bool = True
    load_project_memory: bool = True
    load_user_memory: bool = True
    auto_generate_compact_state: bool = True
    compact_state_path: str = ".claude/compact-state.md"
    field_url: str | None = field(default_factory=partial(variable, "URL"))
    token: str | None = field(default_factory=partial(variable, "TOKEN"), repr=False)

    def __post_init__(self) -> None:
        self.environment = Environment(self.environment)
        named = (self.redis_host, self.redis_port) != (REDIS_HOST, REDIS_PORT)
        if not self.redis_url and (named or self.redis_required or self.environment != Environment.DEVELOPMENT):
            self.redis_url = f"redis://{self.redis_host}:{self.redis_port}"

    @classmethod
    def from_environment(cls) -> Self:
        """Read `ATTUNE_*`, then `EMPATHY_*`."""
        given = switches()
        if ttl := variable("DEFAULT_TTL_SECONDS"):
            if not (ttl.isdecimal() and int(ttl)):
                raise ConfigurationError(f"ATTUNE_DEFAULT_TTL_SECONDS must be a whole number above 0, not {ttl!r}")
            given["default_ttl_seconds"] = int(ttl)
        config = cls(**given)
        config.check()
        return config

    def check(self) -> None:
        """A remote Field has its own master key, and one in this process needs no URL, so either will do."""
        if self.environment != Environment.DEVELOPMENT and not (self.field_url or variable("MASTER_KEY")):
            raise ConfigurationError(
                f"in {self.environment}, set ATTUNE_URL to use a running Field, "
                "or ATTUNE_MASTER_KEY to run one in this process"
            )


def switches() -> dict[str, Any]:
    """The fields that the environment turns on or off."""
    return {name: _switch(each) for name, each in _SWITCHES.items() if variable(each)}


def _switch(name: str) -> bool:
    value = variable(name) or ""
    if value.lower() not in _ON + _OFF:
        raise ConfigurationError(f"ATTUNE_{name} must be one of {', '.join(_ON + _OFF)}, not {value!r}")
    return value.lower() in _ON
