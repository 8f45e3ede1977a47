"""What the audit says that importing will do, held to what Python then does."""

import subprocess
import sys

import pytest
from support.environments import Environment, codes
from support.gpu_code import library

NEEDS_ABSENT = {"needs": {"libabsent.so.1": None}}
EXTENSION = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "%s"};
PyMODINIT_FUNC PyInit_%s(void) { return PyModule_Create(&module); }
"""
LAZY = """'It no longer has `dropped`.'
import importlib, typing
if typing.TYPE_CHECKING:
    from .part import late
def __getattr__(name):
    return getattr(importlib.import_module('core.lazy.part'), name)
"""


@pytest.fixture
def environment(tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.add(
        "core",
        {
            "core/__init__.py": "'The name removed is gone.'\nfrom core.inner import *\nkept = 1\n",
            "core/inner.py": "deep = 1\n",
            "core/lazy/__init__.py": LAZY,
            "core/lazy/part.py": "late = unlisted = 1\n",
        },
    )
    return environment


def imports(environment, module="app"):
    command = [environment.python, "-B", "-c", f"import {module}"]
    return subprocess.run(command, capture_output=True, env={}).returncode == 0


def words(report):
    return "\n".join(f"{f['message']} | {f['hint']}" for f in report["findings"])


def guarded(body, caught="ImportError", handler="pass"):
    return f"try:\n    {body}\nexcept {caught}:\n    {handler}\n"


FAILING = {
    "import absent": "app/__init__.py:1 imports absent, which no package has",
    "import core.ops": "imports core.ops, which core 1.0 does not have",
    "from core import removed": "imports core.removed, which core 1.0 does not have",
    "from . import helper": "app/helper.py:3 imports absent",
    "import pkg_resources": "add setuptools<82",
    "import importlib\nimportlib.import_module(f'{__name__}.helper')": "helper.py:3",
    "def start():\n    import absent\nstart()": "app/__init__.py:2",
    "for name in ['os', 'absent']:\n    __import__(name)": "imports absent",
    "import sys\nif sys.platform.startswith('linux') and sys.version_info >= (3, 8):\n"
    "    import absent": "imports absent",
    "import os\nif not os.environ.get('APP_DOCS'):\n    import absent": "imports absent",
    "import importlib.util\ndef has(name):\n    return importlib.util.find_spec(name) is not None\n"
    "if has('core'):\n    import core.ops": "imports core.ops",
    guarded("import core; HAS = True", handler="HAS = False")
    + "if HAS:\n    import core.ops": "core.ops",
    guarded("import absent", "ImportError as e", "raise RuntimeError('no') from e"): "absent",
    guarded("import absent", "KeyError"): "imports absent",
    guarded("import absent", handler="import also_absent"): "imports also_absent",
    "import sys\n" + guarded("import absent", handler="sys.exit('no')"): "imports absent",
    "from core.lazy import dropped": "imports core.lazy.dropped, which core 1.0 does not have",
}

WORKING = [
    "import os.path, json.decoder\nfrom core import kept, deep, inner",
    guarded("import absent"),
    guarded("from . import helper", "Exception"),
    guarded("import absent", handler="absent = None") + "if absent:\n    import absent.more",
    guarded("import absent") + "else:\n    import absent.more",
    guarded("undefined; HAS = True", "NameError", "HAS = False") + "if HAS:\n    import absent",
    "import contextlib\nwith contextlib.suppress(ImportError):\n    import absent",
    "def later():\n    import absent",
    "def lazy():\n    import absent\n    yield\nlazy()",
    "import typing as t\nif t.TYPE_CHECKING:\n    import absent",
    "if __name__ == '__main__':\n    import absent",
    "import sys\nif sys.platform == 'win32' or sys.version_info[0] == 2:\n    import absent",
    "import random\nif random.random() > 1:\n    import absent",
    "import random\ndef start():\n    if random.random() < 2:\n        return\n    import absent\n"
    "start()",
    "ready = False\nclass Starter:\n    def __init__(self):\n        global ready\n"
    "        ready = True\nStarter()\nif not ready:\n    import absent",
    "found = []\nfound.append(1)\nif not found:\n    import absent",
    "import importlib.util\nif importlib.util.find_spec('absent'):\n    import absent",
    "import os, sys\nsys.modules['made'] = os\nimport made",
    "import os, sys\nsys.modules['core.made'] = os\nimport core.made",
    "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/bundled')\nimport vendored",
    "import core\ncore.added = 1\nfrom core import added",
    "from core.lazy import late, unlisted",
    "import os\nos.environ.setdefault('B', 'x')\nif os.getenv('B') != 'x':\n    import absent",
    "import os\nos.environ['B'] = ''\nif 'B' not in os.environ:\n    import absent",
    "zero = 0\nif zero is False:\n    import absent",
    "names = ['absent']\nnames.clear()\nfor name in names:\n    __import__(name)",
]


def add_app(environment, source, **more):
    files = {"app/helper.py": "import os\n\nimport absent\n", "app/bundled/vendored.py": ""}
    environment.add("app", {"app/__init__.py": source + "\n", **files, **more}, ["core"])


@pytest.mark.parametrize(("source", "cause"), FAILING.items())
def test_an_import_that_is_certain_to_fail_is_an_error(stackpin, environment, source, cause):
    add_app(environment, source)
    assert not imports(environment)
    report = stackpin.json("audit", environment, status=1)
    assert codes(report, "error") == ["import-error"]
    assert cause in words(report)


@pytest.mark.parametrize("source", WORKING)
def test_an_import_that_works_gives_no_finding(stackpin, environment, source):
    add_app(environment, source)
    assert imports(environment)
    assert stackpin.json("audit", environment)["findings"] == []


def test_no_code_of_a_package_runs(stackpin, environment, tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w')"
    add_app(environment, source, **{"app.pth": f"import os; {source}\n"})
    stackpin("audit", environment)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "line", ["holder/inside", "import sys, holder; sys.path.append(holder.__path__[0] + '/inside')"]
)
def test_a_path_file_adds_its_folder(stackpin, environment, line):
    files = {"holder.pth": line, "holder/inside/held/__init__.py": "assert __name__ == 'held'\n"}
    environment.add("holder", files)
    add_app(environment, "import held")
    assert imports(environment)
    assert stackpin.json("audit", environment)["findings"] == []
    stackpin("test", "--env", environment)


def test_a_folder_of_stubs_stands_for_a_module_that_is_made_otherwise(stackpin, environment):
    maker = "import os, sys\nsys.modules[__name__ + '.na' + 'tive'] = os\n"
    maker += "sys.modules[__name__ + '.na' + 'tive.pa' + 'rt'] = os\n"
    environment.add("maker", {"maker/__init__.py": maker, "maker/native/other.pyi": ""})
    add_app(environment, "import maker.native.part")
    assert imports(environment)
    assert stackpin.json("audit", environment)["findings"] == []


def test_a_dependency_may_lack_what_it_does_not_ask_for_until_it_is_imported(stackpin, environment):
    environment.add("plugin", {"plugin/__init__.py": "import absent\n"})
    environment.add("app", {"app/__init__.py": ""}, ["plugin"])
    stackpin("audit", environment)
    environment.add("app", {"app/__init__.py": "import plugin\n"}, ["plugin"])
    assert "app 1.0: import app fails: plugin/__init__.py:1" in words(
        stackpin.json("audit", environment, status=1)
    )


def test_a_packages_own_command_counts_unless_another_package_brought_it(stackpin, environment):
    scripts = {"app-1.0.dist-info/entry_points.txt": "[console_scripts]\napp = app.main:run\n"}
    add_app(environment, "", **{"app/main.py": "import pkg_resources\n"}, **scripts)
    assert not imports(environment, "app.main")
    assert "the command app fails" in words(stackpin.json("audit", environment, status=1))
    environment.add("outer", {"outer/__init__.py": ""}, ["app"])
    assert codes(stackpin.json("audit", environment), "warning") == ["import-error"]


@pytest.mark.parametrize(("runtime", "status"), [("5.29.6", 1), ("6.31.1", 0)])
def test_generated_code_needs_a_protobuf_as_new_as_its_own(stackpin, environment, runtime, status):
    call = "version.ValidateProtobufRuntimeVersion(\n  version.Domain.PUBLIC,\n  6,\n  31,\n  1\n)"
    environment.add("protobuf", {"google/protobuf/__init__.py": ""}, version=runtime)
    environment.add("app", {"app/__init__.py": "", "app/schema_pb2.py": call})
    report = stackpin.json("audit", environment, status=status)
    assert ("change the pin to protobuf>=6.31.1" in words(report)) == bool(status)


def test_syntax_that_is_newer_than_this_python_is_read_or_named(stackpin, environment):
    add_app(environment, "type A[T] = list[T]\ndef f[\n  T: list[int]\n](x): ...\nimport absent")
    assert "app/__init__.py:5 imports" in words(stackpin.json("audit", environment, status=1))
    add_app(environment, "some later syntax\nimport absent")
    assert "cannot parse app/__init__.py" in words(stackpin.json("audit", environment))


def test_without_python_the_imports_are_unknown(stackpin, environment):
    add_app(environment, "import absent")
    report = stackpin.json("audit", environment, env={"PATH": "/nowhere"})
    assert codes(report, "warning") == ["unknown"]


def extension(name, **options):
    include = f"-I{sys.base_prefix}/include/python{sys.version_info[0]}.{sys.version_info[1]}"
    flags = [include, *options.pop("flags", [])]
    return library(EXTENSION % (name, name), flags=flags, **options)


OPENS = "import ctypes, os\nfolder = os.path.dirname(__file__)\n"


@pytest.mark.parametrize(
    ("source", "loaded"),
    [
        ("from . import fast", "(for app/fast.so)"),
        ("from . import outer", "(for app/libinner.so, which app/outer.so loads)"),
        (OPENS + "ctypes.CDLL(os.path.join(folder, 'libinner.so'))", "(for app/libinner.so)"),
        (OPENS + "ctypes.CDLL('libabsent.so.1')", "(for app/__init__.py)"),
        (
            guarded(
                "from . import fast", "ImportError as e", "if 'No module' not in str(e): raise"
            ),
            "(for app/fast.so)",
        ),
        (guarded("from . import fast", handler="import sys; sys.exit(1)"), "(for app/fast.so)"),
        (guarded("from . import fast"), None),
        ("def later():\n    from . import fast", None),
    ],
)
def test_a_library_that_cannot_load_is_an_error_only_if_it_is_loaded(
    stackpin, environment, source, loaded
):
    inner = library(soname="libinner.so", **NEEDS_ABSENT)
    outer = extension("outer", needs={"libinner.so": inner}, flags=["-Wl,-rpath,$ORIGIN"])
    files = {"fast.so": extension("fast", **NEEDS_ABSENT), "libinner.so": inner, "outer.so": outer}
    add_app(environment, source, **{f"app/{name}": content for name, content in files.items()})
    assert imports(environment) == (not loaded)
    report = stackpin.json("audit", environment, status=1 if loaded else 0)
    assert codes(report, "error") == ["missing-library"] * bool(loaded)
    assert (f"libabsent.so.1 {loaded}" if loaded else "only that part of it is lost") in words(
        report
    )


def test_a_package_that_opens_libraries_loads_what_all_of_them_need(stackpin, environment):
    source = OPENS + "[ctypes.CDLL(f'{folder}/{n}') for n in os.listdir(folder) if '.so' in n]"
    add_app(environment, source, **{"app/libonly.so": library(**NEEDS_ABSENT)})
    assert not imports(environment)
    assert codes(stackpin.json("audit", environment, status=1), "error") == ["missing-library"]


TRIES_EACH = """
def load():
    for version in (7, 6):
        try:
            return ctypes.CDLL(f"{folder}/libcodec{version}.so")
        except OSError:
            pass
    raise RuntimeError("no build loads")
load()
"""


@pytest.mark.parametrize("one_loads", [True, False])
def test_of_builds_that_are_tried_in_turn_one_must_load(stackpin, environment, one_loads):
    older = library() if one_loads else library(needs={"libabsent.so.0": None})
    files = {"app/libcodec7.so": library(**NEEDS_ABSENT), "app/libcodec6.so": older}
    add_app(environment, OPENS + TRIES_EACH, **files)
    assert imports(environment) == one_loads
    report = stackpin.json("audit", environment, status=0 if one_loads else 1)
    assert [f["severity"] for f in report["findings"]] == ([] if one_loads else ["error"])
    assert ("libabsent.so.1 (for app/libcodec7.so)" in words(report)) != one_loads


@pytest.mark.parametrize(
    ("source", "glibc", "severity"),
    [("from . import fast", "2.41", "error"), ("", "2.41", "warning"), ("", "2.40", None)],
)
def test_an_executable_stack_is_refused_from_glibc_2_41(
    stackpin, environment, source, glibc, severity
):
    add_app(environment, source, **{"app/fast.so": extension("fast", flags=["-zexecstack"])})
    report = stackpin.json("audit", environment, "--glibc", glibc, status=int(severity == "error"))
    found = [(finding["severity"], finding["code"]) for finding in report["findings"]]
    assert found == [(severity, "exec-stack")] * bool(severity)
