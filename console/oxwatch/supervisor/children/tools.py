"""A child server's tool, and the strict check of a call's arguments against its schema."""

import json
from functools import cached_property
from typing import Any

from oxwatch.supervisor.records import Json
from oxwatch.supervisor.refusals import Refusal

_COMPOSITION = ("allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas")
_finite = json.JSONEncoder(allow_nan=False).encode


class Tool:
    def __init__(self, server: str, definition: Json) -> None:
        self.own_name: str = definition["name"]
        self.name = f"{server}_{self.own_name}"
        self.definition = {**definition, "name": self.name}
        self.read_only = (definition.get("annotations") or {}).get("readOnlyHint") is True
        self._schema: Json = definition["inputSchema"]
        self._properties: Json = self._schema.get("properties") or {}

    @cached_property
    def defaults(self) -> Json:
        declared = self._properties.items()
        return {
            name: each["default"] for name, each in declared if isinstance(each, dict) and "default" in each
        }

    def check(self, arguments: Json) -> None:
        try:
            error = next(self._validator.iter_errors(arguments), None)
        except Exception as failure:
            reason = f"the input schema of {self.name} cannot be checked: {str(failure).splitlines()[0]:.200}"
            raise Refusal("schema", reason, "tell the user that this server's schema is broken") from None
        if error:
            where = ".".join(map(str, error.absolute_path))
            # The message quotes the value first, and that may be megabytes long.
            said = (
                error.message if len(error.message) < 300 else f"{error.message[:100]}…{error.message[-150:]}"
            )
            raise self._invalid(f"{where:.100}: {said}" if where else said)
        try:
            _finite(arguments)
        except ValueError:
            # It would be forwarded as null, which is not what was judged.
            raise self._invalid("a number is not finite") from None

    def _invalid(self, problem: str) -> Refusal:
        names = f"; its arguments are: {', '.join(self._properties)}" if self._properties else ""
        return Refusal(
            "usage", f"invalid arguments: {problem}", f"follow the input schema of {self.name}{names}"
        )

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator
        from jsonschema.validators import validator_for
        from referencing import Registry

        schema = dict(self._schema)
        # A schema that lists its keys and is silent on others is taken to allow no others.
        if not schema.keys() & {"additionalProperties", "unevaluatedProperties"}:
            if schema.keys() & _COMPOSITION:
                schema["unevaluatedProperties"] = False
            elif "properties" in schema:
                schema["additionalProperties"] = False
        # With a registry of its own, the validator fetches no remote `$ref`.
        return validator_for(schema, Draft202012Validator)(schema, registry=Registry())
