"""A package index on loopback, which can ask for a password and misbehave on request."""

import base64
import hashlib
import json
import re
import ssl
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from support.wheels import make_wheel


class Index:
    def __init__(self, certificate=None):
        self.files = {}
        self.uploaded = {}
        self.login = None
        # /NAME/simple is a feed with only the project NAME, and its own login.
        self.feed_logins = {}
        self.gives_sizes = True
        self.answers_head = True
        self.honours_ranges = True
        # By file name, what to do to its next downloads: a status, "drop", "corrupt" or "stall".
        self.faults = defaultdict(list)
        # The file name and Range header of each download.
        self.downloads = []
        self.stalled = threading.Event()
        self.closing = threading.Event()

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.index = self
        self.server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}/simple"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def add(self, *args, uploaded="2020-01-01", **kwargs):
        name, content = make_wheel(*args, **kwargs)
        self.files[name] = content
        self.uploaded[name] = uploaded
        return name

    def listing(self, project):
        return [
            {
                "filename": name,
                "url": f"../../files/{quote(name)}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "upload-time": f"{self.uploaded[name]}T12:00:00Z",
                **({"size": len(content)} if self.gives_sizes else {}),
            }
            for name, content in self.files.items()
            if name.split("-")[0].replace("_", "-").lower() == project
        ]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def start(self, status, length=0, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": length, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        index = self.server.index
        # As a proxy, it is sent whole addresses.
        path = re.sub(r"^(/team/whl|/whl/cu\d+)/", "/simple/", unquote(urlsplit(self.path).path))
        *_, feed, kind, name = path.rstrip("/").split("/")
        login = index.feed_logins.get(feed, index.login)
        expected = login and "Basic " + base64.b64encode(login.encode()).decode()
        if expected and self.headers["Authorization"] != expected:
            self.start(401, headers={"WWW-Authenticate": 'Basic realm="index"'})
        elif kind == "simple" and feed in ("", name) and (files := index.listing(name)):
            body = json.dumps(
                {"meta": {"api-version": "1.1"}, "name": name, "files": files}
            ).encode()
            self.start(200, len(body), {"Content-Type": "application/vnd.pypi.simple.v1+json"})
            self.wfile.write(body)
        elif name not in index.files:
            self.start(404)
        elif self.command == "HEAD":
            self.start(200 if index.answers_head else 405, len(index.files[name]))
        else:
            self.send_file(index, name)

    def do_HEAD(self):
        self.do_GET()

    def send_file(self, index, name):
        content = index.files[name]
        fault = None
        if self.headers["User-Agent"] == "stackpin":
            index.downloads.append((name, self.headers["Range"]))
            fault = index.faults[name].pop(0) if index.faults[name] else None
        if isinstance(fault, int):
            self.start(fault)
            return
        if fault == "corrupt":
            content = content[:-1] + b"X"
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if wanted and index.honours_ranges:
            last = int(wanted[2] or len(content) - 1)
            span = f"bytes {wanted[1]}-{last}/{len(content)}"
            content = content[int(wanted[1]) : last + 1]
            self.start(206, len(content), {"Content-Range": span})
        else:
            self.start(200, len(content))
        self.wfile.write(content[: len(content) // 2] if fault in ("drop", "stall") else content)
        if fault == "stall":
            index.stalled.set()
            index.closing.wait(60)
