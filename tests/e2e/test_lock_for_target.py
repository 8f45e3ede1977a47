import json

import pytest
from support.gpu_code import cuda_library, library
from support.index import Index

OFFLINE = {"PATH": "/nonexistent", "STACKPIN_UV": "/nonexistent"}


def add_torch(index, version, cuda, images):
    runtime = "nvidia-cuda-runtime" + ("" if cuda.startswith("13") else "-cu12")
    soname = f"libcudart.so.{cuda[:2]}"
    index.add(runtime, cuda, {f"nvidia/{soname}": library(soname=soname)})
    files = {"torch/lib/libtorch_cuda.so": cuda_library(images, needs={soname: None})}
    return index.add("torch", version, files, [f"Requires-Dist: {runtime}=={cuda}"])


@pytest.fixture
def torches(index):
    add_torch(index, "2.7.1", "12.6.77", "sm_70 sm_80 sm_90")
    add_torch(index, "2.9.0", "12.8.90", "sm_80 sm_90 sm_100")
    add_torch(index, "2.11.0", "13.0.96", "sm_80 sm_90 sm_100")


def target(gpu, driver):
    return f'[target]\ngpus = ["{gpu}"]\ndriver = "{driver}"\n'


def lock(stackpin, packages, more, status=0, **settings):
    stackpin.write_stack(packages, more, **settings)
    return stackpin.json("lock", "stack.toml", status=status)


def passed_over(report):
    return [f["message"] for f in report["findings"] if f["code"] == "passed-over"]


@pytest.mark.usefixtures("torches")
@pytest.mark.parametrize(
    ("gpu", "driver", "version"),
    [("B200", 580, "2.11.0"), ("H100", 535, "2.9.0"), ("V100", 535, "2.7.1")],
)
def test_the_newest_set_that_runs_is_chosen(stackpin, gpu, driver, version):
    lock(stackpin, ["torch"], target(gpu, driver))
    assert stackpin.pins()["torch"] == version
    assert stackpin.json("audit", "stack.toml", "--strict")["findings"] == []


@pytest.mark.usefixtures("torches")
def test_it_says_what_it_passed_over_without_fetching_its_dependencies(stackpin, index):
    (reason,) = passed_over(lock(stackpin, ["torch"], target("H100", 535)))
    assert reason.startswith("torch 2.11.0 needs CUDA 13, so driver 580; the target has 535")
    assert not any("13.0.96" in name for name, _ in index.downloads)


@pytest.mark.usefixtures("torches")
def test_the_lock_answers_offline_and_locking_again_downloads_nothing(stackpin, index, tmp_path):
    lock(stackpin, ["torch"], target("H100", 535))
    first = stackpin.lock_path.read_bytes()
    empty_cache = {"STACKPIN_CACHE_DIR": tmp_path / "empty"}
    for gpu, driver, code in [("V100", 535, "no-kernel"), ("A100", 470, "driver-too-old")]:
        options = ("--gpu", gpu, "--driver", driver)
        report = stackpin.json(
            "audit", "stack.lock.json", *options, status=1, env={**OFFLINE, **empty_cache}
        )
        assert [finding["code"] for finding in report["findings"]] == [code]
    index.downloads.clear()
    stackpin("lock", "stack.toml", env=empty_cache)
    assert (index.downloads, stackpin.lock_path.read_bytes()) == ([], first)


@pytest.mark.usefixtures("torches")
def test_a_new_target_moves_pins_that_no_longer_run(stackpin):
    lock(stackpin, ["torch"], target("H100", 580))
    lock(stackpin, ["torch"], target("H100", 550))
    assert stackpin.pins()["torch"] == "2.9.0"


@pytest.mark.usefixtures("torches")
def test_facts_that_were_edited_in_a_lock_are_not_believed(stackpin):
    lock(stackpin, ["torch"], target("H100", 580))
    stackpin.lock_path.write_text(stackpin.lock_path.read_text().replace("sm_80 ", "sm_70 "))
    assert "was edited" in stackpin("audit", "stack.lock.json", "--gpu=V100", status=1).stderr


@pytest.mark.usefixtures("torches")
def test_a_value_of_the_wrong_type_is_refused_by_its_key(stackpin):
    def places(parent, keys=()):
        for key, value in enumerate(parent) if isinstance(parent, list) else parent.items():
            if isinstance(value, list | dict):
                yield from places(value, (*keys, key))
            else:
                yield parent, (*keys, key)

    lock(stackpin, ["torch"], target("H100", 580))
    content = json.loads(stackpin.lock_path.read_text())
    for parent, keys in places(content):
        value = parent[keys[-1]]
        parent[keys[-1]] = 1 if isinstance(value, str) else "1"
        stackpin.lock_path.write_text(json.dumps(content))
        message = stackpin("audit", "stack.lock.json", status=2).stderr
        assert any(f"'{key}'" in message or f"the {key} of" in message for key in keys), message
        parent[keys[-1]] = value


@pytest.mark.usefixtures("torches")
@pytest.mark.parametrize(
    ("requirement", "gpu", "driver", "expected"),
    [
        ("torch>=2.11", "H100", 535, "change the driver to 580, or the pin"),
        ("torch>=2.9", "V100", 580, "the stack's pins are: torch>=2.9"),
        ("torch", "RTX 5090", 580, "or change the GPU"),
        ("torch", "B200", 535, "change the driver to 570, or the GPU"),
    ],
)
def test_when_nothing_fits_it_says_what_to_change(stackpin, requirement, gpu, driver, expected):
    report = lock(stackpin, [requirement], target(gpu, driver), status=1)
    assert expected in report["error"]["hint"]
    assert not stackpin.lock_path.exists()


@pytest.mark.usefixtures("torches")
@pytest.mark.parametrize(
    ("packages", "driver", "fbgemm", "torch"),
    [
        (["fbgemm-gpu"], 580, "1.6.0", "2.11.0"),
        (["fbgemm-gpu", "torch"], 550, "1.4.0", "2.9.0"),
        (["fbgemm-gpu==1.2.0"], 580, "1.2.0", "2.7.1"),
        (["fbgemm-gpu", "torch<2.8"], 580, "1.2.0", "2.7.1"),
    ],
)
def test_fbgemm_is_paired_with_its_torch(stackpin, index, packages, driver, fbgemm, torch):
    for version in ("1.2.0", "1.4.0", "1.6.0", "1.7.0"):
        index.add("fbgemm-gpu", version, {"fbgemm_gpu/ops.so": cuda_library("sm_80 sm_90a")})
    lock(stackpin, packages, target("H100", driver))
    assert (stackpin.pins()["fbgemm-gpu"], stackpin.pins()["torch"]) == (fbgemm, torch)
    assert [name for name, _ in index.downloads if "fbgemm_gpu-1.7.0" in name] == []


def test_a_jax_that_breaks_flax_is_passed_over_until_flax_catches_up(stackpin, index):
    for release in ("jax 0.12.1", "jax 0.12.2", "flax 0.12.10", "flax 0.12.12"):
        index.add(*release.split())
    assert "flax.nnx" in passed_over(lock(stackpin, ["jax", "flax"], ""))[0]
    assert stackpin.pins() == {"flax": "0.12.12", "jax": "0.12.1"}
    index.add("flax", "0.12.13")
    stackpin("lock", "stack.toml", "--upgrade")
    assert stackpin.pins() == {"flax": "0.12.13", "jax": "0.12.2"}


def test_a_pair_that_does_not_link_is_mended_from_either_side(stackpin, index):
    for version in ("1", "2"):
        core = library(f"void f{version}() {{}}", "libcore.so")
        index.add("core", version, {"libcore.so": core})
    user = library("void f1(); void g() { f1(); }", needs={"libcore.so": None})
    for minor in range(10):
        index.add("ext", f"1.{minor}", {"ext.so": user}, ["Requires-Dist: core"])
    reason = passed_over(lock(stackpin, ["ext"], ""))[0]
    assert "needs f1, not found in core 2" in reason
    assert stackpin.pins() == {"core": "1", "ext": "1.9"}


def test_a_placeholder_release_is_no_way_out(stackpin, index):
    index.add("ext", "2.0", {"ext.so": cuda_library("sm_100")})
    index.add("ext", "0.0.1")
    report = lock(stackpin, ["ext"], target("H100", 580), status=1)
    assert "ext 2.0 has no kernels for H100" in report["error"]["message"]


@pytest.mark.usefixtures("torches")
@pytest.mark.parametrize(("cuda", "torch"), [("12.6", "2.7.1"), ("12", "2.9.0"), ("13", "2.11.0")])
def test_cuda_is_pinned_whatever_its_wheels_are_called(stackpin, cuda, torch):
    lock(stackpin, ["torch"], f'[libraries]\ncuda = "{cuda}"\n')
    assert stackpin.pins()["torch"] == torch


@pytest.mark.usefixtures("torches")
def test_a_frameworks_own_index(stackpin, tmp_path):
    with Index() as own:
        name = add_torch(own, "2.10.0+cu126", "12.6.77", "sm_70 sm_80")
        add_torch(own, "2.10.1+cu126", "12.6.77", "sm_80")
        lock(stackpin, ["torch"], target("V100", 535), indexes=[own.url])
        assert stackpin.pins("file")["torch"] == name
        stackpin(
            "dockerfile",
            "stack.toml",
            "--wheels",
            "-o",
            "out",
            env={"STACKPIN_CACHE_DIR": tmp_path / "empty"},
        )
    assert (stackpin.folder / "out/wheels" / name).read_bytes() == own.files[name]
    assert (
        f"--extra-index-url {own.url}\n" in (stackpin.folder / "out/requirements.txt").read_text()
    )


@pytest.mark.usefixtures("torches")
def test_a_waiver_needs_a_reason_and_covers_only_its_finding(stackpin):
    waiver = '[[waive]]\ncode = "driver-too-old"\npackage = "Torch"\n'
    assert (
        "needs a code and a reason"
        in lock(stackpin, ["torch"], waiver, status=2)["error"]["message"]
    )
    more = target("H100", 535) + waiver + 'reason = "we use cuda-compat"\n'
    (finding,) = lock(stackpin, ["torch"], more)["findings"]
    assert (finding["severity"], finding["hint"]) == ("note", "waived: we use cuda-compat")
    assert stackpin.pins()["torch"] == "2.11.0"
    stackpin("audit", "stack.lock.json", "--strict", env=OFFLINE)
    stackpin("audit", "stack.lock.json", "--gpu=V100", status=1, env=OFFLINE)


@pytest.mark.usefixtures("torches")
def test_no_audit_takes_the_newest_unread(stackpin, index):
    stackpin.write_stack(["torch"], target("V100", 535))
    stackpin("lock", "stack.toml", "--no-audit")
    assert (stackpin.pins()["torch"], index.downloads) == ("2.11.0", [])
    stackpin("audit", "stack.lock.json", status=1)
