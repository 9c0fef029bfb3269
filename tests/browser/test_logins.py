import json

import pytest
from playwright.sync_api import expect

from fleetlens_app.cases.store import Cases
from support.console import Console
from support.logins import tls_proxy
from support.serving import fleetlens_serve, free_port


@pytest.fixture
def team(browser, tmp_path, monkeypatch):
    """A tab that is logged in through the manual's TLS proxy, and the password file."""
    monkeypatch.setenv("FLEETLENS_CASES", str(tmp_path / "cases.sqlite"))
    (users := tmp_path / "users.json").write_text(json.dumps({"<b>first": "one"}))
    port = free_port()
    flags = "--demo", "errors", "--basic-auth", users, "--allow-websocket-origin", f"localhost:{port}"
    with fleetlens_serve(*flags) as server, tls_proxy(tmp_path, port, server.port) as (proxy, _):
        console = Console(browser, proxy.url, ignore_https_errors=True).log_in("<b>first", "one").settle()
        yield console, users
        console.page.context.close()
        assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("how", ["signs out", "is removed"])
def test_an_open_tab_is_refused_once_its_user(team, how):
    console, users = team
    page = console.page
    expect(console(".account")).to_contain_text("<b>first")
    assert all(cookie["secure"] for cookie in page.context.cookies())
    page.get_by_role("button", name="Hand over").click()
    console.settle()
    if how == "signs out":
        other = page.context.new_page()
        other.goto(page.url)
        other.get_by_role("link", name="Sign out").click()
        expect(other.get_by_role("status")).to_have_text("You are signed out.")
    else:
        users.write_text("{}")
    page.get_by_role("button", name="Save case").click()
    expect(page.locator("#handover")).to_contain_text("Not saved: there is no connection")
    assert Cases().entries() == []
    page.reload()
    expect(page.get_by_label("Password")).to_be_visible()


def test_an_idle_tab_learns_that_its_user_was_removed(team):
    console, users = team
    users.write_text("{}")
    expect(console(".offline")).to_be_visible()
