"""Checks an answer against its schema in docs/schemas.

The published schemas allow members that they do not name, since a later release may add some. Here
they allow none, so that every member that a test ever sees is described.
"""

import functools
import json
from typing import Any, Callable

import fastjsonschema

import cache

FOLDER = cache.CHECKOUT / "docs/schemas"


@functools.cache
def _document(name: str) -> Any:
    return json.loads((FOLDER / name).read_text())


def _follow(reference: str, here: str) -> tuple[str, str]:
    file, name = reference.split("#/definitions/")
    return file or here, name


class _Closer:
    """Gathers a schema and all that it refers to in one document, with every record closed."""

    def __init__(self) -> None:
        self.definitions: dict[str, Any] = {}

    def close(self, node: Any, here: str) -> Any:
        if isinstance(node, list):
            return [self.close(each, here) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return self._refer(*_follow(node["$ref"], here))
        if "properties" in node or "allOf" in node:
            properties, required = self._members(node, here)
            return {"type": "object", "properties": properties, "required": required,
                    "additionalProperties": False}
        return {key: self.close(value, here) for key, value in node.items()}

    def _refer(self, file: str, name: str) -> Any:
        key = f"{file.removesuffix('.json')}.{name}"
        if key not in self.definitions:
            self.definitions[key] = None
            self.definitions[key] = self.close(_document(file)["definitions"][name], file)
        return {"$ref": f"#/definitions/{key}"}

    def _members(self, record: Any, here: str) -> tuple[dict[str, Any], list[str]]:
        properties = {name: self.close(value, here)
                      for name, value in record.get("properties", {}).items()}
        required = list(record.get("required", []))
        for base in record.get("allOf", []):
            file, name = _follow(base["$ref"], here)
            more, more_required = self._members(_document(file)["definitions"][name], file)
            properties |= more
            required += more_required
        return properties, required


@functools.cache
def _validator(command: str) -> Callable[[Any], Any]:
    closer = _Closer()
    schema = closer.close(_document(f"{command}.json"), f"{command}.json")
    validate: Callable[[Any], Any] = fastjsonschema.compile(
        {**schema, "definitions": closer.definitions})
    return validate


def parse_answer(command: str, text: str) -> Any:
    """What `clrpeek COMMAND --json` printed, once it is seen to fit its schema."""
    answer = json.loads(text)
    try:
        _validator(command)(answer)
    except fastjsonschema.JsonSchemaValueException as error:
        raise AssertionError(
            f"docs/schemas/{command}.json does not describe this answer: {error.message}") from None
    return answer
