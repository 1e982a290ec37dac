"""The wire protocol by hand. It shares no code with the SDK or the server, so that it can check both."""

import json
import time
import uuid


def ok(response):
    """The body of an answer that has to be a success."""
    assert response.status_code == 200, f"{response.status_code} {response.text}"
    return response.json()


def refused(response, status, code):
    """The body of an answer that has to be this error."""
    assert response.status_code == status, f"{response.status_code} {response.text}"
    error = response.json()
    assert error["code"] == code, error
    assert error.keys() >= {"code", "message", "operation", "recoverable", "suggested_action"}, error
    return error


def finding(content="The warehouse in Lyon ships on weekdays.", **payload):
    """A valid RECORD payload. A key given as None is left out."""
    whole = {
        "type": "finding",
        "content": content,
        "intent": {"purpose": "Keep the team informed"},
        "confidence": {"score": 0.8, "reasoning": "Seen at first hand"},
    } | payload
    return {key: value for key, value in whole.items() if value is not None}


class Client:
    """Requests under one key."""

    def __init__(self, http, token, key_id=None, field=None):
        self.http = http
        self.token = token
        self.key_id = key_id
        self.field = field

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def get(self, path, **query):
        params = {name: value for name, value in query.items() if value is not None}
        return self.http.get(path, params=params, headers=self.headers)

    def post(self, path, body=None):
        """Bytes go as they are. Anything else goes as escaped JSON, which can carry a lone surrogate."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        return self.http.post(path, content=content, headers=self.headers | {"Content-Type": "application/json"})

    def delete(self, path):
        return self.http.delete(path, headers=self.headers)

    def send(self, envelope):
        return self.post(f"/v1/{envelope['operation'].lower()}", envelope)

    def agent(self, id, session=None):
        """Speak as an agent, registered or not."""
        return Agent(self, id, session)

    def register(self, id, role="analyst", session=None, **payload):
        agent = self.agent(id, session)
        ok(agent.send("REGISTER", {"id": id, "role": role, **payload}))
        return agent


class Agent:
    """Envelopes from one agent in one session. `send` gives the response; the other verbs insist on success."""

    def __init__(self, client, id, session=None):
        self.client = client
        self.id = id
        self.session = session

    def envelope(self, operation, payload, /, **overrides):
        return {
            "protocol": "akashik",
            "version": "0.1.0",
            "id": uuid.uuid4().hex,
            "operation": operation,
            "agent_id": self.id,
            "session_id": self.session,
            "epoch": 0,
            "payload": payload,
        } | overrides

    def send(self, operation, payload, /, **overrides):
        return self.client.send(self.envelope(operation, payload, **overrides))

    def get(self, path, **query):
        return self.client.get(path, agent_id=self.id, session_id=self.session, **query)

    def record(self, *content, **payload):
        """The new unit's id."""
        return ok(self.send("RECORD", finding(*content, **payload)))["memory_unit_id"]

    def record_all(self, payloads):
        """The ids of a batch."""
        messages = [self.envelope("RECORD", payload) for payload in payloads]
        return [
            each["memory_unit_id"]
            for each in ok(self.client.post("/v1/record/batch", {"messages": messages}))["results"]
        ]

    def attune(self, hint=None, format="full", **scope):
        payload = {"scope": {"role": "analyst", "max_units": 100} | scope, "context_hint": hint, "format": format}
        return ok(self.send("ATTUNE", payload))

    def subscribe(self, *events, **subscription):
        payload = {"action": "subscribe", "subscription": {"events": events, **subscription}}
        return ok(self.send("SUBSCRIBE", payload))

    def retract(self, unit_id):
        return self.client.post(f"/v1/units/{unit_id}/retract", {"agent_id": self.id, "reason": "It was a mistake"})

    def merge(self, conflict_id, strategy, **resolution):
        resolution = {"rationale": "It is better founded"} | resolution
        return self.send("MERGE", {"conflict_id": conflict_id, "strategy": strategy, "resolution": resolution})

    def dismiss(self, conflict_id):
        return self.client.post(f"/v1/conflicts/{conflict_id}/dismiss", {"agent_id": self.id, "rationale": "Both hold"})

    def task(self, action, task_id=None, **payload):
        return self.send("COORDINATE", {"action": action, "task_id": task_id, **payload})

    def handoff(self, action, task_id, **payload):
        return self.send("HANDOFF", {"action": action, "task_id": task_id, **payload})

    def manage(self, action, id=None, **payload):
        return self.send("SESSION", {"action": action, "id": id, **payload})

    def within(self, session):
        return Agent(self.client, self.id, session)

    def replay(self, target_id, target_type="memory_unit", depth="full_trace"):
        return self.send("REPLAY", {"target_type": target_type, "target_id": target_id, "depth": depth})

    def compact(self, strategy, reason=None, **filter):
        return self.send("COMPACT", {"strategy": strategy, "filter": filter, "reason": reason})

    def detect(self, target_id=None, **filter):
        return ok(self.send("DETECT", {"mode": "list", "target_id": target_id, "filter": filter}))["conflicts"]


def link(relation, target_id):
    """The `relations` of a unit that has one."""
    return [{"type": relation, "target_id": target_id}]


def given(attunement):
    """The ids of the units in an answer to ATTUNE, in order."""
    return [scoped["memory_unit"]["id"] for scoped in attunement["record"]]


def entry(attunement, unit_id):
    """What an answer to ATTUNE says of one unit."""
    return attunement["record"][given(attunement).index(unit_id)]


def about(task_id, purpose="Keep the team informed"):
    """The `intent` of a unit in a task."""
    return {"purpose": purpose, "task_id": task_id}


def ids(rows):
    return [row["id"] for row in rows]


def pages(reader, name, **query):
    """Each page of the list at /v1/NAME, as a client or an agent reads it."""
    cursor = None
    for _ in range(1000):
        page = ok(reader.get(f"/v1/{name}", cursor=cursor, **query))
        yield page[name]
        if (cursor := page["next_cursor"]) is None:
            return
    raise AssertionError("the list never ends")


def listed(reader, name, **query):
    return [row for page in pages(reader, name, **query) for row in page]


def status(reader):
    return ok(reader.get("/v1/field/status"))


def settle(reader):
    """Wait until no deferred work is left."""
    deadline = time.monotonic() + 60
    while status(reader)["pending"]:
        assert time.monotonic() < deadline, "the deferred work never ends"
        time.sleep(0.02)


def sure(score, **more):
    """The `confidence` of a unit."""
    return {"score": score, "reasoning": "Seen at first hand", **more}


def unit(reader, unit_id):
    return ok(reader.get(f"/v1/units/{unit_id}"))
