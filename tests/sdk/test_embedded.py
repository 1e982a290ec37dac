import subprocess
import sys

import pytest

import attune
from tests.sdk.samples import contents, record
from tests.support.process import PATIENCE


async def test_an_embedded_field_pushes_refuses_and_keeps_its_data(tmp_path):
    async with attune.embedded(tmp_path) as field:
        reader = await field.register(id="reader", role="reader")
        stream = await reader.subscribe(events=["memory.recorded"])
        [id] = await record(await field.register(id="writer", role="writer"), "Sales rose.")
        assert (await stream.receive(PATIENCE)).memory_unit_id == id
        with pytest.raises(attune.InvalidCursor):
            await (await reader.subscribe(events=["memory.recorded"], cursor="nonsense")).receive(PATIENCE)

    async with attune.embedded(tmp_path) as field:
        reader = await field.register(id="reader", role="reader")
        assert contents(await reader.attune()) == ["Sales rose."]


def test_without_a_path_it_is_scratch():
    for _ in range(2):
        with attune.sync.embedded() as field:
            assert field.agents() == []
            field.register(id="passing", role="visitor")


TOO_LATE = """
import asyncio, atexit, contextlib, attune
runner, stack = asyncio.Runner(), contextlib.AsyncExitStack()
field = runner.run(stack.enter_async_context(attune.embedded()))

@atexit.register
def leave():
    try:
        runner.run(field.memories("ann").remember("Retry with backoff.", pattern_type="tip"))
    except attune.InternalError as error:
        print(error.message)
    runner.run(stack.aclose())
"""


def test_a_call_that_fails_because_python_is_exiting_says_so():
    run = subprocess.run([sys.executable, "-c", TOO_LATE], capture_output=True, text=True, timeout=2 * PATIENCE)
    assert "after the main thread had ended" in run.stdout, run.stderr
