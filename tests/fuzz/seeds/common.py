"""What the seeds of several targets share."""

import hashlib
import json

HASH = hashlib.sha256(b"").hexdigest()
DIGEST = f"sha256:{HASH}"
FINDING = {"code": "unknown", "severity": "note", "package": None, "message": "m", "hint": "h"}
CHECK = {"name": "launch", "status": "pass", "device": "gpu:0", "seconds": 0.5, "detail": "ran"}
CHECK["measurements"] = {"copy_gb_per_second": 2.5}


def encode(seed):
    """A tuple is the parts of one input, and a dictionary is JSON."""
    if isinstance(seed, tuple):
        return b"\f".join(map(encode, seed))
    if isinstance(seed, dict):
        return json.dumps(seed, separators=(",", ":")).encode()
    return seed.encode() if isinstance(seed, str) else seed
