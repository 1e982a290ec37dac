"""Record many units at once, then read every one of them, a few at a time."""

import attune

with attune.sync.connect() as field:
    monitor = field.register(id="monitor", role="monitor")
    alerts = [
        {"type": "observation", "content": f"Disk {disk} is full.", "intent": {"purpose": "Report an alert"}}
        for disk in range(7)
    ]
    for outcome in monitor.record_batch(alerts):
        if isinstance(outcome, attune.AttuneError):
            print("refused:", outcome.message)

    auditor = field.register(id="auditor", role="auditor")
    epoch = 0
    while True:
        context = auditor.attune(scope={"max_units": 3, "catch_up": True}, since_epoch=epoch)
        for entry in context.record:
            print(entry.memory_unit.content)
        epoch = context.epoch
        if not context.has_more:
            break
