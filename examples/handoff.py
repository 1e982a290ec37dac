"""In a session of their own, one agent starts a task and hands it to another, with what it knows."""

import attune

with attune.sync.connect() as field:
    planner = field.register(id="planner", role="planner")
    builder = field.register(id="builder", role="engineer")
    session = planner.sessions.create(goal="Ship the importer")
    builder.sessions.join(session.id)
    planner, builder = planner.in_session(session.id), builder.in_session(session.id)

    task = planner.tasks.create(title="Import the clinics' calendars")
    planner.tasks.claim(task.id)
    planner.tasks.start(task.id)
    planner.record(
        type="decision",
        content="We read iCalendar files only.",
        intent={"purpose": "Limit the first release", "task_id": task.id},
        confidence={"score": 0.9, "reasoning": "Every clinic can export them"},
    )
    planner.tasks.offer(task.id, to_agent=builder.id, note="The design is done")

    print(builder.tasks.accept(task.id, max_tokens=1000).context.render())
    builder.tasks.complete(task.id, result={"calendars": 12})
    planner.sessions.end()
