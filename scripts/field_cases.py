#!/usr/bin/env python3
"""Tries field cases on their real wheels: scripts/field_cases.py CASES.json [ID...]

It downloads tens of gigabytes, and deletes each wheel once it is scanned. The facts stay in
build/field-cases, so a second run downloads nothing. A case that only an import shows is installed
and tested, for which uv must find or fetch its Python. Each audit runs twice, with the shipped
facts and with a full scan. Exits 1 if those two differ, or if a working case gets an error.
"""

import calendar
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

STACKPIN = Path(__file__).resolve().parents[1] / "build/stackpin"
UV = STACKPIN.with_name("uv")


def last_day(case: dict[str, Any]) -> str:
    year, month = map(int, case["as_of"].split("-"))
    return f"{case['as_of']}-{calendar.monthrange(year, month)[1]}"


def audit(case: dict[str, Any], shipped_facts: str) -> Any:
    options = ["--python", case["python"]] if "base" not in case else []
    options += [f"--{key}={case[key]}" for key in ("gpu", "driver", "platform") if key in case]
    options += ["--as-of", last_day(case), "--discard-wheels", "--json", "--quiet"]
    options += ["--no-deps"] if case.get("conflicts_with_declared_pins") else []
    with tempfile.TemporaryDirectory() as folder:
        if "base" in case:
            # The failure is that of a slim image, so lock must not mend it.
            subject = Path(folder, "stack.toml")
            stack = {key: case[key] for key in ("python", "base", "packages")}
            lines = [f"{key} = {json.dumps(value)}" for key, value in stack.items()]
            subject.write_text("\n".join(['name = "case"', "auto_system = false", *lines]))
        else:
            subject = Path(folder, "requirements.txt")
            subject.write_text("\n".join(case["packages"]))
            options += ["--glibc", case.get("glibc", "2.35")]
        command = [str(STACKPIN), "audit", str(subject), *options]
        # Apart, or what a full scan has left would take the place of the shipped facts.
        cache = str(STACKPIN.with_name("field-cases") / shipped_facts)
        variables = os.environ | {
            "STACKPIN_SHIPPED_FACTS": shipped_facts,
            "STACKPIN_CACHE_DIR": cache,
        }
        result = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=False)
        return json.loads(result.stdout)


def test(case: dict[str, Any]) -> tuple[str, list[str]]:
    """Gives the verdict, and what the imports said."""
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "--no-cache", "--exclude-newer", last_day(case)]
        for arguments in (
            ["venv", "--python", case["python"], folder],
            [*install, "--python", folder, *case["packages"]],
        ):
            if subprocess.run([str(UV), "--quiet", *arguments], check=False).returncode != 0:
                return "NOT RUN", []
        options = ["--device", "cpu", "--only", "imports", "--json", "--quiet"]
        command = [str(STACKPIN), "test", "--env", folder, *options]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if "error" in report:
        return "NOT RUN", [report["error"]["message"]]
    (imports,) = report["checks"]
    return "caught" if imports["status"] == "fail" else "MISSED", imports["detail"].splitlines()


def judge(case: dict[str, Any], report: Any) -> tuple[str, list[Any]]:
    """Gives the verdict, and the findings that it rests on."""
    if "error" in report:
        return "NOT RUN", [{"severity": "error", "code": "", **report["error"]}]
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    if case["expect"] == "ok":
        return ("FALSE ALARM", errors) if errors else ("clean", [])
    enough = ("error", "warning") if case.get("only_some_operators") else ("error",)
    right = [
        f for f in report["findings"] if f["code"] in case["codes"] and f["severity"] in enough
    ]
    return ("caught", right) if right else ("MISSED", report["findings"])


def main() -> int:
    if len(sys.argv) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    counted: list[str] = []
    working: list[str] = []
    agree: list[bool] = []
    for case in json.loads(Path(sys.argv[1]).read_text()):
        if case["id"] not in (sys.argv[2:] or [case["id"]]):
            continue
        if case.get("caught_by") == "test":
            verdict, lines = test(case)
        else:
            quick, full = audit(case, "1"), audit(case, "0")
            agree.append(all(quick.get(key) == full.get(key) for key in ("findings", "wheels")))
            verdict, findings = judge(case, quick)
            lines = [f"{f['severity']}[{f['code']}]: {f['message']}" for f in findings[:3]]
            lines += [] if agree[-1] else ["A FULL SCAN GIVES OTHER FINDINGS"]
        print(f"{verdict:12}{case['id']} ({case['confidence']} confidence)", flush=True)
        for line in lines:
            print(f"    {line}", flush=True)
        if case["expect"] == "ok":
            working.append(verdict)
        elif case["confidence"] != "low":
            counted.append(verdict)
    print(f"{counted.count('caught')} of {len(counted)} caught, low-confidence cases aside")
    print(f"{working.count('clean')} of {len(working)} working cases have no error")
    print(f"{sum(agree)} of {len(agree)} audits are the same after a full scan")
    is_right = all(agree) and working.count("clean") == len(working)
    return 0 if is_right and "NOT RUN" not in counted else 1


if __name__ == "__main__":
    sys.exit(main())
