"""Black-box tests of the wire contract, over HTTP to real processes.

A module in which storage plays no part overrides `node` with the SQLite one.
"""

import pytest

from tests.support.streams import TRANSPORTS


@pytest.fixture
def writer(field):
    return field.register("writer", role="researcher")


@pytest.fixture
def reader(field):
    return field.register("reader")


@pytest.fixture
def key(node, field):
    """Issue another key of the test's field, with a given authority."""
    return lambda authority: node.issue_key(field.field, authority)


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param
