"""The check that every top-level package imports, on packages that are made on the spot."""

import pytest
from support.environments import Environment, codes

BROKEN = "raise RuntimeError('it is broken')\n"


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


def imports(stackpin, environment, *options, status=0):
    report = stackpin.json("test", "--env", environment, *options, status=status)
    (check,) = [check for check in report["checks"] if check["name"] == "imports"]
    assert (check["status"], check["device"]) == ("fail" if status else "pass", None)
    return check["detail"]


def test_an_environment_with_only_installers_proves_nothing(stackpin, environment):
    environment.add("pip")
    assert codes(stackpin.json("test", "--env", environment, status=1), "error") == ["nothing-ran"]


def test_each_failure_is_named_and_the_rest_are_still_tried(stackpin, environment):
    environment.add("a-raises", {"a_raises.py": "\n" + BROKEN}, version="2.5")
    environment.add("b-crashes", {"b_crashes.py": "import os\nos.abort()\n"})
    environment.add("c-hangs", {"c_hangs.py": "import time\ntime.sleep(600)\n"})
    environment.add("d-exits", {"d_exits.py": "raise SystemExit(0)\n"})
    environment.add("e-quits", {"e_quits.py": "import os\nos._exit(0)\n"})
    environment.add("f-healthy")
    detail = imports(stackpin, environment, "--timeout", "4", status=1)
    assert detail.splitlines() == [
        "1 of 6 modules import",
        "import a_raises (a-raises 2.5): RuntimeError: it is broken",
        f"  at {environment.site_packages}/a_raises.py:2",
        "import b_crashes (b-crashes 1.0): the process was killed: Aborted",
        "import c_hangs (c-hangs 1.0): no result within 4 s",
        "import d_exits (d-exits 1.0): SystemExit: 0",
        f"  at {environment.site_packages}/d_exits.py:1",
        "import e_quits (e-quits 1.0): the process exited with status 0",
    ]


@pytest.mark.parametrize(
    ("name", "files", "module"),
    [
        ("pillow", {"PIL/__init__.py": BROKEN}, "PIL"),
        ("protobuf", {"google/protobuf/__init__.py": BROKEN}, "google.protobuf"),
        ("flax", {"flax/__init__.py": "", "flax/nnx/__init__.py": BROKEN}, "flax.nnx"),
        ("main", {"main/__init__.py": "", "beside/__init__.py": BROKEN}, "beside"),
        ("native", {"native.abi3.so": "not a library"}, "native"),
        ("tools", {"tools/__init__.py": BROKEN}, "tools"),
        ("asked-for", {"asked_for.py": "import undeclared\n"}, "asked_for"),
    ],
)
def test_what_counts_as_a_top_level_package(stackpin, environment, name, files, module):
    environment.add(name, files)
    assert f"import {module} ({name} 1.0): " in imports(stackpin, environment, status=1)


def test_a_package_whose_files_are_gone_fails(stackpin, environment):
    environment.add("gone")
    environment.add("user", requires=["gone"])
    (environment.site_packages / "gone.py").unlink()
    assert "No module named 'gone'" in imports(stackpin, environment, status=1)


def test_a_package_with_no_list_of_files_is_found(stackpin, environment):
    info = environment.site_packages / "old-1.0.egg-info"
    info.mkdir()
    (info / "PKG-INFO").write_text("Name: old\nVersion: 1.0\n")
    (info / "top_level.txt").write_text("ancient\nnever_installed\n")
    (environment.site_packages / "ancient.py").write_text(BROKEN)
    assert imports(stackpin, environment, status=1).startswith(
        "0 of 1 modules import\nimport ancient"
    )


def test_what_healthy_wheels_ship_by_accident_is_no_alarm(stackpin, environment):
    strays = ["tests/__init__.py", "docs/conf.py", "setup.py", "_private.py", "a_script.py"]
    strays += ["libbare.so", "messy.libs/libz.so", "0f3a__mypyc.abi3.so"]
    environment.add("messy", {"messy/__init__.py": "", **dict.fromkeys(strays, BROKEN)})
    environment.add("rude", {"rude.py": "import os, sys\nsys.stdout.close()\nos.close(1)\n"})
    environment.add(
        "parses", {"parses.py": "import argparse\nargparse.ArgumentParser().parse_args()"}
    )
    environment.add("whatever")
    (environment.site_packages / "debris-1.0.dist-info").mkdir()
    assert imports(stackpin, environment) == "4 of 4 modules import"


def test_packages_that_clash_only_in_one_process_are_no_alarm(stackpin, environment):
    environment.add("first")
    environment.add(
        "second", {"second.py": "import os, sys\nif 'first' in sys.modules: os.abort()"}
    )
    assert imports(stackpin, environment) == "2 of 2 modules import"


@pytest.mark.parametrize(
    ("needs", "declared", "status"),
    [("plotting", [], 0), ("plotting", ["plotting"], 1), ("pkg_resources", [], 1)],
)
def test_a_dependency_may_lack_only_what_is_optional(
    stackpin, environment, needs, declared, status
):
    environment.add("shell", requires=["inline >=1"])
    environment.add("inline", {"inline.py": f"import {needs}\n"}, requires=declared)
    detail = imports(stackpin, environment, status=status)
    assert needs in detail
    assert ("not counted: inline needs" in detail) == (status == 0)


@pytest.mark.parametrize(("module", "status"), [("side", 0), ("main", 1)])
def test_only_a_side_package_may_lack_a_member_of_a_namespace(
    stackpin, environment, module, status
):
    environment.add("cloud-core", {"cloud/core/__init__.py": ""})
    files = {"main/__init__.py": "", "side/__init__.py": ""}
    source = "from cloud import storage\nfrom cloud.storage import types\n"
    environment.add("main", {**files, f"{module}/__init__.py": source})
    detail = imports(stackpin, environment, status=status)
    assert ("not counted: side needs cloud.storage" in detail) == (status == 0)
    stackpin("audit", environment, status=status)


@pytest.mark.parametrize("library", ["libcuda", "libnvidia-encode", "libnvcuvid"])
def test_the_driver_may_be_absent_only_when_a_gpu_stack_is_tried_on_the_cpu(
    stackpin, environment, library
):
    error = f"{library}.so.1: cannot open shared object file: No such file or directory"
    environment.add("kernels", {"kernels.py": f"raise ImportError({error!r})\n"})
    assert error in imports(stackpin, environment, status=1)
    environment.add("nvidia-cublas")
    assert "kernels needs a GPU's driver" in imports(stackpin, environment, "--device", "cpu")


def test_many_packages_share_one_process(stackpin, environment, tmp_path):
    source = (
        f"import os\nprint(os.getpid(), file=open({str(tmp_path / 'pids')!r}, 'a'), flush=True)\n"
    )
    for i in range(250):
        environment.add(f"package{i}", {f"package{i}.py": source})
    assert imports(stackpin, environment) == "250 of 250 modules import"
    assert len(set((tmp_path / "pids").read_text().split())) == 1


@pytest.mark.parametrize(
    ("marker", "status"),
    [
        ('python_version >= "3"', 1),
        ("'3.8' < python_full_version and (os_name == 'nt' or 'linux' in sys_platform)", 1),
        ('python_version ~= "3.5" and platform_machine != "s390x"', 1),
        ('extra == "asked_for"', 1),
        ('python_version < "3.9"', 0),
        ('python_version == "2.*" or sys_platform not in "linux darwin"', 0),
        ('python_version >= "3" and extra == "other"', 0),
    ],
)
def test_a_dependency_behind_a_marker_counts_where_that_holds(
    stackpin, environment, marker, status
):
    environment.add("top", requires=["middle[asked-for]"])
    environment.add("middle", {"middle.py": "import low\n"}, requires=[f"low; {marker}"])
    assert "low" in imports(stackpin, environment, status=status)


@pytest.mark.parametrize(
    ("gone", "status"),
    [("app/__init__.py", 1), ("app/inner/__init__.py", 1), ("app/x.py", 0)],
)
def test_a_recorded_file_that_is_gone_is_named(stackpin, environment, gone, status):
    names = ["app/__init__.py", "app/x.py", "app/inner/__init__.py", "app/inner/y.py"]
    environment.add("app", dict.fromkeys(names, "x = 1\n"))
    (environment.site_packages / gone).unlink()
    assert f"app 1.0 has lost {gone}" in imports(stackpin, environment, status=status)


def test_what_slim_images_and_namespaces_lose_does_no_harm(stackpin, environment):
    for name in ("one", "two"):
        files = ["ns/__init__.py", f"ns/{name}/__init__.py", f"ns/{name}/tests/__init__.py"]
        environment.add(name, dict.fromkeys(files, ""))
        (environment.site_packages / files[2]).unlink()
    (environment.site_packages / "ns/__init__.py").unlink()
    assert "tests" not in imports(stackpin, environment)


@pytest.mark.parametrize(
    ("files", "module"),
    [
        ({"app/core.py": BROKEN}, "app.core"),
        ({"ns/deep/app.py": BROKEN, "ns/deep/tests/x.py": BROKEN}, "ns.deep.app"),
        ({"app/core.py": BROKEN, "app/inner/__init__.py": ""}, "app.core"),
        ({"app/core.py": BROKEN, "app-1.0.dist-info/top_level.txt": "app\n"}, "app.core"),
    ],
)
def test_a_package_with_no_init_is_imported_by_its_modules(stackpin, environment, files, module):
    environment.add("healthy", {"healthy/__init__.py": "", "recipes/run.py": BROKEN})
    environment.add("app", files)
    failures = [x for x in imports(stackpin, environment, status=1).splitlines() if "broken" in x]
    assert failures == [f"import {module} (app 1.0): RuntimeError: it is broken"]


def test_plug_ins_and_scripts_among_such_modules_do_not_count(stackpin, environment):
    others = {"app/plug.py": "import app.elsewhere\n", "app/cli.py": "raise SystemExit(2)\n"}
    environment.add("app", {"app/core.py": "", **others}, requires=['x; extra == "more"'])
    assert imports(stackpin, environment).count("not counted") == 2
    for name in ("core", "cli"):
        (environment.site_packages / f"app/{name}.py").write_text("import absent\n")
    environment.add("healthy")
    imports(stackpin, environment, status=1)


def test_a_plug_in_does_not_make_its_host_a_namespace(stackpin, environment):
    environment.add("app", {"app/__init__.py": "x = 1\n"}, requires=["absent"])
    environment.add("plug", {"app/plug/__init__.py": ""})
    assert "app lacks what it requires: absent" in imports(stackpin, environment)
    (environment.site_packages / "app/__init__.py").unlink()
    imports(stackpin, environment, status=1)
