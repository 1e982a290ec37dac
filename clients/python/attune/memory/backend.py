"""What a store must offer. `FieldStore` offers both."""

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class MemoryBackend(Protocol):
    """Working values under keys."""

    def stash(self, key: str, value: Any, ttl: int | None = None, agent_id: str | None = None) -> bool:
        """Keep a JSON value for `ttl` seconds, apart from other agents' values."""

    def retrieve(self, key: str, agent_id: str | None = None) -> Any:
        """The value, or None once it has expired."""

    def delete(self, key: str) -> bool:
        """Whether there was such a value."""

    def keys(self, pattern: str = "*") -> list[str]:
        """Those that match a glob."""

    def is_connected(self) -> bool: ...

    def get_stats(self) -> dict[str, Any]: ...

    def close(self) -> None: ...

    def supports_realtime(self) -> bool:
        """Whether a change can be pushed to others."""

    def supports_distributed(self) -> bool:
        """Whether other machines see the same values."""


@runtime_checkable
class SearchableMemoryBackend(MemoryBackend, Protocol):
    """Also notes that last. Each is a dict with at least `id` and `text`."""

    def search(self, query: str, limit: int = 10, **filters: Any) -> list[dict[str, Any]]:
        """The notes that bear on a query, the best first."""

    def remember(
        self,
        content: str,
        *,
        memory_id: str | None = None,
        session_id: str | None = None,
        topics: list[str] | None = None,
    ) -> bool:
        """Store a note, in place of the last one with this `memory_id`."""

    def promote(self, session_id: str | None = None) -> bool:
        """Make notes of a session's working values."""

    def prune(self, max_age_days: int | None = None) -> int:
        """Erase older notes, and count them."""

    def recent(self, limit: int = 5, **filters: Any) -> list[dict[str, Any]]:
        """The newest notes."""
