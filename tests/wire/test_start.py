"""Starting, stopping and starting again."""

import stat

import pytest

from tests.support.client import given, ok, status
from tests.support.field import FieldProcess
from tests.support.streams import open_stream


def test_a_first_start_makes_an_operator_key_that_outlives_a_restart(tmp_path):
    with FieldProcess(tmp_path, env={"ATTUNE_OPERATOR_TOKEN": None}) as node:
        key_file = node.data_dir / "operator.key"
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        operator = node.client(key_file.read_text().strip())
        made = operator.register("writer").record()
        reader = operator.register("reader")

        with open_stream("sse", operator, reader.subscribe("memory.recorded")) as stream:
            node.stop()  # an open stream must not hold it up
            with pytest.raises(ConnectionError):
                stream.take(1)
        node.start()
        assert given(reader.attune()) == [made]
        assert operator.token not in node.log


def test_without_its_model_a_field_ranks_by_keyword_and_says_so(tmp_path):
    (tmp_path / "no-model").mkdir()
    with FieldProcess(tmp_path, env={"ATTUNE_EMBEDDER": tmp_path / "no-model"}) as node:
        field = node.operator
        assert ok(field.get("/readyz"))["status"] == "degraded"
        assert status(field)["ranking"] == "keyword"
        writer = field.register("writer")
        wanted = writer.record("The forklifts are charging.")
        writer.record("Lunch is at noon.")
        attunement = field.register("reader").attune("charge a forklift")
        assert given(attunement)[0] == wanted
        assert attunement["degraded"]


def test_a_field_runs_on_a_hosting_providers_settings(tmp_path, postgres_url):
    database_url = postgres_url.replace("postgresql://", "postgres://") + "?sslmode=prefer"
    with FieldProcess(tmp_path, database_url, env={"ATTUNE_PUBLIC_URL": "https://field.example/memory"}) as node:
        subscription = node.operator.register("reader").subscribe("memory.recorded")
        assert subscription["sse_url"].startswith("https://field.example/memory/v1/")
        assert subscription["websocket_url"].startswith("wss://field.example/memory/v1/")
        assert not list(node.data_dir.glob("*.db*")) + list(node.data_dir.glob("*.sqlite*"))
