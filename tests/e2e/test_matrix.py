import itertools
import json
import os

import pytest
import yaml
from support.cli import run
from support.environments import Environment
from support.gpu_code import cuda_library

OFFLINE = {"PATH": "/nonexistent", "STACKPIN_UV": "/nonexistent"}
VERSIONS = '[matrix]\nalpha = ["1.0", "2.0"]\nx64 = [0, 1]\n'
CELLS = ["alpha1.0-x64_0", "alpha1.0-x64_1", "alpha2.0-x64_0", "alpha2.0-x64_1"]


def entries(stackpin, *options, stack="stack.toml"):
    return json.loads(stackpin("matrix", stack, "--format", "github", *options).stdout)["include"]


def values(stackpin, matrix):
    stackpin.write_stack([], matrix)
    return [{k: v for k, v in entry.items() if k != "cell"} for entry in entries(stackpin)]


def pins(stackpin, *options, **more):
    cells = stackpin.json("lock", "stack.toml", *options, **more)["cells"]
    return {c["cell"]: {p["name"]: p["version"] for p in c.get("packages", [])} for c in cells}


@pytest.fixture
def four_cells(stackpin, index):
    index.add("beta")
    for version in ("1.0", "2.0"):
        index.add("alpha", version, metadata=["Requires-Dist: beta"])
    stackpin.write_stack(["alpha=={matrix.alpha}"], VERSIONS)


def test_fbgemm_has_its_70_jobs_and_jax_its_two(stackpin):
    pythons, compilers = ["3.9", "3.10", "3.11", "3.12", "3.13"], ["gcc", "clang"]
    cudas = ["12.6.3", "12.8.1", "12.9.1"]
    jobs = [
        *itertools.product(["default"], pythons, compilers, cudas, ["linux.24xlarge"]),
        *itertools.product(
            ["genai"], pythons, compilers, [*cudas, "13.0.0"], ["linux.12xlarge.memory"]
        ),
    ]
    assert len(jobs) == 70
    assert jobs == [
        (e["target"], e["python"], e["compiler"], e["cuda"], e["host"]["instance"])
        for e in entries(stackpin, stack="fbgemm-build")
    ]
    assert entries(stackpin, stack="jax-ci") == [
        {"cell": f"python3.12-x64_{x64}", "python": "3.12", "x64": x64} for x64 in "01"
    ]
    stackpin("lock", "jax-ci", "--check", env=OFFLINE)
    stackpin("audit", "jax-ci", "--strict", env=OFFLINE)


def test_include_joins_what_it_does_not_contradict_and_else_adds_a_cell(stackpin):
    matrix = """[matrix]
    gpu = ["t4", "l4"]
    cc = ["gcc", "clang"]
    include = [
      { opt = "O2" }, { opt = "O3", cc = "gcc" }, { gpu = "t4", slow = true },
      { gpu = "b200" }, { gpu = "b200", cc = "gcc" },
    ]
    """
    assert values(stackpin, matrix) == [
        {"gpu": "t4", "cc": "gcc", "opt": "O3", "slow": True},
        {"gpu": "t4", "cc": "clang", "opt": "O2", "slow": True},
        {"gpu": "l4", "cc": "gcc", "opt": "O3"},
        {"gpu": "l4", "cc": "clang", "opt": "O2"},
        {"gpu": "b200"},
        {"gpu": "b200", "cc": "gcc"},
    ]


def test_exclude_matches_in_part_before_include_and_blocks_add_up(stackpin):
    matrix = """[[matrix]]
    py = [3.10, 3.9]
    host = [{ arch = "x86", size = "big" }, { arch = "arm", size = "big" }]
    exclude = [{ py = 3.9 }, { host = { arch = "arm" } }]
    include = [{ py = 3.9 }]
    [[matrix]]
    py = [3.9, 3.13]
    """
    assert values(stackpin, matrix) == [
        {"py": "3.10", "host": {"arch": "x86", "size": "big"}},
        {"py": "3.9"},
        {"py": "3.13"},
    ]


def test_names_are_tags_and_differ(stackpin):
    stackpin.write_stack([], f'[matrix]\nv = [">=1", "<=1", "{"x" * 200}", "", "-a"]\n')
    names = [entry["cell"] for entry in entries(stackpin)]
    assert len(set(names)) == 5
    stackpin("build", "stack.toml", "-o", "oci:out")
    tags = json.loads((stackpin.folder / "out/index.json").read_text())["manifests"]
    assert [t["annotations"]["org.opencontainers.image.ref.name"] for t in tags] == names


@pytest.mark.parametrize(
    ("matrix", "packages", "message"),
    [
        ("a = [1]", ["x=={matrix.b}"], "stack.toml:4: the matrix has no 'b'"),
        ("a = [1]", ["x=={matrix.a"], "is not closed"),
        ('a = ["one"]', ["x=={matrix.a}"], "(in the cell one)"),
        ("a = []", [], "stack.toml:6: the axis 'a' has no value"),
        ('a = "1"', [], 'did you mean ["1"]?'),
        ("cell = [1]", [], "cannot be a key"),
        ("a = [1]\nexclude = [{ b = 1 }]", [], "no axis of this block"),
        ("a = [3.10]\nexclude = [{ a = 3.1 }]", [], "which no cell has"),
        ("a = [1]\nexcludes = [{ a = 1 }]", [], "did you mean 'exclude'?"),
        ("a = [1]\nexclude = [{ a = 1 }]", [], "has 0 cells"),
        ("\n".join(f"a{i} = [1, 2, 3]" for i in range(30)), [], "over 10000 cells"),
    ],
)
def test_a_slip_is_refused(stackpin, matrix, packages, message):
    stackpin.write_stack(packages, f"[matrix]\n{matrix}\n")
    assert message in stackpin("matrix", "stack.toml", status=2).stderr


@pytest.mark.usefixtures("four_cells")
def test_cells_are_chosen_by_name_value_or_shard(stackpin):
    def chosen(*options, **more):
        return [entry["cell"] for entry in entries(stackpin, *options, **more)]

    assert chosen("--cell", CELLS[3], "--cell", CELLS[0]) == [CELLS[0], CELLS[3]]
    assert chosen("--cell", "x64=1") == CELLS[1::2]
    assert chosen("--cell", "x64=1", "--cell", "alpha=2.0") == chosen(
        stack=f"stack.toml#{CELLS[3]}"
    )
    assert [cell for i in "123" for cell in chosen("--shard", f"{i}/3")] == CELLS
    for option in ("--cell=x64=2", "--cell=x65=1", "--cell=a", "--shard=0/2", "--shard=1/5"):
        result = stackpin("matrix", "stack.toml", "--format=github", option, status=2)
        assert result.stdout == ""
    assert (
        f"stack.toml#{CELLS[0]}"
        in stackpin("export", "stack.toml", "-o", "requirements.txt", status=2).stderr
    )
    stackpin("export", f"stack.toml#{CELLS[2]}", "-o", "requirements.txt")
    assert "alpha==2.0" in (stackpin.folder / "requirements.txt").read_text()
    assert (
        "not a stack with a [matrix]" in stackpin("lock", "jax-cpu", "--shard=1/1", status=2).stderr
    )


@pytest.mark.usefixtures("four_cells")
def test_one_file_locks_every_cell_and_equal_work_is_done_once(stackpin):
    result = stackpin("lock", "stack.toml")
    assert result.stderr.count("resolving demo") == 2
    assert "4 of 4 cells OK" in result.stdout
    assert stackpin.lock_path.read_text().count('"file": "beta-') == 1
    locked = pins(stackpin, "--check", env=OFFLINE)
    assert locked == {cell: {"alpha": cell[5:8], "beta": "1.0"} for cell in CELLS}
    assert len(stackpin.json("audit", "stack.toml", env=OFFLINE)["cells"]) == 4
    assert "kept stack.lock.json" in stackpin("lock", "stack.toml").stdout

    stackpin.lock_path.write_text(
        stackpin.lock_path.read_text().replace('"size": ', '"size": 1', 1)
    )
    assert "by hand" in stackpin("lock", "stack.toml", "--check", status=1).stdout


@pytest.mark.usefixtures("four_cells")
def test_shards_side_by_side_give_the_file_that_one_run_does(stackpin):
    stackpin("lock", "stack.toml")
    whole = stackpin.lock_path.read_bytes()
    stackpin.lock_path.unlink()
    stackpin("lock", "stack.toml", "--shard=1/4")
    assert "does not have this cell" in stackpin("lock", "stack.toml", "--check", status=1).stdout
    shards = [stackpin.start("lock", "stack.toml", f"--shard={i}/4") for i in (2, 3, 4)]
    assert [(shard.communicate(), shard.returncode)[1] for shard in shards] == [0, 0, 0]
    assert stackpin.lock_path.read_bytes() == whole


@pytest.mark.usefixtures("four_cells")
def test_pins_outlive_a_change_of_axes_and_move_where_asked(stackpin, index):
    stackpin("lock", "stack.toml")
    index.add("beta", "2.0")
    stackpin.write_stack(["alpha=={matrix.alpha}"], '[matrix]\nalpha = ["1.0", "2.0"]\n')
    assert {p["beta"] for p in pins(stackpin).values()} == {"1.0"}
    assert list(stackpin.lock()["cells"]) == ["alpha1.0", "alpha2.0"]
    stackpin("lock", "stack.toml", "--cell=alpha=2.0", "-P", "beta")
    assert [p["beta"] for p in pins(stackpin, "--check").values()] == ["1.0", "2.0"]
    stackpin.write_stack(["alpha=={matrix.alpha}"], '[matrix]\nalpha = ["1.0"]\n')
    assert "alpha2.0" in stackpin("lock", "stack.toml", "--check", status=1).stdout


def test_a_stack_that_gains_a_matrix_keeps_its_pins_cell_by_cell(stackpin, index):
    for name in ("alpha", "beta", "gamma"):
        index.add(name)
    stackpin.write_stack(["alpha"])
    stackpin("lock", "stack.toml")
    index.add("alpha", "2.0")
    stackpin.write_stack(["alpha", "{matrix.more}"], '[matrix]\nmore = ["beta", "gamma"]\n')
    for cell in ("beta", "gamma"):
        assert f"added {cell} 1.0" in stackpin("lock", "stack.toml", "--cell", cell).stdout
    assert [p["alpha"] for p in pins(stackpin, "--check").values()] == ["1.0", "1.0"]


def test_a_cell_that_cannot_work_fails_alone_and_can_be_dropped(stackpin, index):
    index.add("alpha", files={"alpha/kernels.so": cuda_library("sm_80")})
    matrix = '[matrix]\ngpu = ["A100", "V100"]\ninclude = [{ gpu = "A10", more = "absent" }]\n'
    stackpin.write_stack(["alpha", "{matrix.more}"], '[target]\ngpus = ["{matrix.gpu}"]\n' + matrix)
    result = stackpin("matrix", "stack.toml", "--format=github", "--drop-unworkable")
    assert json.loads(result.stdout) == {"include": [{"cell": "A100", "gpu": "A100"}]}
    assert "dropped V100" in result.stderr
    assert "no kernels for V100" in result.stderr
    assert "absent was not found" in result.stderr
    assert not stackpin.lock_path.exists()
    stackpin("matrix", "stack.toml", "--drop-unworkable", "--cell=V100", status=1)
    # An index that is down is no reason to drop a cell.
    down = {"PIP_INDEX_URL": "http://127.0.0.1:1/simple"}
    stackpin("matrix", "stack.toml", "--drop-unworkable", env=down, status=3)
    stackpin("lock", "stack.toml", env=down, status=3)

    report = stackpin.json("lock", "stack.toml", "--junit=out.xml", status=1)
    assert [cell["ok"] for cell in report["cells"]] == [True, False, False]
    assert list(stackpin.lock()["cells"]) == ["A100"]
    assert "V100: " in (stackpin.folder / "out.xml").read_text()


@pytest.mark.usefixtures("four_cells")
def test_cells_that_differ_in_their_tests_share_an_image(stackpin, registry, skopeo):
    stackpin.write_stack(
        ["alpha=={matrix.alpha}"],
        'test_env = { X64 = "{matrix.x64}" }\n' + VERSIONS,
        tag="a{version.alpha}-rev1",
    )
    name = f"{registry.host}/demo"
    cells = stackpin.json("build", "stack.toml", "--push", "-t", name)["cells"]
    digests = [cell["digest"] for cell in cells]
    assert digests[0] == digests[1] != digests[2] == digests[3]
    assert [cell["pushed_bytes"] for cell in cells[1::2]] == [0, 0]
    tags = json.loads(run("skopeo", "list-tags", "--tls-verify=false", f"docker://{name}"))["Tags"]
    assert sorted(tags) == sorted(CELLS + [f"a{cell[5:8]}-rev1-{cell}" for cell in CELLS])
    for clash in ("-tdemo:{matrix.alpha}", "-otar:one.tar"):
        assert "would both be" in stackpin("build", "stack.toml", clash, status=2).stderr
    stackpin("build", "stack.toml", "--cell=x64=0", "-o", "tar:{matrix.alpha}.tar")
    assert sorted(path.name for path in stackpin.folder.glob("*.tar")) == ["1.0.tar", "2.0.tar"]


def test_each_cell_is_tested_with_its_own_variables(stackpin, tmp_path):
    source = "import os; open('runs', 'a').write(os.environ['N']); exit(int(os.environ['N']))"
    more = f"""test_env = {{ N = "{{matrix.n}}" }}
    [[test]]
    name = "own"
    command = ["python", "-c", "{source}"]
    [matrix]
    n = [0, 1]
    runner = ["a", "b"]
    """
    stackpin.write_stack([], more)
    environment = Environment(tmp_path / "venv")
    report = stackpin.json("test", "--env", environment, "--stack", "stack.toml", status=1)
    assert [cell["ok"] for cell in report["cells"]] == [True, True, False, False]
    failed = [check["name"] for check in report["checks"] if check["status"] == "fail"]
    assert [name.split("/")[0] for name in failed] == ["n1-a", "n1-b"]
    assert (stackpin.folder / "runs").read_text() == "01"


def test_gitlab_gets_a_job_for_each_cell_with_its_text_intact(stackpin, tmp_path):
    text = "a: $HOME \"b\" 'c' # é"
    stackpin.write_stack([], f'[matrix]\nmy-axis = ["default", {json.dumps(text)}]\n')
    pipeline = yaml.safe_load(stackpin("matrix", "stack.toml", "--format=gitlab").stdout)
    script = pipeline.pop(".stackpin")["script"]
    assert [job["variables"]["MATRIX_MY_AXIS"] for job in pipeline.values()] == [
        {"value": value, "expand": False} for value in ("default", text)
    ]
    (tmp_path / "stackpin").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "stackpin").chmod(0o755)
    variables = {k: v["value"] for k, v in pipeline["stackpin default"]["variables"].items()}
    variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    build, test = (run("sh", "-c", line, env=variables).split() for line in script)
    stackpin("lock", "stack.toml")
    stackpin(*(word for word in build if word != "--load"))
    assert test[:4] == ["test", "stack.toml", "--cell", "default"]
    own = yaml.safe_load(
        stackpin("matrix", "stack.toml", "--format=gitlab", "--template=ci.yml").stdout
    )
    assert (own["include"], ".stackpin" in own) == ([{"local": "ci.yml"}], False)
