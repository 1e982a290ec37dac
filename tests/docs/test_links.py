from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import DOCS, PAGES, ROOT, anchors, links, rows

BENCHMARKS = [str(path.relative_to(ROOT)) for path in ROOT.glob("benchmarks/*/README.md")]


def resolves(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, *sorted(BENCHMARKS)])
def test_each_relative_link_resolves(page):
    assert [link for link in links(page) if not urlsplit(link).scheme and not resolves(page, link)] == []


def test_a_missing_file_or_anchor_does_not_resolve():
    tried = ["cli.md#keys", "#connecting", "../examples", "cli.md#connecting", "#keys", "clj.md"]
    assert [resolves("docs/sdk.md", link) for link in tried] == [True, True, True, False, False, False]


def test_the_readmes_table_lists_every_page():
    table = " ".join(row[0] for row in rows("README.md", "Page"))
    assert [page for page in DOCS if f"]({page})" not in table] == []
