"""Libraries, wheels, layers and images."""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

from common import DIGEST, HASH, encode
from support.bases import Folder, Link, tar_of, write_base
from support.gpu_code import fatbin, library, offload_bundle
from support.plugins import debian_package, installer
from support.wheels import Member, make_wheel

DPKG_STATUS = "Package: hello\nStatus: install ok installed\nVersion: 2.10-5\n\nPackage: gone\n"
SMALL_LIBRARY = ["-s", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro,-rpath,$ORIGIN"]


def small_tar(files):
    return tar_of(files).rstrip(b"\0") + bytes(1536)


def binaries():
    fatbins = [
        fatbin("sm_80 sm_90a+zstd compute_90@8.7+lz4")
        + fatbin("sm_75+lz4 compute_75@9.0+zstd", False),
        fatbin("sm_100f"),
    ]
    bundles = [offload_bundle("gfx90a:xnack- gfx942", version) for version in (None, 1, 2, 3)]
    bundles.append(offload_bundle("gfx11-generic", 2, "zlib") + bytes(9) + bundles[0])
    provider = library(
        "void f() {}", "libp.so.1", versions="V1 { global: f; };", flags=SMALL_LIBRARY
    )
    user = library(
        "void f(); void PyErr_Print(); void g() { f(); PyErr_Print(); }",
        needs={"libp.so.1": provider},
        sections={".nv_fatbin": fatbins[0], ".hip_fatbin": bundles[2], ".rodata": fatbins[1]},
        flags=SMALL_LIBRARY,
    )
    return {
        "elf": {"library": [provider, user]},
        "gpu-code": {"fatbins": fatbins, "embedded-fatbins": fatbins, "bundles": bundles},
    }


def shipped_outline():
    """Under the hash that the target asks for."""
    path = Path(__file__).parents[3] / "src/audit/outlines/nvidia-curand.zst"
    return HASH.encode() + subprocess.check_output(["zstd", "-dc", path])[len(HASH) :]


def spliced_layer():
    plain = small_tar({"a": "spliced", "b": "kept"})
    pieces = (plain[:512], plain[512:519], plain[519:])
    return b"0-0,1-1\n" + b"".join(gzip.compress(piece, mtime=0) for piece in pieces)


def wheels():
    entry_points = "[console_scripts]\ndemo = demo.cli:Tool.run [extra]\n[gui_scripts]\ng=a:b\n"
    files = {
        "demo/stored.so": Member(b"\x7fELF", stored=True),
        "demo-1.0.data/scripts/tool": Member(b"#!python\nprint()\n", mode=0o755),
        "demo-1.0.dist-info/entry_points.txt": entry_points,
    }
    forms = [{}, {"zip64": True}, {"streamed": True}]
    whole = [make_wheel("demo", files=files, **form)[1] for form in forms]
    record = 'demo.py,sha256=abc,3\r\n"a,""b"".txt",,\n'
    metadata = "Name: demo\nVersion: 1.0\nRequires-Dist: demo[a] (>=2,<3) ; extra == 'b'\n\nText"
    texts = (metadata, "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", record, entry_points)
    paths = ["demo.py", "demo-1.0.data/scripts/tool", "demo-1.0.data/data/share/x"]
    members = [(*texts, path, "#!python -u\r\n") for path in paths]
    return {
        "zip": whole,
        "wheel": whole,
        "members": members,
        "record": [record],
        "outline": [shipped_outline()],
    }


def archives():
    layer = {
        "usr/": Folder(0o775, 1000),
        "usr/lib/libx.so.1": b"\x7fELF",
        "lib": Link("./usr/../usr/lib"),
        "var/lib/dpkg/status": DPKG_STATUS,
        "etc/.wh.gone": "",
        "opt/.wh..wh..opq": "",
    }
    saved = {
        "manifest.json": json.dumps([{"Config": "c.json", "Layers": ["a/layer.tar", "b/l.tar"]}]),
        "c.json": json.dumps({"rootfs": {"diff_ids": [DIGEST, DIGEST]}}),
        "a/layer.tar": "",
        "b/l.tar": Link("../a/layer.tar"),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = sorted(write_base(Path(folder), {}).rglob("*"))
        layout = {str(p.relative_to(folder)): p.read_bytes() for p in paths if p.is_file()}
    plugins = {"U/x86_64/libnccl-ofi_1.deb": b"a", "U/x86_64/libfabric1-aws_2.deb": b"b"}
    return {
        "layer": [small_tar(layer), gzip.compress(tar_of(layer), mtime=0)],
        "saved-image": [small_tar(saved), small_tar(layout)],
        "offered-layer": [spliced_layer()],
        "plugin": [gzip.decompress(installer(plugins)), debian_package("nccl.deb", b"a")],
        "bundle": [(Path(__file__).parents[2] / "released/0.2.0/app.bundle.tar").read_bytes()],
        "dpkg-status": [DPKG_STATUS],
    }


def images():
    def entries(*texts):
        return b"\f\f\f".join(map(encode, texts))

    def file(path, content=""):
        return encode(f"f{path}\n") + encode(content)

    def versioned(soname, version):
        script = version + " { global: f; };"
        return library("void f() {}", soname, versions=script, flags=SMALL_LIBRARY)

    system = [
        file("usr/lib/libc.so.6", versioned("libc.so.6", "GLIBC_2.36")),
        file("usr/lib/libstdc++.so.6", versioned("libstdc++.so.6", "GLIBCXX_3.4.30")),
        "llib\nusr/lib",
    ]
    site = "usr/lib/python3.13/site-packages"
    base = entries(
        "PATH=/bin\nLD_LIBRARY_PATH=/a:/b\nCUDA_VERSION=12.9.1\nPYTHON_VERSION=3.13.2",
        *system,
        "dusr/bin\n1000670000",
        file("usr/bin/python3.13"),
        "husr/bin/python3\nusr/bin/python3.13",
        file("usr/lib/python3.13/asyncio/__init__.py"),
        file("usr/include/python3.13/patchlevel.h", '#define PY_VERSION "3.13.2"'),
        file(f"{site}/pip/__init__.py"),
        file(f"{site}/torch-2.9.0.dist-info/METADATA"),
        file("etc/ld.so.conf.d/a.conf", "/opt/lib # ours\n"),
        file("var/lib/dpkg/status", DPKG_STATUS.replace("hello", "libc6")),
    )
    kernels = library(sections={".nv_fatbin": fatbin("sm_90")}, flags=SMALL_LIBRARY)
    environment = entries(
        *system,
        file(f"{site}/demo-1.0.dist-info/METADATA", "Name: demo\nVersion: 1.0\n"),
        file(f"{site}/demo-1.0.dist-info/RECORD", "demo/a.so,sha256=abc,3\n"),
        file(f"{site}/demo/a.so", kernels),
        f"l{site}/other/b.so\n../demo/a.so",
    )
    return {
        "base": [base, base.replace(b"GLIBC_2", b"GLIBC_3"), base.replace(b": 2.10", b": 7.10")],
        "environment": [environment],
        "source-archive": [
            entries("dp\n", file("p/setup.py", "a"), "lp/link\nsetup.py", "hp/same\np/setup.py"),
            entries("lup\n..", file("up/victim", "lost")),
            entries("lout\n/victim", "hsame\nout", file("same", "lost")),
            entries(file("../victim"), file("/victim"), "hsame\n/victim"),
        ],
    }
