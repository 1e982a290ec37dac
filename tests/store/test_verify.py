"""`attune verify`, against a store that has been tampered with."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from attune_field.cli.main import app
from tests.support.client import link, ok
from tests.support.field import FieldProcess


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    with FieldProcess(tmp_path_factory.mktemp("honest"), env={"ATTUNE_ENTAILMENT_MODEL": "none"}) as node:
        writer = node.operator.register("writer", session="work")
        writer.record("I doubt it.", relations=link("contradicts", writer.record("The price is 40.")))
        ok(writer.retract(writer.record("Lunch is at noon.")))
        ok(writer.task("create", "job", assignee="writer"))
    return node.data_dir


def verify(data_dir, *flags):
    return CliRunner().invoke(app, ["verify", "--data-dir", str(data_dir), *flags])


def test_an_honest_store_is_whole(honest):
    result = verify(honest, "--json")
    assert (result.exit_code, json.loads(result.stdout)["fields"][0]["faults"]) == (0, [])


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        ("UPDATE events SET agent_id = 'other' WHERE position = 1", "event 1 has been altered"),
        ("DELETE FROM events WHERE position = 3", "lacks the events between 2 and 4"),
        ("DELETE FROM events WHERE position = (SELECT max(position) FROM events)", "not the field's head"),
        ("UPDATE units SET body = replace(body, 'is 40', 'is 90')", "its text is not what was recorded"),
        ("UPDATE units SET status = 'active' WHERE status = 'retracted'", "by the log 'retracted'"),
        ("DELETE FROM units WHERE status = 'retracted'", "missing from its table"),
        ("UPDATE conflicts SET status = 'resolved'", "by the log 'detected'"),
        ("UPDATE agents SET authority = 10", "agent writer: authority is 10"),
        ("UPDATE tasks SET body = replace(body, 'assigned', 'completed')", "task work job: state"),
        ("INSERT INTO members VALUES ('default', 'spy', 'work', 'spy')", "member spy work is not in the log"),
    ],
)
def test_tampering_is_named(honest, tmp_path, tampering, fault):
    copy = shutil.copytree(honest, tmp_path / "copy")
    with closing(sqlite3.connect(copy / "field.db")) as db, db:
        db.execute(tampering)
    result = verify(copy)
    assert result.exit_code == 1
    assert fault in result.stdout


def test_a_folder_without_a_field_is_an_error_and_stays_empty(tmp_path):
    result = verify(tmp_path)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "there is no Field" in str(result.exception)
