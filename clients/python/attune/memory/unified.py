"""One agent's two tiers of memory: working values that expire, and patterns that last."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from attune.memory import _shapes
from attune.memory._access import Access, Closing, agent_name, logger
from attune.memory._sharing import Local
from attune.memory.backend import MemoryBackend
from attune.memory.config import MemoryConfig
from attune.memory.store import FieldStore
from attune.memory.types import AccessTier, Classification, Environment, class_name
from attune_protocol.errors import Forbidden, Unavailable
from attune_protocol.memory import EmpathyAnswer

__all__ = ["Environment", "MemoryConfig", "UnifiedMemory"]


class UnifiedMemory(Closing):
    """A failure raises an `AttuneError`. What is not there, or may not be seen, is None or False.

    `backend` takes the working values. It stays the caller's to close, and patterns stay in the Field.
    """

    def __init__(
        self,
        user_id: str,
        config: MemoryConfig | None = None,
        access_tier: AccessTier = AccessTier.CONTRIBUTOR,
        *,
        backend: MemoryBackend | None = None,
    ) -> None:
        if backend is not None and not isinstance(backend, MemoryBackend):
            raise TypeError(f"backend: {type(backend).__name__} lacks methods of attune.memory.backend.MemoryBackend")
        self.config = config or MemoryConfig.from_environment()
        self._access = Access(self.config, agent_name(user_id), access_tier)
        self._user_id, self._backend = user_id, backend
        self.long_term = FieldStore.over(self._access)
        self.short_term: MemoryBackend = self.long_term if backend is None else backend
        if backend is None:
            self._access.open()

    @property
    def user_id(self) -> str:
        return self._user_id

    @property
    def access_tier(self) -> AccessTier:
        return self._access.tier

    @access_tier.setter
    def access_tier(self, tier: AccessTier) -> None:
        self._access.tier = AccessTier(tier)

    def stash(self, key: str, value: Any, ttl_seconds: int | None = None) -> bool:
        """Keep any JSON value, by default for `config.default_ttl_seconds`."""
        if self.access_tier < AccessTier.CONTRIBUTOR:  # A custom store knows nothing of tiers.
            raise Forbidden(f"stashing takes the tier CONTRIBUTOR, and {self.user_id!r} is an OBSERVER")
        ttl = self.config.default_ttl_seconds if ttl_seconds is None else ttl_seconds
        if self.short_term.stash(key, value, ttl=ttl, agent_id=self.user_id) is False:
            raise Unavailable(f"{type(self.short_term).__name__} did not keep the value")
        return True

    def retrieve(self, key: str) -> Any:
        return self.short_term.retrieve(key, agent_id=self.user_id)

    def persist_pattern(
        self,
        content: str,
        pattern_type: str,
        classification: Classification | str | None = None,
        auto_classify: bool = True,
        metadata: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Put a pattern straight into the shared library."""
        state = self._access.memories().remember(
            content,
            pattern_type=pattern_type,
            metadata=metadata,
            promoted=True,
            classification=class_name(classification),
            auto_classify=auto_classify,
        )
        return _shapes.receipt(state)

    def recall_pattern(
        self, pattern_id: str, check_permissions: bool = True, use_cache: bool = True
    ) -> dict[str, Any] | None:
        """Each recall counts as a weak success and is checked anew, so there is no cache for `use_cache` to use."""
        entry = self._access.memories().recall(pattern_id, check_permissions=check_permissions)
        return _shapes.pattern(entry) if entry and entry.pattern_type else None

    def search_patterns(
        self,
        query: str | None = None,
        pattern_type: str | None = None,
        classification: Classification | str | None = None,
        limit: int = 10,
    ) -> list[dict[str, Any]]:
        """By meaning and by keyword, the best first. Without a query, the newest first."""
        classes = None if classification is None else [class_name(classification)]
        found = self._access.entries(
            query, page=limit, kind="pattern", pattern_type=pattern_type, classifications=classes
        )
        return [_shapes.pattern(entry) | {"score": entry.score} for entry in islice(found, limit)]

    def stage_pattern(
        self, pattern_data: Mapping[str, Any], pattern_type: str = "general", ttl_hours: float = 24
    ) -> str:
        """Keep a pattern to oneself until it proves good, or its time is up."""
        given = _shapes.staging(pattern_data)
        state = self._access.memories().remember(**given, pattern_type=pattern_type, ttl_seconds=ttl_hours * 3600)
        if masked := state.sanitization.credentials_masked:
            logger.warning("Credentials were masked in a pattern: %s", ", ".join(each.type for each in masked))
        return state.id

    def get_staged_patterns(self) -> list[dict[str, Any]]:
        """One's own that are not promoted yet, the oldest first."""
        return [_shapes.staged(entry) for entry in self._access.entries(stages=["staged", "validated"])][::-1]

    def promote_pattern(
        self, staged_pattern_id: str, classification: Classification | str | None = None, auto_classify: bool = True
    ) -> dict[str, Any]:
        """Share a staged pattern. It keeps its id, so repeating this makes no copy."""
        state = self._access.memories().promote(
            staged_pattern_id, classification=class_name(classification), auto_classify=auto_classify
        )
        return _shapes.receipt(state)

    def delete_pattern(self, pattern_id: str, session_id: str = "") -> bool:
        """Erase one's own pattern, or as a STEWARD anyone's. `session_id` is attune-ai's, and changes nothing."""
        return self._access.memories().forget(pattern_id) > 0

    def report_outcome(self, pattern_id: str, success: bool) -> dict[str, Any]:
        """Say how using a pattern went, which may move it to another stage."""
        return _shapes.standing(self._access.memories().report(pattern_id, success=success))

    def empathy(self, level: int | None = None) -> EmpathyAnswer:
        """Read or set how much ATTUNE volunteers to this agent."""
        return self._access.memories().empathy(level)

    def get_capabilities(self) -> dict[str, bool]:
        now, custom = self._access.condition(), self._backend
        return {
            "file_session": custom is None and now.available and isinstance(now.place, Local),
            "redis": custom is None and now.has_redis,
            "long_term": now.available,
            "persistence": now.available,
            "realtime": now.spans_machines if custom is None else custom.supports_realtime(),
            "distributed": now.spans_machines if custom is None else custom.supports_distributed(),
            "encryption": now.available,
        }

    def supports_realtime(self) -> bool:
        return self.short_term.supports_realtime()

    def supports_distributed(self) -> bool:
        return self.short_term.supports_distributed()

    def supports_persistence(self) -> bool:
        return self.long_term.is_connected()

    def health_check(self) -> dict[str, Any]:
        """A Field that does not answer is reported, with the reason, and raises nothing."""
        now, custom = self._access.condition(), self._backend
        if custom is None:
            method = "redis" if now.has_redis else now.status and now.status.store
            short_term = {"available": now.available, "method": method, "redis": now.redis, "message": now.error}
        else:
            short_term = {"available": custom.is_connected(), "method": type(custom).__name__, "message": None}
        return {
            "environment": str(self.config.environment),
            "initialized": now.available,
            "file_session": {"available": custom is None and now.available and isinstance(now.place, Local)},
            "short_term": short_term | {"mock": False, "mock_mode": False},
            "long_term": {
                "available": now.available,
                **now.location,
                "encryption": now.available,
                "encryption_enabled": now.available,
                "ranking": now.status and now.status.ranking,
                "message": now.error,
            },
        }

    get_backend_status = health_check

    @property
    def has_short_term(self) -> bool:
        return self.short_term.is_connected()

    @property
    def has_long_term(self) -> bool:
        return self.long_term.is_connected()

    @property
    def has_file_session(self) -> bool:
        return self.get_capabilities()["file_session"]

    @property
    def using_real_redis(self) -> bool:
        return self.get_capabilities()["redis"]

    def save(self) -> None:
        """For attune-ai's programs. A write is stored before its call returns."""

    def clear_pattern_cache(self) -> int:
        """For attune-ai's programs. Nothing is cached."""
        return 0
