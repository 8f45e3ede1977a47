"""A Docker with containerd's image store and BuildKit, apart from this machine's own."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.cli import ROOT, run, wait_until

TOOLS = ROOT / "build/docker-tools"
# Only in its own network, where it stands for Docker Hub.
MIRROR = "127.0.0.1:5000"
START = """
    mount -t tmpfs none /run && mount -t tmpfs -o size=64m none "$1/data" &&
    python3 -c "$2" || exit
    docker-registry serve "$1/registry.yml" &
    exec dockerd --config-file "$1/daemon.json"
"""
LOOPBACK_UP = (
    "import fcntl, socket, struct\n"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)


def write_settings(folder):
    daemon = {
        "features": {"containerd-snapshotter": True},
        "data-root": f"{folder}/data",
        "exec-root": "/run/docker",
        "hosts": [f"unix://{folder}/socket"],
        "bridge": "none",
        "iptables": False,
        "ip6tables": False,
        "registry-mirrors": [f"http://{MIRROR}"],
    }
    storage = {"filesystem": {"rootdirectory": f"{folder}/registry"}}
    client = {"cliPluginsExtraDirs": [str(TOOLS / "usr/libexec/docker/cli-plugins")]}
    (folder / "data").mkdir()
    (folder / "daemon.json").write_text(json.dumps(daemon))
    (folder / "config.json").write_text(json.dumps(client))
    (folder / "registry.yml").write_text(
        json.dumps({"version": 0.1, "storage": storage, "http": {"addr": MIRROR}})
    )


@contextmanager
def newer_docker():
    """Gives the variables that make `docker` mean it. Its store holds 64 MB."""
    run(ROOT / "scripts/setup-docker-tools")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as name, open(f"{name}/log", "w") as log:
        write_settings(Path(name))
        variables = {
            "PATH": f"{TOOLS}/usr/bin:{TOOLS}/usr/sbin:{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{name}/socket",
            "DOCKER_CONFIG": name,
        }
        apart = ["unshare", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]
        command = [*apart, "sh", "-c", START, "sh", name, LOOPBACK_UP]
        daemon = subprocess.Popen(command, env=variables, stdout=log, stderr=log)

        def answers():
            assert daemon.poll() is None, Path(log.name).read_text()
            ask = subprocess.run(["docker", "version"], env=variables, capture_output=True)
            return ask.returncode == 0

        try:
            wait_until(answers)
            yield variables
        finally:
            daemon.kill()
            daemon.wait()
