"""Reads the manual's pages: their fenced blocks as steps, their code spans, links and anchors.

In the README and the guides, a block is one of these:
- `sh`: commands. `console`: commands after `$ `, each with all that it prints to stdout.
- Any other language, with `# NAME` as its first line: a file that the reader writes.
- With `# from NAME`: some lines of a file that a command wrote, or of the repository.

A command's trailing comment may say `needs a GPU`, `needs a cluster`, `exits 1` or, for the
results of commands that need a GPU, `needs those reports`.
"""

import re
from dataclasses import dataclass

from support.cli import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
GPU, CLUSTER = "needs a GPU", "needs a cluster"
NEEDS = {GPU: GPU, CLUSTER: CLUSTER, "needs those reports": GPU}


@dataclass
class Command:
    text: str
    comment: str
    # None where the page does not show it.
    output: str | None

    @property
    def need(self):
        return next((NEEDS[mark] for mark in self.comment.split("; ") if mark in NEEDS), None)

    @property
    def status(self):
        return 1 if "exits 1" in self.comment.split("; ") else 0


@dataclass
class File:
    name: str
    text: str


class Excerpt(File):
    def lines_missing_from(self, whole):
        present = set(significant_lines(whole))
        return [line for line in significant_lines(self.text) if line not in present]


def significant_lines(text):
    return list(filter(None, (split_comment(line)[0] for line in text.splitlines())))


def split_comment(line):
    text, _, comment = f" {line}".partition(" # ")
    return text.strip(), comment.strip()


def blocks(page):
    """The language and text of each fenced block, with continued lines joined."""
    for indent, language, body in FENCE.findall(page):
        text = re.sub(f"(?m)^{indent}", "", body)
        yield language, re.sub(r" *\\\n *", " ", text)


def steps(page):
    found = []
    for language, text in blocks(page):
        if language == "sh":
            found += [Command(*split_comment(line), None) for line in text.splitlines() if line]
        elif language == "console":
            before, *sessions = re.split(r"(?m)^\$ ", text)
            assert not before, f"no command prints this:\n{before}"
            for session in sessions:
                line, _, output = session.partition("\n")
                found.append(Command(*split_comment(line), output))
        else:
            title = re.match(r"# (from )?(\S+)\n", text)
            assert title, f"this block is neither commands nor a named file:\n{text}"
            found.append((Excerpt if title[1] else File)(title[2], text))
    return found


def shows(shown, printed):
    """Wrapping and durations may differ, and `...` stands for any text."""

    def words(text):
        return " ".join(re.sub(r"\b\d+\.\d s\b", "SECONDS", text).split())

    parts = (re.escape(part.strip()) for part in words(shown).split("..."))
    return re.fullmatch(".*".join(parts), words(printed)) is not None


def prose(page):
    return FENCE.sub("", page)


def indented_code(page):
    return re.findall(r"\n\n((?: {4,}\S.*\n)+)", prose(page))


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def relative_links(page):
    text = re.sub(r"`[^`]+`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def sections(page):
    """The text under each heading, by the anchor that GitHub gives it."""
    _, *parts = re.split(r"(?m)^#+ (.*)$", prose(page))
    anchors = (re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))
