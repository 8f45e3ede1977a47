"""What the audit did not read, or what cannot load, never passes for sound."""

import json
import shutil
import struct

import pytest
from support.bases import Link, write_base
from support.environments import Environment, codes
from support.gpu_code import cuda_library, library
from support.wheels import make_wheel

EXTENSION = "app/_core.cpython-313-x86_64-linux-gnu.so"
TAG = "py3-none-manylinux_2_17_x86_64"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def for_arm():
    content = bytearray(library())
    struct.pack_into("<H", content, 18, 183)
    return bytes(content)


def messages(report, code):
    return "\n".join(f["message"] for f in report["findings"] if f["code"] == code)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


@pytest.fixture(params=["environment", "image"])
def audit(request, stackpin, environment, tmp_path):
    """Audits the environment as it is, or as an image that has it at the same path."""

    def run(status):
        subject = environment
        if request.param == "image":
            files = {
                str(path)[1:]: Link(path.readlink()) if path.is_symlink() else path.read_bytes()
                for top in (environment.folder, tmp_path / "outside")
                for path in top.rglob("*")
                if path.is_symlink() or path.is_file()
            }
            subject = write_base(tmp_path / "layout", files)
        return stackpin.json("audit", subject, "--gpu", "H100", "--strict", status=status)

    return run


def record(environment, row):
    with (environment.site_packages / "app-1.0.dist-info/RECORD").open("a") as file:
        file.write(f"{row},sha256=x,1\n")


def test_a_library_from_a_wheels_data_is_read(environment, audit):
    environment.add("app", {"app/libown.so": cuda_library("sm_90")})
    audit(0)
    (environment.folder / "lib/libkernels.so").write_bytes(cuda_library("sm_70"))
    record(environment, "../../libkernels.so")
    assert "libkernels.so" in messages(audit(1), "no-kernel")


def test_a_linked_folder_is_read(environment, audit, tmp_path):
    environment.add("app", {"app/__init__.py": "", "app/libkernels.so": cuda_library("sm_70")})
    shutil.move(environment.site_packages / "app", tmp_path / "outside")
    (environment.site_packages / "app").symlink_to(tmp_path / "outside")
    (tmp_path / "outside/again").symlink_to(".")
    (tmp_path / "outside/loop").symlink_to("loop")
    assert "app/libkernels.so" in messages(audit(1), "no-kernel")
    (environment.site_packages / "app-1.0.dist-info/RECORD").unlink()
    assert "app/libkernels.so" in messages(audit(1), "no-kernel")


def test_two_links_may_lead_to_one_folder(stackpin, environment, tmp_path):
    environment.add("app", {"app.py": "import one, two\n"})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/__init__.py").touch()
    for name in ("one", "two"):
        (environment.site_packages / name).symlink_to(tmp_path / "outside")
    stackpin("audit", environment, "--strict")


def test_other_folders_that_an_images_python_reads_are_unknown(stackpin, tmp_path):
    files = {
        f"usr/lib/site-packages/{name}-1.dist-info/METADATA": f"Name: {name}\n" for name in "ab"
    }
    files["root/.local/lib/python3.13/site-packages/c.py"] = ""
    files.update({"opt/deps/d.abi3.so": library(), "app/main.py": ""})
    layout = write_base(tmp_path / "image", files, settings={"Env": ["PYTHONPATH=/app:/opt/deps"]})
    told = messages(stackpin.json("audit", layout), "unknown").splitlines()
    assert [line.split("/")[1] for line in told] == ["root", "opt"]


def test_a_library_that_is_gone_is_unknown(environment, audit):
    environment.add("app", {"app/__init__.py": "", "app/libkernels.so": cuda_library("sm_90")})
    (environment.site_packages / "app/libkernels.so").unlink()
    assert "RECORD lists app/libkernels.so, which is gone" in messages(audit(1), "unknown")


@pytest.mark.parametrize("is_editable", [True, False])
def test_a_folder_that_a_path_file_adds_is_unknown(environment, audit, tmp_path, is_editable):
    (source := tmp_path / "outside").mkdir()
    (source / "libkernels.so").write_bytes(cuda_library("sm_70"))
    origin = {"url": source.as_uri(), "dir_info": {"editable": is_editable}}
    files = {"app-1.0.dist-info/direct_url.json": json.dumps(origin), "inner/x.py": ""}
    environment.add("app", {**files, "app.pth": f"# A note.\ninner\n/absent\n{source}\n"})
    (message,) = messages(audit(1), "unknown").splitlines()
    assert str(source) in message
    assert ("app 1.0 is an editable install" in message) == is_editable


def test_a_path_file_still_leads_the_imports(environment, audit):
    environment.add("app", {"app.pth": "inner\n", "inner/app/__init__.py": "import absent\n"})
    assert "imports absent" in messages(audit(1), "import-error")


def test_the_systems_packages_are_unknown(environment, audit):
    environment.add("app")
    settings = environment.folder / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace("= false", "= true"))
    assert "the system's packages" in messages(audit(1), "unknown")


def test_a_second_site_packages_is_unknown(stackpin, environment):
    environment.add("app")
    shutil.copytree(environment.site_packages, environment.folder / "lib/python3.9/site-packages")
    assert "also has packages" in messages(stackpin.json("audit", environment), "unknown")


UNLOADABLE = {
    "pointer": (lambda: {EXTENSION: POINTER}, "is damaged"),
    "pointer-library": (lambda: {"app/libkernels.so.1": POINTER}, "is damaged"),
    "text": (lambda: {EXTENSION: "404: Not Found\n"}, "is not a 64-bit shared library"),
    "arm": (lambda: {EXTENSION: for_arm()}, "is built for aarch64"),
    "arm-abi3": (lambda: {"app/_core.abi3.so": for_arm(), "app/x.so": library()}, "aarch64"),
    "macos": (lambda: {EXTENSION: b"\xcf\xfa\xed\xfe" + bytes(99)}, "is not for Linux"),
}


@pytest.mark.parametrize("kind", UNLOADABLE)
def test_a_binary_that_cannot_load_on_this_processor(stackpin, index, environment, kind):
    make_files, words = UNLOADABLE[kind]
    files = {"app/__init__.py": "", **make_files()}
    name, content = make_wheel("app", files=files, tag=TAG)
    (stackpin.folder / name).write_bytes(content)
    environment.add("app", files)
    index.add("app", "2.0", files, tag=TAG)
    (stackpin.folder / "requirements.txt").write_text("app\n")
    for subject in (name, environment, "requirements.txt"):
        assert words in messages(stackpin.json("audit", subject, status=1), "corrupt-binary")

    index.add("app", "1.0")
    stackpin.write_stack(["app"])
    stackpin("lock", "stack.toml")
    assert stackpin.pins() == {"app": "1.0"}


def test_a_needed_library_for_another_processor(stackpin, environment):
    extension = library(needs={"libhelper.so": None}, flags=["-Wl,-rpath,$ORIGIN"])
    files = {"app/_core.abi3.so": extension, "app/libhelper.so": for_arm()}
    environment.add("app", {"app/__init__.py": "from . import _core\n", **files})
    report = stackpin.json("audit", environment, status=1)
    assert "libhelper.so is built for aarch64" in messages(report, "corrupt-binary")


def test_a_namesake_does_not_excuse_a_module_that_is_imported(stackpin, environment):
    files = {"app/a/_core.abi3.so": for_arm(), "app/b/_core.abi3.so": library()}
    environment.add("app", {"app/__init__.py": "import app.a._core\n", **files})
    assert codes(stackpin.json("audit", environment, status=1), "error") == ["corrupt-binary"]


def test_a_package_with_no_library_for_this_processor(stackpin, environment):
    environment.add("app", {"app/__init__.py": "", "app/_core.so": for_arm()})
    assert codes(stackpin.json("audit", environment), "warning") == ["corrupt-binary"]


def test_a_wheel_may_carry_builds_for_other_processors(stackpin, environment):
    files = {EXTENSION: library(), EXTENSION.replace("x86_64", "aarch64"): for_arm()}
    environment.add("app", {**files, "app/arm/libagent.so": for_arm(), "app/libz.so": "libz.so.1"})
    stackpin("audit", environment, "--strict")


@pytest.mark.parametrize(
    "command", [("lock", "--check"), ("build", "--frozen"), ("build",), ("dockerfile",)]
)
def test_a_lock_that_was_never_audited_says_so(stackpin, index, command):
    index.add("alpha")
    stackpin.write_stack(["alpha"])
    stackpin("lock", "stack.toml", "--no-audit")
    assert codes(stackpin.json(*command, "stack.toml"), "warning") == ["unknown"]
    said = stackpin(*command, "stack.toml", "--strict", status=1).stdout
    assert "made without an audit" in said
    assert "does not match" not in said

    stackpin("lock", "stack.toml")
    stackpin(*command, "stack.toml", "--strict")
    stackpin.write_stack(["alpha"], '[[waive]]\ncode = "unknown"\nreason = "audited elsewhere"\n')
    stackpin("lock", "stack.toml", "--no-audit")
    stackpin(*command, "stack.toml", "--strict")


def test_one_package_does_not_hide_another_from_a_pair_rule(stackpin, environment):
    for name, version in [("nvidia-cublas", "13.2"), ("nvidia-cublas-cu12", "12.9")]:
        environment.add(name, version=version)
    environment.add("jax-cuda12-plugin")
    report = stackpin.json("audit", environment, "--gpu", "B200")
    (message,) = messages(report, "library-too-old").splitlines()
    assert message.startswith("nvidia-cublas-cu12 12.9 is not >=13.2")
