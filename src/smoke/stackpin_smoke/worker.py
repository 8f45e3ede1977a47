"""Runs one check: python -m stackpin_smoke.worker MODULE:FUNCTION."""

from __future__ import annotations

import importlib
import os
import sys
from dataclasses import asdict

from stackpin_smoke import errors, libraries, protocol
from stackpin_smoke.check import CannotApplyError, CheckError, LoggedError, NotProvenError, Outcome


def run(function: str) -> protocol.Message:
    module, name = function.split(":")
    try:
        outcome: Outcome = getattr(importlib.import_module(f"stackpin_smoke.{module}"), name)()
    except CheckError as error:
        return {"status": "fail", "detail": str(error), "see_log": isinstance(error, LoggedError)}
    except NotProvenError as reason:
        return {"status": "skip", "detail": str(reason), "remedy": reason.hint}
    except CannotApplyError as reason:
        return {"status": "skip", "detail": str(reason)}
    except Exception as error:
        driver = errors.missing_driver(error)
        return {"status": "fail", "detail": errors.describe(error), "needs_driver": driver}
    return {"status": "pass", **asdict(outcome)}


if __name__ == "__main__":
    result = run(sys.argv[1])
    protocol.send({**result, "libraries": sorted(libraries.mapped_by(os.getpid()))})
