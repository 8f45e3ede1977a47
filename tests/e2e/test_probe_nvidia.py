"""The probe against NVIDIA's own headers, assemblers and libraries, and against glibc 2.17."""

import ctypes.util
import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import require
from support.cli import ROOT, run
from support.probe import PROBE, STANDIN, FakeHost, advice, check, codes

KERNELS = ROOT / "src/probe/kernels"


@pytest.fixture(scope="module")
def tools():
    require("micromamba", "--version")
    run(ROOT / "scripts/setup-probe-tools")
    return (ROOT / "build/probe-tools").resolve()


def only(folder, pattern):
    (found,) = folder.glob(pattern)
    return found


def test_the_ptx_is_what_its_source_gives(tools, tmp_path):
    run(ROOT / "scripts/update-ptx", tmp_path)
    assert len(list(KERNELS.glob("*.cu"))) == len(list(tmp_path.glob("*.ptx"))) > 0
    for made in tmp_path.glob("*.ptx"):
        assert made.read_text() == (KERNELS / made.name).read_text(), "run scripts/update-ptx"
        assert made.read_bytes() in PROBE.read_bytes()


@pytest.mark.parametrize(("cuda", "oldest", "count"), [("cuda12", 50, 30), ("cuda13", 75, 26)])
def test_ptxas_takes_the_ptx_for_every_architecture(tools, tmp_path, cuda, oldest, count):
    ptxas = only(tools / cuda, "**/bin/ptxas")
    architectures = set(re.findall(r"'sm_(\d+)([af]?)'", run(ptxas, "--help")))
    assert (min(int(number) for number, _ in architectures), len(architectures)) == (oldest, count)
    commands = []
    for name, first in (("general", 50), ("tensor", 70)):
        ptx = KERNELS / f"{name}.ptx"
        # Driver 450 reads up to version 7.0.
        assert f"\n.version 6.3\n.target sm_{first}\n" in ptx.read_text()
        commands += [
            [ptxas, "-Werror", f"-arch=sm_{number}{suffix}", ptx, "-o", f"{name}{number}{suffix}"]
            for number, suffix in architectures
            if int(number) >= first
        ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda command: run(*command, cwd=tmp_path), commands))
    assert len(list(tmp_path.iterdir())) == len(commands)


def compile_declarations(toolkit, *first_folders):
    headers = [only(toolkit, f"**/include/{name}").parent for name in ("cuda.h", "nvml.h")]
    # The probe uses later additions to NVML than CUDA 12 has.
    headers[1] = only(toolkit.with_name("cuda13"), "**/include/nvml.h").parent
    cublas = only(toolkit.with_name("cublas-headers"), "targets/*/include")
    headers += [cublas, cublas / "cccl"]
    folders = [f"-I{folder}" for folder in (*first_folders, ROOT / "src", *headers)]
    command = [
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        "-w",
        *folders,
        ROOT / "tests/probe/declarations.cc",
    ]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("cuda", ["cuda12", "cuda13"])
def test_our_declarations_agree_with_the_headers(tools, cuda):
    result = compile_declarations(tools / cuda)
    assert result.returncode == 0, result.stderr


def test_wrong_declarations_do_not_compile(tools, tmp_path):
    mistakes = {
        "cuMemAlloc lacks its version suffix": ("cuMemAlloc_v2", "cuMemAlloc"),
        "cuInit has other parameters": ("cuInit, (unsigned)", "cuInit, (unsigned long)"),
        "failed: CUDA_ERROR_SYSTEM_NOT_READY": ("ready, 802", "ready, 801"),
        "failed: nvml::PciInfo": ("<char, 32> address", "<char, 16> address"),
    }
    (tmp_path / "probe").mkdir()
    for name in ("cuda.hpp", "nvml.hpp"):
        text = (ROOT / "src/probe" / name).read_text()
        for right, wrong in mistakes.values():
            text = text.replace(right, wrong)
        (tmp_path / "probe" / name).write_text(text)
    errors = compile_declarations(tools / "cuda13", tmp_path).stderr
    assert [message for message in mistakes if message not in errors] == []


def test_nvidias_libraries_have_every_function_that_we_ask_for(tools):
    libraries = tools / "libraries"
    for header, library in (
        ("cuda.hpp", libraries / "cuda-compat/libcuda.so.1"),
        ("nvml.hpp", only(libraries, "targets/*/lib/stubs/libnvidia-ml.so")),
    ):
        wanted = re.findall(r"X\(\w+, ((?:cu|nvml)\w+),", (ROOT / "src/probe" / header).read_text())
        assert len(wanted) > 20
        assert set(wanted) - set(run("nm", "--dynamic", "--defined-only", library).split()) == set()


@pytest.fixture
def without_gpu():
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has NVIDIA's driver")


def forbid_device_files():
    """As root, NVIDIA's library makes /dev/nvidiactl, which other tests take for a GPU."""
    drop_from_bounding_set, make_nodes = 24, 27
    ctypes.CDLL(None).prctl(drop_from_bounding_set, make_nodes, 0, 0, 0)


def test_the_stub_the_compat_library_and_no_driver_are_told_apart(
    tools, without_gpu, stackpin, tmp_path
):
    host = FakeHost(tmp_path / "host")
    stubs = tmp_path / "stubs"
    stubs.mkdir()
    for name in ("libcuda.so", "libnvidia-ml.so"):
        shutil.copy(only(tools, f"libraries/targets/*/lib/stubs/{name}"), stubs / f"{name}.1")

    def doctor(folder):
        options = {"env": {"LD_LIBRARY_PATH": folder}, "preexec_fn": forbid_device_files}
        return stackpin.json("doctor", host.option, status=1, **options)

    stub = doctor(stubs)
    assert codes(stub) == ["stub-library"]
    assert "error 34" in advice(stub)
    assert f"take {stubs} off LD_LIBRARY_PATH" in advice(stub)

    compat = doctor(tools / "libraries/cuda-compat")
    assert codes(compat) == ["no-device"]
    assert "libcuda.so.595.45.04 finds no GPU: error 100 (CUDA_ERROR_NO_DEVICE)" in advice(compat)
    assert (compat["host"]["cuda"], compat["host"]["driver"]) == ("13.2", None)

    assert codes(doctor(None)) == ["no-driver"]


def test_it_needs_nothing_newer_than_glibc_2_17():
    needs = re.findall(r"Name: (\S+)", run("readelf", "--version-info", "--wide", PROBE))
    assert all(re.fullmatch(r"GLIBC_2(\.\d+)+", need) for need in needs)
    assert max(int(need.split(".")[1]) for need in needs) <= 17
    libraries = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", PROBE))
    assert {name for name in libraries if not name.startswith("ld-linux")} == {
        "libc.so.6",
        "libdl.so.2",
        "libpthread.so.0",
    }
    assert bytes(ROOT) not in PROBE.read_bytes()


def test_it_runs_on_glibc_2_17(tools, without_gpu, tmp_path):
    old = only(tools, "libraries/*/sysroot/lib64")
    path = f"{old}:{tools}/libraries/cuda-compat"
    command = [old / "ld-2.17.so", "--library-path", path, PROBE, "--json"]
    result = subprocess.run(
        [*command, FakeHost(tmp_path).option],
        env={"LD_BIND_NOW": "1"},
        capture_output=True,
        preexec_fn=forbid_device_files,
    )
    assert result.returncode == 1, result.stderr
    report = json.loads(result.stdout)
    assert (report["host"]["glibc"], report["host"]["cuda"]) == ("2.17", "13.2")
    assert codes(report) == ["no-device"]


def test_it_runs_in_a_bare_bootstrapped_image(real, docker, new_tag):
    tag = new_tag()
    real.write_stack([])
    real("build", "stack.toml", "--load", "-t", tag)
    script = "/stackpin-probe --json; echo ---; LD_LIBRARY_PATH=/standin /stackpin-probe --json"
    create = ["docker", "create", "--network=none", "--shm-size=64m", "--entrypoint=sh"]
    container = run(*create, tag, "-c", script).strip()
    try:
        run("docker", "cp", PROBE, f"{container}:/stackpin-probe")
        run("docker", "cp", STANDIN, f"{container}:/standin")
        output = run("docker", "start", "--attach", container)
    finally:
        run("docker", "rm", "--force", container)
    bare, with_driver = map(json.loads, output.split("---"))
    assert codes(bare) == ["no-driver"]
    assert bare["host"]["container"]
    assert check(with_driver, "gemm-fp32")["status"] == "pass"
    assert codes(with_driver, "warning") == ["small-shm"]
    assert "/dev/shm has 64 MiB" in advice(with_driver)
