"""DETECT: report the conflicts that the caller can see."""

from attune_field.operations.call import Call
from attune_field.operations.reads import visible_unit
from attune_field.store import conflicts
from attune_field.store.conflicts import StoredConflict
from attune_protocol.authority import Authority
from attune_protocol.conflicts import ConflictFilter, DetectAnswer, DetectPayload, ScanCoverage
from attune_protocol.errors import UnsupportedOperation


async def detect(call: Call, payload: DetectPayload) -> DetectAnswer:
    db, wanted = call.caller.db, payload.filter or ConflictFilter()
    viewer = (await call.actor(db, Authority.STANDARD)).viewer
    if payload.mode != "list":
        raise UnsupportedOperation(f"mode: this Field has no DETECT {payload.mode}", "Use the mode 'list'.")
    if payload.target_id:
        await visible_unit(db, viewer, payload.target_id)
    known = await conflicts.page(db, 0, None, viewer.sessions, set(wanted.status))
    found = [each.conflict for each in known if viewer.sees(*each.labels) and _matches(each, wanted, payload.target_id)]
    return DetectAnswer(conflicts=found, scan_coverage=ScanCoverage())


def _matches(stored: StoredConflict, wanted: ConflictFilter, target_id: str | None) -> bool:
    conflict = stored.conflict
    return (
        target_id in (None, conflict.unit_a, conflict.unit_b)
        and (not wanted.types or conflict.type in wanted.types)
        and (not wanted.involving_agents or any(label.author in wanted.involving_agents for label in stored.labels))
    )
