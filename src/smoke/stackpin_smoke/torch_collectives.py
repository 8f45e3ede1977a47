"""NCCL over every local GPU, or Gloo between two processes on the CPU."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

import torch
from torch import distributed, multiprocessing

from stackpin_smoke.check import CannotApplyError, CheckError, Outcome
from stackpin_smoke.torch_support import device, kind_of

ELEMENTS = 1 << 20


def run_rank(rank: int, ranks: int, backend: str, folder: str) -> None:
    where = torch.device("cpu")
    if backend == "nccl":
        where = torch.device("cuda", rank)
        torch.cuda.set_device(where)
    distributed.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=ranks)
    # Small whole numbers, so that a sum is exact in any order.
    pattern = (torch.arange(ELEMENTS) % 251).float()
    total = (pattern + rank).to(where)
    gathered = [torch.zeros_like(total) for _ in range(ranks)]
    distributed.all_gather(gathered, total)
    distributed.all_reduce(total)

    wrong = []
    if not all(torch.equal(part.cpu(), pattern + peer) for peer, part in enumerate(gathered)):
        wrong.append("all_gather")
    if not torch.equal(total.cpu(), pattern * ranks + sum(range(ranks))):
        wrong.append("all_reduce")
    Path(folder, f"{rank}.json").write_text(json.dumps({"wrong": wrong, "kind": kind_of(total)}))
    distributed.destroy_process_group()


def gpu_ranks() -> int:
    """NCCL cannot join MIG instances, however many PyTorch counts."""
    return 1 if " MIG " in torch.cuda.get_device_name(0) else int(torch.cuda.device_count())


def collectives() -> Outcome:
    where = device()
    if where.type == "xla":
        raise CannotApplyError("a TPU has neither NCCL nor Gloo")
    backend, ranks = ("nccl", gpu_ranks()) if where.type == "cuda" else ("gloo", 2)
    if not (distributed.is_available() and getattr(distributed, f"is_{backend}_available")()):
        raise CannotApplyError(f"torch {torch.__version__} was built without {backend}")
    # The ranks share this machine, and a container with no network has no other interface.
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")

    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(run_rank, (ranks, backend, folder), nprocs=ranks)
        results = [json.loads(Path(folder, f"{rank}.json").read_text()) for rank in range(ranks)]
    for rank, result in enumerate(results):
        if result["wrong"]:
            raise CheckError(f"{' and '.join(result['wrong'])} gave wrong values on rank {rank}")

    alone = "nccl, 1 rank: it started, but no NCCL kernel was launched and no link was used"
    detail = f"{backend}, {ranks} ranks, exact" if ranks > 1 else alone
    kinds, models = (sorted(set(column)) for column in zip(*(r["kind"] for r in results)))
    return Outcome("+".join(kinds), ", ".join(filter(None, [detail, *models])), {"ranks": ranks})
