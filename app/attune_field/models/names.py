"""Find people's names, with a model that an operator opts into."""

from collections.abc import Iterable
from typing import Protocol

from attune_field.settings import StartupError


class NameFinder(Protocol):
    def find(self, text: str) -> Iterable[tuple[int, int, str]]:
        """The start, the end and the kind ("name" or "address") of each."""


def load_names(setting: str) -> NameFinder:
    raise StartupError(f"ATTUNE_PII_NAMES={setting} needs a name model, and this build has none.")
