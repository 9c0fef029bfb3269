"""Who gets in, against real servers of both kinds."""

import json
import os
import subprocess
from functools import partial
from urllib.parse import urljoin

import pytest
import requests

from fleetlens_app.server.accounts import AllowList, PasswordFile
from support.logins import oauth_provider, tls_proxy
from support.serving import REPOSITORY, SCRIPTS, fleetlens_serve, free_port, panel_serve

USERS = {"first": "one", "second": "two"}
DEMO = "--demo", "errors"


def log_in(server, user, password, **options):
    browser = requests.Session()
    browser.post(urljoin(server.url, "/login"), {"username": user, "password": password}, **options)
    return browser


def is_in(server, cookies, **options):
    return 'class="console"' in requests.get(server.url, cookies=cookies, timeout=120, **options).text


@pytest.fixture(scope="module", params=["panel", "fleetlens"])
def guarded(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("users") / "users.json"
    file.write_text(json.dumps(USERS))
    flags = ["--basic-auth", file]
    start = {
        "panel": partial(panel_serve, *DEMO, flags=[*flags, "--cookie-secret", "fixed"]),
        "fleetlens": partial(fleetlens_serve, *DEMO, *flags),
    }
    with start[request.param]() as server:
        yield server, file
        assert "Traceback" not in server.log.read_text()


@pytest.fixture
def server(guarded, users):
    return guarded[0]


@pytest.fixture
def users(guarded):
    guarded[1].write_text(json.dumps(USERS))
    return guarded[1]


def test_only_the_right_password_gets_in(server):
    assert is_in(server, log_in(server, "first", "one").cookies)
    for user, password in [("first", "two"), ("first", ""), ("third", "one"), ("", ""), ("first", "öne")]:
        assert not is_in(server, log_in(server, user, password).cookies)


@pytest.mark.parametrize("spoil", [os.unlink, lambda file: file.write_text('{"first": "one",')])
def test_nobody_gets_in_while_the_password_file_is_gone_or_broken(server, users, spoil):
    earlier = log_in(server, "first", "one").cookies
    spoil(users)
    assert not is_in(server, earlier)
    for password in ("one", users.name, str(users)):
        assert not is_in(server, log_in(server, "first", password).cookies)


@pytest.mark.parametrize("edit", [{}, {"first": "changed"}])
def test_removing_a_user_or_changing_their_password_ends_their_login_alone(server, users, edit):
    first, second = (log_in(server, *pair).cookies for pair in USERS.items())
    users.write_text(json.dumps({"second": "two"} | edit))
    assert (is_in(server, first), is_in(server, second)) == (False, True)


def test_logging_out_ends_that_login_and_no_other(server):
    here, elsewhere = log_in(server, "first", "one"), log_in(server, "first", "one")
    kept = here.cookies.copy()
    assert "You are signed out" in here.get(urljoin(server.url, "/logout")).text
    assert (is_in(server, kept), is_in(server, elsewhere.cookies)) == (False, True)
    assert is_in(server, log_in(server, "first", "one").cookies)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_password_file_as_people_save_it(server, users, encoding):
    users.write_text('{"pin": 123456, "price": 1.50, "zoë": "pässword"}', encoding=encoding)
    for user, password in [("pin", "123456"), ("price", "1.50"), ("zoë", "pässword")]:
        assert is_in(server, log_in(server, user, password).cookies)


def test_a_restart_keeps_logins_and_revives_none(tmp_path):
    (users := tmp_path / "users.json").write_text(json.dumps(USERS))
    start = partial(
        fleetlens_serve, *DEMO, "--basic-auth", users, env=os.environ | {"PANEL_COOKIE_SECRET": "s"}
    )
    with start() as server:
        stays, leaves, removed = (log_in(server, user, USERS[user]) for user in ("first", "first", "second"))
        cookies = [browser.cookies.copy() for browser in (stays, leaves, removed)]
        leaves.get(server.url + "logout")
    users.write_text(json.dumps({"first": "one"}))
    with start() as server:
        assert [is_in(server, each) for each in cookies] == [True, False, False]


@pytest.mark.parametrize("without", [None, "X-Forwarded-Proto"])
def test_cookies_are_secure_behind_the_manuals_proxy_and_only_there(server, tmp_path, without):
    with tls_proxy(tmp_path, free_port(), server.port, without) as (proxy, certificate):
        cookies = log_in(proxy, "first", "one", verify=certificate).cookies
        assert is_in(proxy, cookies, verify=certificate)
    assert {cookie.secure for cookie in cookies} == {True}
    assert {cookie.secure for cookie in log_in(server, "first", "one").cookies} == {False}


@pytest.mark.parametrize("serve", [panel_serve, fleetlens_serve])
def test_oauth_admits_only_named_users_and_domains(serve):
    allowed = "--allow-user", "guest@example.org", "--allow-user", "@Example.com"
    with oauth_provider() as provider, serve(*DEMO, *allowed, env=provider.environment) as server:

        def visit(email, **claims):
            provider.claims, browser = {"email": email, **claims}, requests.Session()
            return browser.get(server.url), browser

        for email in ("guest@example.org", "oncall@example.com"):
            page, browser = visit(email, email_verified=True)
            assert f"Signed in as {email}" in page.text
        kept = browser.cookies.copy()
        browser.get(urljoin(server.url, "/logout"))
        assert not is_in(server, kept, allow_redirects=False)
        for page, browser in [visit("other@example.org"), visit("oncall@example.com", email_verified=False)]:
            assert page.status_code == 403
            assert not is_in(server, browser.cookies, allow_redirects=False)


def test_a_domain_admits_no_lookalike():
    allowed = AllowList(["@example.com", "octo"])
    names = ["a@example.com", "OCTO", "a@notexample.com", "a@example.com.test", "example.com", "octo@x.test"]
    assert [allowed.credential(name) is not None for name in names] == [True, True] + [False] * 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "must map"),
        ('{"a": null}', "no password for 'a'"),
        ('{"a": ""}', "no password"),
        ("a", "not valid"),
    ],
)
def test_an_unsound_password_file_is_named_at_the_start(tmp_path, text, cause):
    (tmp_path / "users.json").write_text(text)
    with pytest.raises(ValueError, match=f"users.json .*{cause}"):
        PasswordFile(tmp_path / "users.json")


PANEL, FLEETLENS = ["panel", "serve", "app", "--cookie-secret", "s"], ["fleetlens", "serve"]
OAUTH = {"PANEL_OAUTH_PROVIDER": "generic", "PANEL_OAUTH_KEY": "k", "PANEL_OAUTH_SECRET": "s"}


@pytest.mark.parametrize(
    ("command", "environment", "refusal"),
    [
        *(([*command, "--address", "0.0.0.0"], {}, "needs a login") for command in (PANEL, FLEETLENS)),
        *(([*command, "--basic-auth", "typo"], {}, "no file typo of user") for command in (PANEL, FLEETLENS)),
        *((command, OAUTH, "name users or @domains") for command in (PANEL, FLEETLENS)),
        ([*PANEL, "--oauth-optional"], OAUTH | {"FLEETLENS_ALLOWED_USERS": "a"}, "Guests would get past"),
        ([*PANEL, "--server", "asgi"], {}, "leave out --server"),
        ([*PANEL, "--num-loops", "2"], {}, "leave out --num-procs and --num-loops"),
    ],
)
def test_refuses_to_start_with_an_open_door(command, environment, refusal):
    arguments = [SCRIPTS / command[0], *command[1:], "--port", str(free_port())]
    result = subprocess.run(
        arguments, cwd=REPOSITORY, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 1
    assert refusal in result.stderr.splitlines()[-1]
