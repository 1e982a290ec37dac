"""The console behind a real nginx, under a path prefix."""

import pytest
from playwright.sync_api import expect

from tests.console.tab import VIEWS, link_for
from tests.support.field import FieldProcess
from tests.support.nginx import Nginx, find_nginx

PREFIX = "/team/field/"


@pytest.fixture
def proxied(tmp_path):
    if (program := find_nginx()) is None:
        pytest.skip("nginx is not installed")
    node = FieldProcess(tmp_path / "field")
    proxy = Nginx(program, tmp_path / "proxy", [node])
    site = proxy.directory / "nginx.conf"
    site.write_text(site.read_text().replace("location / ", f"location {PREFIX} ").replace("//nodes;", "//nodes/;"))
    node.env["ATTUNE_PUBLIC_URL"] = proxy.url + PREFIX
    with node, proxy:
        yield node.operator, proxy.url + PREFIX


def test_every_way_in_and_every_view_stays_under_the_prefix(new_tab, proxied):
    operator, base = proxied
    tab, asked = new_tab(), []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.follow(link_for(operator))
    for view in VIEWS:
        expect(tab.go(view).locator(".empty, tbody tr").first).to_be_visible()
    tab.press("Sign out")
    expect(tab.heading).to_have_text("Sign in")
    for way_in in "", "console/":
        tab.page.goto(base + way_in)
        expect(tab.page).to_have_url(f"{base}console")
    tab.field("key").fill(operator.token)
    tab.press("Sign in")
    expect(tab.heading).to_have_text("Feed")
    assert [each for each in asked if not each.startswith(base)] == []
