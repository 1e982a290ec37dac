"""Units for the SDK's tests."""


def finding(content="The market is growing 23% a year.", **changes):
    return {
        "type": "finding",
        "content": content,
        "intent": {"purpose": "Size the market"},
        "confidence": {"score": 0.8, "reasoning": "Two reports agree"},
        **changes,
    }


async def record(agent, *contents):
    """Record a finding for each content, and give their ids."""
    return [(await agent.record(**finding(content))).memory_unit_id for content in contents]


def contents(context):
    return sorted(entry.memory_unit.content for entry in context.record)
