import pytest

from oxwatch.supervisor.children.tools import Tool
from oxwatch.supervisor.refusals import Refusal

PATH = {"properties": {"path": {"type": "string"}}}


def accepts(schema, arguments):
    try:
        Tool("files", {"name": "read", "inputSchema": {"type": "object", **schema}}).check(arguments)
    except Refusal as refusal:
        return refusal.kind
    return True


@pytest.mark.parametrize(
    ("schema", "with_extra_key"),
    [
        (PATH, "usage"),
        ({**PATH, "additionalProperties": True}, True),
        ({}, True),
        ({"allOf": [PATH]}, "usage"),
        ({"$ref": "#/$defs/it", "$defs": {"it": PATH}}, "usage"),
        ({**PATH, "$schema": "http://json-schema.org/draft-07/schema#"}, "usage"),
    ],
)
def test_unknown_keys_are_errors_unless_the_schema_welcomes_them(schema, with_extra_key):
    assert accepts(schema, {"path": "a"}) is True
    assert accepts(schema, {"path": "a", "extra": 1}) == with_extra_key


def test_a_schema_that_cannot_be_checked_refuses(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    for broken in ({"$ref": (tmp_path / "other.json").as_uri()}, {"type": "text"}):
        assert accepts({"properties": {"path": broken}}, {"path": "a"}) == "schema"


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[\p{L} ]+$", "Zoë K", "Z0e"),
        (r"^(?<year>\d{4})$", "2026", "2026\n"),
        (r"^[\w\_]+$", "a_b", "é"),
        (r"^(?P<year>\d{4})$", "2026", "26"),
    ],
)
def test_patterns_are_ecmascript(pattern, good, bad):
    value = {"properties": {"a": {"type": "string", "pattern": pattern}}}
    key = {"properties": {}, "patternProperties": {pattern: {"type": "integer"}}}
    assert [accepts(value, {"a": good}), accepts(value, {"a": bad})] == [True, "usage"]
    assert [accepts(key, given) for given in ({good: 1}, {good: "1"}, {bad: 1})] == [True, "usage", "usage"]
