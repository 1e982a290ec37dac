"""The one rule for who sees a unit. Every way of reading goes through it."""

from dataclasses import dataclass

from attune_field.labels import Label
from attune_protocol.authority import Authority
from attune_protocol.units import UnitType

_CLEARANCE = {"PUBLIC": Authority.AUDIT, "INTERNAL": Authority.STANDARD, "SENSITIVE": Authority.SESSION_CREATOR}


@dataclass(frozen=True)
class Viewer:
    agent_id: str | None
    authority: int
    sessions: tuple[str | None, ...] | None
    """The spaces in view, its own first, or None for the whole field."""
    types: frozenset[UnitType] | None = None
    """Those that its session shows to its role, or None for all."""
    oversees: bool = False
    """Whether it sees others' patterns before they are promoted, as a key does that administers the field."""

    def sees(self, *labels: Label) -> bool:
        """Something derived from several units, such as a conflict, is seen only by those who see them all."""
        return all(map(self._sees_one, labels))

    def sees_session(self, session_id: str | None) -> bool:
        return self.sessions is None or session_id in self.sessions

    def sees_tasks_of(self, session_id: str | None) -> bool:
        """Tasks are not inherited."""
        return self.sessions is None or session_id == self.sessions[0]

    def _sees_one(self, label: Label) -> bool:
        session_id, classification, author, kind, kept_as = label
        if kept_as == "private" and author != self.agent_id and not self.oversees:
            return False
        cleared = self.authority >= _CLEARANCE[classification] and (self.types is None or kind in self.types)
        return (cleared or author == self.agent_id) and (kept_as == "shared" or self.sees_session(session_id))


ANYONE = Viewer(agent_id=None, authority=Authority.AUDIT, sessions=(None,))
