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
    mount -t tmpfs none /run && python3 -c "$2" || exit
    [ -z "$3" ] || mount -t tmpfs -o "size=$3" none "$1/data" || exit
    [ -z "$4" ] || tc qdisc add dev lo root tbf rate "$4" burst 1mb latency 50ms || exit
    docker-registry serve "$1/registry.yml" &
    if [ -n "$5" ]; then
        serve_stargz /run/stargz.sock "$1/data/stargz" "$5" &
        until [ -S /run/stargz.sock ]; do kill -0 $! && sleep 0.05 || exit; done
    fi
    containerd --config "$1/containerd.toml" &
    until [ -S /run/containerd/containerd.sock ]; do kill -0 $! && sleep 0.05 || exit; done
    exec dockerd --config-file "$1/daemon.json"
"""
LOOPBACK_UP = (
    "import fcntl, socket, struct\n"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)
CONTAINERD = """
version = 2
root = "{folder}/data/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri"]
"""
STARGZ_PLUGIN = """
[proxy_plugins.stargz]
type = "snapshot"
address = "/run/stargz.sock"
"""


class Variables(dict):
    """Those that make `docker` mean it."""

    pid = 0

    def bytes_on_its_network(self):
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(line.split(":")[1].split()[0]) for line in lines if "lo:" in line)


def write_settings(folder, storage, stargz):
    daemon = {
        "features": {"containerd-snapshotter": True},
        "containerd": "/run/containerd/containerd.sock",
        "data-root": f"{folder}/data/docker",
        "exec-root": "/run/docker",
        "hosts": [f"unix://{folder}/socket"],
        "bridge": "none",
        "iptables": False,
        "ip6tables": False,
        "registry-mirrors": [f"http://{MIRROR}"],
    }
    containerd = CONTAINERD.format(folder=folder)
    if stargz is not None:
        daemon["storage-driver"] = "stargz"
        containerd += STARGZ_PLUGIN
    registry = {
        "version": 0.1,
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(storage or folder / "registry")}},
        "http": {"addr": MIRROR},
    }
    client = {"cliPluginsExtraDirs": [str(TOOLS / "usr/libexec/docker/cli-plugins")]}
    (folder / "data").mkdir()
    (folder / "daemon.json").write_text(json.dumps(daemon))
    (folder / "containerd.toml").write_text(containerd)
    (folder / "config.json").write_text(json.dumps(client))
    (folder / "registry.yml").write_text(json.dumps(registry))


@contextmanager
def newer_docker(size="64m", storage=None, stargz=None, rate=""):
    """Gives its Variables. Its store is in memory, or with no `size` on disk.

    `storage` is the folder of its registry, `stargz` the snapshotter's settings if it is to pull
    lazily, and `rate` a limit on its network, as tc spells it.
    """
    run(ROOT / "scripts/setup-docker-tools")
    if stargz is not None:
        go = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": f"{ROOT}/build/go"}
        source = Path(__file__).with_name("serve_stargz.go")
        run("go", "build", "-o", TOOLS / "usr/bin/serve_stargz", source, env=os.environ | go)
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as name, open(f"{name}/log", "w") as log:
        write_settings(Path(name), storage, stargz)
        variables = Variables(
            PATH=f"{TOOLS}/usr/bin:{TOOLS}/usr/sbin:{os.environ['PATH']}",
            DOCKER_HOST=f"unix://{name}/socket",
            DOCKER_CONFIG=name,
        )
        apart = ["unshare", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]
        command = [*apart, "sh", "-c", START, "sh", name, LOOPBACK_UP, size, rate]
        command.append("" if stargz is None else json.dumps(stargz))
        daemon = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        variables.pid = daemon.pid

        def answers():
            assert daemon.poll() is None, Path(log.name).read_text()
            ask = subprocess.run(["docker", "version"], env=variables, capture_output=True)
            return ask.returncode == 0

        try:
            wait_until(answers)
            yield variables
        except Exception as error:
            error.add_note(Path(log.name).read_text()[-4000:])
            raise
        finally:
            daemon.kill()
            daemon.wait()
