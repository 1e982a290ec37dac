"""Where a Field on this machine leaves its address and operator key for local clients."""

from pathlib import Path

from platformdirs import user_data_path

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8420

KEY_FILE = "operator.key"
URL_FILE = "url"


def default_data_dir() -> Path:
    """The data directory when `ATTUNE_DATA_DIR` names none."""
    return user_data_path("attune-field", appauthor=False)
