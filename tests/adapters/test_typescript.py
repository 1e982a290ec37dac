"""A client that a standard generator makes from `openapi.yaml` compiles, refuses mistakes, and works."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/typescript"
PROGRAM = (EXAMPLE / "main.ts").read_text(encoding="utf-8")

MISTAKES = {
    "a misspelt key": ("context_hint:", "context_hnt:", "'context_hnt' does not exist"),
    "a misspelt inner key": ("max_tokens:", "max_token:", "'max_token' does not exist"),
    "a wrong unit type": ('type: "finding"', 'type: "fact"', """'"fact"' is not assignable"""),
    "a missing key": ('intent: { purpose: "Size the market for the launch" },', "", "'intent' is missing"),
    "the wrong operation": ('operation: "ATTUNE"', 'operation: "DETECT"', """'"DETECT"' is not assignable"""),
    "a misspelt key of an answer": ("unit.source.agent_id", "unit.source.agent", "'agent' does not exist"),
    "a key that an answer may lack": ("recorded.memory_unit_id", "recorded.warnings.length", "possibly 'undefined'"),
}


def npm(folder, *arguments, **variables):
    quiet = {"npm_config_audit": "false", "npm_config_fund": "false", "npm_config_update_notifier": "false"}
    env = os.environ | quiet | variables
    return subprocess.run([shutil.which("npm"), *arguments], cwd=folder, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The example, built by the manual's commands, with the description where a clone has it."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    clone = tmp_path_factory.mktemp("clone")
    shutil.copy(ROOT / "openapi.yaml", clone)
    leftovers = shutil.ignore_patterns(*(EXAMPLE / ".gitignore").read_text().replace("/", "").split())
    folder = shutil.copytree(EXAMPLE, clone / "examples/typescript", ignore=leftovers)
    for step in ["install", "--include=dev"], ["run", "generate"], ["run", "build"]:
        done = npm(folder, *step)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder


def test_it_registers_records_and_attunes(project, sqlite_node):
    field = sqlite_node.new_field()
    for _ in range(2):
        done = npm(project, "start", ATTUNE_URL=sqlite_node.url, ATTUNE_TOKEN=field.token)
        assert done.returncode == 0, done.stderr
        assert "researcher: The German market is growing 23% a year." in done.stdout
        unit_id = re.search(r"Recorded (\S+)", done.stdout)[1]
        assert field.get(f"/v1/units/{unit_id}").json()["confidence"]["score"] == 0.8


def test_it_reports_a_refusal(project, sqlite_node):
    done = npm(project, "start", ATTUNE_URL=sqlite_node.url, ATTUNE_TOKEN="no-such-key")
    assert done.returncode != 0
    assert "UNAUTHENTICATED: the key is unknown or revoked" in done.stderr


def test_mistakes_do_not_compile(project, subtests):
    """Each in a copy of its own, and all in one run of the compiler."""
    for number, (right, wrong, _) in enumerate(MISTAKES.values()):
        assert PROGRAM.count(right) == 1
        (project / f"mistake{number}.ts").write_text(PROGRAM.replace(right, wrong), encoding="utf-8")
    (project / "mistakes.json").write_text('{"extends": "./tsconfig.json", "include": ["mistake*.ts"]}')
    done = npm(project, "run", "build", "--", "--project", "mistakes.json", "--noEmit")
    errors = re.split(r"\n(?=\S)", done.stdout)
    for number, (name, (_, _, complaint)) in enumerate(MISTAKES.items()):
        with subtests.test(name):
            assert any(error.startswith(f"mistake{number}.ts") and complaint in error for error in errors), done.stdout


def test_the_program_never_overrules_the_compiler():
    code = re.sub(r"(?m)(^|\s)(//|/\*\*).*", "", PROGRAM)
    assert re.findall(r"\bany\b|\bas\b|[\w)\]]!(?!=)", code) == []
    assert "@ts-" not in PROGRAM
