"""Holds real output to the published schemas."""

import functools
import json
from pathlib import Path

from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for

SCHEMAS = Path(__file__).resolve().parents[3] / "schemas"


def published(name):
    return json.loads((SCHEMAS / f"{name}.schema.json").read_text())


def strict(schema):
    """The published form lets later releases add members. This one refuses the undocumented."""
    if isinstance(schema, list):
        return [strict(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if "properties" in schema else {}
    # A code that is not in the table of findings is undocumented too.
    if "no-kernel" in schema.get("examples", []):
        closed["enum"] = schema["examples"]
    return closed | {key: strict(value) for key, value in schema.items()}


@functools.cache
def validator(name):
    schema = strict(published(name))
    return validator_for(schema)(schema)


def mismatch(name, document):
    """Where and how a document departs from the strict form of a schema, or None."""
    error = best_match(validator(name).iter_errors(document))
    return error and f"{error.json_path}: {error.message}"


@functools.lru_cache(maxsize=16)
def _mismatch_of_text(name, text):
    return mismatch(name, json.loads(text))


def checked(name, text):
    """Parses JSON, which must fit a schema. Tests read one lock many times, so that is recalled."""
    problem = _mismatch_of_text(name, text)
    assert problem is None, f"against schemas/{name}.schema.json, {problem}"
    return json.loads(text)
