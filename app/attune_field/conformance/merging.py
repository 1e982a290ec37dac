"""One proof for each MERGE strategy. Where it can be, the winner is the unit that other strategies would not pick."""

from attune_field.conformance.agent import Agent
from attune_field.conformance.samples import confidence
from attune_field.conformance.trial import Dispute, Trial
from attune_field.conformance.verdicts import NotChecked, expect, expect_equal
from attune_field.conformance.wire import Body

_MOST_VOTERS = 9


class Merging:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.writer, self.judge = trial.pair()

    def last_write_wins(self) -> None:
        dispute = self.trial.dispute(self.writer, confidence(0.9), confidence(0.4))
        self._settle(dispute, "last_write_wins", dispute.later)
        self.judge.try_merge(dispute.id, "last_write_wins").expect_refusal("a second MERGE of one conflict")

    def confidence_weighted(self) -> None:
        dispute = self.trial.dispute(self.writer, confidence(0.9), confidence(0.4))
        self._settle(dispute, "confidence_weighted", dispute.earlier)

    def human_escalation(self) -> None:
        dispute = self.trial.dispute(self.writer)
        answer = self.judge.try_merge(dispute.id, "human_escalation").answer()
        expect_equal("the status after human_escalation", answer["status"], "escalated")
        expect(dispute.id in self.judge.conflicts(status=["escalated"]), "an escalated conflict is not listed as one")
        expect({dispute.earlier, dispute.later} <= self.judge.units().keys(), "human_escalation retired a unit")

    def evidence_count(self) -> None:
        founded = confidence(0.4, evidence=["a ledger", "a photograph", "a witness"])
        dispute = self.trial.dispute(self.writer, founded, confidence(0.9))
        self._settle(dispute, "evidence_count", dispute.earlier)

    def authority(self) -> None:
        dispute = self.trial.dispute(self.writer, confidence(0.4), confidence(0.9))
        self._settle(dispute, "authority", dispute.earlier, winner_id=dispute.earlier)

    def synthesis(self) -> None:
        dispute, text = self.trial.dispute(self.writer), next(self.writer.facts)
        answer = self.judge.try_merge(dispute.id, "synthesis", synthesis=text).answer()
        expect_equal("the status after synthesis", answer["status"], "resolved")
        reader = self.trial.agent()
        unit = reader.unit(answer["side_effects"]["new_unit_id"])
        expect_equal("the synthesis", unit["content"], text)
        originals = {dispute.earlier, dispute.later}
        expect(
            originals <= {each["target_id"] for each in unit["relations"]}, "a synthesis is not linked to both units"
        )
        expect(originals.isdisjoint(reader.units()), "a unit is still given after its synthesis")

    def vote(self) -> None:
        dispute = self.trial.dispute(self.writer, confidence(0.4), confidence(0.9))
        for _ in range(_MOST_VOTERS):
            answer = self.trial.agent().try_merge(dispute.id, "vote", winner_id=dispute.earlier).answer()
            if answer["status"] != "pending_vote":
                return _expect_won(self.judge, answer, dispute, "vote", dispute.earlier)
        raise NotChecked(f"{_MOST_VOTERS} votes did not make a quorum")

    def _settle(self, dispute: Dispute, strategy: str, winner: str, **resolution: str) -> None:
        answer = self.judge.try_merge(dispute.id, strategy, **resolution).answer()
        _expect_won(self.judge, answer, dispute, strategy, winner)


def _expect_won(reader: Agent, answer: Body, dispute: Dispute, strategy: str, winner: str) -> None:
    loser = dispute.later if winner == dispute.earlier else dispute.earlier
    expect_equal(f"the status after {strategy}", answer["status"], "resolved")
    expect_equal(f"the winner by {strategy}", answer["conflict"]["resolution"]["winner_id"], winner)
    expect_equal(f"what {strategy} superseded", answer["side_effects"]["superseded_units"], [loser])
    units = reader.units()
    expect(winner in units, f"the winner by {strategy} is no longer given")
    expect(loser not in units, f"the loser by {strategy} is still given")
