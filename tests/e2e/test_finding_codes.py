"""One table of finding codes, which the source, waivers, the schemas and the docs follow."""

import re
import runpy

from support.cli import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts/update_findings.py"))
CODES = [code for group in SCRIPT["GROUPS"] for code in group["codes"]]
WAIVABLE = [code for group in SCRIPT["GROUPS"] if group.get("waivable") for code in group["codes"]]
# The ways in which the source spells out a finding. The probe's codes are followed by a hint.
SPELLED = re.compile(r'"([a-z-]+)",\s*(?:[\w.]+ \? )?(?:Severity::|severity,)|\bcode = "([a-z-]+)"')


def source_of(pattern):
    files = (path for path in ROOT.glob(pattern) if path.suffix in (".cpp", ".hpp", ".toml"))
    return "".join(path.read_text() for path in files if path.name != "findings.toml")


def codes_in(source):
    return {first or second for first, second in SPELLED.findall(source)}


def test_the_docs_and_the_schemas_are_up_to_date():
    stale = [path.name for path, text in SCRIPT["generated"]().items() if path.read_text() != text]
    assert stale == [], "run scripts/update_findings.py"


def test_the_table_has_each_code_of_the_source_once_and_no_other():
    source = source_of("src/**/*")
    assert len(set(CODES)) == len(CODES)
    assert codes_in(source) - set(CODES) == set()
    assert [code for code in CODES if f'"{code}"' not in source] == []


def test_every_finding_of_the_audit_can_be_waived(stackpin):
    # These come from comparing two locks, and from the waivers themselves.
    others = {"gpu-lost", "driver-raised", "unused-waiver"}
    assert {"no-gpudirect"} <= codes_in(source_of("src/audit/**/*")) - others <= set(WAIVABLE)

    waivers = "".join(f'[[waive]]\ncode = "{code}"\nreason = "a"\n' for code in WAIVABLE)
    stackpin.write_stack([], waivers)
    findings = stackpin.json("lock", "stack.toml")["findings"]
    assert [finding["code"] for finding in findings] == ["unused-waiver"] * len(WAIVABLE)


def test_another_finding_cannot_be_waived(stackpin):
    stackpin.write_stack([], '[[waive]]\ncode = "lock-drift"\nreason = "a"')
    assert "'lock-drift' cannot be waived" in stackpin("lock", "stack.toml", status=2).stderr
