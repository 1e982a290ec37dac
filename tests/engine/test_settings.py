import re
from pathlib import Path

from attune_field.settings import Settings


def test_the_docs_list_each_setting():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    listed = re.findall(r"^\| `ATTUNE_(\w+)`", page, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)
