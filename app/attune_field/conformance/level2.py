"""Level 2: relevance by meaning, conflicts found and settled, and agents told."""

import json

from attune_field.conformance.agent import sides, units_in
from attune_field.conformance.checklist import Checklist
from attune_field.conformance.compacting import Compacting
from attune_field.conformance.merging import Merging
from attune_field.conformance.samples import CONTRADICTIONS, PARAPHRASES, intent, link, long_question
from attune_field.conformance.streams import listen, stream_urls
from attune_field.conformance.trial import Trial, unique
from attune_field.conformance.verdicts import NotChecked, expect, expect_equal

checks = Checklist(level=2)

_NEUTRAL_ROLE = "assistant"
_MOST_CHARACTERS_IN_A_TOKEN = 8
"""Twice what any tokenizer makes of JSON, since a Field may count in its own way."""


@checks.add(1, "A unit's content is embedded")
def embeddings(trial: Trial) -> str:
    writer, reader = trial.agent(), trial.agent(_NEUTRAL_ROLE)
    (content, near), (_, far), _ = PARAPHRASES.items()
    unit_id = writer.record(content)

    def embedded() -> bool:
        unit = reader.units(context_hint=near).get(unit_id)
        return unit is not None and unit["status"] != "pending_enrichment"

    trial.eventually(embedded, "a unit was not given as enriched")
    (high,), (low,) = (reader.scores([unit_id], context_hint=hint) for hint in (near, far))
    expect(high > low, f"a unit scores {high} for a paraphrase, and {low} for another subject")
    return "inferred from scores, as vectors cannot be seen"


@checks.add(2, "ATTUNE ranks by meaning, with no word in common")
def semantic_ranking(trial: Trial) -> None:
    writer, reader = trial.agent(), trial.agent(_NEUTRAL_ROLE)
    unit_ids = [writer.record(content) for content in PARAPHRASES]

    def ranked_by_meaning() -> bool:
        hints = enumerate(PARAPHRASES.values())
        return all(_leads(place, reader.scores(unit_ids, context_hint=hint)) for place, hint in hints)

    trial.eventually(ranked_by_meaning, "paraphrases did not each put their own unit first")


def _leads(place: int, scores: list[float]) -> bool:
    return all(scores[place] > score for other, score in enumerate(scores) if other != place)


@checks.add(3, "A scope can set interests, a task, a threshold and max_tokens")
def extended_scope(trial: Trial) -> None:
    writer, reader = trial.agent(), trial.agent(_NEUTRAL_ROLE)
    tasks = [unique("task") for _ in PARAPHRASES]
    unit_ids = [writer.record(text, intent=intent(task_id=task)) for text, task in zip(PARAPHRASES, tasks, strict=True)]
    for place, interest in enumerate(("antibiotics", "rainfall")):
        scores = reader.scores(unit_ids, {"interests": [interest]})
        expect(_leads(place, scores), f"interests: {interest!r} did not put its unit first")

    (inside,), (outside,) = (reader.scores(unit_ids[:1], {"active_task_id": task}) for task in tasks[:2])
    expect(inside > outside, f"active_task_id: a unit scores {inside} in its own task, and {outside} in another")

    best, *rest = reader.scores(unit_ids, {"interests": ["antibiotics"]})
    threshold = (best + max(rest)) / 2
    passed = reader.units({"interests": ["antibiotics"], "relevance_threshold": threshold})
    expect_equal(f"what passes relevance_threshold {threshold:.2f}", passed.keys() & set(unit_ids), {unit_ids[0]})

    budget = reader.attune({"max_tokens": 5000})["context_budget"]
    expect_equal("tokens_budget", budget["tokens_budget"], 5000)


@checks.add(4, "An answer is cut or summarised to fit its token budget")
def budget(trial: Trial) -> None:
    writer, reader = trial.pair()
    for subject in ("gulls", "anchors", "paint", "insurance", "lanterns", "sailing lessons", "rust", "music"):
        writer.record(long_question(subject), type="question")
    answer = reader.attune({"max_tokens": (max_tokens := 1000)})
    used, size = answer["context_budget"]["tokens_used"], len(json.dumps(answer["record"]))
    expect(answer["record"], f"nothing was given within {max_tokens} tokens")
    expect(0 < used <= max_tokens, f"tokens_used is {used} of {max_tokens}")
    expect(size <= max_tokens * _MOST_CHARACTERS_IN_A_TOKEN, f"{size} characters were given as {used} tokens")


@checks.add(5, "DETECT checks, scans and lists, and finds a contradiction that nobody declared")
def detection(trial: Trial) -> None:
    writer, reader = trial.pair()
    pairs = [{writer.record(claim), writer.record(denial)} for claim, denial in CONTRADICTIONS]

    def found(mode: str, **more: str) -> bool:
        answer = reader.ask("DETECT", mode=mode, **more)
        answer["scan_coverage"].expect_keys("units_scanned", "new_conflicts_found")
        return any(sides(each) in pairs and each["detected_by"] != "explicit" for each in answer["conflicts"])

    # A Field may answer these two with new conflicts alone, and have found ours during RECORD.
    def detected() -> bool:
        return any([*(found("check", target_id=min(pair)) for pair in pairs), found("scan"), found("list")])

    trial.eventually(detected, "no plain contradiction was found")
    expect(found("list"), "a contradiction that was found is not listed")
    unknown = reader.send("DETECT", {"mode": "check", "target_id": unique("unit")})
    unknown.expect_refusal("a check of an unknown unit", "UNIT_NOT_FOUND")


@checks.add(6, "MERGE settles by the later write or the higher confidence, or escalates", authority=6)
def merge(trial: Trial) -> None:
    merging = Merging(trial)
    merging.last_write_wins()
    merging.confidence_weighted()
    merging.human_escalation()
    unknown = merging.judge.try_merge(unique("conflict"), "last_write_wins")
    unknown.expect_refusal("MERGE of an unknown conflict", "CONFLICT_NOT_FOUND")


@checks.add(7, "A subscriber is pushed its events", ours="way of opening a stream")
def push(trial: Trial) -> None:
    writer, reader = trial.pair()
    urls = stream_urls(reader.subscribe("memory.recorded"))
    expect(urls or not trial.subject.extended, "the answer to SUBSCRIBE has no stream URL")
    if not urls:
        raise NotChecked("the answer to SUBSCRIBE has no absolute URL, and the suite knows no other way to listen")
    for url in urls:
        told = listen(trial.subject, url, writer.record)[-1]
        expect_equal("the event", told["event"], "memory.recorded")
        told.expect_keys("subscription_id", "epoch", "relevance_score", "summary", "requires_action")


@checks.add(8, "HANDOFF moves a task with its context", ours="payloads")
def handoff(trial: Trial) -> None:
    trial.expect_offered("HANDOFF")
    giver, taker = trial.pair()
    task_id = giver.new_task()
    giver.task("claim", task_id)
    needed = {giver.record(type=type, intent=intent(task_id=task_id)) for type in ("decision", "question")}
    giver.ask("HANDOFF", action="offer", task_id=task_id, to_agent=taker.id)
    taker.ask("HANDOFF", action="reject", task_id=task_id)
    expect_equal("the holder after a rejection", giver.task("get", task_id)["assignee"], giver.id)
    giver.ask("HANDOFF", action="offer", task_id=task_id, to_agent=taker.id)
    context = taker.ask("HANDOFF", action="accept", task_id=task_id)["context"]
    expect(needed <= units_in(context).keys(), "the context lacks the task's decision or its open question")
    expect_equal("the holder after acceptance", giver.task("get", task_id)["assignee"], taker.id)


@checks.add(9, "REPLAY answers in summary, in detail and with the full trace")
def replay(trial: Trial) -> None:
    first, second = trial.pair()
    root = first.record()
    middle = first.record(relations=link("depends_on", root))
    decision = second.record(type="decision", relations=link("depends_on", middle))
    for depth, wanted in {"summary": [], "detailed": [decision], "full_trace": [root, middle, decision]}.items():
        answer = second.try_replay(decision, depth).answer()
        expect(answer["summary"].strip(), f"{depth}: the summary is empty")
        expect(second.id in answer["agents_involved"], f"{depth}: the author is not among agents_involved")
        timeline = answer["timeline"] if wanted else []
        shown = {event.get("memory_unit_id") for event in timeline}
        expect(shown.issuperset(wanted), f"{depth}: the timeline lacks a unit of the chain")
        epochs = [event["epoch"] for event in timeline]
        expect(epochs == sorted(epochs), f"{depth}: the events come in the order {epochs}")


@checks.add(10, "COMPACT archives the units that match, and no others", authority=6)
def archive(trial: Trial) -> None:
    Compacting(trial).archive()
