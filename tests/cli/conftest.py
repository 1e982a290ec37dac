import pytest


@pytest.fixture
def tenant(sqlite_node, monkeypatch):
    """Points `attune` at an empty field of the shared Field."""
    tenant = sqlite_node.new_field()
    monkeypatch.setenv("ATTUNE_URL", sqlite_node.url)
    monkeypatch.setenv("ATTUNE_TOKEN", tenant.token)
    return tenant
