"""One agent records a finding, and another is told of it and given it. Run `attune serve` first."""

import asyncio

import attune


async def main() -> None:
    async with attune.connect() as field:
        researcher = await field.register(id="researcher", role="researcher")
        strategist = await field.register(id="strategist", role="strategist", interests=["market sizing"])
        stream = await strategist.subscribe(events=["memory.recorded", "conflict.detected"])

        await researcher.record(
            type="finding",
            content="The German market is growing 23% a year.",
            intent={"purpose": "Size the market for the launch"},
            confidence={"score": 0.8, "reasoning": "Two reports agree"},
        )

        async for notification in stream:
            print(notification.event, notification.summary)
            break
        await stream.unsubscribe()

        context = await strategist.attune(context_hint="Which market should we launch in?")
        for entry in context.record:
            print(entry.relevance_score, entry.memory_unit.intent.purpose)
        print(context.render())


asyncio.run(main())
