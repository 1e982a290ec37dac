"""Fill both packages with the same patterns, then time the same searches in turn, and see what they find."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Protocol

from benchmarks.patterns.lessons import LESSONS
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.timing import WARM_UP, interleaved

_NAMES = ("Attune Field", "attune-ai")
_LOG_LINES = 20


class Ask(Protocol):
    def __call__(self, message: str | list[str], /) -> list[str | None]: ...


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.patterns", description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the Python of an environment that has attune-ai")
    parser.add_argument("--patterns", type=int, default=5000)
    parser.add_argument("--queries", type=int, default=100)
    arguments = parser.parse_args()

    corpus = Corpus()
    texts = [unit.content for unit in corpus.units(0, arguments.patterns - len(LESSONS))]
    texts += [lesson.text for lesson in LESSONS]
    Random(0).shuffle(texts)
    queries = [each.hint for each in corpus.questions(WARM_UP + arguments.queries, arguments.patterns)]

    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ATTUNE_", "EMPATHY_"))}
    with (
        TemporaryDirectory() as scratch,
        # Conflict detection would still be working through the patterns, and take the processor from both.
        _searcher(Path(sys.executable), Path(scratch, "ours"), inherited | {"ATTUNE_DETECTION": "false"}) as ours,
        _searcher(arguments.peer.absolute(), Path(scratch, "peer"), {"HOME": scratch}) as peer,
    ):
        ids = [dict(zip(texts, ask(texts), strict=True)) for ask in (ours, peer)]
        times = interleaved([ours, peer], queries)
        print("| | Patterns | Search | Quotations in the top 10 | Paraphrases in the top 10 | Paraphrases first |")
        print("|---|---|---|---|---|---|")
        for name, ask, stored, took in zip(_NAMES, (ours, peer), ids, times, strict=True):
            kept = sum(stored[text] is not None for text in texts)
            print(f"| {name} | {kept:,} | {took} | {' | '.join(_found(ask, stored))} |")
    print(f"\nThe median search is {times[1].median / times[0].median:.1f} times as fast as {_NAMES[1]}'s.")


def _found(ask: Ask, ids: Mapping[str, str | None]) -> list[str]:
    hits = []
    for lesson in LESSONS:
        wanted, paraphrased = ids[lesson.text], ask(lesson.paraphrase)
        hits.append((wanted in ask(lesson.quotation), wanted in paraphrased, wanted in paraphrased[:1]))
    return [f"{sum(column)} of {len(LESSONS)}" for column in zip(*hits, strict=True)]


@contextmanager
def _searcher(python: Path, folder: Path, environment: Mapping[str, str]) -> Iterator[Ask]:
    folder.mkdir()
    command: list[Path | str] = [python, "-I", Path(__file__).with_name("searcher.py").absolute(), folder]
    pipe, log = subprocess.PIPE, folder / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=errors, text=True
        ) as run,
    ):
        yield partial(_ask, run, log)


def _ask(process: subprocess.Popen[str], log: Path, message: str | list[str]) -> list[str | None]:
    assert process.stdin and process.stdout
    try:
        print(json.dumps(message), file=process.stdin, flush=True)
        ids: list[str | None] = json.loads(process.stdout.readline())
    except (BrokenPipeError, json.JSONDecodeError):
        sys.exit("\n".join(log.read_text(errors="replace").splitlines()[-_LOG_LINES:]))
    return ids


if __name__ == "__main__":
    main()
