"""A real Kubernetes control plane on loopback, and a stand-in for its nodes' kubelets."""

import functools
import json
import os
import secrets
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from support.cli import ROOT, run, wait_until
from support.registry import free_port, make_certificate

TOOLS = ROOT / "build/cluster-tools/kubernetes/bin"


@functools.cache
def install_tools():
    run(ROOT / "scripts/setup-cluster-tools")


def parse_yaml(text):
    """By kind, as kubectl reads them. It asks no server."""
    install_tools()
    command = ["--kubeconfig", os.devnull, "annotate", "--local", "-f-", "-ojson", "read=yes"]
    rest, objects = run(TOOLS / "kubectl", *command, input=text), {}
    while rest := rest.strip():
        found, end = json.JSONDecoder().raw_decode(rest)
        objects[found["kind"]], rest = found, rest[end:]
    return objects


def as_the_kubelet_passes(word):
    """It would expand $(NAME), and turns $$ into $."""
    pieces = word.split("$$")
    assert not any("$(" in piece for piece in pieces), word
    return "$".join(pieces)


class ControlPlane(ExitStack):
    """etcd, the API server, the scheduler and the controllers."""

    def __init__(self, folder):
        super().__init__()
        install_tools()
        self.folder = folder
        self.certificate, self.key = make_certificate(folder)
        self.url = f"https://127.0.0.1:{free_port()}"
        self.token = secrets.token_hex()
        trust = ssl.create_default_context(cafile=self.certificate)
        self.opener = build_opener(ProxyHandler({}), HTTPSHandler(context=trust))
        self.kubeconfig = folder / "kubeconfig"
        server = {"server": self.url, "certificate-authority": str(self.certificate)}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(settings))
        (folder / "tokens").write_text(f"{self.token},test,test,system:masters\n")

    def start(self, program, *arguments):
        with (self.folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen(
                [TOOLS / program, *arguments], stdout=log, stderr=log, env={}
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.start_all()
            on_failure.pop_all()
        return self

    def start_all(self):
        store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.start(
            *("etcd", f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
            f"--listen-peer-urls={peers}",
        )
        server = self.start(
            *("kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1"),
            *(f"--secure-port={urlsplit(self.url).port}", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
            *(f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}"),
            *(f"--token-auth-file={self.folder}/tokens", "--service-account-issuer=test"),
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            *("--kubelet-preferred-address-types=InternalIP", "--allow-privileged=true"),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )

        def is_ready():
            assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()
            try:
                return self.ask("/api/v1/namespaces/default")
            except URLError:
                time.sleep(0.1)

        wait_until(is_ready)
        common = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        self.start("kube-scheduler", *common)
        self.start(
            "kube-controller-manager", *common, "--controllers=job,daemonset,garbagecollector"
        )

    def ask(self, path, body=None, method=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        with self.opener.open(Request(self.url + path, data, headers, method=method)) as answer:
            return json.load(answer)

    def kubectl(self, *arguments, **options):
        cache = f"--cache-dir={self.folder}/cache"
        command = [TOOLS / "kubectl", f"--kubeconfig={self.kubeconfig}", cache, *arguments]
        return subprocess.run(command, capture_output=True, text=True, env={}, **options)


class Kubelets(ExitStack):
    """Runs no container. `script(pod)` gives a scheduled pod's status and its log."""

    def __init__(self, plane):
        super().__init__()
        self.plane = plane
        self.script = None
        self.logs = logs = {}

        class Logs(BaseHTTPRequestHandler):
            def do_GET(self):
                _, _, _, pod, _ = urlsplit(self.path).path.split("/")
                self.send_response(200)
                self.end_headers()
                self.wfile.write(logs[pod].encode())

            def log_message(self, *_):
                pass

        self.server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Logs))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(plane.certificate, plane.key)
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.callback(self.server.shutdown)
        self.stop = threading.Event()
        watcher = threading.Thread(target=self.watch)
        watcher.start()
        self.callback(watcher.join)
        self.callback(self.stop.set)

    def add_node(self, name, instance, resources, taint_key="nvidia.com/gpu"):
        labels = {"kubernetes.io/hostname": name, "node.kubernetes.io/instance-type": instance}
        taint = {"key": taint_key, "value": "true", "effect": "NoSchedule"}
        resources = {"cpu": "8", "memory": "512Gi", "pods": "20", **resources}
        node = {
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": [taint] if "nvidia.com/gpu" in resources else []},
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": self.server.server_port}},
            },
        }
        self.plane.ask("/api/v1/nodes", node)

    def watch(self):
        while not self.stop.wait(0.1):
            for pod in self.plane.ask("/api/v1/pods")["items"]:
                name = pod["metadata"]["name"]
                path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name}"
                try:
                    if "deletionTimestamp" in pod["metadata"]:
                        self.plane.ask(path + "?gracePeriodSeconds=0", method="DELETE")
                    elif self.script and "nodeName" in pod["spec"] and name not in self.logs:
                        status, self.logs[name] = self.script(pod)
                        self.plane.ask(path + "/status", {"status": status}, "PATCH")
                except URLError:
                    continue  # The pod has gone meanwhile.


def pod_status(phase, started=False, **state):
    container = {"name": "test", "image": "", "imageID": "", "ready": False, "restartCount": 0}
    return {
        "phase": phase,
        "containerStatuses": [{**container, "started": started, "state": state}],
    }
