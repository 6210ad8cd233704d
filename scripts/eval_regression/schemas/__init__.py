"""JSON Schemas of the files that we write for others to read."""

import json
from functools import cache
from pathlib import Path
from typing import Any


def violation(schema: str, document: object) -> str | None:
    """Where and how the document breaks `<schema>.schema.json`, or None if it does not."""
    from jsonschema.exceptions import best_match

    error = best_match(_validator(schema).iter_errors(document))
    return None if error is None else f"{error.json_path.removeprefix('$.')}: {error.message[:200]}".removeprefix("$: ")


@cache
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(Path(__file__).with_name(f"{schema}.schema.json").read_bytes()))
