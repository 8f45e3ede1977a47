"""Environment markers. The environment under test need not have `packaging`."""

from __future__ import annotations

import os
import platform
import re
import sys

OPERAND = r"""('[^']*'|"[^"]*"|[\w.]+)"""
COMPARISON = re.compile(rf"{OPERAND}\s*(===|[=!~<>]=|[<>]|not\s+in\b|in\b)\s*{OPERAND}")
INNERMOST = re.compile(r"\(([^()]*)\)")
RELEASE = re.compile(r"\d+(\.\d+)*")


def of_cpython_on_linux(version: str, machine: str) -> dict[str, str]:
    """The variables that follow from these two. Either may be empty, where it is not known."""
    variables = {
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine,
        "platform_python_implementation": "CPython",
        "implementation_name": "cpython",
        "python_version": ".".join(version.split(".")[:2]),
        "python_full_version": version,
        "implementation_version": version,
    }
    return {name: value for name, value in variables.items() if value}


def of_this_python() -> dict[str, str]:
    return {
        **of_cpython_on_linux(platform.python_version(), os.uname().machine),
        "platform_python_implementation": platform.python_implementation(),
        "implementation_name": sys.implementation.name,
        "platform_release": os.uname().release,
        "platform_version": os.uname().version,
    }


def order_of(left: str, operator: str, right: str) -> int:
    """Negative, zero or positive. Two versions are compared as such, and anything else as text."""
    ours, theirs = RELEASE.match(left), RELEASE.match(right)
    if not ours or not theirs or operator == "===":
        return (left > right) - (left < right)
    one, other = ([int(part) for part in match[0].split(".")] for match in (ours, theirs))
    width = len(other) if right.endswith(".*") else max(len(one), len(other))
    one, other = ((parts + [0] * width)[:width] for parts in (one, other))
    return (one > other) - (one < other)


def compare(left: str, operator: str, right: str) -> bool:
    if operator.endswith("in"):
        return (left in right) == (operator == "in")
    if operator == "~=":
        return compare(left, ">=", right) and compare(left, "==", right.rpartition(".")[0] + ".*")
    order = order_of(left, operator, right)
    if operator == "!=":
        return order != 0
    return ("<" if order < 0 else ">" if order > 0 else "=") in operator


def holds(marker: str, variables: dict[str, str]) -> bool:
    """Whether it is certain to. A comparison with a variable that is not given is false."""

    def judge(match: re.Match[str]) -> str:
        left, right = (
            word[1:-1] if word[0] in "'\"" else variables.get(word.replace(".", "_"))
            for word in (match[1], match[3])
        )
        if left is None or right is None:
            return " 0 "
        if "extra" in (match[1], match[3]):
            left, right = (re.sub(r"[-_.]+", "-", name).lower() for name in (left, right))
        return " 1 " if compare(left, match[2], right) else " 0 "

    def fold(text: str) -> str:
        choices = (choice.split("and") for choice in text.split("or"))
        return " 1 " if any(all(v.strip() == "1" for v in both) for both in choices) else " 0 "

    text, changes = COMPARISON.sub(judge, marker), 1
    while changes:
        text, changes = INNERMOST.subn(lambda match: fold(match[1]), text)
    return not marker.strip() or fold(text) == " 1 "
