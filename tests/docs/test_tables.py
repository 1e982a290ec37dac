"""The manual's reference tables say what the code does."""

import inspect
import re
from typing import get_args

import pytest
import typer

import attune
from attune_field.cli.main import app
from attune_field.settings import Settings
from attune_protocol.units import RelationType
from tests.chaos.checks import PROMISES
from tests.docs.pages import quoted, rows
from tests.mcp.hosts import over_http


def first_column(page, heading):
    return [name for row in rows(page, heading) for name in quoted(row[0])]


def test_each_setting_is_listed():
    listed = first_column("docs/settings.md", "Variable")
    assert sorted(listed) == sorted(f"ATTUNE_{name.upper()}" for name in Settings.model_fields)


def test_the_defaults_are_the_settings_own():
    stated = {}
    for variable, default, _ in rows("docs/settings.md", "Variable"):
        name = variable.strip("`").removeprefix("ATTUNE_").lower()
        if literal := re.fullmatch(r"`([^`]+)`", default):
            stated[name] = literal[1]
        elif size := re.fullmatch(r"(\d+) ([KM])iB", default):
            stated[name] = int(size[1]) * {"K": 2**10, "M": 2**20}[size[2]]
    assert stated.keys() >= {name for name, value in Settings() if isinstance(value, int | float)}
    assert Settings(**stated) == Settings()


def test_each_command_is_listed():
    commands = typer.main.get_command(app).commands
    expected = [*commands, *(f"keys {name}" for name in commands["keys"].commands)]
    listed = [re.match(r"[a-z-]+( [a-z-]+)?", use)[0] for use in first_column("docs/cli.md", "Command")]
    assert sorted(listed) == sorted(expected)


def test_each_method_of_the_sdk_is_listed_with_its_arguments():
    def described(*classes):
        return {
            (name, frozenset(inspect.signature(method).parameters) - {"self"})
            for each in classes
            for name, method in inspect.getmembers(each, inspect.isfunction)
            if not name.startswith("_")
        }

    def listed(heading):
        calls = re.findall(r"(\w+)\((.*?)\)", " ".join(first_column("docs/sdk.md", heading)))
        return {(name, frozenset(re.findall(r"\w+", arguments))) for name, arguments in calls}

    assert listed("Method") == described(attune.Field, attune.Agent)
    assert listed("`agent.sessions`") == described(attune.Sessions)
    moves = {(name, frozenset({"task_id", "result"})) for name in ("block", "complete", "fail", "cancel")}
    assert listed("`agent.tasks`") | moves == described(attune.Tasks)


def test_the_sdks_errors_are_listed_under_their_classes():
    listed = {name: row[0].strip("`") for row in rows("docs/sdk.md", "Class") for name in quoted(row[1])}
    listed |= dict.fromkeys(first_column("docs/sdk.md", "Class"), "AttuneError")
    exported = (getattr(attune, name) for name in attune.__all__)
    errors = [each for each in exported if inspect.isclass(each) and issubclass(each, attune.AttuneError)]
    of_the_field = [each for each in errors if each is not attune.AttuneError and "memory" not in each.__module__]
    assert listed == {each.__name__: each.__base__.__name__ for each in of_the_field}


def test_each_error_code_is_listed_with_its_status():
    table = rows("docs/protocol.md", "HTTP")
    listed = {code: row[0] for row in table for code in quoted(row[1] + row[2]) if code.isupper()}
    statuses = {code: each.http_status for code, each in attune.AttuneError.by_code.items() if code != "UNREACHABLE"}
    assert listed.keys() == statuses.keys()
    assert [code for code, status in statuses.items() if str(status) not in listed[code]] == []


def test_the_types_and_events_are_listed():
    units, relations = (quoted(row[1]) for row in rows("docs/protocol.md", "What"))
    assert (tuple(units), tuple(relations)) == (get_args(attune.UnitType), get_args(RelationType))
    events = [event for row in rows("docs/protocol.md", "Events of") for event in quoted(row[1] + row[2])]
    assert sorted(events) == sorted(get_args(attune.EventName))


def test_each_promise_is_listed():
    assert first_column("docs/chaos.md", "Checker") == [promise.__name__ for promise in PROMISES]


def test_each_metric_is_listed(sqlite_node):
    sqlite_node.operator.get("/v1/units/none")
    served = re.findall(r"^# TYPE (attune_\w+)", sqlite_node.operator.get("/metrics").text, re.MULTILINE)
    assert sorted(first_column("docs/operating.md", "Metric")) == [*sorted(served), "process_*"]


@pytest.fixture
def schemas(sqlite_node):
    with over_http(sqlite_node, sqlite_node.new_field().token) as host:
        return {tool.name: tool.input_schema for tool in host.tools()}


def test_each_mcp_tool_is_listed_with_its_arguments(schemas):
    listed = dict(re.findall(r"(\w+)\((.*?)\)", " ".join(first_column("docs/mcp.md", "Tool"))))
    assert listed.keys() == schemas.keys()
    for name, arguments in listed.items():
        named, taken = set(re.findall(r"\w+", arguments)), set(schemas[name]["properties"])
        assert named <= taken if "…" in arguments else named == taken, name
        optional = set(re.findall(r"(\w+)\?", arguments))
        assert optional.isdisjoint(schemas[name].get("required", [])), name
