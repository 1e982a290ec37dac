"""Who needs what: pure judgement, with no database and no HTTP. These names are what a plugin builds on."""

from attune_field.ranking.need import Need
from attune_field.ranking.ranker import Explanation, Ranker, Ranking
from attune_field.ranking.scene import Scene
from attune_field.ranking.signals.signal import Signal
from attune_field.ranking.view import View

__all__ = ["Explanation", "Need", "Ranker", "Ranking", "Scene", "Signal", "View"]
