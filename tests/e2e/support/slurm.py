"""A real Slurm on loopback, with two nodes on this machine."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support.cli import run, wait_until
from support.registry import free_port

# Neither name resolves, as on a cluster that gives its nodes' addresses to Slurm alone.
NODES = ("stackpin-a", "stackpin-b")
PATH = "/usr/sbin:/usr/bin:/bin"


class Slurm(ExitStack):
    def __init__(self, *settings, node_settings=""):
        super().__init__()
        # A socket's path must be short.
        self.folder = folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.callback(shutil.rmtree, folder)
        self.environment = {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        user = getpass.getuser()
        node = "NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2"
        lines = [
            *("ClusterName=test", f"SlurmctldHost={socket.gethostname().split('.')[0]}(127.0.0.1)"),
            *(f"SlurmctldPort={free_port()}", f"SlurmUser={user}", f"SlurmdUser={user}"),
            *(f"AuthInfo=socket={folder}/munge", f"StateSaveLocation={folder}/state"),
            *(f"SlurmdSpoolDir={folder}/%n", f"SlurmdPidFile={folder}/%n.pid"),
            *(f"SlurmctldPidFile={folder}/pid", "ProctrackType=proctrack/linuxproc"),
            *("SelectType=select/cons_tres", "MpiDefault=none", "MailProg=/bin/true"),
            *("SlurmdParameters=config_overrides", "SchedulerParameters=batch_sched_delay=0"),
            *("CommunicationParameters=NoCtldInAddrAny,NoInAddrAny", "ReturnToService=2"),
            *settings,
            *(f"NodeName={name} Port={free_port()} {node} {node_settings}" for name in NODES),
            "PartitionName=all Nodes=ALL Default=YES",
        ]
        (folder / "slurm.conf").write_text("\n".join([*lines, ""]))

    def start(self, name, *command):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        self.callback(process.wait)
        self.callback(process.kill)

    def start_all(self):
        key = self.folder / "key"
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(64))
        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        options = [f"--{option}={self.folder / name}" for option, name in files.items()]
        self.start("munged", "munged", "--foreground", "--force", *options)
        wait_until((self.folder / "munge").exists)
        self.start("slurmctld", "slurmctld", "-D")
        for name in NODES:
            self.start(name, "slurmd", "-D", "-N", name)
        wait_until(lambda: all(self.state(name)[0] == "idle" for name in NODES))

    def run(self, *command):
        return run(*command, env={**os.environ, **self.environment})

    def state(self, node):
        """Such as ["drained", "the reason"]."""
        command = ["sinfo", "--noheader", "--Node", f"--nodes={node}", "--format=%T|%E"]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        return result.stdout.strip().split("|")
