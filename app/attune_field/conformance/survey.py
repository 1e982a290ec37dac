"""Learn, before any check, whether there is a Field at the URL, what it offers, and what the key may do."""

from contextlib import closing

import httpx

from attune_field.conformance.trial import Subject, Trial
from attune_field.conformance.verdicts import CannotRun
from attune_field.conformance.wire import Body, NoAnswer, Reply

_RUNGS = (10, 8, 6, 4)


def survey(subject: Subject) -> None:
    url = subject.wire.url
    with closing(Trial(subject)) as trial:
        try:
            reply = _register(trial)
        except NoAnswer as error:
            raise CannotRun(f"cannot reach {url}: {error}") from None
    if reply.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        if not subject.wire.credentials:
            raise CannotRun(f"{url} asks for a key: give --token, or set ATTUNE_TOKEN")
        raise CannotRun(f"{url} refused the key: {reply}")
    if not reply.body or reply.status in (httpx.codes.NOT_FOUND, httpx.codes.SERVICE_UNAVAILABLE):
        raise CannotRun(f"no Field is serving at {url}: REGISTER was answered with {reply}")
    if isinstance(capabilities := reply.body.get("field_capabilities"), Body):
        subject.capabilities = capabilities
    if isinstance(agent := reply.body.get("agent"), Body) and agent.get("authority") in _RUNGS:
        subject.authority = agent["authority"]


def _register(trial: Trial) -> Reply:
    """Ask for each rung in turn. A Field without our extensions ignores the request, or refuses it in another way."""
    agent = trial.stranger()
    for rung in _RUNGS:
        reply = agent.try_register(authority=rung)
        if reply.served:
            return reply
        if reply.code != "FORBIDDEN":
            return agent.try_register()
    raise CannotRun(f"the key has too little authority: it takes {_RUNGS[-1]} to record, and 10 to check everything")
