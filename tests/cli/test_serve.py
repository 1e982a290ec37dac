import socket
from importlib.metadata import version

from tests.cli.shell import answer, failure, output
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


def test_a_second_field_on_the_data_directory_does_not_strand_the_first(tmp_path, monkeypatch):
    with FieldProcess(tmp_path / "first", env={"ATTUNE_OPERATOR_TOKEN": None}) as first:
        with FieldProcess(tmp_path / "second", env={"ATTUNE_OPERATOR_TOKEN": None, "ATTUNE_DATA_DIR": first.data_dir}):
            pass
        monkeypatch.setenv("ATTUNE_DATA_DIR", str(first.data_dir))
        assert answer("status")["field"] == "default"


def test_the_version_is_that_of_the_distribution():
    assert output("--version") == f"attune {version('attune-field')}\n"
