"""Whether protobuf's runtime accepts a module that protoc generated.

Source: google/protobuf/runtime_version.py, and the notes of protobuf 4.21.
"""

from __future__ import annotations

import re

from stackpin_trace.site_packages import Site
from stackpin_trace.values import Fault

# protoc writes both of these, always in the same way.
GENERATED_FOR = re.compile(rb"ValidateProtobufRuntimeVersion\(\s*[\w.]+,\s*(\d+),\s*(\d+),\s*(\d+)")
MAKES_DESCRIPTORS = re.compile(rb"^ +_descriptor\.(Field|EnumValue)Descriptor\(", re.MULTILINE)


def refusal(site: Site, path: str) -> Fault | None:
    if not path.endswith("_pb2.py") or not (installed := site.version_of("protobuf")):
        return None
    runtime = tuple(map(int, re.findall(r"\d+", installed)[:3]))
    text = site.text(path)
    if (match := GENERATED_FOR.search(text)) and runtime < tuple(map(int, match.groups())):
        needed = ">=" + b".".join(match.groups()).decode()
    elif runtime >= (4,) and (match := MAKES_DESCRIPTORS.search(text)):
        # Some check for the old runtime first, and have a second half for the new.
        if b"AddSerializedFile" in text or b"_USE_C_DESCRIPTORS" in text[: match.start()]:
            return None
        needed = "<4"
    else:
        return None
    return Fault("protobuf", needed, "protobuf", path, text.count(b"\n", 0, match.start()) + 1)
