"""The page of --html: it agrees with --json, and all that it quotes stays text."""

import json
import os
import subprocess

import pytest
from conftest import require
from support import images
from support.cluster_logs import GIB, P4DE, nccl_tests, text
from support.environments import Environment
from support.pages import read_page
from support.probe import check, driver

HOSTILE = """</title></pre><script>alert(1)</script><img src=x onerror="a()">'&amp;<!--"""


@pytest.fixture
def both(stackpin):
    """One run's JSON and its page."""

    def run(*arguments, status=0, **options):
        report = stackpin.json(*arguments, "--html=page.html", status=status, **options)
        page = read_page(stackpin.folder / "page.html")
        assert f"exit status {status}" in page.one("header").text
        assert status == 0 or verdict(page)[0] in ("bad", "unsure")
        return report, page

    return run


def verdict(page):
    banner = page.one("#verdict")
    return banner.classes[-1], banner.one("h2").text


def word(badge):
    return badge.split(" ", 1)[1]


def figures(page):
    return {figure.one("figcaption").text: figure for figure in page.all("figure")}


def assert_has_findings(page, report):
    shown = [
        (
            word(li.one(".badge").text),
            li.one("code").text,
            li.one(".message").text,
            li.texts(".hint"),
        )
        for li in page.one("#findings").all("li")
    ]
    assert sorted(shown) == sorted(
        (f["severity"], f["code"], f["message"], [f["hint"]] if f["hint"] else [])
        for f in report["findings"]
    )


def assert_has_checks(page, report):
    rows = [row.texts("td") for row in page.one("#checks").all("tr.check")]
    assert sorted((word(row[0]), row[1], row[2], row[4]) for row in rows) == sorted(
        (c["status"], c["name"], c["device"] or "", c["detail"]) for c in report["checks"]
    )
    failed = sum(c["status"] == "fail" for c in report["checks"])
    assert [word(row[0]) for row in rows[:failed]] == ["fail"] * failed
    assert page.one(".totals").facts()["Checks failed"] == str(failed)


def test_an_audit_has_its_grid_findings_and_packages(both):
    report, page = both("audit", "jax-cuda12", "--gpu=K80", "--gpu=H100", status=1)
    assert verdict(page) == ("bad", "Failed")
    assert "the code was read, not run" in page.one("#verdict").text
    assert_has_findings(page, report)
    grid = page.one("#grid")
    gpus = grid.texts("th")[1:]
    assert {
        name: {gpu: word(cell).lower() for gpu, cell in zip(gpus, cells, strict=True)}
        for name, *cells in grid.rows()
    } == {f"{row['package']} {row['version']}": row["gpus"] for row in report["grid"]}
    assert [item.children[0].text for item in page.one("#packages").all("li")] == [
        f"{package['name']} {package['version']}" for package in report["packages"]
    ]
    assert page.one("#timings").texts(".label") == list(report["timings"])


def test_a_build_has_the_layers_of_its_manifest(both, stackpin, index):
    index.add("alpha")
    stackpin.write_stack(["alpha"])
    report, page = both("build", "stack.toml", "-o", "oci:layout")
    layers = images.manifest(stackpin.folder / "layout")["layers"]
    assert [(each["digest"], each["size"], each["platform"]) for each in report["layers"]] == [
        (each["digest"], each["size"], "linux/amd64") for each in layers
    ]
    section = page.one("#layers")
    assert section.texts(".label") == [each["description"] for each in report["layers"]]
    largest = max(each["size"] for each in layers)
    assert [bar.percent("width") for bar in section.all("rect.value")] == pytest.approx(
        [100 * each["size"] / largest for each in layers], abs=0.01
    )
    assert page.one("#output").facts()["digest"] == report["digest"]


def test_a_host_has_each_gpu_against_its_peak_and_its_siblings(both, host):
    environment = driver("slow-memory=3@2", gpus=4, model=HOSTILE)
    report, page = both("doctor", host.option, env=environment, status=1)
    assert_has_checks(page, report)
    overview = {name: cells for name, *cells in page.one("#checks").one(".grid").rows()}
    assert [word(cell) for cell in overview["device-copy"]] == ["pass", "pass", "fail", "pass"]
    assert page.one("#host").rows()[0][:2] == ["gpu:0", report["host"]["gpus"][0]["name"]]
    assert "<script>" in page.one("#host").text

    panels = figures(page)
    for title, name, key in [
        ("Copies within a GPU", "device-copy", "gb_per_second"),
        ("Copies to a GPU", "host-copy", "to_gpu_gb_per_second"),
        ("Copies from a GPU", "host-copy", "from_gpu_gb_per_second"),
        ("Copies between GPUs", "peer-copy", "gb_per_second"),
    ]:
        ran = [c for c in report["checks"] if c["name"] == name and c["status"] != "skip"]
        rates = [c["measurements"][key] for c in ran]
        assert rates
        assert panels[title].texts(".figure") == [f"{rate:.1f} GB/s" for rate in rates]
    slow = panels["Copies within a GPU"].all("li")[2]
    measured = check(report, "device-copy", "gpu:2")["measurements"]
    width = slow.one("rect.bad").percent("width")
    assert width / slow.one("line.peak").percent("x1") == pytest.approx(
        measured["gb_per_second"] / measured["peak_gb_per_second"], abs=0.001
    )
    assert 100 * width / slow.one("line.usual").percent("x1") == pytest.approx(
        measured["siblings_percent"], abs=0.1
    )


def test_warnings_and_a_run_with_no_kernel_are_not_green(both, host):
    doctor = ("doctor", host.option)
    _, page = both(*doctor, env=driver("mig-pending"))
    assert verdict(page) == ("caution", "OK, with 1 warning")
    _, page = both(*doctor, "--strict", env=driver("mig-pending"), status=1)
    assert verdict(page) == ("bad", "Failed on 1 warning, under --strict")
    _, page = both(*doctor, env=driver(gpus=0), status=1)
    assert page.one(".totals").facts()["Checks passed"] == "0"


def test_each_sweep_is_plotted_against_the_floor(both, stackpin):
    (stackpin.folder / "log").write_text(text(nccl_tests() + nccl_tests(P4DE)))
    report, page = both("cluster", "judge", "log", "--min-bandwidth=300", status=1)
    assert_has_checks(page, report)
    assert len(report["runs"]) == 2
    for run, figure in zip(report["runs"], page.all("figure"), strict=True):
        plot = figure.one(".plot")
        top = plot.all("text.left")[-1]
        assert top.percent("y") == 0

        def rate(height, most=float(top.text)):
            return most * (1 - height / 100)

        for kind in ("bus", "algorithm"):
            drawn = [rate(point.percent("cy")) for point in plot.all(f"circle.{kind}")]
            assert drawn == pytest.approx(
                [r[f"{kind}_gb_per_second"] for r in run["sweep"]], abs=0.1
            )
        assert rate(plot.one("line.floor").percent("y1")) == pytest.approx(300, abs=0.1)
        assert [row[3] for row in figure.rows()] == [
            f"{row['bus_gb_per_second']:.2f}" for row in run["sweep"]
        ]
    # 8 B, 1 GiB, 2 GiB and 16 GiB are 2 to the 3, 30, 31 and 34.
    across = [point.percent("cx") for point in page.all("figure")[0].all("circle.bus")]
    assert across == pytest.approx([0, 2700 / 31, 2800 / 31, 100], abs=0.01)


def test_absurd_figures_stay_inside_the_plot(both, stackpin):
    rows = [(0, 1.0, 0.0), (3, 1.0, -5.0), (GIB, 1.0, 1e30), (2**64 - 1, 1.0, 1.0)]
    (stackpin.folder / "log").write_text(text(nccl_tests(rows)))
    _, page = both("cluster", "judge", "log")
    points = page.all("circle")
    assert points
    assert all(0 <= point.percent(name) <= 100 for point in points for name in ("cx", "cy"))


def test_a_fleet_has_its_slowest_node_first(both, stackpin, host):
    sound = host.probe(env=driver(gpus=2))
    slow = host.probe(env=driver("slow-memory=2@1", gpus=2))
    for number, (name, node) in enumerate({"a": sound, "b": sound, "c" + HOSTILE: slow}.items()):
        renamed = {**node, "host": {**node["host"], "name": name}}
        (stackpin.folder / f"{number}.json").write_text(json.dumps(renamed))
    report, page = both("cluster", "judge", "0.json", "1.json", "2.json", status=1)
    assert_has_findings(page, report)
    panel = figures(page)["Copies within a GPU: each node's slowest"]
    assert panel.texts(".label") == ["c" + HOSTILE, "a", "b"]
    rate = check(slow, "device-copy", "gpu:1")["measurements"]["gb_per_second"]
    assert panel.texts(".figure")[0] == f"{rate:.1f} GB/s"
    assert len(page.all("figure")) == 4


def test_a_smoke_test_quotes_its_commands_as_text(both, stackpin, tmp_path):
    command = ["python", "-c", "import sys; sys.exit(sys.argv[1])", HOSTILE]
    stackpin.write_stack(["anything"], f'[[test]]\nname = "own"\ncommand = {json.dumps(command)}\n')
    environment = Environment(tmp_path / "venv")
    report, page = both("test", "--env", environment, "--stack=stack.toml", status=1)
    assert_has_checks(page, report)
    assert HOSTILE in page.one("#checks").text


def test_a_matrix_has_its_failed_cells_first_and_its_shared_pins_once(both, stackpin, index):
    index.add("beta")
    for version in ("1.0", "2.0"):
        index.add("alpha", version, metadata=["Requires-Dist: beta"])
    matrix = '[matrix]\nalpha = ["1.0", "2.0", "3.0"]\nx = [0, 1]\n'
    stackpin.write_stack(["alpha=={matrix.alpha}"], matrix)
    report, page = both("audit", "stack.toml", status=1)
    assert_has_findings(page, report)
    section = page.one("#cells")
    cells = report["cells"]
    assert [link.classes for link in section.one(".map").all("a")] == [
        ["good" if cell["ok"] else "bad"] for cell in cells
    ]
    assert section.texts("span.name") == [c["cell"] for c in sorted(cells, key=lambda c: c["ok"])]
    assert section.all(".tallies")[0].texts(".badge") == [
        "✓ 1.0: 2 of 2",
        "✓ 2.0: 2 of 2",
        "✕ 3.0: 0 of 2",
    ]
    assert [item.children[0].text for item in page.one("#packages").all("li")] == ["beta 1.0"]
    assert [item.children[0].text for item in page.one("#cell-3").all("li")][-1:] == ["alpha 2.0"]
    assert page.one("#cell-5").one(".message").text == cells[4]["error"]["message"]


def test_an_error_replaces_a_green_page_and_any_bytes_stay_text(both, stackpin):
    assert verdict(both("audit", "jax-cpu")[1]) == ("good", "OK")
    name = HOSTILE.encode() + b"\x1b\xff\xed\xa0\x80\xc2\x9b\xe2\x80\xae" + "é😀.txt".encode()
    _, page = both("audit", os.fsdecode(name), status=2, errors="replace")
    assert verdict(page) == ("bad", "Bad usage or input")
    spelled = HOSTILE + r"\x1b\xff\xed\xa0\x80\xc2\x9b\xe2\x80\xae" + "é😀.txt"
    assert spelled in page.one(".message").text
    assert page.all(".totals") == []


def test_a_command_with_no_charts_shows_what_it_printed(stackpin):
    printed = stackpin("list", "--html=page.html").stdout
    page = read_page(stackpin.folder / "page.html")
    assert "open" in page.one("details").attributes
    assert page.one("pre").text.split() == printed.split()


@pytest.mark.heavy
def test_chromium_accepts_the_page_and_its_policy(stackpin, host, tmp_path):
    require("chromium", "--version")
    stackpin("doctor", "jax-cuda12", host.option, "--html=page.html", env=driver(gpus=2))
    page = stackpin.folder / "page.html"

    def load():
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"]
        options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = ["chromium", *options, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
        return subprocess.run([*command, page.as_uri()], capture_output=True, text=True, check=True)

    result = load()
    assert "Copies within a GPU" in result.stdout
    assert "CONSOLE" not in result.stderr
    # The policy is in force, and the browser would have said if it had refused our style.
    page.write_text(
        page.read_text().replace("<main>", "<script>document.write(6*7e9)</script><main>")
    )
    result = load()
    assert "42000000000" not in result.stdout
    assert "CONSOLE" in result.stderr
