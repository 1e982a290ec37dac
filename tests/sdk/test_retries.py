"""Faults that a healthy Field cannot be made to show, put in by a proxy in front of the real one."""

import asyncio
import json
import socket

import httpx
import pytest

import attune
from attune._field import open_field
from tests.sdk.samples import finding


class FaultyProxy(httpx.AsyncHTTPTransport):
    """Each fault takes one request: a response is given in the Field's place, and an exception loses its answer."""

    def __init__(self):
        super().__init__()
        self.faults = []
        self.bodies = []

    async def handle_async_request(self, request):
        self.bodies.append(request.content)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        response = await super().handle_async_request(request)
        if fault:
            await response.aclose()
            raise fault
        return response


def rate_limited(seconds):
    return httpx.Response(
        429, json=attune.RateLimited("slow down").body().model_dump(), headers={"Retry-After": seconds}
    )


@pytest.fixture
def proxy():
    return FaultyProxy()


@pytest.fixture
async def field(sqlite_node, token, proxy):
    http = httpx.AsyncClient(transport=proxy, base_url=sqlite_node.url, headers={"Authorization": f"Bearer {token}"})
    async with open_field(http, opener=None, retry_for=30) as field:
        yield field


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the SDK asks to sleep, which it is spared."""
    asked, sleep = [], asyncio.sleep

    async def note(seconds):
        asked.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    return asked


async def test_a_write_whose_answer_is_lost_is_stored_once(field, writer, proxy):
    proxy.faults = [httpx.ReadError("reset"), httpx.Response(502, text="Bad Gateway")]
    made = await writer.record(**finding())
    assert len({json.loads(body)["id"] for body in proxy.bodies[-3:]}) == 1
    assert [unit.id async for unit in field.units()] == [made.memory_unit_id]


async def test_retry_after_is_honoured(field, proxy, waits):
    proxy.faults = [rate_limited("7")]
    assert (await field.status()).units == 0
    assert max(waits) == 7


async def test_a_wait_longer_than_the_budget_is_left_to_the_caller(field, proxy):
    proxy.faults = [rate_limited("3600")]
    with pytest.raises(attune.RateLimited) as refused:
        await field.status()
    assert refused.value.retry_after == 3600


async def test_a_unit_of_a_batch_that_is_told_to_wait_is_sent_again(writer, proxy, waits):
    proxy.faults = [httpx.Response(200, json={"results": [attune.Unavailable("busy").body("RECORD").model_dump()]})]
    [outcome] = await writer.record_batch([finding()])
    assert outcome.status == "accepted"
    assert proxy.bodies[-1] == proxy.bodies[-2]


async def test_a_key_that_may_have_been_made_is_not_made_again(field, proxy):
    proxy.faults = [httpx.ReadError("reset")]
    with pytest.raises(attune.Unreachable):
        await field.create_key(name="once", authority=4)
    assert len(proxy.bodies) == 1


@pytest.mark.parametrize("status", [200, 404])
async def test_an_answer_from_something_else_is_a_clear_error(field, proxy, status):
    proxy.faults = [httpx.Response(status, text="<html>Welcome</html>")]
    with pytest.raises(attune.AttuneError, match="not as a Field does"):
        await field.status()


async def test_retries_end():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        async with attune.connect(url, token="key", retry_for=0.2) as field:
            with pytest.raises(attune.Unreachable, match=url):
                await field.status()
