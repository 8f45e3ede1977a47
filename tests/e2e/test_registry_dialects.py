"""Where logins are kept, and what hosted registries do that the plain one does not."""

import base64
import contextlib
import json
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from support.cli import STACKPIN
from support.registry import ProxyHandler, serve


def basic(password):
    return base64.b64encode(f"user:{password}".encode()).decode()


def logins(host, password):
    return json.dumps({"auths": {host: {"auth": basic(password)}}})


def write_helper(stackpin, folder, script):
    helper = folder / "docker-credential-cloud"
    helper.write_text(f"#!/bin/sh\n{script}\n")
    helper.chmod(0o755)
    (folder / "config.json").write_text('{"credsStore": "cloud"}')
    return {"DOCKER_CONFIG": folder, "PATH": f"{folder}:{stackpin.environment['PATH']}"}


@pytest.fixture
def sent_login(stackpin, proxy):
    """Gives what a run sent to a registry that asks for a password."""
    proxy.asks_for_login = True

    def ask(status=2, **variables):
        stackpin("audit", f"docker://{proxy.host}/absent", env=variables, status=status)
        return proxy.requests[-1][2]["Authorization"]

    return ask


def test_logins_are_chosen_as_docker_chooses(stackpin, proxy, sent_login, tmp_path):
    # A name that sorts after "https".
    host = proxy.host = proxy.host.replace("127.0.0.1", "localhost")
    auths = {f"https://{host}/v1/": {"auth": basic("old")}, host: {"auth": basic("new")}}
    auths[host]["identitytoken"] = None
    file = {"auths": auths, "credsStore": None, "credHelpers": None}
    (tmp_path / "config.json").write_text(json.dumps(file))
    here = {"DOCKER_CONFIG": tmp_path}
    assert sent_login(**here) == f"Basic {basic('new')}"
    assert sent_login(**here, DOCKER_AUTH_CONFIG=logins(host, "job")) == f"Basic {basic('job')}"
    assert sent_login(**here, DOCKER_AUTH_CONFIG=logins("other", "x")) == f"Basic {basic('new')}"

    nobody = write_helper(stackpin, tmp_path, """echo '{"Username": "", "Secret": ""}'""")
    assert sent_login(**nobody, status=3) is None


def test_podmans_login_is_found_without_a_session(stackpin, proxy):
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("no user namespaces")
    proxy.asks_for_login = True
    script = """
        mount -t tmpfs none /run && mkdir -p /run/containers/0 &&
        echo "$1" >/run/containers/0/auth.json && shift && exec "$@"
    """
    command = [logins(proxy.host, "root"), STACKPIN, "audit", f"docker://{proxy.host}/absent"]
    variables = {**stackpin.environment, "STACKPIN_CACHE_DIR": stackpin.cache}
    subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "sh", *command],
        env={name: str(value) for name, value in variables.items()},
        capture_output=True,
        check=False,
    )
    assert proxy.requests[-1][2]["Authorization"] == f"Basic {basic('root')}"


def test_a_mirror_may_lie_below_a_path(stackpin, proxy):
    for mirror in (f"{proxy.host}/cache/hub", f"http://{proxy.host}/v2/cache/hub/"):
        proxy.requests.clear()
        variables = {"STACKPIN_DOCKER_HUB_MIRROR": mirror}
        stackpin("audit", "docker://python:slim", env=variables, status=2)
        assert proxy.paths("GET")[-1] == "/v2/cache/hub/library/python/manifests/slim"


class Hosted(ProxyHandler):
    """Names no service, moves its token service, and knows each repository by another name.

    A token lasts a second, and then gets a 403. The password changes in the middle of a push.
    """

    def grant(self, proxy):
        query = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        if "service" in query or self.headers["Authorization"] != f"Basic {basic(proxy.password)}":
            self.answer(401)
            return
        token = f"{query['scope'][0]}|{time.monotonic()}"
        self.answer(200, json.dumps({"token": token, "expires_in": 1}).encode())

    def relay(self):
        proxy = self.server.owner
        scope, _, issued = self.headers.get("Authorization", "").partition("|")
        if self.path.startswith("/moved"):
            self.answer(302, headers={"Location": self.path.replace("/moved", "/token")})
        elif self.path.startswith("/token"):
            self.grant(proxy)
        elif scope != "Bearer repository:tenant/app:pull,push":
            self.body()
            demand = "" if self.path == "/v2/" else "repository:tenant/app:pull,push"
            challenge = f'Bearer realm="http://{proxy.host}/moved",scope="{demand}"'
            self.answer(401, headers={"WWW-Authenticate": challenge})
        elif proxy.changed_at and float(issued) < proxy.changed_at:
            self.body()
            self.answer(403)
        elif "/manifests/" in self.path and not proxy.changed_at:
            proxy.password, proxy.changed_at = "second", time.monotonic()
            proxy.secret.write_text("second")
            self.answer(429, headers={"Retry-After": 1})
        else:
            super().relay()


class Refusing(ProxyHandler):
    def do_GET(self):
        self.answer(*((200,) if self.path == "/v2/" else self.server.owner.refusal))


def test_a_push_outlasts_its_token_and_its_password(stackpin, registry, tmp_path):
    stackpin.write_stack([])
    with serve(registry, Hosted) as hosted:
        hosted.password, hosted.changed_at, hosted.secret = "first", None, tmp_path / "secret"
        hosted.secret.write_text("first")
        answer = f"""printf '{{"Username": "user", "Secret": "%s"}}' "$(cat {hosted.secret})" """
        helper = write_helper(stackpin, tmp_path, answer)
        push = ("build", "stack.toml", "--push", "-t", f"{hosted.host}/app")
        digest = stackpin.json(*push, env=helper)["digest"]
    assert hosted.password == "second"
    assert registry.tags("app") == {"latest": digest}
    registry.assert_is_sound("app")


def test_a_refusal_for_good_is_not_tried_again(stackpin, registry):
    def errors(code, message):
        return json.dumps({"errors": [{"code": code, "message": message}]}).encode()

    with serve(registry, Refusing) as server:
        for server.refusal, words in [
            ((429, errors("TOOMANYREQUESTS", "limit"), {"Retry-After": 21600}), "limits requests"),
            ((400, errors("TAG_INVALID", "the repository is immutable")), "under a new one"),
            ((412, errors("PRECONDITION", "no signature")), "will not help"),
        ]:
            said = stackpin("audit", f"docker://{server.host}/app", status=3).stderr
            assert words in said
            assert "retrying" not in said


class LikeEcr(ProxyHandler):
    """Takes a password, and answers one that has expired with 403."""

    def relay(self):
        proxy = self.server.owner
        if self.command == proxy.expires_at:
            with contextlib.suppress(FileNotFoundError):
                proxy.secret.with_name("next").rename(proxy.secret)
        sent = self.headers["Authorization"]
        if sent == f"Basic {basic(proxy.secret.read_text())}":
            super().relay()
            return
        self.body()
        proxy.refusals += bool(sent)
        self.answer(*((403,) if sent else (401, b"", {"WWW-Authenticate": 'Basic realm="x"'})))


@pytest.mark.parametrize("method", ["HEAD", "POST", "PATCH", "PUT"])
def test_a_login_that_gets_403_is_looked_up_again(stackpin, registry, tmp_path, method):
    stackpin.write_stack([])
    with serve(registry, LikeEcr) as ecr:
        ecr.expires_at, ecr.secret, ecr.refusals = method, tmp_path / "secret", 0
        ecr.secret.write_text("first")
        (tmp_path / "next").write_text("second")
        answer = f"""printf '{{"Username": "user", "Secret": "%s"}}' "$(cat {ecr.secret})" """
        push = ("build", "stack.toml", "--push", "-t", f"{ecr.host}/app")
        digest = stackpin.json(*push, env=write_helper(stackpin, tmp_path, answer))["digest"]
        assert registry.tags("app") == {"latest": digest}

        ecr.refusals = 0
        (tmp_path / "config.json").write_text(logins(ecr.host, "wrong"))
        stackpin("audit", f"docker://{ecr.host}/app", env={"DOCKER_CONFIG": tmp_path}, status=3)
        assert ecr.refusals == 1
