"""The transport that a node took, by NCCL's account. nccl_messages.cpp reads the same lines."""

from __future__ import annotations

import re

PICKED = re.compile(r"nccl info using network (.+)")
USED = re.compile(r"nccl info .* via (?:coll)?net/(socket|[^/:]+(?=/\d))")
PROVIDER = re.compile(r"net/ofi selected provider is ([^\s,]+)")
BACK_END = re.compile(r"nccl info p2p plugin (?:.* )?(\S+)")
LOCAL = re.compile(r"nccl info .* via (p2p|shm)/")
# NVLink's multicast has no channel to log.
NVLINK_BETWEEN_HOSTS = re.compile(r"nccl info .*( via p2p/mnnvl| mnnvl 1)")
# NCCL counts the hosts of one NVLink domain as one node.
SEVERAL_NODES = re.compile(r"nccl info .* nnodes ([2-9]|\d\d+)\b")
LIBFABRIC = {"libfabric", "aws libfabric", "ofi"}


def common_name(name: str) -> str:
    if name.startswith(("socket", "tcp", "udp")):
        return "sockets"
    return "infiniband" if name.startswith(("ib", "gib", "spcx", "verbs", "sharp")) else name


class TransportWatch:
    def __init__(self) -> None:
        patterns = (PICKED, USED, PROVIDER, BACK_END, LOCAL, NVLINK_BETWEEN_HOSTS, SEVERAL_NODES)
        self._seen: dict[re.Pattern[str], set[str]] = {pattern: set() for pattern in patterns}

    def read(self, line: str) -> None:
        for pattern, names in self._seen.items():
            if found := pattern.search(line.lower()):
                names.add(found[1].strip())

    def _beneath(self, network: str) -> set[str]:
        if network in LIBFABRIC:
            return self._seen[PROVIDER] or {""}
        if network.startswith("nccl rdma plugin"):
            return self._seen[BACK_END] or {""}
        return {network}

    def transport(self) -> str:
        """Empty when the lines do not prove one."""
        seen = self._seen
        if seen[NVLINK_BETWEEN_HOSTS] and not seen[USED]:
            return "" if seen[SEVERAL_NODES] else "nvlink"
        # NCCL picks a network even if it will send nothing over it.
        networks = seen[USED] or seen[PICKED]
        names = {common_name(name) for network in networks for name in self._beneath(network)}
        if "sockets" in names:
            return "sockets"
        stayed_local = seen[LOCAL] and not seen[USED] and not seen[SEVERAL_NODES]
        return "" if stayed_local or "" in names else "+".join(sorted(names))
