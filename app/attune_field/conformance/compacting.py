"""One proof for each COMPACT strategy. This module alone sends COMPACT, and always names a session of the suite's."""

import json

from attune_field.conformance.agent import Agent
from attune_field.conformance.trial import Trial, unique
from attune_field.conformance.verdicts import NotChecked, expect, expect_equal
from attune_field.conformance.wire import Body


class Compacting:
    """Call `archive` first: it shows that the Field obeys a filter before anything is erased under one."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.writer, self.reader = trial.pair()
        self.kept = self.writer.record(type="question")
        if self.reader.unit(self.kept)["source"].get("session_id") != trial.session:
            raise NotChecked("the Field does not note a unit's session, so no filter confines COMPACT to the suite's")

    def archive(self) -> None:
        elsewhere = unique("session")
        bystander = self.trial.agent(session=elsewhere).record(type="observation")
        unit_id = self.writer.record(type="observation")
        self.reader.unit(unit_id)
        answer = self._compact(self.writer, "archive", "observation")
        expect_equal("units_affected by archive", answer["units_affected"], 1)
        expect(unit_id not in self.reader.units(), "an archived unit is still given")
        expect(bystander in self.trial.agent(session=elsewhere).units(), "archive reached into another session")

    def summarize(self) -> None:
        originals = {
            self.writer.record(f"The harbour dredging plan {detail}.")
            for detail in ("names a contractor", "includes a map of the channel", "was sent to the council")
        }
        answer = self._compact(self.writer, "summarize", "finding")
        expect_equal("units_affected by summarize", answer["units_affected"], len(originals))
        units = self.reader.units()
        summaries = [unit for unit in units.values() if unit["type"] == "synthesis"]
        linked = {relation["target_id"] for unit in summaries for relation in unit["relations"]}
        expect(originals <= linked, "a summarized unit has no synthesis that links to it")
        expect(originals.isdisjoint(units), "a summarized unit is still given")

    def purge(self) -> None:
        extended = self.trial.subject.extended
        operator = self.trial.agent(authority=10) if extended else self.writer
        secret = unique("secret")
        unit_id = self.writer.record(f"{secret} will be the name of the harbour tug.", type="decision")
        self.reader.unit(unit_id)
        answer = self._compact(operator, "purge", "decision")
        expect_equal("units_affected by purge", answer["units_affected"], 1)
        history = operator.try_replay(unit_id).answer()
        expect(history["timeline"], "the log keeps no trace of a purged unit")
        # The protocol lets the log keep the text. Our extensions do not.
        answers = {"ATTUNE": self.reader.attune({"include_archived": True} if extended else None)}
        if extended:
            answers |= {"REPLAY": history, "GET /v1/units": self.trial.wire.get(f"/v1/units/{unit_id}").body}
        for route, said in answers.items():
            expect(secret not in json.dumps(said), f"{route} still gives the text of a purged unit")

    def _compact(self, agent: Agent, strategy: str, type: str) -> Body:
        answer = agent.ask("COMPACT", strategy=strategy, filter={"session_id": self.trial.session, "types": [type]})
        expect(self.kept in self.reader.units(), f"{strategy} took a unit that its filter did not match")
        return answer
