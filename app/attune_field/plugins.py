"""Find a part that an operator has named: by its entry point, or as `module:attribute`."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from attune_field.settings import StartupError


def plugin(kind: str, name: str, built_in: Sequence[str] = ()) -> Any:
    installed = entry_points(group=f"attune_field.{kind}")
    if ":" not in name and name not in installed.names:
        known = ", ".join([*built_in, *sorted(installed.names)]) or "none is installed"
        raise StartupError(f"{name!r} is neither module:attribute nor among the {kind} ({known})")
    try:
        return resolve_name(name) if ":" in name else installed[name].load()
    except (ImportError, AttributeError, ValueError) as error:
        raise StartupError(f"cannot load {name!r}: {error}") from error
