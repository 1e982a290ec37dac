"""Make the ranker that the settings choose."""

from dataclasses import replace

from attune_field.plugins import plugin
from attune_field.ranking.blend import Blend
from attune_field.ranking.ranker import Ranker
from attune_field.ranking.signals import BUILT_IN
from attune_field.ranking.signals.signal import Signal
from attune_field.settings import Settings, StartupError


def chosen_ranker(settings: Settings) -> Ranker:
    signals = {signal.name: signal for signal in BUILT_IN}
    for name, factor in settings.signals.items():
        signal = signals.get(name) or plugin("signals", name, built_in=list(signals))
        if not isinstance(signal, Signal):
            raise StartupError(f"ATTUNE_SIGNALS: {name} is not a Signal")
        signals[signal.name] = replace(signal, hinted=factor * signal.hinted, unhinted=factor * signal.unhinted)
    blend = Blend(list(signals.values()))
    if not settings.ranker:
        return blend
    ranker: Ranker = plugin("rankers", settings.ranker)(blend)
    return ranker
