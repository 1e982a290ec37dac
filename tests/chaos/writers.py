"""Writers that send each message to any node until it is acknowledged, and then look for it on another."""

import time

import httpx

from tests.chaos.history import Acknowledgement, Read, Refusal
from tests.support.client import Client, finding, given, link
from tests.support.process import PATIENCE, wait_until

_BATCH_SHARE = 0.2
_LARGEST_BATCH = 100
_SUPERSEDE_SHARE = 0.05
_READ_SHARE = 0.5
_RESEND_SHARE = 0.05
_SECONDS_A_WRITE = 0.015
"""Without a pause, writers would starve the readers, and the faults would find those with nothing in flight."""


class Doors:
    """One client's connections to the nodes. It notes each failure."""

    def __init__(self, cluster, history, random):
        self._cluster, self._history, self._random = cluster, history, random
        self._http = httpx.Client(timeout=PATIENCE, trust_env=False)
        self.client = Client(self._http, cluster.token)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._http.close()

    def insist(self, path, body, avoiding=None):
        """The node that answered with success, and its answer."""
        nodes = [node for node in self._cluster.nodes if node is not avoiding]
        return wait_until(
            lambda: self._try(self._random.choice(nodes), path, body), f"an answer at {path}", 5 * PATIENCE
        )

    def send(self, envelope, avoiding=None):
        return self.insist(f"/v1/{envelope['operation'].lower()}", envelope, avoiding)

    def _try(self, node, path, body):
        try:
            response = self.client.post(f"http://127.0.0.1:{node.front.port}{path}", body)
        except httpx.TransportError as error:
            self._history.unanswered.append(type(error).__name__)
            return None
        answer = response.json()
        # A batch can succeed while its messages are refused. All of it is then sent again.
        if codes := {each["code"] for each in answer.get("results", [answer]) if "code" in each}:
            self._history.refusals.extend(Refusal(node.name, path, response.status_code, code) for code in codes)
            return None
        return node, answer


class Writer:
    def __init__(self, doors, history, random, name, session=None):
        self._doors, self._history, self._random = doors, history, random
        self._agent = doors.client.agent(name, session)
        self._count = 0
        self._replaceable = []
        self._sent = []
        doors.send(self._agent.envelope("REGISTER", {"id": name, "role": "packer"}))

    def run(self, enough):
        while not enough.is_set():
            size = self._random.randint(2, _LARGEST_BATCH) if self._random.random() < _BATCH_SHARE else 1
            self.write(size)
            if self._random.random() < _RESEND_SHARE:  # As a client would that lost its notes, faults later.
                self._deliver(self._random.choice(self._sent))
            time.sleep(size * _SECONDS_A_WRITE)

    def write(self, size):
        messages = [self._message() for _ in range(size)]
        node, answers = self._deliver(messages)
        self._sent.append(messages)
        if self._random.random() < _READ_SHARE:
            self._read(answers[-1], avoiding=node)
        # Only now, since ATTUNE would rightly leave out a unit that has been superseded.
        self._replaceable += [answer["memory_unit_id"] for answer in answers]

    def _message(self):
        self._count += 1
        replaces = self._replaceable and self._random.random() < _SUPERSEDE_SHARE
        relations = link("supersedes", self._replaceable.pop()) if replaces else None
        payload = finding(f"{self._agent.id} sealed crate {self._count}.", relations=relations)
        return self._agent.envelope("RECORD", payload, id=f"message-{self._count}")

    def _deliver(self, messages):
        if len(messages) == 1:
            node, answer = self._doors.send(messages[0])
            results = [answer]
        else:
            node, answer = self._doors.insist("/v1/record/batch", {"messages": messages})
            results = answer["results"]
        for message, result in zip(messages, results, strict=True):
            made = Acknowledgement(message["payload"]["content"], result["memory_unit_id"], result["epoch"])
            self._history.acknowledgements.append(made)
        return node, results

    def _read(self, written, avoiding):
        # Catching up gives the oldest first, so the unit has to be there however it ranks.
        scope = {"role": "packer", "max_units": 3, "include_own": True, "catch_up": True}
        payload = {"scope": scope, "since_epoch": written["epoch"] - 1, "format": "ids_only"}
        node, answer = self._doors.send(self._agent.envelope("ATTUNE", payload), avoiding)
        self._history.reads.append(Read(node.name, written["memory_unit_id"], given(answer)))
