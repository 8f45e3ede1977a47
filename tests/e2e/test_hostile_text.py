"""One set of hostile texts goes into each format that we write, and real parsers read it back."""

import json
import os
import tomllib
from html.parser import HTMLParser
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
import yaml
from support import images
from support.annotations import commands_in
from support.cli import run
from support.environments import Environment
from support.projects import commit, write_project

# Each is one line, which is all that a stack file's settings may hold.
LINES = [
    *("$HOME ${HOME} $(HOME) $$ `touch made`; $(touch made)", 'it\'s "q" \\n \\', "--flag"),
    *("<<END # a", "a: {b} [c] *d &e !f |", "::error::a ##[error]b %0A", "]]> <!-- &amp; \\| _a_"),
    "http://a.example/<img src=x> www.a.example/<b> [a](b) @team #1 ~~a~~ ```",
    "é🙂 \x85 \x9b2J \u2028 \ufeff \uffff.",
]
CONTROLS = "\n::add-mask::a\r::group::b\x1b[2J\x07\nEND_OF_FILE\n#SBATCH --nodes=9\n---\n# a"
BY_NAME = {f"V{index}": line for index, line in enumerate(LINES)}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_dockerfile_and_an_image(stackpin, request, new_tag, engine):
    variables = request.getfixturevalue(engine) or {}
    labels = {**BY_NAME, "--flag": ""}
    workdir = "/" + LINES[0] + LINES[1]
    words = [*LINES, CONTROLS]
    settings = {"env": BY_NAME, "labels": labels, "workdir": workdir, "user": "--x"}
    stackpin.write_stack([], f"image = {toml({**settings, 'entrypoint': words, 'cmd': words})}")
    stackpin("build", "stack.toml", "-o", "oci:layout")
    stackpin("dockerfile", "stack.toml", "-o", "context")

    # The steps before these hold none of the text, and would need a base.
    path = stackpin.folder / "context/Dockerfile"
    path.write_text("FROM scratch\n" + path.read_text().split("\nFROM base\n")[1].split("\n", 1)[1])
    run(engine, "build", "-q", "-t", tag := new_tag(), path.parent, env={**os.environ, **variables})
    built = json.loads(run(engine, "image", "inspect", tag))[0]["Config"]
    for config in (built, images.config(stackpin.folder / "layout")["config"]):
        assert {f"{name}={line}" for name, line in BY_NAME.items()} < set(config["Env"])
        assert labels.items() < config["Labels"].items()
        assert (config["WorkingDir"], config["User"]) == (workdir, "--x")
        assert config["Entrypoint"] == config["Cmd"] == words


def test_pipelines(stackpin):
    path = f"{LINES[0]}\n{LINES[-1]}.toml"
    stackpin.write_stack([], f"[matrix]\nnote = {toml(LINES)}\n")
    (stackpin.folder / "stack.toml").rename(stackpin.folder / path)
    under_github = {"GITHUB_ACTIONS": "true"}
    text = stackpin("matrix", path, "--format=github", env=under_github).stdout
    assert (commands_in(text), text.count("\n")) == ([], 1)
    assert [cell["note"] for cell in json.loads(text)["include"]] == LINES

    _, *jobs = yaml.safe_load(stackpin("matrix", path, "--format=gitlab").stdout).values()
    for job, line in zip(jobs, LINES, strict=True):
        assert job["variables"]["MATRIX_NOTE"] == {"value": line, "expand": False}
        assert job["variables"]["STACKPIN_STACK"] == {"value": path, "expand": False}

    stackpin.write_stack([], '[matrix]\na-b = ["1"]\na_b = ["2"]\n')
    assert "MATRIX_A_B" in stackpin("matrix", "stack.toml", "--format=gitlab", status=2).stderr


def test_cluster_jobs(stackpin, tmp_path):
    options = ["app:1", "--gpus=2", *(f"--env={name}={line}" for name, line in BY_NAME.items())]
    job = next(yaml.safe_load_all(stackpin("cluster", "write", "job", *options).stdout))
    (container,) = job["spec"]["template"]["spec"]["containers"]
    # The kubelet expands $(NAME), and halves each $$.
    doubled = [{"name": name, "value": line.replace("$", "$$")} for name, line in BY_NAME.items()]
    assert container["env"][:-1] == doubled

    slurm = 'scontrol() { echo a; }; srun() { printf "%s\\0" "$@"; }\n'
    script = slurm + stackpin("cluster", "write", "slurm", *options).stdout
    variables = {**os.environ, "SLURM_JOB_NODELIST": "a", "SLURM_CPUS_ON_NODE": "1"}
    words = run("bash", input=script, cwd=tmp_path, env=variables).split("\0")
    assert {f"{name}={line}" for name, line in BY_NAME.items()} < set(words)
    assert not (tmp_path / "made").exists()


def test_exports(stackpin, index):
    index.add("alpha", "1!1.0+a.b", metadata=[f"Summary: {LINES[0]}"])
    stackpin.write_stack(["alpha"])
    stackpin("lock", "stack.toml")

    def export(form):
        return stackpin("export", "stack.toml", "--format", form).stdout

    assert tomllib.loads(export("pylock"))["packages"][0]["version"] == "1!1.0+a.b"
    assert json.loads(export("cyclonedx"))["components"][1]["purl"].endswith("@1%211.0%2Ba.b")
    assert export("requirements").splitlines()[1] == "alpha==1!1.0+a.b \\"


def test_a_source_cannot_add_to_a_requirements_file(stackpin, tmp_path):
    inner = "a\n--index-url=b\x7f"
    write_project(tmp_path / "repository" / inner, "inner")
    commit(tmp_path / "repository")
    write_project(stackpin.folder / "a --pre ${HOME}", "inner")
    for source, table, key, value in [
        (
            f"git+file://{tmp_path}/repository#subdirectory={quote(inner)}",
            "vcs",
            "subdirectory",
            inner,
        ),
        ("./a --pre ${HOME}", "directory", "path", "./a --pre ${HOME}"),
    ]:
        stackpin.write_stack([f"inner @ {source}"])
        stackpin("lock", "stack.toml")
        assert "--format pylock" in stackpin("export", "stack.toml", status=2).stderr
        stackpin("export", "stack.toml", "-o", "pylock.toml")
        (package,) = tomllib.loads((stackpin.folder / "pylock.toml").read_text())["packages"]
        assert package[table][key] == value


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def failed_run(stackpin, tmp_path):
    """A package whose import fails with every text, as GitHub would run it."""
    environment = Environment(tmp_path / "env")
    environment.add("alpha", {"alpha.py": f"raise ImportError({' '.join(LINES) + CONTROLS!r})"})
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": stackpin.folder / "summary.md"}
    return stackpin("test", "--env", environment, "--junit=r.xml", env=variables, status=1)


def test_a_terminal_the_runner_and_junit(stackpin, failed_run):
    assert not {"\x1b", "\x07", "\x9b"} & set(failed_run.stdout + failed_run.stderr)
    assert commands_in(failed_run.stdout) == []
    assert [level for level, *_ in commands_in(failed_run.stderr)] == ["error", "notice"]
    failure = ElementTree.parse(stackpin.folder / "r.xml").find(".//failure")
    assert " ".join(LINES[:-1]) in failure.text


@pytest.mark.usefixtures("failed_run")
def test_markdown_as_github_shows_it(stackpin):
    cmark = pytest.importorskip("cmarkgfm.cmark")
    html = cmark.markdown_to_html_with_extensions(
        (stackpin.folder / "summary.md").read_text(),
        cmark.Options.CMARK_OPT_UNSAFE,
        ["table", "autolink", "strikethrough"],
    )
    page = Page(html)
    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.tags <= {"h3", "ul", "li", "strong", "br", "pre", "code", *table}
    assert " ".join(LINES[:-1]) in page.text
