"""Run the suite, or a part of it, in this process."""

from attune_field.conformance import suite

CHECKS = {check.id: check for check in suite.checks_up_to(suite.TOP_LEVEL)}


def run(url, token, ids=CHECKS, **options):
    """The results, by id."""
    with suite.reach(url, token, **options) as subject:
        return {id: suite.run(CHECKS[id], subject) for id in ids}


def run_one(proxy, id, **options):
    return run(proxy.url, proxy.token, [id], **options)[id]


def other_than_passes(results):
    """The outcomes, with the detail of a failure, so that an assertion shows it."""
    return {
        id: result.detail if result.outcome == "fail" else result.outcome
        for id, result in results.items()
        if result.outcome != "pass"
    }
