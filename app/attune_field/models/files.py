"""Find a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError


def model_file(source: str, names: Sequence[str], companions: Sequence[str] = ()) -> Path:
    """The first of `names` that the model has. A model that is already here needs no network.

    A download brings those of `companions` that the model has. They come first, so a broken one leaves none missing.
    """
    found = _present(source, names)
    if found is None and not _is_folder(source):
        for companion in companions:
            _downloaded(source, [companion])
        found = _downloaded(source, names)
    if found is None:
        raise FileNotFoundError(f"{source} has no {' or '.join(names)}")
    return found


def companion_file(source: str, name: str) -> Path | None:
    return _present(source, [name])


def _is_folder(source: str) -> bool:
    return source.startswith((".", "~")) or Path(source).is_absolute() or Path(source).is_dir()


def _present(source: str, names: Sequence[str]) -> Path | None:
    if _is_folder(source):
        return next((path for name in names if (path := Path(source, name).expanduser()).is_file()), None)
    paths = (try_to_load_from_cache(source, name) for name in names)
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def _downloaded(repository: str, names: Sequence[str]) -> Path | None:
    for name in names:
        with suppress(EntryNotFoundError):
            try:
                return Path(hf_hub_download(repository, name))
            except LocalEntryNotFoundError as error:
                if _is_refusal(error.__cause__):
                    continue
                raise ConnectionError(f"{repository} is not cached, and the model hub cannot be reached") from error
    return None


def _is_refusal(cause: BaseException | None) -> bool:
    """A mirror of the hub may say that it lacks a file without the header by which the client would know."""
    return isinstance(cause, HfHubHTTPError) and cause.response.status_code in (403, 404)
