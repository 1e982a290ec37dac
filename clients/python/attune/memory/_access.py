"""An object's way to its Field: where that is, as whom it is asked, and how it is doing."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from attune import sync
from attune.memory._sharing import Local, Place, Remote, Share
from attune.memory.config import MemoryConfig, variable
from attune.memory.types import AccessTier, ConfigurationError
from attune_protocol.errors import AttuneError
from attune_protocol.memory import Entry, MemoryStatus

logger = logging.getLogger("attune.memory")

LARGEST_PAGE = 1000
_PROBE_SECONDS = 5


@dataclass(frozen=True)
class Condition:
    """What a Field said of itself just now, or why it did not."""

    place: Place
    status: MemoryStatus | None
    error: str | None = None

    @property
    def available(self) -> bool:
        return self.status is not None

    @property
    def redis(self) -> str:
        return self.status.redis if self.status else "unknown"

    @property
    def has_redis(self) -> bool:
        return self.redis == "connected"

    @property
    def spans_machines(self) -> bool:
        return self.has_redis or (self.available and isinstance(self.place, Remote))

    @property
    def location(self) -> dict[str, str | None]:
        if isinstance(self.place, Local):
            return {"storage_dir": str(self.place.directory), "field_url": None}
        return {"storage_dir": None, "field_url": self.place.url}


class Access:
    def __init__(self, config: MemoryConfig, agent_id: str | None, tier: AccessTier) -> None:
        config.check()
        if not config.encryption_enabled:
            logger.warning("encryption_enabled is off, but SENSITIVE text is encrypted all the same")
        self.config, self.agent_id, self.tier = config, agent_id, AccessTier(tier)
        self._share = Share(_place_of(config))

    def open(self) -> None:
        """So that a wrong setting shows where the object is made, and not at some later call."""
        self.memories()
        if self.config.redis_required and not (condition := self.condition()).has_redis:
            self.close()
            why = condition.error or f"the Field's is {condition.redis!r}"
            raise ConfigurationError(f"Redis is required, but {why}")

    def close(self) -> None:
        self._share.release()

    @property
    def place(self) -> Place:
        return self._share.place

    def memories(self, agent_id: str | None = None) -> sync.Memories:
        return self._share.field.memories(agent_id or self.agent_id, authority=self.tier.authority)

    def entries(self, query: str | None = None, *, page: int = LARGEST_PAGE, **wanted: Any) -> Iterator[Entry]:
        """Without a query, all of them, the newest first. With one, the best page."""
        if not isinstance(page, int) or page < 0:
            raise ValueError(f"limit: must be a whole number, 0 or more, not {page!r}")
        return self._pages(query, min(page, LARGEST_PAGE), wanted)

    def _pages(self, query: str | None, page: int, wanted: dict[str, Any]) -> Iterator[Entry]:
        cursor = None
        while True:
            found = self.memories().search(query, limit=page, cursor=cursor, **wanted)
            yield from found.entries
            if (cursor := found.next_cursor) is None:
                return

    def condition(self) -> Condition:
        place = self.place
        try:
            if isinstance(place, Local):
                return Condition(place, self.memories().status())
            # Calls wait for a Field to come back, and a health check must not.
            with sync.connect(place.url, token=place.token, timeout=_PROBE_SECONDS, retry_for=0) as field:
                return Condition(place, field.memories(self.agent_id, authority=self.tier.authority).status())
        except AttuneError as error:
            return Condition(place, None, error.message)


class Closing:
    """An object that has an `Access`, and can be used in a `with` block."""

    _access: Access

    def close(self) -> None:
        """The last object to close a Field stops it. A later call opens it again."""
        self._access.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def agent_name(user_id: str) -> str:
    """Without one the key would act for itself, and might see what every agent has staged."""
    if not isinstance(user_id, str) or not user_id.strip():
        raise ValueError("user_id: must be a name that is not blank")
    return user_id


def _place_of(config: MemoryConfig) -> Place:
    if config.field_url:
        return Remote(config.field_url, config.token)
    directory = Path(config.storage_dir).expanduser().resolve()
    return Local(directory, None if config.redis_mock else config.redis_url, variable("MASTER_KEY"))
