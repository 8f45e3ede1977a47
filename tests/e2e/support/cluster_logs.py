"""Makes logs of collective tests, in our layout and in those of nccl-tests."""

import json

GIB = 1 << 30

# All-reduce on 16 ranks, as AWS publishes it: bytes, microseconds, bus GB/s.
P5_BLUEPRINT = [(GIB, 4556.5, 441.85), (2 * GIB, 9079.2, 443.49), (16 * GIB, 66988, 480.87)]
P5_SAMPLES = [(GIB, 4607.6, 436.95), (2 * GIB, 9074.5, 443.72), (16 * GIB, 66132, 487.09)]
P4DE = [(GIB, 26217, 76.79), (2 * GIB, 51406, 78.33)]

EFA = ["NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)"]
EFA += ["Using network Libfabric"]
OLD_EFA = ["NET/OFI Selected Provider is efa (found 4 nics)", "Using network AWS Libfabric"]
SOCKETS = ["NET/OFI No eligible providers were found", "Using network Socket"]
LIBFABRIC_ON_TCP = ["NET/OFI Selected provider is tcp, fabric is 10.0.0.0/16 (found 1 nics)"]
LIBFABRIC_ON_TCP += ["Using network Libfabric"]


def channel(via):
    return f"Channel 00/0 : 7[7] -> 8[0] {'[send] ' * via.startswith('NET')}via {via}"


def over(network, *more):
    return [
        *more,
        f"Using network {network}",
        channel("P2P/CUMEM"),
        channel(f"NET/{network}/0/GDRDMA"),
    ]


HPC_X = "NCCL RDMA Plugin v10"
TWO_NODES = "comm 0x1 rank 0 nRanks 16 nNodes 2 localRanks 8 localRank 0 MNNVL "
ONE_DOMAIN = "comm 0x1 rank 0 nRanks 16 nNodes 1 localRanks 16 localRank 0 MNNVL 1"

# What each host's NCCL says, and the transport that it proves.
TRANSPORTS = {
    "efa": (over("Libfabric", EFA[0]), "efa"),
    "its own InfiniBand": (over("IB"), "infiniband"),
    "gIB": (over("gIB"), "infiniband"),
    "Spectrum-X": (over("SPCX"), "infiniband"),
    "a rank with no channel to the other node": (
        ["Using network Socket", channel("P2P/CUMEM"), TWO_NODES + "0"],
        "sockets",
    ),
    "a host with no channel to the other rack": (
        ["Using network IB", channel("P2P/MNNVL"), TWO_NODES + "1"],
        "",
    ),
    "HPC-X": (over(HPC_X, "P2P plugin v10 IBext_v10"), "infiniband"),
    "an older HPC-X": (over("NCCL RDMA Plugin v6", "P2P plugin IBext"), "infiniband"),
    "HPC-X on UCX": (over(HPC_X, "P2P plugin v10 UCX"), "ucx"),
    "HPC-X on nothing known": (over(HPC_X), ""),
    "SHARP": ([*over("IB"), "CollNet 00/0 : 0 [send] via COLLNET/SHARP/0/GDRDMA"], "infiniband"),
    "NVLink beside sockets": (["Using network Socket", channel("P2P/MNNVL")], "nvlink"),
    "NVLink beside InfiniBand": (["Using network IB", channel("P2P/MNNVL")], "nvlink"),
    "NVLink's multicast alone": (["Using network IB", ONE_DOMAIN], "nvlink"),
    "two racks": ([*over("IB"), channel("P2P/MNNVL")], "infiniband"),
    "two racks on sockets": ([*over("Socket"), channel("P2P/MNNVL")], "sockets"),
    "channels within the host": (["Using network IB", channel("P2P/CUMEM")], ""),
    "the same, with sockets": (["Using network Socket", channel("P2P/CUMEM")], "sockets"),
    "a line cut short": ([*over("IB"), channel("NET/I") + "b:1:1 [0] x/1"], "infiniband"),
}

HOSTS = ("node-a", "node-b")


def nccl_message(host, text):
    return f"{host}:4100:4188 [0] NCCL INFO {text}"


def nccl_tests(rows=P5_BLUEPRINT, says=(EFA, EFA), layout="2.16", wrong="0", gpus=8, hosts=HOSTS):
    """Lines with no prefix. `says` is what NCCL prints on each host."""
    is_old, has_more = layout == "2.9", layout == "2.19"
    lines = ["# Collective test starting: all_reduce_perf"] if has_more else []
    lines += ["# nThread 1 nGpus 1 minBytes 8 maxBytes 17179869184 validation: 1", "#"]
    for rank in range(gpus * len(hosts)):
        group = "" if is_old else "Group  0 "
        place = f"{hosts[rank // gpus]:>10} device {rank % gpus:2}"
        lines.append(f"#  Rank {rank:2} {group}Pid {4100 + rank:6} on {place} [0x53] NVIDIA H100")
    for host, texts in zip(hosts, says, strict=False):
        lines += [nccl_message(host, text) for text in texts]
    half = "time algbw busbw " + ("error" if is_old else "#wrong")
    half += " i_min i_max i_p99 i_cv%" if has_more else ""
    root = "" if is_old else "root"
    lines.append(f"#  size  count  type  redop  {root}  {half}  {half} {'timestamp' * has_more}")
    for size, time, bus in [(8, 87.96, 0.0), *rows]:
        figures = f"  {time:7}  {size / time / 1e3:6.2f}  {bus:6.2f}  "
        figures += f"{'2e-07' if is_old else wrong:>5}"
        figures += f"  {time:7}  {time:7}  {time:7}     0.40" if has_more else ""
        start = f"{size:12}  {size // 4:12}     float     sum" + ("" if is_old else "      -1")
        lines.append(start + figures * 2 + "  2026-01-02 03:04:05" * has_more)
    bounds = "0 OK" if wrong in ("0", "N/A") else "2 FAILED"
    return [*lines, f"# Out of bounds values : {bounds}", "# Avg bus bandwidth    : 123.343 ", "#"]


def record(event, **fields):
    return "@stackpin-cluster " + json.dumps({"event": event, **fields})


def own(node, rows=P5_BLUEPRINT, used="efa", on="gpu", **asked):
    """One node's lines, of a run on two nodes with eight ranks each."""
    plan = {"nodes": 2, "ranks_per_node": 8, "device": "gpu", "transport": "efa"}
    plan |= {"min_bandwidth": 0, "sizes": [size for size, _, _ in rows], **asked}
    ranks = range(node * 8, node * 8 + 8)
    lines = [record("plan", schema=1, node=node, host=HOSTS[node], **plan)]
    lines += [record("joined", rank=rank, program="torch 2.14.0") for rank in ranks]
    for size, time, _ in rows:
        for rank in ranks:
            # Only the slowest rank's time counts.
            seconds = time / 1e6 * (1 if rank == 11 else 0.9)
            lines.append(record("size", rank=rank, bytes=size, seconds=seconds, wrong=0, device=on))
    ending = {"ending": "finished", "detail": "", "transport": used}
    return lines + [record("end", rank=rank, **ending) for rank in ranks]


def text(lines, prefix=""):
    return "".join(f"{prefix}{line}\n" for line in lines)
