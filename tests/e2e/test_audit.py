"""Each kind of fault, and what looks like one and is not, in libraries compiled here."""

import hashlib
import json
import random
import sys
import tarfile
from io import BytesIO

import pytest
from support.cli import UV, run
from support.gpu_code import cuda_library, fatbin, library, offload_bundle
from support.wheels import make_wheel

WIDE = "sm_70 sm_80 sm_90"


def problems(report):
    return [(f["severity"], f["code"]) for f in report["findings"] if f["severity"] != "note"]


def messages(report):
    return "\n".join(f"{f['message']} | {f['hint']}" for f in report["findings"])


def audit(stackpin, subject, *options, expect=()):
    status = 1 if any(severity == "error" for severity, _ in expect) else 0
    report = stackpin.json("audit", subject, *options, status=status)
    assert problems(report) == list(expect), messages(report)
    return report


def audit_library(stackpin, content, *options, **kwargs):
    (stackpin.folder / "libk.so").write_bytes(content)
    return audit(stackpin, "libk.so", *options, **kwargs)


def audit_set(stackpin, requirements, *options, **kwargs):
    (stackpin.folder / "requirements.txt").write_text("\n".join(requirements))
    return audit(stackpin, "requirements.txt", *options, **kwargs)


def error(code):
    return [("error", code)]


def warning(code):
    return [("warning", code)]


def test_a_local_wheel_that_was_rebuilt_is_unknown(stackpin):
    def build(code):
        name, content = make_wheel("own", files={"own/k.so": cuda_library(code)})
        (stackpin.folder / name).write_bytes(content)
        return name

    stackpin.write_stack([f"own @ ./{build(WIDE)}"], '[target]\ngpus = ["H100"]\n')
    stackpin("lock", "stack.toml")
    audit(stackpin, "stack.toml")
    build("sm_70 sm_80")
    assert "has changed" in messages(audit(stackpin, "stack.toml", expect=warning("unknown")))
    (stackpin.folder / build(WIDE)).unlink()
    audit(stackpin, "stack.toml")


def row(report):
    (only,) = report["grid"]
    return only["gpus"]


@pytest.mark.parametrize(
    ("fatbins", "gpu", "support"),
    [
        (["sm_80"], "L40S", "native"),
        (["sm_86"], "A100", "none"),
        (["sm_80"], "H100", "none"),
        (["sm_80"], "Orin", "none"),
        (["sm_80 compute_80@8.0+lz4"], "H100", "jit"),
        (["sm_90a compute_90a@8.0"], "H100", "native"),
        (["sm_90a compute_90a@8.0"], "B200", "none"),
        (["sm_100a"], "B300", "none"),
        (["sm_100f+zstd"], "B300", "native"),
        (["sm_100f compute_100f@8.8"], "RTX 5090", "none"),
        # Fatbins for one architecture, which host code chooses among.
        ([WIDE, "sm_90a", "sm_90a"], "A100", "native"),
        (["sm_80", "sm_90"], "A100", "native"),
        # Strays for an architecture that the library has dropped.
        (["sm_80 sm_90", "sm_70"], "V100", "none"),
        (["sm_70 sm_80", "sm_80 sm_90"], "V100", "partial"),
        (["sm_52 compute_52@8.0", *["sm_90a"] * 50], "A100", "partial"),
        # The stub that nvcc adds for its default architecture.
        (["sm_90", fatbin("sm_75+zstd compute_75@9.0+lz4", has_kernel=False)], "T4", "none"),
    ],
)
def test_which_code_runs_on_which_gpu(stackpin, fatbins, gpu, support):
    expect = {"none": error("no-kernel"), "partial": warning("no-kernel")}.get(support, [])
    report = audit_library(stackpin, cuda_library(*fatbins), "--gpu", gpu, expect=expect)
    assert list(row(report).values()) == [support]


def test_no_kernel_names_the_file_the_evidence_and_a_fix(stackpin):
    content = cuda_library(WIDE, WIDE)
    options = ("--gpu", "NVIDIA GeForce RTX 5090 D", "--gpu", "p5.48xlarge")
    report = audit_library(stackpin, content, *options, expect=error("no-kernel"))
    assert "RTX 5090 (sm_120): libk.so is built for sm_70 sm_80 sm_90 (0 of 2" in messages(report)
    assert "change the GPU" in messages(report)
    assert row(report) == {"H100": "native", "RTX 5090": "none"}
    assert report["architectures"] == {"libk.so": {"linked": dict.fromkeys(WIDE.split(), 2)}}


def test_fatbins_are_found_in_any_section(stackpin):
    decoy = fatbin("sm_70")[:16] + b"not entries" * 40
    content = library(sections={".ldata": decoy + fatbin("sm_80") + b"x" * 7 + fatbin("sm_90")})
    cells = row(audit_library(stackpin, content))
    assert (cells["V100"], cells["A100"], cells["H100"]) == ("none", "native", "native")


def test_generated_kernels_are_judged_by_their_ptx_and_not_its_label(stackpin):
    linked = fatbin("sm_80 sm_90 compute_90@8.3")
    generated = fatbin("sm_70 sm_80 compute_90@8.5").replace(
        b".version 8.0\n.vis", b".target sm_90a\n.."
    )
    content = library(sections={".nv_fatbin": linked, ".rodata": generated * 2})
    report = audit_library(
        stackpin, content, "--gpu=H100", "--gpu=B200", expect=warning("no-kernel")
    )
    assert row(report) == {"H100": "jit", "B200": "partial"}
    assert "libk.so (embedded) is built for sm_70 sm_80 compute_90a" in messages(report)


def test_what_cannot_be_judged_is_unknown_and_strict_fails_it(stackpin):
    unlinked = library(sections={".nv_fatbin": fatbin(""), "__nv_relfatbin": fatbin("sm_90")})
    new_kind = bytearray(fatbin("sm_90"))
    new_kind[16] = 32
    for content in (unlinked, cuda_library(bytes(new_kind))):
        report = audit_library(stackpin, content, "--gpu", "H100", expect=warning("unknown"))
        assert row(report) == {"H100": "unknown"}
        stackpin("audit", "libk.so", "--gpu", "H100", "--strict", status=1)


@pytest.mark.parametrize(
    ("version", "codec"), [(None, None), (1, "zlib"), (2, "zstd"), (3, "zstd"), (3, "zlib")]
)
def test_rocm_bundles(stackpin, version, codec):
    bundle = offload_bundle("gfx90a:xnack- gfx9-4-generic", version, codec)
    content = library(sections={".hip_fatbin": bundle + bytes(100) + bundle})
    gpus = [f"--gpu={gpu}" for gpu in ("MI250X", "AMD Instinct MI300X", "gfx908", "H100")]
    report = audit_library(stackpin, content, *gpus, expect=error("no-kernel"))
    assert row(report) == {"MI250X": "native", "MI300X": "native", "gfx908": "none", "H100": "none"}
    assert report["architectures"]["libk.so"]["linked"] == {"gfx90a": 2, "gfx9-4-generic": 2}


@pytest.mark.parametrize(
    ("images", "cudart", "driver", "code", "oldest"),
    [
        # Minor-version compatibility: PTX that is too new does no harm where a cubin fits.
        ("sm_90 compute_90@8.7", 12, "535.161.08", None, "525"),
        ("sm_90", 12, "520", "driver-too-old", "525"),
        ("sm_90", 13, "575", "driver-too-old", "580"),
        ("sm_90+zstd", 12, "535", "driver-too-old", "550"),
        ("sm_80 compute_80@8.7", 12, "550", "ptx-too-new", "570"),
        ("sm_80 compute_80@8.7", 12, "570", None, "570"),
        ("sm_90 compute_90@9.0", None, "570", "driver-too-old", "580"),
    ],
)
def test_drivers(stackpin, images, cudart, driver, code, oldest):
    content = cuda_library(images, needs={f"libcudart.so.{cudart}": None} if cudart else {})
    expect = error(code) if code else []
    report = audit_library(stackpin, content, "--gpu=H100", "--driver", driver, expect=expect)
    assert report["oldest_driver"] == oldest


def test_nvidias_folder_tells_the_cuda_of_a_library_that_does_not(stackpin, index):
    content = cuda_library(WIDE)
    index.add("nvidia-cufft", files={"nvidia/cu13/lib/libcufft.so.12": content})
    index.add("other", files={"other/cu13/libk.so": content})
    target = ["--gpu=H100", "--driver=550"]
    report = audit_set(stackpin, ["nvidia-cufft"], *target, expect=error("driver-too-old"))
    assert (row(report), report["oldest_driver"]) == ({"H100": "none"}, "580")
    audit_set(stackpin, ["other"], *target)
    installed = stackpin.folder / "nvidia/cu13/lib/libcufft.so.12"
    installed.parent.mkdir(parents=True)
    installed.write_bytes(content)
    audit(stackpin, installed, *target, expect=error("driver-too-old"))


def test_a_driver_must_know_the_gpu(stackpin):
    content = cuda_library("sm_70 sm_100")
    audit_library(stackpin, content, "--gpu=B200", "--driver=550", expect=error("driver-too-old"))
    audit_library(stackpin, content, "--gpu=V100", "--driver=590", expect=error("driver-too-new"))
    audit_library(stackpin, content, "--gpu=V100", "--gpu=B200", "--driver=550")


def test_a_driver_is_judged_without_a_gpu(stackpin):
    content = cuda_library("sm_100+zstd")
    audit_library(stackpin, content, "--driver=470", expect=error("driver-too-old"))


def test_a_search_path_as_long_as_tensorflows(stackpin):
    content = cuda_library(WIDE, flags=["-Wl,-rpath," + ":".join(["$ORIGIN/../lib"] * 1500)])
    audit_library(stackpin, content, "--gpu=H100")


def test_a_truncated_or_corrupt_library_never_passes(stackpin):
    whole = cuda_library(WIDE, "sm_90+zstd")
    at = whole.index(fatbin(WIDE))
    chance = random.Random(5)
    damaged = [whole[:size] for size in [0, 3, 64, *chance.sample(range(65, len(whole)), 25)]]
    for offset in (0, 9, 16 + 5, 16 + 9):
        damaged.append(whole[: at + offset] + b"\x7f" + whole[at + offset + 1 :])
    for content in damaged:
        expect = error("corrupt-binary") + warning("unknown")
        assert row(audit_library(stackpin, content, "--gpu=H100", expect=expect)) == {
            "H100": "unknown"
        }


def test_a_lone_wheel_is_not_blamed_for_its_dependencies(stackpin):
    files = {
        "k/_C.so": cuda_library(WIDE, needs={"libtorch.so": None}),
        "k/libk.so": "INPUT(_C.so)",
    }
    name, content = make_wheel("fbgemm-gpu", "1.4.0", files)
    (stackpin.folder / name).write_bytes(content)
    audit(stackpin, name, "--gpu=H100")
    (stackpin.folder / name).write_bytes(content[:-30])
    audit(stackpin, name, "--gpu=H100", expect=error("corrupt-binary") + warning("unknown"))


def test_a_library_for_some_operators_is_a_warning_and_an_essential_one_an_error(stackpin, index):
    index.add("ops", files={"ops/_C.so": cuda_library(WIDE), "ops/_fa3.so": cuda_library("sm_90a")})
    report = audit_set(stackpin, ["ops"], "--gpu=A100", expect=warning("no-kernel"))
    assert "ops/_fa3.so" in messages(report)
    assert row(report) == {"A100": "partial"}
    files = {"torch/libtorch_cuda.so": cuda_library("sm_90"), "torch/x.so": cuda_library(WIDE)}
    index.add("torch", files=files)
    audit_set(stackpin, ["torch"], "--gpu=A100", expect=error("no-kernel"))


def test_a_package_that_frameworks_can_do_without_is_only_a_note(stackpin, index):
    index.add("nvidia-cusparselt-cu12", files={"libcusparseLt.so.0": cuda_library("sm_80 sm_90")})
    assert row(audit_set(stackpin, ["nvidia-cusparselt-cu12"], "--gpu=V100")) == {"V100": "none"}


def test_missing_libraries(stackpin, index):
    normal = dict.fromkeys(["libcuda.so.1", "libnvidia-ml.so.1", "libcublas.so.12"])
    files = {
        "app/__init__.py": "from . import _C\n",
        "app/_C.so": library(needs=normal),
        "app/tensorrt.so": library(needs=dict.fromkeys(["libnvinfer.so.10", "libcufft.so.11"])),
        "app/tls.so": library(needs={"libssl-1a.so.1.1.1k": None}),
        "app.libs/libssl-1a.so.1.1.1k": library(),
        "app/mpi.so": library(needs={"libmpi.so.40": None}),
        "app/lib_cuda118.so": library(needs={"libcublas.so.11": None}),
        "app/lib_cuda128.so": library(needs={"libcublas.so.12": None}),
    }
    index.add("app", files=files)
    index.add("nvidia-cublas-cu12", files={"nvidia/libcublas.so.12": library("int x;")})
    index.add("viewer", files={"viewer.abi3.so": library(needs={"libGL.so.1": None})})
    audit_set(stackpin, ["app", "nvidia-cublas-cu12"])
    # Only _C.so is imported, so the other libraries that lack cuBLAS give a warning.
    both = error("missing-library") + warning("missing-library")
    assert "add nvidia-cublas" in messages(audit_set(stackpin, ["app"], expect=both))
    audit_set(stackpin, ["viewer"], expect=warning("missing-library"))

    stackpin.write_stack(["viewer"], system=["libgl1"])
    audit(stackpin, "stack.toml")
    stackpin.write_stack(["app"], base="nvidia/cuda:12.9.1-runtime-ubuntu24.04")
    audit(stackpin, "stack.toml", expect=2 * warning("missing-library"))


def test_a_library_that_is_opened_at_run_time_must_be_there(stackpin, index):
    index.add("app", files={"app.libs/libcudnn-1a2b.so.8.9.7": library()})
    report = audit_set(stackpin, ["app"], expect=error("missing-library"))
    assert "libcudnn_ops_infer.so.8" in messages(report)


def test_undefined_symbols(stackpin, index):
    def core(source, versions=None):
        return {"core/libcore.so": library(source, "libcore.so", versions=versions)}

    new = core("void _ZN2at3addEl() {} void f() {}", "V2 { global: f; };")
    index.add("core", "3", new)
    index.add("core", "2", core("void _ZN2at3addEi() {} void f() {}", "V2 { global: f; };"))
    index.add("core", "1", core("void _ZN2at3addEl() {} void f() {}", "V1 { global: f; };"))
    source = """void _ZN2at3addEl(), f(), PyErr_Print(), cuInit(), dlopen();
        void hook() __attribute__((weak));
        void g() { _ZN2at3addEl(); f(); PyErr_Print(); cuInit(); dlopen(); hook(); }"""
    # Without libc, dlopen gets no version, as when a build for glibc 2.28 forgets -ldl.
    ext = library(source, needs={"libcore.so": new["core/libcore.so"]}, flags=["-nostdlib"])
    index.add("ext", files={"ext.so": ext})
    audit_set(stackpin, ["ext", "core==3"])
    report = audit_set(stackpin, ["ext", "core==2"], expect=error("undefined-symbol"))
    assert "ext.so needs at::add(long), not found in core 2" in messages(report)
    report = audit_set(stackpin, ["ext", "core==1"], expect=error("undefined-symbol"))
    assert "version V2 of libcore.so" in messages(report)


def test_a_system_library_or_a_plug_in_hides_no_fault_of_torch(stackpin, index):
    needs = dict.fromkeys(["libmpi.so.40", "libcudnn.so.9"])
    index.add("torch", "1", {"torch/libtorch_cuda.so": library(needs=needs)})
    audit_set(stackpin, ["torch"], expect=error("missing-library") + warning("missing-library"))
    index.add("torch", "2", {"torch/libc10.so": library("int x;")})
    source = "void _ZN3c101fEv(), GOMP_barrier(); void g() { _ZN3c101fEv(); GOMP_barrier(); }"
    needs = dict.fromkeys(["libc10.so", "libgomp.so.1"])
    index.add("ext", files={"ext.so": library(source, needs=needs)})
    expect = error("undefined-symbol") + warning("missing-library")
    assert "needs c10::f(), not" in messages(audit_set(stackpin, ["ext", "torch"], expect=expect))


def test_file_collisions(stackpin, index):
    for name in ("one", "two"):
        index.add(f"lib-{name}", files={"nvidia/libnccl.so.2": library(f"int {name};")})
        index.add(f"py-{name}", files={"shared.py": name})
        index.add(
            f"ns-{name}", files={"ns/__init__.py": name, "ns/same.py": "", "tests/t.py": name}
        )
    report = audit_set(stackpin, ["lib-one", "lib-two"], expect=error("file-collision"))
    assert "nvidia/libnccl.so.2" in messages(report)
    audit_set(stackpin, ["py-one", "py-two"], expect=warning("file-collision"))
    audit_set(stackpin, ["ns-one", "ns-two"])


def test_numpy_abi(stackpin, index):
    for name, module in (("old", "numpy.core"), ("new", "numpy._core")):
        source = f"""void PyErr_Format(const char*, const char*);
            void f() {{ PyErr_Format("{module}._multiarray_umath",
                                     "module compiled against ABI version 0x%x"); }}"""
        index.add(name, files={f"{name}.so": library(source)})
    index.add("numpy", "1.26.4")
    index.add("numpy", "2.0.0")
    audit_set(stackpin, ["old", "numpy"], expect=error("numpy-abi"))
    audit_set(stackpin, ["old", "numpy<2"])
    audit_set(stackpin, ["new", "numpy"])


@pytest.mark.parametrize(
    ("soname", "version"), [("libm.so.6", "GLIBC_2.34"), ("libstdc++.so.6", "GLIBCXX_3.4.29")]
)
def test_libc_too_old(stackpin, soname, version):
    runtime = library("void f() {}", soname, versions=f"{version} {{ global: f; }};")
    content = library("void f(); void g() { f(); }", needs={soname: runtime})
    report = audit_library(stackpin, content, "--glibc=2.28", expect=error("libc-too-old"))
    assert version in messages(report)
    audit_library(stackpin, content, "--glibc=2.35")


def test_version_rules(stackpin, index):
    for name, version in [
        *[("jaxlib", "0.4.38"), ("jaxlib", "0.7.0"), ("torch", "2.9.1+cu128"), ("torch", "2.10.0")],
        *[("nvidia-cudnn-cu12", version) for version in ("9.5.1.17", "9.10.0.56", "9.12.0.1")],
        *[("jax-cuda12-pjrt", "0.7.0"), ("jax-cuda12-plugin", "0.7.0"), ("fbgemm-gpu", "1.4.2")],
    ]:
        index.add(name, version)
    index.add("vision", metadata=["Requires-Dist: torch==2.10.0; sys_platform == 'linux'"])
    unused_extra = ['Requires-Dist: nvidia-cudnn-cu12==9.8.0.87; extra == "and-cuda"']
    index.add("tf", files={"tf.so": library()}, metadata=unused_extra)
    index.add("pure", metadata=unused_extra)
    for requirements, expect in [
        ("jax-cuda12-pjrt jaxlib==0.7.0 nvidia-cudnn-cu12", []),
        ("jax-cuda12-pjrt jaxlib==0.4.38", error("version-skew")),
        ("jax-cuda12-pjrt nvidia-cudnn-cu12<9.8", error("library-too-old")),
        ("jax-cuda12-plugin nvidia-cudnn-cu12==9.10.0.56", error("version-skew")),
        ("pure nvidia-cudnn-cu12<9.8", []),
        ("tf nvidia-cudnn-cu12", []),
        ("tf nvidia-cudnn-cu12<9.8", error("library-too-old")),
        ("fbgemm-gpu torch==2.9.1", []),
        ("fbgemm-gpu torch", error("version-skew")),
        ("fbgemm-gpu", error("missing-library")),
        ("vision torch==2.9.1", error("version-skew")),
    ]:
        audit_set(stackpin, requirements.split(), "--no-deps", expect=expect)


def test_cpu_only(stackpin, index):
    index.add("jaxlib", files={"jaxlib/x.so": library()})
    index.add("torch", files={"torch/libtorch_cuda.so": cuda_library(WIDE)})
    report = audit_set(stackpin, ["jaxlib"], "--gpu=A100", expect=error("cpu-only"))
    assert "jax[cuda12]" in messages(report)
    audit_set(stackpin, ["jaxlib", "torch"], "--gpu=A100", expect=warning("cpu-only"))
    audit_set(stackpin, ["jaxlib"])


def test_a_pasted_listing_is_read(stackpin, index):
    for name in "abc":
        index.add(name, "1.0")
        index.add(name, "2.0")
    lines = ["Package Version", "------- -------", "a       1.0", "[pip3] b==1.0", " + c==1.0"]
    assert {p["version"] for p in audit_set(stackpin, lines)["packages"]} == {"1.0"}


def test_an_installed_environment(stackpin, index):
    index.add("app", files={"app/_C.so": cuda_library(WIDE, needs={"libnccl.so.2": None})})
    for name in ("one", "two"):
        index.add(name, files={"nvidia/libnccl.so.2": library(f"int {name};")})
    venv = stackpin.folder / "venv"
    uv = [UV, "--no-config", "--no-cache", "pip"]
    run(UV, "venv", "--python", sys.executable, venv)
    run(*uv, "install", "--python", venv, "--default-index", index.url, "app", "one")
    assert row(audit(stackpin, "venv", "--gpu=A100")) == {"A100": "native"}
    run(*uv, "install", "--python", venv, "--default-index", index.url, "two")
    audit(stackpin, "venv", expect=error("file-collision"))
    run(*uv, "uninstall", "--python", venv, "two")
    audit(stackpin, "venv", expect=[*error("missing-library"), ("warning", "unknown")])


@pytest.mark.parametrize("output", ["oci", "tar"])
def test_an_image_of_ours_is_audited_for_its_own_target(stackpin, index, output):
    index.add("app", files={"app/_C.so": cuda_library(WIDE)})
    stackpin.write_stack(["app"], '[target]\ngpus = ["A100"]\n')
    stackpin("build", "stack.toml", "-o", f"{output}:image")
    assert row(audit(stackpin, "image")) == {"A100": "native"}
    audit(stackpin, "image", "--gpu=B200", expect=error("no-kernel"))


def tar_of(files, mode="w"):
    buffer = BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.LNKTYPE, content
                tar.addfile(entry)
            else:
                entry.size = len(content)
                tar.addfile(entry, BytesIO(content))
    return buffer.getvalue()


def test_anyones_image_with_whiteouts_links_and_system_libraries(stackpin):
    site = "usr/lib/python3.12/site-packages"
    lower = {
        f"{site}/gone/_C.so": cuda_library("sm_50"),
        f"{site}/app/old.so": cuda_library("sm_50"),
    }
    upper = {
        f"{site}/.wh.gone": b"",
        f"{site}/app/.wh..wh..opq": b"",
        "root/.cache/uv/_C.so": cuda_library(WIDE, needs={"libcublas.so.12": None}),
        f"{site}/app/_C.so": "root/.cache/uv/_C.so",
        f"{site}/app-1.dist-info/METADATA": b"Name: App\nVersion: 1\n",
        f"{site}/app-1.dist-info/RECORD": b"app/_C.so,,\n",
        "usr/local/cuda/lib64/libcublas.so.12": library(),
    }
    manifest = json.dumps([{"Config": "c.json", "Layers": ["a/layer.tar", "b/layer.tar"]}]).encode()
    ids = [f"sha256:{hashlib.sha256(tar_of(files)).hexdigest()}" for files in (lower, upper)]
    saved = {
        "a/layer.tar": tar_of(lower),
        "b/layer.tar": tar_of(upper, "w:gz"),
        "c.json": json.dumps({"rootfs": {"diff_ids": ids}}).encode(),
        "manifest.json": manifest,
    }
    (stackpin.folder / "image.tar").write_bytes(tar_of(saved))
    report = audit(stackpin, "image.tar", "--gpu=A100", expect=warning("unknown"))
    assert report["grid"] == [{"package": "app", "version": "1", "gpus": {"A100": "native"}}]
    assert "libcublas.so.12 (for app/_C.so), which the system supplies" in messages(report)

    (stackpin.folder / "image.tar").write_bytes(tar_of(saved)[:6000])
    assert "image.tar: a tar archive is damaged" in stackpin("audit", "image.tar", status=2).stderr
