"""Debian's docker-registry on loopback, a token service for it, and a proxy that misbehaves."""

import base64
import hashlib
import http.client
import json
import re
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.cli import run, wait_until

USER, PASSWORD, REFRESH_TOKEN = "builder", "pass:word-7f3a", "refresh-9c1d"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_certificate(folder):
    folder.mkdir(parents=True, exist_ok=True)
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=registry"),
        *("-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", folder / "key.pem", "-out", folder / "ca.crt"),
    )
    return folder / "ca.crt", folder / "key.pem"


def write_logins(folder, host, password=PASSWORD):
    folder.mkdir(parents=True, exist_ok=True)
    login = base64.b64encode(f"{USER}:{password}".encode()).decode()
    (folder / "config.json").write_text(json.dumps({"auths": {host: {"auth": login}}}))
    return folder


class Registry:
    """`auth` is None, "basic" or "token". Either of those comes with TLS."""

    def __init__(self, folder, auth=None):
        folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.storage = folder / "storage/docker/registry/v2"
        self.tokens = None
        settings = {
            "version": 0.1,
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
            "http": {"addr": self.host},
        }
        if auth:
            self.certificate, key = make_certificate(folder / "tls")
            settings["http"]["tls"] = {"certificate": str(self.certificate), "key": str(key)}
        if auth == "basic":
            run("htpasswd", "-Bbc", folder / "users", USER, PASSWORD)
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
        elif auth == "token":
            self.tokens = TokenService(self.certificate, key)
            names = {"service": "test", "issuer": "test", "rootcertbundle": str(self.certificate)}
            settings["auth"] = {"token": {"realm": f"https://{self.tokens.host}/token", **names}}
        (folder / "config.yml").write_text(json.dumps(settings))
        self.log = folder / "log"
        with self.log.open("w") as log:
            command = ["docker-registry", "serve", folder / "config.yml"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.tokens:
            self.tokens.close()

    def blob(self, digest):
        name = digest.removeprefix("sha256:")
        return self.storage / "blobs/sha256" / name[:2] / name / "data"

    def tags(self, repository):
        links = self.storage.glob(f"repositories/{repository}/_manifests/tags/*/current/link")
        return {link.parent.parent.name: link.read_text() for link in links}

    def manifest(self, digest):
        return json.loads(self.blob(digest).read_text())

    def put(self, path, content, media_type="application/vnd.oci.image.manifest.v1+json"):
        connection = http.client.HTTPConnection(self.host)
        connection.request("PUT", f"/v2/{path}", content, {"Content-Type": media_type})
        assert connection.getresponse().status == 201
        connection.close()

    def assert_is_sound(self, repository):
        """Every blob has its hash, and every tag has all its parts."""
        for path in self.storage.glob("blobs/sha256/*/*/data"):
            assert hashlib.sha256(path.read_bytes()).hexdigest() == path.parent.name
        for digest in self.tags(repository).values():
            manifest = self.manifest(digest)
            for part in [manifest["config"], *manifest["layers"]]:
                assert self.blob(part["digest"]).stat().st_size == part["size"]


class Server:
    def __init__(self, handler, certificate=None, key=None):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.server.owner = self
        self.server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        # A TLS greeting is not a request, and has no end of line to wait for.
        if self.rfile.peek(1)[:1] == b"\x16":
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"] or 0))


class TokenService(Server):
    """Anyone may pull from public/*, and the user may do all."""

    def __init__(self, certificate, key):
        self.certificate, self.key = certificate, key
        # So many of the next tokens have expired already.
        self.stale = 0
        super().__init__(TokenHandler, certificate, key)

    def sign(self, access):
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        chain = ["".join(self.certificate.read_text().splitlines()[1:-1])]
        start = int(time.time()) - (9000 if self.stale > 0 else 0)
        self.stale -= 1
        claims = {"iss": "test", "aud": "test", "nbf": start, "exp": start + 600, "access": access}
        parts = [{"alg": "RS256", "typ": "JWT", "x5c": chain}, claims]
        text = b".".join(encode(json.dumps(part).encode()) for part in parts)
        signature = run("openssl", "dgst", "-sha256", "-sign", self.key, input=text, text=False)
        return (text + b"." + encode(signature)).decode()


class TokenHandler(Handler):
    def grant(self, scopes, is_user, key):
        access = []
        for _, name, actions in (scope.split(":") for scope in scopes):
            if is_user or name.startswith("public/"):
                allowed = actions.split(",") if is_user else ["pull"]
                access.append({"type": "repository", "name": name, "actions": allowed})
        self.answer(200, json.dumps({key: self.server.owner.sign(access)}).encode())

    def do_GET(self):
        expected = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] not in (None, expected):
            self.answer(401)
            return
        scopes = parse_qs(urlsplit(self.path).query).get("scope", [])
        self.grant(scopes, self.headers["Authorization"] == expected, "token")

    def do_POST(self):
        form = parse_qs(self.body().decode())
        assert (form["grant_type"], form["service"]) == (["refresh_token"], ["test"])
        is_user = form["refresh_token"] == [REFRESH_TOKEN]
        self.grant(form["scope"][0].split(), is_user, "access_token")


class Proxy(Server):
    """Stands before a plain registry. `fault(method, path)` gives a status, "drop" or "corrupt"."""

    def __init__(self, registry):
        self.registry = registry
        self.fault = lambda method, path: None
        # The method, path and headers of each request, and when it came.
        self.requests = []
        self.asks_for_login = False
        # Another Proxy, which is to serve the blobs.
        self.blob_store = None
        super().__init__(ProxyHandler)

    def paths(self, method, pattern=""):
        return [p for m, p, *_ in self.requests if m == method and re.search(pattern, p)]


class ProxyHandler(Handler):
    def relay(self):
        proxy = self.server.owner
        proxy.requests.append((self.command, self.path, self.headers, time.monotonic()))
        fault = proxy.fault(self.command, self.path)
        if fault == "drop" and self.command == "PATCH":
            self.rfile.read(int(self.headers["Content-Length"]) // 2)
            self.close_connection = True
            return
        body = self.body()
        if proxy.asks_for_login and not self.headers["Authorization"]:
            self.answer(401, headers={"WWW-Authenticate": 'Basic realm="proxy"'})
        elif isinstance(fault, int):
            self.answer(fault, headers={"Retry-After": 1} if fault == 429 else {})
        elif proxy.blob_store and self.command == "GET" and "/blobs/" in self.path:
            self.answer(307, headers={"Location": f"http://{proxy.blob_store.host}{self.path}"})
        else:
            self.forward(proxy, body, fault)

    def forward(self, proxy, body, fault):
        if fault == "corrupt" and body:
            body = bytes([body[0] ^ 1]) + body[1:]
        connection = http.client.HTTPConnection(proxy.registry.host)
        connection.request(self.command, self.path, body, dict(self.headers))
        response = connection.getresponse()
        content = response.read()
        connection.close()
        headers = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
        if fault == "corrupt" and content:
            content = content[:-1] + bytes([content[-1] ^ 1])
        self.close_connection = fault == "drop"
        if fault != "drop" or self.command == "GET":
            self.answer(
                response.status, content[: len(content) // 2 if fault == "drop" else None], headers
            )

    def do_GET(self):
        self.relay()

    do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = do_GET


def serve(registry, handler):
    """A Proxy with a subclass of ProxyHandler."""
    proxy = Proxy(registry)
    proxy.server.RequestHandlerClass = handler
    return proxy
