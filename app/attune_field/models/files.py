"""Find a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError


def model_file(source: str, names: Sequence[str]) -> Path:
    """The first of `names` that the model has. A model that is already here needs no network."""
    folder = Path(source).expanduser()
    if folder.is_dir() or folder.is_absolute() or source.startswith("."):
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    else:
        found = _cached(source, names) or _downloaded(source, names)
    if found is None:
        raise FileNotFoundError(f"{source} has no {' or '.join(names)}")
    return found


def _cached(repository: str, names: Sequence[str]) -> Path | None:
    paths = (try_to_load_from_cache(repository, name) for name in names)
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def _downloaded(repository: str, names: Sequence[str]) -> Path | None:
    for name in names:
        with suppress(EntryNotFoundError):
            try:
                return Path(hf_hub_download(repository, name))
            except LocalEntryNotFoundError as error:
                raise ConnectionError(f"{repository} is not cached, and the model hub cannot be reached") from error
    return None
