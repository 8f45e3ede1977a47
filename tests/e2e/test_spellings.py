"""Spellings whose meaning shows only against an index. The rest are in the unit tests."""

import os

import pytest
from support.index import Index


def test_a_requirements_file_may_be_a_pipe(stackpin, index):
    index.add("alpha")
    source, sink = os.pipe()
    os.write(sink, "Alpha==1.0\r\n".encode("utf-16"))
    os.close(sink)
    with open(source) as pipe:
        report = stackpin.json("audit", "/dev/stdin", "--gpu", "8.0;9.0+PTX", stdin=pipe)
    assert [package["name"] for package in report["packages"]] == ["alpha"]


@pytest.mark.parametrize("has_hash", [True, False])
def test_a_page_of_links_gives_its_builds(stackpin, index, monkeypatch, has_hash):
    index.add("torch", "2.0")
    with Index() as other:
        wheel = other.add("torch", "2.0+cu118")
        handler = other.server.RequestHandlerClass
        serve = handler.do_GET

        def with_page(self):
            if not self.path.endswith(".html"):
                return serve(self)
            file = other.listing("torch")[0]
            fragment = f"#sha256={file['hashes']['sha256']}" if has_hash else ""
            page = f'<a href="{file["url"]}{fragment}">{wheel}</a>'
            self.start(200, len(page), {"Content-Type": "text/html"})
            return self.wfile.write(page.encode())

        monkeypatch.setattr(handler, "do_GET", with_page)
        line = f"--find-links http://{other.host}/whl/all/stable.html\n"
        (stackpin.folder / "requirements.txt").write_text(f"torch==2.0\n{line}")
        stackpin.write_stack([], requirements=["requirements.txt"])
        stackpin("lock", "stack.toml")
        assert stackpin.pins() == {"torch": "2.0+cu118"}
        stackpin("export", "stack.toml", "-o", "exported.txt")
        stackpin("dockerfile", "stack.toml", "-o", "context")
    for name in ("exported.txt", "context/requirements.txt"):
        assert line in (stackpin.folder / name).read_text()


def test_a_stale_index_is_named(stackpin, index):
    index.add("torch", "2.0")
    (stackpin.folder / "r.txt").write_text(f"-i http://{index.host}/whl/cu116\ntorch==2.0\n")
    assert "no package is a +cu116 build" in stackpin("audit", "r.txt").stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("torch==2.9.0+cu128", "write 'torch==2.9.0'"),
        ("torch280cu128", "goes after =="),
        ("fbgemm", "did you mean 'fbgemm-gpu'?"),
        ("torch==0.91", "no version of torch==0.91"),
        ("torch[cuda12_pip]", "does not have an extra named `cuda12-pip`"),
    ],
)
def test_what_no_index_has_is_explained(stackpin, index, line, words):
    index.add("torch", "2.9.0")
    (stackpin.folder / "r.txt").write_text(line)
    error = stackpin.json("audit", "r.txt", status=1)["error"]
    assert words in error["message"] + error["hint"]
