"""The GET routes, and paging."""

import pytest

from tests.support.client import finding, ids, link, listed, ok, pages, refused, status


def record_many(agent, count, **payload):
    messages = [agent.envelope("RECORD", finding(f"Parcel {n} left.", **payload)) for n in range(count)]
    results = ok(agent.client.post("/v1/record/batch", {"messages": messages}))["results"]
    return [result["memory_unit_id"] for result in results]


def test_status_counts_the_field(field, writer, reader):
    last = ok(reader.send("RECORD", finding("Lyon is shut.", relations=link("contradicts", writer.record()))))
    expected = {"field": field.field, "epoch": last["epoch"], "units": 2, "agents": 2, "conflicts": 1}
    assert status(field).items() >= expected.items()


def test_pages_hold_each_unit_once(field, writer):
    made = record_many(writer, 45)
    assert [ids(page) for page in pages(field, "units", limit=20)] == [made[:20], made[20:40], made[40:]]


def test_writes_between_pages_shift_nothing(field, writer):
    made = record_many(writer, 4)
    first = ok(field.get("/v1/units", status="active", limit=2))
    ok(writer.retract(made[0]))
    new = writer.record()
    assert ids(ok(field.get("/v1/units", status="active", cursor=first["next_cursor"]))["units"]) == [*made[2:], new]


def test_paging_passes_over_hidden_units(key, writer):
    public = record_many(writer, 2)
    record_many(writer, 7, classification="SENSITIVE")
    public += record_many(writer, 3)
    assert ids(listed(key(4), "units", limit=2)) == public


def test_agents_and_conflicts_page_too(field):
    agents = [field.register(name) for name in ("zoe", "abe", "mia")]
    for agent in agents:
        agent.record("It is not so.", relations=link("contradicts", agent.record(f"{agent.id} has the keys.")))
    assert [ids(page) for page in pages(field, "agents", limit=2)] == [["zoe", "abe"], ["mia"]]
    conflicts = agents[0].detect()
    assert list(pages(field, "conflicts", limit=2)) == [conflicts[:2], conflicts[2:]]


def test_units_filter_by_type_status_and_author(field, writer, reader):
    decision, draft, other = writer.record(type="decision"), writer.record(mode="draft"), reader.record()
    assert ids(listed(field, "units", type="decision")) == [decision]
    assert ids(listed(field, "units", status="draft")) == [draft]
    assert ids(listed(field, "units", author="reader")) == [other]
    assert listed(field, "units", author="reader", type="decision") == []


@pytest.mark.parametrize("name", ["units", "agents", "conflicts"])
def test_a_made_up_cursor_is_refused(field, name):
    for cursor in "page two", "9" * 40, "²":
        refused(field.get(f"/v1/{name}", cursor=cursor), 409, "INVALID_CURSOR")


def test_a_faulty_query_is_refused_by_key(field):
    for key, value in ("limit", 0), ("limit", "many"), ("type", "rumour"), ("author", "a\x00b"), ("agent_id", "a\x00b"):
        assert key in refused(field.get("/v1/units", **{key: value}), 422, "INVALID_PAYLOAD")["message"]


def test_an_unknown_unit_is_not_found(field, writer):
    refused(field.get("/v1/units/nothing"), 404, "UNIT_NOT_FOUND")
    refused(writer.retract("nothing"), 404, "UNIT_NOT_FOUND")
    assert field.get("/v1/units/a%00b").status_code in (404, 422)
