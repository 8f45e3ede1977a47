"""Input that is refused is called what it is, and input that is fine is not refused."""

import re
import time
from xml.etree import ElementTree

import pytest
from support.cli import ROOT

CONDA_LIST = """# packages in environment at /opt/conda:
#
# Name                    Version                   Build  Channel
_libgcc_mutex             0.1                        main
_openmp_mutex             5.1                       1_gnu
"""


def init_from(stackpin, text, status=0):
    (stackpin.folder / "requirements.txt").write_text(text)
    return stackpin("init", "requirements.txt", "--force", status=status)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("six==${V}", "it holds a variable"),
        ("six>=$LOWEST", "it holds a variable"),
        ("six=={{ version }}", "it holds a variable"),
        ("${PACKAGE}==1.0", "it holds a variable"),
        (CONDA_LIST, "_libgcc_mutex came from conda"),
        ("# platform: linux-64\n_libgcc_mutex=0.1=main\n", "_libgcc_mutex came from conda"),
        ("numpy=1.26.4=py312h2809609_0\n", "numpy came from conda"),
        ("numpy==1.26.4=py312h2809609_0\n", "numpy came from conda"),
        ("conda-forge/linux-64::numpy==1.26\n", "a conda channel"),
        ("@EXPLICIT\n", "conda's list"),
        (
            'List of packages in environment: "/e"\n\n  Name  Version  Build  Channel\n─────\n'
            "  bzip2  1.0.8  hda65f42_8  conda-forge\n",
            "bzip2 came from conda",
        ),
    ],
)
def test_a_line_that_is_no_requirement(stackpin, text, words):
    assert words in init_from(stackpin, text, status=2).stderr


@pytest.mark.parametrize(
    "line", ["-e lib", "--editable=lib[fast]", "-e lib/", "lib/", "-e lib ; os_name == 'posix'"]
)
def test_an_editable_requirement_is_a_folder(stackpin, line):
    (stackpin.folder / "lib").mkdir()
    (stackpin.folder / "lib/pyproject.toml").write_text('[project]\nname = "core"\n')
    init_from(stackpin, line)
    assert re.search(
        r'"core(\[fast\])? @ (\./)?lib/?[" ]', (stackpin.folder / "stack.toml").read_text()
    )


def test_an_editable_folder_that_has_no_name_is_never_the_indexs_package(stackpin):
    assert "NAME @ ./lib" in init_from(stackpin, "-e lib", status=2).stderr


def test_an_extension_may_be_in_capitals(stackpin, index):
    index.add("alpha")
    project = '[project]\nname = "app"\ndependencies = ["alpha"]\n'
    (stackpin.folder / "pyproject.TOML").write_text(project)
    stackpin("audit", "pyproject.TOML")
    stackpin("init", "pyproject.TOML")
    stackpin.write_stack(["alpha"])
    (stackpin.folder / "stack.toml").rename(stackpin.folder / "STACK.TOML")
    stackpin("lock", "STACK.TOML")
    (lock,) = stackpin.folder.glob("*.lock.json")
    (stackpin.folder / "OLD.JSON").write_bytes(lock.read_bytes())
    for command in (
        ["audit", "STACK.TOML"],
        ["audit", "OLD.JSON"],
        ["diff", "OLD.JSON", "STACK.TOML"],
    ):
        stackpin(*command)
    stackpin("export", "STACK.TOML", "-o", "SBOM.JSON")
    assert "CycloneDX" in (stackpin.folder / "SBOM.JSON").read_text()


def test_the_value_of_an_option_is_not_the_command(stackpin):
    stackpin("--junit", "test", "bisect", "a.json", "b.json", "--", "true", status=2)
    assert ElementTree.parse(stackpin.folder / "test").getroot().get("name") == "stackpin.bisect"


def test_a_size_that_is_not_known_is_not_shown_as_nothing(stackpin, index):
    index.gives_sizes = index.answers_head = False
    index.faults[index.add("alpha")] = ["stall"]
    stackpin.write_stack(["alpha"])
    process = stackpin.start("lock", "stack.toml")
    assert index.stalled.wait(60)
    # A log gets a line of progress every five seconds.
    time.sleep(5.2)
    index.closing.set()
    said = process.communicate()[1]
    assert re.search(r"downloading: \d+ B\n", said)
    assert not re.search(r"\b0 B", said)


def test_no_audit_does_not_claim_to_download_nothing(stackpin):
    assert "sources are still built" in " ".join(stackpin("lock", "--help").stdout.split())


def test_the_eks_guide_gives_the_option_that_an_old_soci_needs(stackpin):
    (advice,) = [p for p in (ROOT / "docs/eks.md").read_text().split("\n\n") if "0.14" in p]
    (option,) = re.findall(r"`(--[\w-]+)`", advice)
    stackpin.write_stack([])
    stackpin("build", "stack.toml", option)
