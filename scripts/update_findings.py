#!/usr/bin/env python3
"""Writes docs/findings.md and the schemas' lists of codes from the table of finding codes."""

import json
import re
import textwrap
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
GROUPS: list[dict[str, Any]] = tomllib.loads((ROOT / "src/model/data/findings.toml").read_text())[
    "group"
]
INTRODUCTION = """\
<!-- Written by scripts/update_findings.py from src/model/data/findings.toml. -->
# Finding codes

A finding has a code, a severity, a message and often a hint. An error makes the command exit with
status 1, and so does a warning under `--strict`. Scripts can rely on the codes, but not on the
wording of messages. A later release may add codes.

Each code is listed once, although some come from more than one command.
"""


def page() -> str:
    text = INTRODUCTION
    for group in GROUPS:
        title = (ROOT / "docs" / group["page"].partition("#")[0]).read_text().splitlines()[0]
        link = f"[{title.removeprefix('# ')}]({group['page']})"
        text += f"\n## {group['title']}\n\n{link} has the details."
        if group.get("waivable"):
            text += " A stack file can [waive](stack-file.md) these codes, and no others."
        text += "\n\n| Code | Meaning |\n|---|---|\n"
        text += "".join(f"| `{code}` | {meaning} |\n" for code, meaning in group["codes"].items())
    return text


def with_codes(schema: Path, key: str, groups: list[dict[str, Any]]) -> str:
    """The schema's text, with the list of codes under `key` replaced and the rest as it is."""
    codes = ", ".join(json.dumps(code) for group in groups for code in group["codes"])

    def replace(found: re.Match[str]) -> str:
        indent = found[1] + "  "
        lines = textwrap.fill(
            codes, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )
        return f'{found[1]}"{key}": [\n{lines}\n{found[1]}]'

    text, count = re.subn(rf'( *)"{key}": \[\s*"no-kernel"[^]]*\]', replace, schema.read_text())
    if count != 1:
        raise SystemExit(f'{schema} must have one "{key}" list that starts with "no-kernel"')
    return text


def generated() -> dict[Path, str]:
    waivable = [group for group in GROUPS if group.get("waivable")]
    # A report's codes are only examples, so that a script's copy accepts a later release's.
    lists = {
        "stack": ("enum", waivable),
        "lock": ("examples", GROUPS),
        "report": ("examples", GROUPS),
    }
    files = {ROOT / "docs/findings.md": page()}
    for name, (key, groups) in lists.items():
        schema = ROOT / f"schemas/{name}.schema.json"
        files[schema] = with_codes(schema, key, groups)
    return files


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
