import pytest

from tests.support.field import FieldProcess
from tests.transfer.story import a_master_key

WITHOUT_DETECTION = {"ATTUNE_DETECTION": "false", "ATTUNE_ENTAILMENT_MODEL": "none"}


@pytest.fixture(scope="session")
def nodes(tmp_path_factory, _postgres):
    """A running Field on each database, with a master key of its own."""
    on_sqlite = FieldProcess(tmp_path_factory.mktemp("sqlite"), env=WITHOUT_DETECTION)
    env = WITHOUT_DETECTION | {"ATTUNE_MASTER_KEY": a_master_key(1)}
    with on_sqlite, FieldProcess(tmp_path_factory.mktemp("postgres"), _postgres.create_database(), env=env) as other:
        yield {"sqlite": on_sqlite, "postgres": other}
