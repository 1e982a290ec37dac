"""Make the master key at the first start, and change it."""

from collections.abc import Callable

from filelock import FileLock

from attune_field.cipher import MASTER_FILE, NEXT_MASTER_FILE, Cipher, new_key, save_key
from attune_field.settings import Settings
from attune_field.store.database import require_existing
from attune_field.store.migrate import migrate
from attune_field.store.store import Store


async def unlock(store: Store, settings: Settings) -> None:
    """A key that the operator has set binds the database at once. One that is made here does when it is first used."""
    if settings.master_key:
        await store.vault.make()
    elif not await store.vault.open():
        _ensure_file(settings)


async def rotate_master(settings: Settings, key: str | None, announce: Callable[[str], None]) -> None:
    """`announce` is given a new key that no file will hold, before anything depends on it."""
    require_existing(settings)
    new, store = key or new_key(), Store(settings)
    master = Cipher.of(new, "ATTUNE_NEW_MASTER_KEY")
    try:
        await migrate(store.database)
        await unlock(store, settings)
        if settings.master_key:
            if key is None:
                announce(new)
            await store.vault.rotate(master)
            return
        with FileLock(settings.start_lock):
            current, following = settings.data_dir / MASTER_FILE, settings.data_dir / NEXT_MASTER_FILE
            if following.exists():  # The last rotation was cut short, and either file may be in force.
                await store.vault.rotate(Cipher.of(following.read_text(), following))
                following.replace(current)
            save_key(following, new)
            await store.vault.rotate(master)
            following.replace(current)
    finally:
        await store.close()


def _ensure_file(settings: Settings) -> None:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(settings.start_lock):
        if not (path := settings.data_dir / MASTER_FILE).exists():
            save_key(path, new_key())
