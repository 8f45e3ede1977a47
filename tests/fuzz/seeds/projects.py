"""Other tools' projects and locks."""

from common import DIGEST, HASH

COMMIT = HASH[:40]
WHEEL = "torch-2.9.0+cu128-cp313-cp313-manylinux_2_28_x86_64.whl"

UV_PROJECT = """\
[project]
name = "demo"
requires-python = ">=3.11"
dependencies = ["tool", "numpy"]
optional-dependencies = { gpu = ["torch"] }
[tool.uv]
dev-dependencies = ["pytest"]
constraint-dependencies = ["urllib3<2"]
override-dependencies = ["protobuf==5"]
exclude-dependencies = ["triton"]
index = [{ name = "gpu", url = "https://index.example/whl/cu128", explicit = true }]
[tool.uv.sources]
torch = [{ index = "gpu", extra = "gpu", marker = "sys_platform == 'linux'" }]
tool = { git = "https://git.example/tool", tag = "v1", subdirectory = "python" }
"""
UV_LOCK = """\
version = 1
requires-python = ">=3.11"
supported-markers = ["sys_platform == 'linux'"]
manifest = { overrides = [{ name = "protobuf", specifier = "==5" }] }
[[package]]
name = "demo"
source = { editable = "." }
optional-dependencies = { gpu = [{ name = "torch" }] }
dev-dependencies = { dev = [] }
"""
PYLOCK = f"""\
lock-version = "1.0"
created-by = "uv"
requires-python = ">=3.11"
extras = ["gpu"]
environments = ["sys_platform == 'linux'"]
[[packages]]
name = "torch"
version = "2.9.0+cu128"
marker = "'gpu' in extras"
index = "https://index.example/whl/cu128"
wheels = [{{ url = "https://index.example/{WHEEL}", size = 1, hashes.sha256 = "{HASH}" }}]
[[packages]]
name = "numpy"
version = "2.3"
sdist = {{ path = "numpy-2.3.tar.gz", hashes.sha256 = "{HASH}" }}
[[packages]]
name = "tool"
vcs = {{ type = "git", url = "https://git.example/tool", commit-id = "{COMMIT}" }}
[[packages]]
name = "near"
directory = {{ path = "near" }}
"""
POETRY_PROJECT = """\
[tool.poetry]
name = "demo"
source = [{ name = "gpu", url = "https://index.example/whl/cu128", priority = "explicit" }]
extras = { gpu = ["torch"] }
group.dev.dependencies = { pytest = "*" }
[tool.poetry.dependencies]
python = "^3.11 || ~3.9"
torch = { version = "^2.9", optional = true, source = "gpu", extras = ["all"] }
tool = [{ git = "git@git.example:tool", branch = "main", python = ">=3.11", platform = "linux" }]
"""
POETRY_LOCK = f"""\
extras = {{ gpu = ["torch"] }}
metadata = {{ lock-version = "2.1", python-versions = "^3.11" }}
[[package]]
name = "torch"
version = "2.9.0+cu128"
python-versions = ">=3.10"
groups = ["main", "dev"]
markers = {{ main = "extra == 'gpu'" }}
files = [{{ file = "{WHEEL}", hash = "{DIGEST}" }}]
dependencies = {{ tool = {{ version = "*", optional = true }} }}
extras = {{ all = ["tool (>=1)"] }}
source = {{ type = "legacy", url = "https://index.example/whl/cu128" }}
[[package]]
name = "tool"
version = "1"
groups = ["main"]
source = {{ type = "git", url = "https://git.example/tool", resolved_reference = "{COMMIT}" }}
"""
PIXI_LOCK = f"""\
version: 6
environments:
  default:
    packages:
      linux-64:
      - conda: https://channel.example/linux-64/python-3.13.1-h0.conda
      - conda: https://channel.example/noarch/flax-0.12-py_0.tar.bz2
      - pypi: https://index.example/{WHEEL}
packages:
- conda: https://channel.example/linux-64/python-3.13.1-h0.conda
  sha256: {HASH}
  size: 1
- conda: https://channel.example/noarch/flax-0.12-py_0.tar.bz2
  sha256: {HASH}
  size: 1
  depends: [python >=3.11]
  purls: ["pkg:pypi/flax?source=hash-mapping"]
- pypi: https://index.example/{WHEEL}
  name: torch
  version: 2.9.0+cu128
  sha256: {HASH}
"""
ENVIRONMENT = """\
name: demo
channels: [conda-forge, nodefaults]
variables: {A: b}
dependencies:
  - python=3.11
  - conda-forge::pytorch=2.9.0=cuda*
  - numpy >=1.26,<3
  - sel(linux): cudatoolkit=11.8
  - pip:
      - flax==0.12.0
      - -e git+https://git.example/tool@main#egg=tool
"""

PROJECTS = {
    "uv": [(UV_LOCK, UV_PROJECT, PYLOCK.replace("'gpu' in extras", "os_name == 'posix'"))],
    "pylock": [PYLOCK],
    "poetry": [(POETRY_LOCK.replace('"2.1"', v), POETRY_PROJECT) for v in ('"2.1"', '"2.0"')],
    "pixi": [PIXI_LOCK],
    "conda": [ENVIRONMENT],
}
