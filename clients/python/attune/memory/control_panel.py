"""The whole field's memory, for whoever holds a key of authority 8 or more."""

import json
import os
import tempfile
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from attune.memory import _shapes
from attune.memory._access import Access, Closing, Condition, agent_name, logger
from attune.memory._sharing import Local
from attune.memory.config import REDIS_HOST, REDIS_PORT, MemoryConfig, default_storage_dir
from attune.memory.types import AccessTier, Classification, class_name

_GRADES = {"pass": "healthy", "warn": "degraded", "fail": "unhealthy"}
_ADVICE = {
    "long_term": "Check that the Field runs, and that the key has authority 8.",
    "redis": "Start Redis. Until then, working memory is not shared through it.",
    "search": "The Field's log says why its embedder did not load.",
}


@dataclass
class ControlPanelConfig:
    """The rest comes from the environment. `audit_dir` and `auto_start_redis` are attune-ai's, and change nothing."""

    redis_host: str = REDIS_HOST
    redis_port: int = REDIS_PORT
    storage_dir: str | Path = field(default_factory=default_storage_dir)
    audit_dir: str = "./logs"
    auto_start_redis: bool = False


@dataclass(frozen=True)
class MemoryStats:
    """The names are attune-ai's: `redis_keys_*` count the same with Redis and without."""

    redis_available: bool
    redis_method: str
    redis_keys_total: int
    redis_keys_working: int
    redis_keys_staged: int
    long_term_available: bool
    patterns_total: int
    patterns_public: int
    patterns_internal: int
    patterns_sensitive: int
    patterns_encrypted: int
    patterns_by_stage: dict[str, int]
    notes: int
    storage_bytes: int
    """Of the local data directory, and so 0 for a remote Field."""
    collection_time_ms: float
    collected_at: str
    redis_memory_used: str = "not measured"
    redis_ping_ms: float = float("nan")


class MemoryControlPanel(Closing):
    def __init__(self, config: ControlPanelConfig | MemoryConfig | None = None) -> None:
        self.config = config or ControlPanelConfig()
        self._access = Access(_memory_config(self.config), None, AccessTier.STEWARD)
        self._access.open()

    def status(self) -> dict[str, Any]:
        now = self._access.condition()
        return {
            "timestamp": _now(),
            "redis": {"status": "running" if now.has_redis else "stopped", "method": now.redis},
            "long_term": {
                "status": "available" if now.available else "unavailable",
                **now.location,
                "pattern_count": now.status and now.status.patterns,
                "message": now.error,
            },
            "config": {"environment": str(self._access.config.environment), "auto_start_redis": False},
        }

    def get_statistics(self) -> MemoryStats:
        start, status, place = time.perf_counter(), self._access.memories().status(), self._access.place
        waiting = status.patterns - status.by_stage["promoted"]
        return MemoryStats(
            redis_available=status.redis == "connected",
            redis_method=status.redis,
            redis_keys_total=status.working + waiting,
            redis_keys_working=status.working,
            redis_keys_staged=waiting,
            long_term_available=True,
            patterns_total=status.patterns,
            patterns_public=status.by_classification["PUBLIC"],
            patterns_internal=status.by_classification["INTERNAL"],
            patterns_sensitive=status.by_classification["SENSITIVE"],
            patterns_encrypted=status.by_classification["SENSITIVE"],
            patterns_by_stage=status.by_stage,
            notes=status.notes,
            storage_bytes=_size(place.directory) if isinstance(place, Local) else 0,
            collection_time_ms=1000 * (time.perf_counter() - start),
            collected_at=_now(),
        )

    def list_patterns(
        self, classification: Classification | str | None = None, limit: int = 100
    ) -> list[dict[str, Any]]:
        """Everyone's, at every stage, the newest first and without their content."""
        classes = None if classification is None else [class_name(classification)]
        found = self._access.entries(page=limit, kind="pattern", classifications=classes)
        return [_shapes.summary(entry) for entry in islice(found, limit)]

    def delete_pattern(self, pattern_id: str, user_id: str | None = None) -> bool:
        """The log names the key that erased it, whatever `user_id` claims."""
        return self._access.memories().forget(pattern_id) > 0

    def clear_short_term(self, agent_id: str | None = None) -> int:
        """Drop one agent's working values, or everyone's, and count them."""
        if agent_id is None:
            return self._access.memories().discard(everyone=True)
        return self._access.memories(agent_name(agent_id)).discard()

    def export_patterns(self, output_path: str | Path, classification: Classification | str | None = None) -> int:
        """Write every pattern of one class as JSON, and count them. Only PUBLIC ones reach a file unasked."""
        wanted = class_name(classification) or "PUBLIC"
        found = self._access.entries(kind="pattern", classifications=[wanted])
        patterns = [_shapes.summary(entry) | _shapes.pattern(entry) for entry in found]
        counts = self._access.memories().status().by_classification
        left_out = {name: count for name, count in counts.items() if name != wanted}
        export = {
            "exported_at": _now(),
            "classification_filter": wanted,
            "pattern_count": len(patterns),
            "left_out": left_out,
            "patterns": patterns,
        }
        _write_privately(Path(output_path).expanduser(), json.dumps(export, indent=2, ensure_ascii=False) + "\n")
        if classification is None and any(left_out.values()):
            said = " and ".join(f"{count} {name}" for name, count in left_out.items() if count)
            logger.warning("The export leaves out %s patterns. Name their classification to export them.", said)
        return len(patterns)

    def health_check(self) -> dict[str, Any]:
        checks = _checks(self._access.condition())
        worst = max((grade for _, grade, _ in checks), key=list(_GRADES).index)
        return {
            "overall": _GRADES[worst],
            "checks": [{"name": name, "status": grade, "message": message} for name, grade, message in checks],
            "recommendations": [_ADVICE[name] for name, grade, _ in checks if grade != "pass"],
        }


def _memory_config(config: ControlPanelConfig | MemoryConfig) -> MemoryConfig:
    if isinstance(config, MemoryConfig):
        return config
    memory = replace(MemoryConfig.from_environment(), storage_dir=config.storage_dir)
    if (config.redis_host, config.redis_port) != (REDIS_HOST, REDIS_PORT):
        memory.redis_url = f"redis://{config.redis_host}:{config.redis_port}"
    return memory


def _checks(now: Condition) -> list[tuple[str, str, str]]:
    """Redis is optional, so only one that is named and does not answer is a fault."""
    if (status := now.status) is None:
        return [("long_term", "fail", now.error or "")]
    return [
        ("redis", "warn" if status.redis == "unreachable" else "pass", f"Redis: {status.redis}"),
        ("long_term", "pass", f"Store: {status.store}"),
        ("patterns", "pass", f"Patterns: {status.patterns}"),
        ("search", "pass" if status.ranking == "hybrid" else "warn", f"Ranking: {status.ranking}"),
    ]


def _write_privately(path: Path, text: str) -> None:
    """Whole or not at all, and readable by its owner alone, as `mkstemp` makes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.iterdir() if path.is_file())


def _now() -> str:
    return datetime.now(UTC).isoformat()
