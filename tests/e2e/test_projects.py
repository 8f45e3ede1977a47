"""Other tools' projects and locks: audited as they stand, compared, adopted and followed."""

import pytest
from support.environments import codes
from support.gpu_code import cuda_library
from support.owners import PYTHON, Owners
from support.projects import add_sdist, commit, write_project
from support.wheels import make_wheel

STANDARD = """
[project]
name = "app"
version = "1"
requires-python = ">=3.9"
dependencies = ["alpha[fast]", "kernels"]
optional-dependencies = { web = ["server"] }
[dependency-groups]
dev = ["checker"]
"""
POETRY_SOURCE = '[[tool.poetry.source]]\nname = "ours"\nurl = "INDEX"\n'
POETRY = """
[tool.poetry]
package-mode = false
extras = { web = ["server"] }
group.dev.dependencies = { checker = "*" }
[tool.poetry.dependencies]
python = "^3.9"
alpha = { version = "^1.0", extras = ["fast"] }
kernels = { version = "*", platform = "darwin || linux", python = ">3.9" }
server = { version = "~1", optional = true }
"""
LOCKS = {"uv": "uv.lock", "pylock": "pylock.toml", "poetry": "poetry.lock"}


def publish(index, version, code):
    needs = ["leaf", "windows; os_name == 'nt'", "backport; python_version < '3.10'"]
    needs += ["speedup; extra == 'fast'", "unasked; extra == 'other'"]
    extras = ["Provides-Extra: fast", "Provides-Extra: other"]
    index.add("alpha", version, metadata=[*extras, *(f"Requires-Dist: {n}" for n in needs)])
    index.add("kernels", version, {"kernels/ops.so": cuda_library(code)})
    for name in ("leaf", "windows", "backport", "speedup", "unasked", "server", "checker"):
        index.add(name, version)


@pytest.fixture
def owners(stackpin, index):
    publish(index, "1.0", "sm_80")
    return Owners(stackpin, index)


def lock_with(owners, tool):
    """Locks and installs with the `web` extra. Gives the lock, as stackpin takes it."""
    if tool.startswith("poetry"):
        standard = STANDARD + "[tool.poetry]\npackage-mode = false\n"
        owners.write((standard if tool == "poetry-standard" else POETRY) + POETRY_SOURCE)
        owners.poetry("install", "--only=main", "--extras=web")
        lock = owners.folder / "poetry.lock"
        if tool == "poetry-1":
            lines = lock.read_text().replace('version = "2.1"', 'version = "2.0"').splitlines(True)
            lock.write_text("".join(n for n in lines if not n.startswith(("groups", "markers"))))
        return "poetry.lock[web]"
    owners.write(STANDARD)
    owners.uv("sync", "--no-dev", "--extra=web")
    if tool == "uv":
        return "uv.lock[web]"
    owners.uv("export", "--no-dev", "--extra=web", "-o", "pylock.toml")
    (owners.folder / "uv.lock").unlink()
    return "pylock.toml"


def adopt(stackpin, *arguments):
    """On a base that has this Python, so that none is brought."""
    report = stackpin.json("init", *arguments, "--python", PYTHON, "--force")
    path = stackpin.folder / "stack.toml"
    path.write_text(path.read_text().replace("bootstrap:trixie", f"python:{PYTHON}-slim"))
    stackpin("lock", "stack.toml")
    return report


def versions(report):
    return {package["name"]: package["version"] for package in report["packages"]}


def messages(report, code):
    return "\n".join(f["message"] for f in report["findings"] if f["code"] == code)


@pytest.mark.parametrize("tool", [*LOCKS, "poetry-standard", "poetry-1"])
def test_a_lock_gives_what_its_owner_installs(stackpin, index, owners, tool):
    lock = lock_with(owners, tool)
    installed = owners.installed()
    assert installed.keys() == {"alpha", "kernels", "leaf", "server", "speedup"}
    publish(index, "1.1", "sm_80 sm_90")

    report = stackpin.json("audit", lock, "--python", PYTHON, "--gpu=H100", status=1)
    assert (versions(report), codes(report, "error")) == (installed, ["no-kernel"])
    for options in ([], ["--follow"]):
        adopt(stackpin, lock, *options)
        assert stackpin.pins() == installed
        stackpin("lock", "stack.toml", "--upgrade")
        assert stackpin.pins() == installed


@pytest.mark.parametrize("tool", LOCKS)
def test_a_folder_stands_for_its_lock(stackpin, index, owners, tool):
    lock_with(owners, tool)
    publish(index, "1.1", "sm_90")
    assert versions(stackpin.json("audit", ".", "--gpu=A100"))["kernels"] == "1.0"
    adopt(stackpin, "." if tool == "pylock" else "pyproject.toml")
    assert set(stackpin.pins().values()) == {"1.0"}


@pytest.mark.parametrize("tool", LOCKS)
def test_a_file_that_is_not_the_locked_one_is_refused(stackpin, index, owners, tool):
    lock = lock_with(owners, tool)
    name = index.add("kernels", "1.0", {"kernels/ops.so": cuda_library("sm_90")})
    result = stackpin.start("audit", lock, "--gpu=H100")
    assert name in result.communicate()[1]
    assert result.returncode != 0
    stackpin("init", lock, "--follow")
    assert "SHA-256 differs" in stackpin("lock", "stack.toml", status=1).stderr


def test_extras_and_groups_are_taken_only_when_named(stackpin, owners):
    lock_with(owners, "uv")
    report = stackpin.json("audit", "uv.lock", "--gpu", "H100", "--driver", "550", status=1)
    assert {"server", "checker"}.isdisjoint(versions(report))
    assert "also has dev, web" in messages(report, "not-selected")
    assert "checker" in versions(stackpin.json("audit", "uv.lock[dev]"))
    assert "backport" in versions(stackpin.json("audit", "uv.lock", "--python=3.9"))
    assert "'web'" in stackpin("audit", "uv.lock[wbe]", status=2).stderr
    assert "for Python >=3.9" in stackpin("audit", "uv.lock", "--python=3.8", status=2).stderr


def test_a_change_in_a_followed_lock_is_drift(stackpin, index, owners):
    adopt(stackpin, lock_with(owners, "uv"), "--follow")
    commit(stackpin.folder)
    publish(index, "1.1", "sm_90")
    stackpin("lock", "stack.toml", "--check")
    owners.uv("lock", "--upgrade-package=kernels")
    assert "kernels" in stackpin("lock", "stack.toml", "--check", status=1).stdout
    stackpin("lock", "stack.toml")
    assert (stackpin.pins()["kernels"], stackpin.pins()["alpha"]) == ("1.1", "1.0")

    report = stackpin.json("diff", "HEAD:uv.lock", "uv.lock", "--fail-on-loss", status=1)
    assert [pin["name"] for pin in report["comparisons"][0]["pins"]] == ["kernels"]
    assert set(codes(report, "error")) == {"gpu-lost"}


def test_a_lock_that_its_project_has_outgrown_is_not_green(stackpin, owners):
    lock_with(owners, "uv")
    owners.write(STANDARD.replace('"kernels"', '"kernels>=2"'))
    report = stackpin.json("audit", "uv.lock", "--strict", status=1)
    assert "asks for kernels>=2, and the lock has 1.0" in messages(report, "unknown")


def test_constraints_and_overrides_are_kept_and_the_rest_is_listed(stackpin, index, owners):
    publish(index, "1.1", "sm_80")
    index.add("strict", metadata=["Requires-Dist: speedup<1"])
    settings = 'constraint-dependencies = ["leaf<1.1"]\noverride-dependencies = ["speedup==1.0"]\n'
    settings += 'exclude-dependencies = ["kernels"]\nprerelease = "allow"\n'
    owners.write(STANDARD.replace('"kernels"', '"kernels", "strict"') + "[tool.uv]\n" + settings)
    report = adopt(stackpin, "pyproject.toml")
    assert "prerelease" in messages(report, "not-kept")
    owners.uv("sync", "--no-dev")
    assert stackpin.pins() == owners.installed()
    assert stackpin.pins() == {"alpha": "1.1", "leaf": "1.0", "speedup": "1.0", "strict": "1.0"}
    adopt(stackpin, "uv.lock")
    assert stackpin.pins() == owners.installed()


def test_each_package_comes_from_its_own_index(stackpin, index, owners):
    with type(index)() as other:
        other.add("kernels", "0.9+cu128", {"kernels/ops.so": cuda_library("sm_90")})
        other.add("leaf", "7.0")
        source = 'kernels = [{ index = "gpu", marker = "sys_platform == \'linux\'" }]\n'
        named = f'name = "gpu"\nurl = "http://{other.host}/whl/cu128"\nexplicit = true\n'
        owners.write(f"{STANDARD}[tool.uv.sources]\n{source}[[tool.uv.index]]\n{named}")
        audited = versions(stackpin.json("audit", "pyproject.toml", "--gpu=H100"))
        owners.uv("sync", "--no-dev")
        assert audited == owners.installed()
        assert (audited["kernels"], audited["leaf"]) == ("0.9+cu128", "1.0")
        for options in ([], ["--follow"]):
            adopt(stackpin, "uv.lock", *options)
            assert stackpin.pins() == audited


def test_a_workspace_and_sources(stackpin, index, owners, tmp_path):
    add_sdist(index, "old", requirements=["server"])
    write_project(tmp_path / "tool", "tool", requirements=["checker"])
    commit(tmp_path / "tool")
    member = '[project]\nname = "part"\nversion = "1"\ndependencies = ["leaf"]\n'
    owners.write(member + "[tool.uv]\npackage = false\n", "packages/part/pyproject.toml")
    sources = f'part = {{ workspace = true }}\ntool = {{ git = "file://{tmp_path}/tool" }}\n'
    root = STANDARD.replace('"alpha[fast]"', '"part", "old", "tool"')
    owners.write(
        f'{root}[tool.uv]\nworkspace.members = ["packages/*"]\n[tool.uv.sources]\n{sources}'
    )
    owners.uv("sync", "--no-dev")
    assert versions(stackpin.json("audit", "packages/part")) == {"leaf": "1.0"}
    assert versions(stackpin.json("audit", "uv.lock")).keys() == owners.installed().keys()
    adopt(stackpin, "uv.lock")
    assert stackpin.pins() == owners.installed()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("Dockerfile", "FROM python:3.13\n", "is a Dockerfile"),
        ("serve", "# syntax=x\nFROM python:3.13\nRUN pip install a\n", "is a Dockerfile"),
        ("setup.py", "import setuptools\n", "uv pip compile"),
        ("Pipfile.lock", "{}", "pipenv requirements"),
        ("compose.yaml", "services: {}\n", "Docker Compose"),
        ("config.yaml", "steps: 1\n", "no conda environment file"),
        ("uv.lock", "version = 2\n", "reads version 1 of uv.lock"),
        ("poetry.lock", "", "no lock-version"),
        ("pixi.lock", "version: 1\n", "versions 4 to 7"),
        ("environment.yml", "a: &a [1]\ndependencies: *a\n", "an alias is not read"),
        ("environment.yml", "dependencies: " + "[" * 99 + "]" * 99, "64"),
        ("environment.yml", "dependencies:\n- numpy\n  - scipy\n", "environment.yml:2"),
        ("pylock.toml", "a = " + "[" * 99 + "]" * 99, "64"),
    ],
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(stackpin, name, text, words):
    (stackpin.folder / name).write_text(text)
    for command in (["audit", name], ["init", name], ["diff", name, name]):
        assert words in stackpin(*command, status=2).stderr


def test_a_packages_index_holds_in_a_child_and_in_an_export(stackpin, index, owners):
    with type(index)() as private:
        private.add("server", "0.5")
        private.add("leaf", "7.0")
        stackpin.write_stack(["server", "leaf"], f"[source.server]\nindex = '{private.url}'\n")
        stackpin("lock", "stack.toml")
        stackpin("export", "stack.toml", "-o", "requirements.txt")
        owners.uv("pip", "install", "--python", owners.venv, "-r", "requirements.txt")
        assert owners.installed() == stackpin.pins() == {"leaf": "1.0", "server": "0.5"}
        child = "name = 'a'\nextends = 'stack.toml'\noverride = ['server']\nsource.server.env.A = 1"
        owners.write(child, "child.toml")
        assert versions(stackpin.json("lock", "child.toml")) == stackpin.pins()


def test_an_override_that_decides_nothing_or_too_much_is_told(stackpin, index, owners):
    index.add("leaf", "2.0")
    stackpin.write_stack(["leaf==1.0"], override_dependencies=["leaf==2.0"])
    assert (
        "'leaf==1.0' does not hold" in stackpin("lock", "stack.toml", "--strict", status=1).stdout
    )
    followed = [lock_with(owners, "uv")]
    stackpin.write_stack([], requirements=followed, override_dependencies=["leaf==1.0"])
    assert "the followed lock pins leaf" in stackpin("lock", "stack.toml", status=2).stderr


def uv_project(dependencies, more):
    return f'[project]\nname = "app"\nversion = "1"\ndependencies = {dependencies}\n{more}\n'


OTHER_INDEX = '\nindex = [{ name = "b", url = "OTHER", explicit = true }]'
SHAPES = {
    "an overridden package from its own index": uv_project(
        ["leaf"],
        '[tool.uv]\noverride-dependencies = ["leaf>=0.1"]\nsources.leaf.index = "b"' + OTHER_INDEX,
    ),
    "the same for a dependency": uv_project(
        ["alpha"],
        '[tool.uv]\noverride-dependencies = ["leaf"]\nsources.leaf.index = "b"' + OTHER_INDEX,
    ),
    "an override from a file": uv_project(
        ["alpha"],
        '[tool.uv]\noverride-dependencies = ["leaf"]\n'
        'sources.leaf.path = "wheels/leaf-0.5-py3-none-any.whl"',
    ),
    "a group with an extra's name": uv_project(
        ["leaf"],
        'optional-dependencies.test = ["server"]\n'
        '[dependency-groups]\ntest = ["checker"]\nci = [{ include-group = "test" }]',
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_project_its_lock_and_both_stacks_agree_with_uv(stackpin, index, owners, shape):
    with type(index)() as other:
        wheel = other.add("leaf", "0.5")
        (stackpin.folder / "wheels").mkdir()
        (stackpin.folder / "wheels" / wheel).write_bytes(other.files[wheel])
        owners.write(SHAPES[shape].replace("OTHER", other.url))
        has_group = "ci = " in SHAPES[shape]
        owners.uv("sync", *["--group=ci"] * has_group)
        installed = owners.installed()
        for file in ("pyproject.toml", "uv.lock"):
            report = stackpin.json("audit", file + "[ci]" * has_group, "--strict")
            assert versions(report) == installed
        other.add("leaf", "0.6")
        for options in ([], ["--follow"]):
            adopt(stackpin, "uv.lock" + "[ci]" * has_group, *options)
            assert stackpin.pins() == installed


@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (uv_project(["alpha[fast]"], ""), "lacks that extra"),
        (uv_project(["alpha"], '[tool.uv]\nconstraint-dependencies = ["leaf<1"]'), "leaf<1"),
        (
            uv_project(["alpha"], '[tool.uv]\nsources.alpha.index = "b"' + OTHER_INDEX),
            "takes alpha",
        ),
    ],
)
def test_other_edits_since_the_lock_are_told(stackpin, owners, edited, words):
    owners.write(uv_project(["alpha"], ""))
    owners.uv("lock")
    stackpin("audit", "uv.lock", "--strict")
    owners.write(edited.replace("OTHER", "https://index.example/simple"))
    assert words in stackpin("audit", "uv.lock", "--strict", status=1).stdout


def test_a_local_folder_of_wheels_and_a_default_group_that_conflicts(stackpin, owners):
    name, content = make_wheel("near")
    (stackpin.folder / "wheels").mkdir()
    (stackpin.folder / "wheels" / name).write_bytes(content)
    settings = '[dependency-groups]\ncpu = ["leaf"]\ngpu = ["server"]\n[tool.uv]\n'
    settings += 'find-links = ["wheels"]\ndefault-groups = ["cpu"]\n'
    owners.write(uv_project(["near"], settings + 'conflicts = [[{group="cpu"}, {group="gpu"}]]'))
    owners.uv("lock")
    assert versions(stackpin.json("audit", "uv.lock")).keys() == {"near", "leaf"}
    assert versions(stackpin.json("audit", "uv.lock[gpu]")).keys() == {"near", "server"}
