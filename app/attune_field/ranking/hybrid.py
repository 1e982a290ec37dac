"""The built-in ranker: meaning and keywords, tilted by task, type, confidence and age."""

import numpy as np

from attune_field.index.column import Rows, Scores
from attune_field.index.space import TYPES, Space
from attune_field.ranking.need import Need, Topic
from attune_field.ranking.ranker import Explanation, Ranking

_BIAS = -3.0
_WEIGHTY = np.isin(TYPES, ["decision", "constraint", "human_directive", "correction", "contradiction"])
_REASONS = {"task": "belongs to your active task", "type": "is of a kind that binds others", "recency": "is recent"}


class HybridRanker:
    def rank(self, need: Need, space: Space, rows: Rows, epoch: int) -> Ranking:
        hinted = need.topics[0].kind == "hint"
        weights = np.array([[0.5 if hinted and topic.kind != "hint" else 1] for topic in need.topics], np.float32)
        meaning = weights * np.stack([_meaning(topic, space)[rows] for topic in need.topics])
        keywords = weights * np.stack([space.keywords.coverage(topic.terms)[rows] for topic in need.topics])
        # Where meaning cannot be compared, keywords carry its weight too.
        keywords *= np.where(space.embedded.values[rows] & need.has_vectors, 1, 2)
        best = (2 * meaning + keywords).argmax(axis=0), np.arange(len(rows))
        signals = {
            "meaning": 6 * meaning[best],
            "keywords": 3 * keywords[best],
            "task": 2.0 * (space.task.values[rows] == (space.tasks.get(need.task_id, -1) if need.task_id else -1)),
            "type": 0.4 * _WEIGHTY[space.type.values[rows]],
            "confidence": 0.6 * space.confidence.values[rows],
        }
        evidence = np.sum(list(signals.values()), axis=0)
        relevance = 1 / (1 + np.exp(0.5 * space.draft.values[rows] - _BIAS - evidence))
        pull = need.recency_weight**2
        recency = pull / (1 + (space.size_at(epoch) - 1 - rows) / 10)

        def explain(place: int) -> Explanation:
            scale = (1 - pull) * relevance[place] / (evidence[place] or 1)
            shares = {name: values[place] * scale for name, values in signals.items()} | {"recency": recency[place]}
            topic = need.topics[best[0][place]]
            reasons = [f"is nearest to your {topic.kind}" + ("" if topic.kind == "hint" else f" '{topic.text[:60]}'")]
            reasons += [reason for name, reason in _REASONS.items() if shares[name] > 0.05]
            return Explanation(
                f"This {space.label(rows[place]).type} {' and '.join(reasons)}.",
                {name: round(float(share), 2) for name, share in shares.items() if share >= 0.005},
            )

        return Ranking(rows, ((1 - pull) * relevance + recency).astype(np.float32), explain)


def _meaning(topic: Topic, space: Space) -> Scores:
    if topic.vector is None or space.vectors is None:
        return np.zeros(len(space), np.float32)
    return space.vectors.similarity(topic.vector, len(space))
