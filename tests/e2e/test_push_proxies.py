"""Pushing through what stands before registries: sign-in pages, rewriters and slow links."""

import hashlib
import json
import random
import threading
import time

import pytest
from support.registry import ProxyHandler, serve

PAGE = (200, b"<!DOCTYPE html><title>Sign in</title>", {"Content-Type": "text/html"})


def push(server, *more):
    return ("build", "stack.toml", "--push", "-t", f"{server.host}/app", *more)


class SignIn(ProxyHandler):
    def relay(self):
        self.body()
        self.answer(*PAGE)


class RedirectsToSignIn(SignIn):
    def relay(self):
        if self.path == "/sign-in":
            super().relay()
        else:
            self.body()
            self.answer(302, headers={"Location": "/sign-in"})


class Swallows(ProxyHandler):
    """It even names the right digest whenever it is asked with HEAD."""

    def forward(self, proxy, body, fault):
        if "/manifests/" in self.path and self.command in ("PUT", "HEAD"):
            if body:
                proxy.digest = "sha256:" + hashlib.sha256(body).hexdigest()
            said = {"Docker-Content-Digest": getattr(proxy, "digest", "")}
            self.answer(201 if body else 200, headers=said)
        else:
            super().forward(proxy, body, fault)


class Rewrites(ProxyHandler):
    def forward(self, proxy, body, fault):
        if "/manifests/" in self.path and body:
            body = json.dumps(json.loads(body), indent=1).encode()
            self.headers.replace_header("Content-Length", str(len(body)))
        super().forward(proxy, body, fault)


@pytest.mark.parametrize(
    ("handler", "words"),
    [
        (SignIn, "answers with a web page"),
        (RedirectsToSignIn, "answers with a web page"),
        (Swallows, "does not have it"),
        (Rewrites, "in place of sha256:"),
    ],
)
def test_a_push_is_done_only_when_the_tag_comes_back(stackpin, registry, handler, words):
    stackpin.write_stack([])
    with serve(registry, handler) as server:
        for _ in range(2 if handler is Swallows else 1):
            assert words in stackpin.json(*push(server), status=3)["error"]["message"]


def test_a_tag_that_shows_late_is_waited_for(stackpin, proxy):
    stackpin.write_stack([])
    proxy.fault = lambda method, path: (
        404 if method == "GET" and 0 < len(proxy.paths("GET", "manifests")) < 4 else None
    )
    digest = stackpin.json(*push(proxy))["digest"]
    assert proxy.registry.tags("app") == {"latest": digest}


class SlowLink(ProxyHandler):
    """All uploads share one link, and each is cut once the link has carried `limit` bytes.

    That is a limit on time, by a clock that other work on this machine cannot disturb.
    """

    def relay(self):
        link = self.server.owner
        self.received, started = b"", link.carried
        if link.limits_whole_upload and "/uploads/" in self.path:
            started = link.starts.setdefault(self.path.partition("?")[0], started)
        while left := int(self.headers["Content-Length"] or 0) - len(self.received):
            with link.turn:
                self.received += (piece := self.rfile.read(min(left, 50_000)))
                link.carried += len(piece)
            time.sleep(0.004)
            if not piece or link.carried - started > link.limit:
                self.close_connection = True
                return
        if self.headers["Content-Range"] and not link.takes_chunks:
            self.answer(400)
        else:
            super().relay()

    def body(self):
        return self.received


def slow_link(registry, limit, limits_whole_upload=False, takes_chunks=True):
    link = serve(registry, SlowLink)
    link.turn, link.carried, link.starts = threading.Lock(), 0, {}
    link.limit, link.limits_whole_upload, link.takes_chunks = (
        limit,
        limits_whole_upload,
        takes_chunks,
    )
    return link


def add_large_layers(stackpin, index, count):
    names = [f"nvidia-part{n}" for n in range(count)]
    for name in names:
        index.add(name, files={f"{name}.bin": random.Random(name).randbytes(3_000_000)})
    stackpin.write_stack(names)
    stackpin("build", "stack.toml")


@pytest.mark.parametrize(
    ("layers", "link"),
    [
        (6, {"limit": 3_600_000, "limits_whole_upload": True, "takes_chunks": False}),
        (2, {"limit": 500_000}),
    ],
    ids=["each-layer-fits-alone", "no-layer-fits"],
)
def test_large_layers_arrive_over_a_slow_link(stackpin, index, registry, layers, link):
    add_large_layers(stackpin, index, layers)
    with slow_link(registry, **link) as server:
        digest = stackpin.json(*push(server))["digest"]
    assert registry.tags("app") == {"latest": digest}
    registry.assert_is_sound("app")
    assert server.carried < 2.5 * layers * 3_000_000


def test_a_layer_that_can_never_arrive_is_given_up(stackpin, index, registry):
    add_large_layers(stackpin, index, 1)
    with slow_link(registry, 500_000, takes_chunks=False) as server:
        stackpin(*push(server), status=3)
    assert registry.tags("app") == {}


class LimitsSize(ProxyHandler):
    def forward(self, proxy, body, fault):
        if len(body) > 1 << 20:
            self.answer(proxy.status)
        else:
            super().forward(proxy, body, fault)


@pytest.mark.parametrize("status", [413, 499, 503, 524])
def test_a_limit_on_one_request_leads_to_chunks(stackpin, index, registry, status):
    add_large_layers(stackpin, index, 1)
    with serve(registry, LimitsSize) as server:
        server.status = status
        stackpin(*push(server))
    registry.assert_is_sound("app")


class RefusesChunks(ProxyHandler):
    """It also drops the first two large uploads, which makes stackpin try chunks."""

    def forward(self, proxy, body, fault):
        if self.headers["Content-Range"]:
            self.answer(proxy.status)
        elif len(body) > 1 << 20 and proxy.drops > 0:
            proxy.drops -= 1
            self.close_connection = True
        else:
            super().forward(proxy, body, fault)


@pytest.mark.parametrize("status", [400, 416, 501])
def test_a_registry_that_takes_no_chunks_gets_the_layer_whole(stackpin, index, registry, status):
    add_large_layers(stackpin, index, 1)
    with serve(registry, RefusesChunks) as server:
        server.status, server.drops = status, 2
        stackpin(*push(server))
    registry.assert_is_sound("app")


def test_a_blob_that_arrived_unanswered_is_not_sent_again(stackpin, proxy):
    stackpin.write_stack([])
    proxy.fault = lambda _, path: "drop" if "digest=" in path else None
    stackpin(*push(proxy))
    proxy.registry.assert_is_sound("app")
