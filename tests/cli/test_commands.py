import socket
import subprocess
import sys

import attune
from tests.cli.shell import answer, failure, output

SURE = ["--purpose", "Explain the dip", "--confidence", 0.8, "--reasoning", "Billing export"]


def test_what_is_recorded_is_given_with_its_source_and_conflict(tenant):
    first = output("record", "Churn doubled in March", *SURE).strip()
    second = answer("record", "Churn was flat in March", *SURE, "--relation", f"contradicts:{first}")
    shown = output("attune", "What happened to churn?")
    for text in ("Churn doubled in March", "finding by cli", "disputed", "why:", *second["conflicts_detected"]):
        assert text in shown
    assert "<content>Churn doubled in March</content>" in output("attune", "--prompt")
    assert answer("status")["conflicts"] == 1
    assert ["units", "2"] in [line.split() for line in output("status").splitlines()]


def test_content_comes_from_standard_input(tenant):
    output("record", "--purpose", "Keep a note", stdin="数据库\n  second line\n".encode())
    [entry] = answer("attune")["record"]
    assert (entry["memory_unit"]["content"], entry["memory_unit"]["mode"]) == ("数据库\n  second line", "draft")


def test_a_pipe_gets_whole_lines_and_no_padding(tenant):
    long = "Churn doubled in March, " + "and it rose again after that, " * 9 + "until May"
    first = output("record", long, *SURE).strip()
    output("record", "Churn was flat", *SURE, "--relation", f"contradicts:{first}")
    for shown in (output("attune"), output("conflicts")):
        assert long in shown
        assert " \n" not in shown


def test_help_cuts_nothing_short_and_shows_a_flag_as_a_flag():
    for group in ([], ["keys"]):
        assert "...\n" not in output(*group, "--help").partition("Commands:")[2]
    shown = output("record", "--help")
    assert ["--json", "Print", "JSON."] in [line.split() for line in shown.splitlines()]
    assert "contradiction" in shown


def test_stored_text_is_shown_and_never_obeyed(tenant):
    output("record", "[bold]a[/nope] :smile: \x1b[2J\x9b\u202e", "--purpose", "p\x1b[2J", "--agent", "[red]\x07")
    for shown in (output("attune"), output("attune", "--prompt")):
        assert r"[bold]a[/nope] :smile: \x1b[2J\x9b\u202e" in shown
        assert r"[red]\x07" in shown
        assert not set(shown) & set("\x1b\x9b\x07\u202e")


def test_acting_as_an_agent_leaves_it_as_it_was(tenant):
    with attune.sync.connect() as field:
        before = field.register(id="ana", role="analyst", interests=["churn"], authority=4).info
        output("record", "A note", "--purpose", "Keep it", "--agent", "ana")
        output("attune", "--agent", "ana", "--role", "lead", "--interest", "pricing")
        assert field.agents() == [before]


def test_a_failure_is_one_line(tenant):
    assert "INVALID_CONFIDENCE" in failure("record", "A", "--purpose", "B", "--confidence", 7, "--reasoning", "C")
    assert "needs --reasoning" in failure("record", "A", "--purpose", "B", "--confidence", 0.7)
    assert "not UTF-8" in failure("record", "--purpose", "B", stdin=b"\xff")
    assert "TYPE:UNIT_ID" in failure("record", "A", "--purpose", "B", "--relation", "supports")
    assert "supersedes" in failure("record", "A", "--purpose", "B", "--relation", "replaces:mem-1")
    assert "UNAUTHENTICATED" in failure("status", "--token", "wrong")


def test_a_missing_field_is_one_line():
    assert "attune serve" in failure("status")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "cannot reach" in failure("status", "--url", f"http://127.0.0.1:{deaf.getsockname()[1]}", "--token", "k")


def test_keys(sqlite_node, tenant, monkeypatch):
    output("record", "A note", "--purpose", "Keep it")
    monkeypatch.setenv("ATTUNE_TOKEN", sqlite_node.token)
    key = answer("keys", "create", "team", "--field", tenant.field, "--authority", 6)
    assert answer("keys", "move", "cli", key["id"])["id"] == "cli"
    token = output("keys", "rotate", key["id"]).strip()
    assert answer("status", "--token", token)["field"] == tenant.field
    assert key["id"] in output("keys", "revoke", key["id"])
    assert [each["revoked"] for each in answer("keys", "list")["keys"] if each["id"] == key["id"]] == [True]
    assert "revoked" in output("keys", "list")


def test_client_commands_do_not_load_the_server():
    script = "import sys, attune_field.cli.main; print({'fastapi', 'sqlalchemy', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
