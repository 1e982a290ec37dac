"""Say how far a long command has come, on standard error: a bar in a terminal, and now and then a line in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import MofNCompleteColumn, Progress

from attune_field.cli.output import notices

_STEP = 1000
"""Anything smaller is over before a line could be read."""


@contextmanager
def progress(doing: str, what: str) -> Iterator[Callable[[int, int], None]]:
    said = 0

    def say(done: int, total: int) -> None:
        nonlocal said
        if done - said >= max(_STEP, total // 20):
            said = done
            notices.print(f"{doing}: {done} of {total} {what}")

    if not notices.is_terminal:
        yield say
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # Standard output may be the export itself.
    with Progress(*columns, console=notices, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
