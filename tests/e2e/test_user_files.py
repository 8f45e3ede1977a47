"""The user's code and settings in an image."""

import os
import shutil
import tarfile

import pytest
from support import images
from support.bases import Folder, Link, like_python_slim, write_base
from support.cli import run

BUILD = ("build", "stack.toml", "-o", "oci:layout")
FILES = [
    *("train.py", "notes.md", "README.md", "a.log", "temp1", "tempxy", "data/big.bin"),
    *("data/keep/small.txt", "src/pkg/__init__.py", "src/pkg/deep/b.log", "src/temp2", "src/x.md"),
    *("with space/é.txt", "#odd", "secrets/key", "src/secrets/key"),
]


def write_files(folder, names=FILES):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def top_layer(stackpin):
    layout = stackpin.folder / "layout"
    with tarfile.open(images.blob(layout, images.manifest(layout)["layers"][-1])) as tar:
        return {entry.name: entry for entry in tar}


@pytest.mark.usefixtures("docker")
@pytest.mark.parametrize(
    "patterns",
    [
        "*.md\n!README.md\ntemp?\n#odd\n/secrets/\n",
        "**/*.log\r\n  data  \r\n!data/keep\r\n*/temp*\r\n./with space\r\n",
        "*\n!src\n!*.py\nsrc/**/deep\n**/secrets\n",
        "\ufeff**.log\nsrc/**\n!src/pkg/__init__.py\n[d-s]ata/*.bin\n",
        "[!s]ecrets\nwith space/?.txt\nsrc/**.md\nsrc**b.log\n\\#odd\ndata/[^k]**\n",
    ],
)
def test_dockerignore_means_what_it_does_to_docker(stackpin, new_tag, tmp_path, patterns):
    project = stackpin.folder / "project"
    write_files(project)
    (project / ".dockerignore").write_bytes(patterns.encode())
    stackpin.write_stack([], '[[copy]]\nfrom = "project"\nto = "/app"\n')
    stackpin(*BUILD)

    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY . /app\n")
    run("docker", "build", "-q", "-t", tag := new_tag(), "-f", tmp_path / "Dockerfile", project)
    container = run("docker", "create", tag, "none").strip()
    run("docker", "export", "-o", tmp_path / "docker.tar", container)
    run("docker", "rm", container)
    with tarfile.open(tmp_path / "docker.tar") as tar:
        by_docker = {e.name for e in tar if e.isfile() and e.name.startswith("app/")}
    ours = {name for name, entry in top_layer(stackpin).items() if entry.isfile()}
    assert 1 < len(ours) < len(FILES)
    assert ours == {name for name in by_docker if not name.startswith("app/.dockerfile")}


def test_a_pattern_that_docker_refuses_is_refused(stackpin):
    stackpin.write_stack([], '[[copy]]\nfrom = "."\nto = "/app"\n')
    for pattern in ("secrets[", "key\\", "!", "[]"):
        (stackpin.folder / ".dockerignore").write_text(f"# Keys\n{pattern}\n")
        error = stackpin(*BUILD, status=2).stderr
        assert f".dockerignore: line 2: '{pattern}' is not a pattern" in error


def test_modes_owners_and_links(stackpin):
    write_files(
        stackpin.folder / "src",
        ["run.sh", "private", ".git/config", "__pycache__/a.pyc", "skip.me"],
    )
    (stackpin.folder / "src/run.sh").chmod(0o700)
    (stackpin.folder / "src/private").chmod(0o600)
    (stackpin.folder / "src/link").symlink_to("/etc/passwd")
    os.mkfifo(stackpin.folder / "src/pipe")
    (stackpin.folder / ".dockerignore").write_text("src/*.me\n")
    stackpin.write_stack([], '[[copy]]\nfrom = "./src/"\nto = "/tmp/app"\nowner = "1000:100"\n')
    stackpin(*BUILD)
    assert {
        name: (e.mode, e.uid, e.gid, e.linkname) for name, e in top_layer(stackpin).items()
    } == {
        "tmp": (0o1777, 0, 0, ""),
        "tmp/app": (0o755, 1000, 100, ""),
        "tmp/app/link": (0o777, 1000, 100, "/etc/passwd"),
        "tmp/app/private": (0o644, 1000, 100, ""),
        "tmp/app/run.sh": (0o755, 1000, 100, ""),
    }


@pytest.mark.parametrize(
    ("to", "path"),
    [
        ("/app/", "app/train.py"),
        ("/app/main.py", "app/main.py"),
        ("/usr/local/bin", "usr/local/bin/train.py"),
        ("/bin", "usr/bin/train.py"),
    ],
)
def test_one_file(stackpin, to, path):
    write_files(stackpin.folder, ["train.py"])
    stackpin.write_stack([], f'[[copy]]\nfrom = "train.py"\nto = "{to}"\n')
    stackpin(*BUILD)
    assert top_layer(stackpin)[path].isfile()


def copies(*sections):
    return "".join(
        f'[[copy]]\nfrom = "{source}"\nto = "{to}"\nowner = "{owner}"\n'
        for source, to, owner in sections
    )


def owners(path):
    with tarfile.open(path) as tar:
        return {entry.name: (entry.mode, entry.uid) for entry in tar}


def test_a_copy_leaves_the_folders_below_it_as_they_are(stackpin, tmp_path):
    folders = {
        "home/user": Folder(0o750, 1000670000),
        "scratch": Folder(0o1777),
        "etc/ssl/certs": Folder(),
        "data": Link("scratch"),
        "opt/venv/lib": Folder(),
        "env": Link("/opt/venv"),
    }
    write_base(stackpin.folder / "base", like_python_slim(), folders)
    write_files(stackpin.folder, ["a.txt", "root/lib/b.so", "root/data/c", "app/v1/d"])
    (stackpin.folder / "app/current").symlink_to("v1")
    sections = [
        ("a.txt", "/home/user", 0),
        ("a.txt", "/etc/ssl/certs", 0),
        ("root", "/", 5),
        ("app", "/srv/app", 7),
        ("a.txt", "/srv/app/current", 0),
    ]
    stackpin.write_stack([], copies(*sections), base="oci:base")
    stackpin(*BUILD)
    layout = stackpin.folder / "layout"
    layers = [owners(images.blob(layout, layer)) for layer in images.manifest(layout)["layers"]][
        -5:
    ]
    plain, file = (0o755, 0), (0o644, 0)
    assert layers[0] == {"home": plain, "home/user": (0o750, 1000670000), "home/user/a.txt": file}
    assert layers[1]["etc/ssl/certs/a.txt"] == file
    assert layers[2] == {
        **{"usr": plain, "usr/lib": plain, "usr/lib/b.so": (0o644, 5)},
        **{"scratch": (0o1777, 0), "scratch/c": (0o644, 5)},
    }
    assert layers[4] == {
        **dict.fromkeys(["srv", "srv/app", "srv/app/v1"], (0o755, 7)),
        "srv/app/v1/a.txt": file,
    }

    # The lock alone knows them.
    shutil.rmtree(stackpin.folder / "base")
    stackpin("dockerfile", "stack.toml", "-o", "out", env={"STACKPIN_CACHE_DIR": tmp_path / "new"})
    assert [
        owners(stackpin.folder / f"out/stackpin-copy-{n + 1}.tar.gz") for n in range(5)
    ] == layers

    write_files(stackpin.folder, ["flat/ssl"])
    for section, words in [
        (("flat", "/etc", 0), "is a folder"),
        (("a.txt", "/env", 0), "not yours"),
    ]:
        stackpin.write_stack([], copies(section), base="oci:base")
        stackpin("lock", "stack.toml")
        assert words in stackpin(*BUILD, status=2).stderr


def test_either_dockerignore_leaves_a_file_out(stackpin):
    write_files(stackpin.folder / "src", ["key.pem", "a.log", "kept.py"])
    (stackpin.folder / ".dockerignore").write_text("**/*.pem\n!src/a.log\n")
    (stackpin.folder / "src/.dockerignore").write_text("*\n!key.pem\n!kept.py\n")
    stackpin.write_stack([], copies(("src", "/app", 0)))
    stackpin(*BUILD)
    assert set(top_layer(stackpin)) == {"app", "app/kept.py"}


@pytest.mark.parametrize("folder", [".", "conda", "dockerfiles/demo"])
def test_a_build_context_is_not_copied_and_hides_nothing(stackpin, index, folder):
    index.add("alpha")
    write_files(stackpin.folder, ["conda/environment.yml", "built/model.bin", "other/Dockerfile"])
    stackpin.write_stack(["alpha"], copies((".", "/app", 0)))
    digest = stackpin.json("build", "stack.toml")["digest"]
    for _ in range(2):
        stackpin("dockerfile", "stack.toml", "--wheels", "-o", folder)
        copied = owners(stackpin.folder / folder / "stackpin-copy-1.tar.gz")
        assert {name.removeprefix("app/") for name in copied if "." in name or "D" in name} == {
            *("conda/environment.yml", "built/model.bin", "other/Dockerfile"),
            *("stack.toml", "stack.lock.json"),
        }
    assert stackpin.json("build", "stack.toml")["digest"] == digest


def test_the_digest_follows_the_content_and_nothing_else(stackpin, tmp_path):
    write_files(stackpin.folder)
    stackpin.write_stack([], '[[copy]]\nfrom = "."\nto = "/app"\n')
    stackpin.cache = stackpin.folder / "cache"
    digest = stackpin.json(*BUILD)["digest"]
    assert stackpin.json(*BUILD)["digest"] == digest

    moved = shutil.copytree(
        stackpin.folder,
        tmp_path / "moved",
        copy_function=shutil.copyfile,
        ignore=shutil.ignore_patterns("cache", "layout"),
    )
    (moved / "train.py").chmod(0o600)
    elsewhere = {"STACKPIN_CACHE_DIR": tmp_path / "other", "TZ": "Asia/Tokyo"}
    stackpin.folder = tmp_path
    assert (
        stackpin.json("build", "moved/stack.toml", env=elsewhere, umask=0o077)["digest"] == digest
    )

    times = (moved / "train.py").stat()
    (moved / "train.py").write_text("TRAIN.PY")
    os.utime(moved / "train.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert stackpin.json("build", "moved/stack.toml", env=elsewhere)["digest"] != digest


def test_settings_reach_the_configuration(stackpin):
    stackpin.write_stack(
        [],
        """[image]
workdir = "/app/"
user = 1000
entrypoint = ["python", "-m", "train"]
env = { PATH = "/app/bin", RATE = 0.10, LANG = "C" }
labels.org.example.team = "ml"
""",
    )
    stackpin(*BUILD)
    config = images.config(stackpin.folder / "layout")["config"]
    variables = dict(entry.split("=") for entry in config.pop("Env"))
    assert (variables["RATE"], variables["LANG"]) == ("0.10", "C")
    assert variables["PATH"].startswith("/app/bin:/opt/venv/bin:/usr/local/sbin")
    assert config == {
        "Cmd": [],
        "Entrypoint": ["python", "-m", "train"],
        "Labels": {"org.example.team": "ml", "org.opencontainers.image.title": "demo"},
        "User": "1000",
        "WorkingDir": "/app/",
    }
    stackpin.write_stack([], '[image]\nuser = "1001"\n')
    assert (
        "user: was 1000, is now 1001" in stackpin("lock", "stack.toml", "--check", status=1).stdout
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[image]\nentrypoint = "python train.py"', "list of words"),
        ('[image]\nenv = { PATH = "/x:$PATH" }', "go before the image's own PATH"),
        ('[image]\nenv = { A = "x\\nRUN y" }', "one line"),
        ('[image]\nenv = { "A B" = "x" }', "name of a variable"),
        ('[image]\nworkdir = "app"', "absolute path"),
        ('workdir = "/app"', "belongs under [image]"),
        ('bytecode = "yes"', "true or false"),
        ('conda = ["nvidia::cuda"]', "no channel"),
        ('conda = ["python=3.10"]', "set `python`"),
        ('[[copy]]\nfrom = "/home/me"\nto = "/app"', "relative path"),
        ('[[copy]]\nfrom = "."\nto = "/app/../opt/venv"', "not yours"),
        ('[[copy]]\nfrom = "."\nto = "/app"\nowner = "me"', "numbers"),
        ('[[copy]]\nfrom = "*.py"\nto = "/app"', "no wildcard"),
    ],
)
def test_a_wrong_setting_says_what_to_write(stackpin, text, words):
    stackpin.write_stack([], text + "\n")
    assert words in stackpin(*BUILD, status=2).stderr
