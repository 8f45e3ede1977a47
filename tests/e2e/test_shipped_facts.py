"""What stackpin ships of real wheels gives the same results as reading them in full."""

import zipfile

import pytest
from support.cli import ROOT

KNOWN = ROOT / "src/layers/data/known-layers.txt"
IN_FULL = {"STACKPIN_SHIPPED_FACTS": "0"}


@pytest.fixture
def on_empty_cache(real, tmp_path):
    def run(name, *arguments, env=None, status=0):
        variables = {"STACKPIN_CACHE_DIR": tmp_path / name, **(env or {})}
        return real.json(*arguments, env=variables, status=status)

    return run


def test_an_outline_spares_the_download_and_changes_nothing(real, on_empty_cache, tmp_path):
    (real.folder / "in.txt").write_text("nvidia-nvjitlink==13.0.88\n")
    audit = ("audit", "in.txt", "--python=3.13", "--gpu=H100")
    quick, full = on_empty_cache("quick", *audit), on_empty_cache("full", *audit, env=IN_FULL)
    assert {**quick, "timings": 0} == {**full, "timings": 0}
    assert [len(list(tmp_path.glob(f"{name}/v1/wheels/*"))) for name in ("quick", "full")] == [0, 1]


def test_a_known_layer_is_checked_by_its_digest(real, stackpin):
    # The real index, and the stand-in for the base.
    stackpin.environment = {**real.environment, "PATH": stackpin.environment["PATH"]}
    stackpin.environment["HOME"] = stackpin.folder
    stackpin.environment["PIP_INDEX_URL"] = real.environment.get("PIP_INDEX_URL")
    stackpin.write_stack(["nvidia-nvtx==13.0.85"])
    stackpin("lock", "stack.toml", "--no-audit")

    def build(**options):
        for layer in stackpin.cached("blobs"):
            layer.unlink()
        return stackpin.json("build", "stack.toml", **options)

    stackpin("fetch", "stack.toml")
    report = build()
    assert report["layers"][1]["digest"][7:] in KNOWN.read_text()
    assert report["digest"] == build(env=IN_FULL)["digest"]

    (wheel,) = stackpin.cached_wheels()
    with zipfile.ZipFile(wheel) as archive:
        largest = max(archive.infolist(), key=lambda member: member.compress_size)
    content = bytearray(wheel.read_bytes())
    content[largest.header_offset + largest.compress_size // 2] ^= 1
    wheel.write_bytes(content)
    assert "was damaged" in build(status=3)["error"]["message"]
