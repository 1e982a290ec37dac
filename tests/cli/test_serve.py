import socket

from tests.cli.shell import answer, failure
from tests.support.field import FieldProcess


def test_commands_find_the_local_field_by_themselves(tmp_path, monkeypatch):
    with FieldProcess(tmp_path, env={"ATTUNE_OPERATOR_TOKEN": None}) as server:
        monkeypatch.setenv("ATTUNE_DATA_DIR", str(server.data_dir))
        assert answer("status")["field"] == "default"


def test_a_bad_setting_is_named_and_its_value_is_not(monkeypatch):
    monkeypatch.setenv("ATTUNE_PORT", "hunter2")
    line = failure("serve")
    assert "port" in line.lower()
    assert "hunter2" not in line


def test_a_port_that_is_taken_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in failure("serve", "--port", port)
