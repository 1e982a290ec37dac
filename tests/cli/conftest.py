import pytest

import attune


@pytest.fixture
def tenant(sqlite_node, monkeypatch):
    """Points `attune` at an empty field of the shared Field."""
    tenant = sqlite_node.new_field()
    monkeypatch.setenv("ATTUNE_URL", sqlite_node.url)
    monkeypatch.setenv("ATTUNE_TOKEN", tenant.token)
    return tenant


@pytest.fixture
def field(tenant):
    """The blocking SDK, on the same field."""
    with attune.sync.connect() as field:
        yield field


@pytest.fixture
def insider(field):
    """An agent in a closed session, which no command's agent has joined."""
    agent = field.register(id="insider", role="researcher")
    return agent.in_session(agent.sessions.create("deal", open=False).id)
