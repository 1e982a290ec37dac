"""Working memory and patterns. It needs no server, and with ATTUNE_URL set it uses that one."""

from attune.memory import UnifiedMemory

with UnifiedMemory("ann") as ann, UnifiedMemory("bob") as bob:
    ann.stash("ticket", {"id": 4711, "step": "reproduce"}, ttl_seconds=600)
    print(ann.retrieve("ticket"))

    # Only Ann sees a staged pattern, until it has worked often enough.
    lesson = ann.stage_pattern({"content": "Retry failed requests with exponential backoff."}, "resilience")
    while ann.report_outcome(lesson, success=True)["stage"] != "promoted":
        pass

    for found in bob.search_patterns("wait longer between attempts after an error"):
        print(found["content"], found["score"])
