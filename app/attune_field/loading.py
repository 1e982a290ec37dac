"""Load the models. A node serves without one that cannot be had, and keeps trying for it."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from attune_field.conflicts.detector import Detector
from attune_field.conflicts.local import LocalDetector
from attune_field.models.embedder import Embedder
from attune_field.models.embedding import Embedding
from attune_field.models.entailment import OnnxEntailment
from attune_field.models.opinion import EndpointOpinion
from attune_field.node import Node
from attune_field.plugins import plugin
from attune_field.settings import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")
LoadEmbedder = Callable[[Settings], Embedder]

_RELOAD_SECONDS = 60
_WITHOUT = {
    "embedder": "units are ranked by keyword alone",
    "entailment model": "conflicts are found by their values and wording alone",
}


def chosen_detector(settings: Settings, entailment: OnnxEntailment | None, floor: float = 0) -> Detector:
    url = settings.opinion_url
    opinion = EndpointOpinion(url, settings.opinion_model, key=settings.opinion_key) if url else None
    local = LocalDetector(entailment, sensitivity=settings.sensitivity, floor=floor, second_opinion=opinion)
    return plugin("detectors", settings.detector)(local) if settings.detector else local


async def load_models(node: Node, load_embedder: LoadEmbedder) -> None:
    """Sets `node.ready` after one try for each."""
    settings, wait = node.settings, node.settings.retry_seconds
    entailment: OnnxEntailment | None = None
    while True:
        if not node.embedding and (found := await _try(node, "embedder", lambda: Embedding(load_embedder(settings)))):
            logger.info("Ranking by meaning and keyword, with %s", settings.embedder)
            node.use(found)
        if not entailment and settings.entailment_model != "none":
            entailment = await _try(node, "entailment model", lambda: OnnxEntailment(settings.entailment_model))
        await _equip(node, entailment)
        node.ready_since = min(node.ready_since, time.monotonic())
        node.ready.set()
        if not node.lacking:
            return
        await asyncio.sleep(wait)
        wait = min(2 * wait, _RELOAD_SECONDS)


async def _equip(node: Node, entailment: OnnxEntailment | None) -> None:
    floor = node.embedding.floor if node.embedding else 0
    if detector := await _try(node, "detector", lambda: chosen_detector(node.settings, entailment, floor)):
        node.judging.detector = detector


async def _try(node: Node, what: str, load: Callable[[], T]) -> T | None:
    try:
        loaded = await _in_daemon_thread(load)
    except Exception as error:
        cost = _WITHOUT.get(what, _WITHOUT["entailment model"])
        if what not in node.lacking:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            logger.warning("Until the %s can be loaded, %s: %s", what, cost, cause)
        node.lacking[what] = f"The {what} could not be loaded, so {cost}. See the log."
        return None
    node.lacking.pop(what, None)
    return loaded


def _in_daemon_thread(function: Callable[[], T]) -> Awaitable[T]:
    """An executor's thread would keep the process from ending in the middle of a download."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
