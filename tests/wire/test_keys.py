"""Keys, and the fields that they keep apart."""

import pytest

from tests.support.client import finding, given, ids, link, listed, ok, refused, status
from tests.support.streams import StreamRefused, open_stream


@pytest.mark.parametrize("token", [None, "not-a-key"])
def test_every_route_but_health_and_docs_needs_a_key(sqlite_node, token):
    stranger = sqlite_node.client(token)
    routes = ok(stranger.get("/openapi.json"))["paths"]
    assert ok(stranger.get("/healthz"))["status"] == "alive"
    assert ok(stranger.get("/readyz"))["status"] in ("ready", "degraded")
    guarded = [(method, path) for path in routes.keys() - {"/healthz", "/readyz"} for method in routes[path]]
    assert ("post", "/v1/record") in guarded
    for method, path in guarded:
        refused(stranger.http.request(method, path, json={}, headers=stranger.headers), 401, "UNAUTHENTICATED")


def test_a_key_belongs_to_the_default_field_unless_it_names_another(node):
    issued = ok(node.operator.post("/v1/keys", {"name": "reporting", "authority": 2}))
    assert status(node.client(issued["token"]))["field"] == "default"


def test_a_token_is_shown_once(node, field):
    keys = node.operator.get("/v1/keys")
    assert field.key_id in ids(ok(keys)["keys"])
    assert field.token not in keys.text


def test_tokens_reach_neither_the_disk_nor_the_log(sqlite_node):
    field = sqlite_node.new_field()
    field.register("writer")
    stored = b"".join(path.read_bytes() for path in sqlite_node.directory.rglob("*") if path.is_file())
    assert field.field.encode() in stored
    assert field.token.encode() not in stored


def test_a_tenant_cannot_manage_keys_even_with_authority_ten(node, field, writer):
    other = node.new_field()
    for answer in (
        field.post("/v1/keys", {"name": "mine", "authority": 10, "field": other.field}),
        field.get("/v1/keys"),
        field.post(f"/v1/keys/{other.key_id}/rotate"),
        field.delete(f"/v1/keys/{other.key_id}"),
        field.post("/v1/agents/writer/move", {"key_id": other.key_id}),
    ):
        refused(answer, 403, "FORBIDDEN")


def test_an_unknown_key_id_is_not_found(node):
    refused(node.operator.delete("/v1/keys/nothing"), 404, "KEY_NOT_FOUND")
    refused(node.operator.post("/v1/keys/nothing/rotate"), 404, "KEY_NOT_FOUND")


def test_fields_share_nothing(node, writer):
    secret = writer.record()
    subscription = writer.subscribe("memory.recorded")
    other = node.new_field()
    assert (status(other)["epoch"], status(other)["units"]) == (0, 0)
    assert listed(other, "agents") == listed(other, "units") == []

    namesake = other.register("writer")
    assert given(namesake.attune(include_own=True)) == []
    refused(other.get(f"/v1/units/{secret}"), 404, "UNIT_NOT_FOUND")
    refused(namesake.retract(secret), 404, "UNIT_NOT_FOUND")
    refused(namesake.send("RECORD", finding(relations=link("supersedes", secret))), 404, "UNIT_NOT_FOUND")
    with pytest.raises(StreamRefused, match="SUBSCRIPTION_NOT_FOUND"), open_stream("sse", other, subscription) as s:
        s.progress()


def test_rotation_changes_the_token_and_keeps_the_agents(node, field, writer):
    renewed = node.client(ok(node.operator.post(f"/v1/keys/{field.key_id}/rotate"))["token"])
    refused(writer.send("RECORD", finding()), 401, "UNAUTHENTICATED")
    ok(renewed.agent("writer").send("RECORD", finding()))


@pytest.mark.parametrize(("method", "path"), [("DELETE", "/v1/keys/{}"), ("POST", "/v1/keys/{}/rotate")])
def test_a_token_that_dies_takes_its_open_streams_with_it(node, key, transport, method, path):
    doomed = key(4)
    with open_stream(transport, doomed, doomed.register("watcher").subscribe("memory.recorded")) as stream:
        stream.progress()
        assert node.http.request(method, path.format(doomed.key_id), headers=node.operator.headers).is_success
        with pytest.raises(StreamRefused, match="UNAUTHENTICATED"):
            stream.take(1)
    refused(doomed.get("/v1/field/status"), 401, "UNAUTHENTICATED")


def test_the_operator_moves_an_agent_to_another_key(node, key):
    old, new = key(4), key(4)
    old.register("courier")
    ok(node.operator.post("/v1/agents/courier/move", {"key_id": new.key_id}))
    ok(new.agent("courier").send("RECORD", finding()))
    refused(old.agent("courier").send("RECORD", finding()), 403, "FORBIDDEN")


def test_a_moved_agent_has_no_more_authority_than_its_new_key(node, key):
    key(6).register("courier")
    observer = key(2)
    ok(node.operator.post("/v1/agents/courier/move", {"key_id": observer.key_id}))
    refused(observer.agent("courier").send("RECORD", finding()), 403, "FORBIDDEN")
