import pytest

import attune


@pytest.fixture
def token(sqlite_node):
    """A key of authority 10 in an empty field of the shared Field."""
    return sqlite_node.new_field().token


@pytest.fixture
async def field(sqlite_node, token):
    async with attune.connect(sqlite_node.url, token=token) as field:
        yield field


@pytest.fixture
async def operator(sqlite_node):
    async with attune.connect(sqlite_node.url, token=sqlite_node.token) as field:
        yield field


@pytest.fixture
async def writer(field):
    return await field.register(id="writer", role="researcher")


@pytest.fixture
async def reader(field):
    return await field.register(id="reader", role="strategist", interests=["market sizing"])


@pytest.fixture(params=["websocket", "sse"])
def transport(request):
    return request.param
