"""The words that the memory's arguments are given in."""

from enum import IntEnum, StrEnum
from typing import Self

from attune_protocol import units
from attune_protocol.errors import Forbidden

MemoryPermissionError = Forbidden


class ConfigurationError(ValueError):
    """A setting is missing or makes no sense."""


class _Word(StrEnum):
    """Read in any case."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        for word in cls:
            if word.name == str(value).strip().upper():
                return word
        raise ValueError(f"{cls.__name__.lower()}: must be one of {', '.join(cls)}, not {value!r}")


class Environment(_Word):
    DEVELOPMENT = "development"
    STAGING = "staging"
    PRODUCTION = "production"


class Classification(_Word):
    PUBLIC = "PUBLIC"
    INTERNAL = "INTERNAL"
    SENSITIVE = "SENSITIVE"


class AccessTier(IntEnum):
    OBSERVER = 1
    CONTRIBUTOR = 2
    VALIDATOR = 3
    STEWARD = 4

    @property
    def authority(self) -> int:
        return 2 * self.value


def class_name(given: Classification | str | None) -> units.Classification | None:
    return None if given is None else Classification(given).value
