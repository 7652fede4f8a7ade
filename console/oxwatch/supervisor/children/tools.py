"""A child server's tool, what its calls need, and the strict check of their arguments."""

import hashlib
import json
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

from oxkit.traits import TRAITS_META, Traits
from oxwatch.supervisor.config import BUILT_IN_SERVERS
from oxwatch.supervisor.policy import Action, Ruling, built_in
from oxwatch.supervisor.records import Json
from oxwatch.supervisor.refusals import Refusal

_COMPOSITION = ("allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas")
_LONGEST_NAME = 64
_finite = json.JSONEncoder(allow_nan=False).encode


def tools_of(server: str, definitions: list[Json]) -> dict[str, "Tool"]:
    taken, tools = {f"{server}_{definition['name']}" for definition in definitions}, {}
    for definition in {each["name"]: each for each in definitions}.values():
        tool = Tool(server, definition, taken)
        taken.add(tool.name)
        tools[tool.name] = tool
    return tools


def _acceptable(name: str, taken: Collection[str]) -> str:
    """Clients refuse a whole list over one name that is not like this."""
    cleaned = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(name) <= _LONGEST_NAME and (cleaned == name or cleaned not in taken):
        return cleaned
    return f"{cleaned[: _LONGEST_NAME - 9]}_{hashlib.sha256(ascii(name).encode()).hexdigest():.8}"


class Tool:
    """As agents see it, under its server's name."""

    def __init__(self, server: str, definition: Json, taken: Collection[str] = ()) -> None:
        """`taken` are the names of the server's other tools."""
        self.server = server
        self.own_name: str = definition["name"]
        plain = f"{server}_{self.own_name}"
        self.name = _acceptable(plain, taken)
        self.names = tuple(dict.fromkeys((self.name, plain)))
        """Calls and rules may use either."""
        self.definition = {**definition, "name": self.name}
        self._hints: Json = definition.get("annotations") or {}
        # Only our own servers are believed when they say that a call is safe.
        declared = (definition.get("_meta") or {}).get(TRAITS_META) if server in BUILT_IN_SERVERS else None
        self.traits = Traits(**declared or {})
        self._schema: Json = definition["inputSchema"]
        self._properties: Json = self._schema.get("properties") or {}

    def only_reads(self, arguments: Json) -> bool:
        return self._hints.get("readOnlyHint") is True or self._is_dry_run(arguments)

    def ruling(self, arguments: Json) -> Ruling:
        """For a call that none of the user's rules matches."""
        if self.server not in BUILT_IN_SERVERS:
            return built_in(Action.ASK, "another server's tool")
        if self._is_dry_run(arguments):
            return built_in(Action.ALLOW, "a dry run")
        if given := self._risky(arguments):
            return built_in(Action.ASK, f"{self.name} with {' and '.join(given)}")
        if self._hints.get("destructiveHint") and not self.traits.risky:
            return built_in(Action.ASK, self.name)
        return built_in(Action.ALLOW, f"{self.server}'s own tools")

    def kind(self, arguments: Json) -> str | None:
        """What an approval for the session would cover. None where only the arguments tell what is lost."""
        return self.name if self.traits.previewed or self.only_reads(arguments) else None

    def _risky(self, arguments: Json) -> list[str]:
        return [name for name in self.traits.risky if arguments.get(name) not in (None, False)]

    def _is_dry_run(self, arguments: Json) -> bool:
        return self.traits.previewed and arguments.get("dry_run") is True

    @cached_property
    def defaults(self) -> Json:
        declared = self._properties.items()
        return {
            name: each["default"] for name, each in declared if isinstance(each, dict) and "default" in each
        }

    @property
    def closed_properties(self) -> Json | None:
        """None if it may take other arguments too."""
        open_ended = (
            self._schema.keys() & {*_COMPOSITION, "patternProperties"} or "properties" not in self._schema
        )
        return None if open_ended or self._schema.get("additionalProperties") else self._properties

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
        from jsonschema.validators import extend, validator_for
        from referencing import Registry

        from oxwatch.supervisor.children import patterns

        schema = dict(self._schema)
        # A schema that lists its keys and is silent on others is taken to allow no others.
        if not schema.keys() & {"additionalProperties", "unevaluatedProperties"}:
            if schema.keys() & _COMPOSITION:
                schema["unevaluatedProperties"] = False
            elif "properties" in schema:
                schema["additionalProperties"] = False
        stock = validator_for(schema, Draft202012Validator)
        # Left in, it would make a `$ref` to the root go back to the stock validator.
        schema.pop("$schema", None)
        # With a registry of its own, the validator fetches no remote `$ref`.
        return extend(stock, patterns.keywords(stock.VALIDATORS))(schema, registry=Registry())  # type: ignore[no-untyped-call]
