"""Ranking is tested over HTTP on the SQLite node, since storage plays no part in it."""

import pytest


@pytest.fixture
def field(sqlite_node):
    return sqlite_node.new_field()


@pytest.fixture
def writer(field):
    return field.register("writer", role="researcher")


@pytest.fixture
def reader(field):
    return field.register("reader")
