"""Imports modules until one fails: python -m stackpin_smoke.importer MODULE..."""

from __future__ import annotations

import importlib
import os
import sys

from stackpin_smoke import blame, errors, libraries, protocol


def main() -> None:
    # Some packages parse the command line as they are imported.
    modules, sys.argv[1:] = sys.argv[1:], []
    for module in modules:
        try:
            importlib.import_module(module)
        except BaseException as error:  # A script that was installed as a module may exit.
            absent = [c.name for c in errors.causes_of(error) if isinstance(c, ModuleNotFoundError)]
            failure = {
                "error": errors.describe(error),
                "absent": absent[0] if absent and isinstance(error, ImportError) else None,
                "absent_member": errors.missing_from_namespace(error),
                "needs_driver": errors.missing_driver(error),
                "loader_refused": errors.is_the_loaders(error),
                "files": blame.files_involved(error),
            }
            protocol.send({"module": module, **failure})
            break
        protocol.send({"module": module})
    protocol.send({"libraries": sorted(libraries.mapped_by(os.getpid()))})
    # No program holds all these packages at once, so how they shut down together means nothing.
    os._exit(0)


if __name__ == "__main__":
    main()
