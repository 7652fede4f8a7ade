import json
import os
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oxkit import OxError
from oxwatch.agents.config.documents import Document


def edited(path, content, change=lambda document: document.set(("servers", "new", "args"), ["a", "é"])):
    path.write_bytes(content.encode())
    document = Document.open(path)
    change(document)
    document.save()
    return path.read_bytes().decode()


def only_adds(before, after):
    rest = iter(after)
    return all(character in rest for character in before)


def test_comments_commas_and_indentation_are_kept(tmp_path):
    before = """\
// Ours: café
{
    "url": "https://example.com/*,}*/", /* a block */
    "servers": {
        "old": {"n": 1e+5} // the old one
        // "off": {},
    },
}
"""
    after = """\
// Ours: café
{
    "url": "https://example.com/*,}*/", /* a block */
    "servers": {
        "old": {"n": 1e+5}, // the old one
        // "off": {},
        "new": {
            "args": ["a", "é"]
        }
    },
}
"""
    assert edited(tmp_path / "a.json", before) == after
    windows = "\ufeff" + before.replace("\n", "\r\n")
    assert edited(tmp_path / "a.json", windows) == "\ufeff" + after.replace("\n", "\r\n")


@pytest.mark.parametrize(
    "before",
    [
        "",
        "// nothing yet",
        "{}",
        '{"a":1}',
        '{"a":1,}',
        '{"servers": { /* none */ }}',
        '{"servers": { // none\n}}',
        '{"servers": {}, "servers": {"b": 2}}',
        '{"serv\\u0065rs": {\n\t"b": [1,],\n}}',
    ],
)
def test_unusual_json_gains_the_value_and_loses_nothing(tmp_path, before):
    assert only_adds(before, edited(tmp_path / "a.json", before))
    assert Document.open(tmp_path / "a.json").get(("servers", "new", "args")) == ["a", "é"]


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | st.text('a"\\/*,]}é\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/"), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(others=VALUES, items=st.lists(VALUES, max_size=2), indent=st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_keeps_its_other_values(tmp_path, others, items, indent):
    before = json.dumps({"others": others, "list": items}, indent=indent, ensure_ascii=False)

    def change(document):
        document.add(("list",), {"new": 1})
        document.set(("deep", "er"), others or 1)

    after = edited(tmp_path / "a.json", before, change)
    assert json.loads(after) == {"others": others, "list": [*items, {"new": 1}], "deep": {"er": others or 1}}
    assert only_adds(before, after)


@pytest.mark.parametrize(
    "before",
    [
        "",
        '# mine\r\nmodel = "x"  # why\r\n\r\n[servers.old]\r\ncommand = "y"\r\n',
        '[servers.old]\ncommand = "y"\n[other]\na = 1\n[servers.older]\ncommand = "z"',
        'servers = { old = { command = "y" } }\n',
        'servers.new.args = []\nmodel = "x"\n',
        'servers.old.command = "y"\nmodel = "x"\n',
    ],
)
def test_toml_gains_the_value_and_loses_nothing(tmp_path, before):
    after = edited(tmp_path / "a.toml", before)
    expected = tomllib.loads(before)
    expected.setdefault("servers", {})["new"] = {"args": ["a", "é"]}
    assert tomllib.loads(after) == expected
    assert only_adds(before, after)
    assert ("\r\n" in before) == (after.count("\n") == after.count("\r\n"))


def test_a_link_and_its_mode_are_kept(tmp_path):
    (tmp_path / "real.json").touch(0o600)
    (tmp_path / "a.json").symlink_to("real.json")
    edited(tmp_path / "a.json", "{}")
    assert (tmp_path / "a.json").is_symlink()
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.json", '{\n// c\n"a" 1}', "line 3"),
        ("a.json", "[]", "top level should be an object"),
        ("a.json", '{"servers": []}', "servers should be an object"),
        ("a.json", '{"a": NaN}', "NaN is not JSON"),
        ("a.toml", "a = ", "cannot be read"),
    ],
)
def test_a_broken_file_is_named_and_left_alone(tmp_path, name, content, said):
    with pytest.raises(OxError, match=said):
        edited(tmp_path / name, content)
    assert (tmp_path / name).read_text() == content


def there_and_back(path, before):
    def add(document):
        document.set(("servers", "new", "args"), ["a", "é"])
        document.add(("list",), "ours")

    def remove(document):
        document.discard(("list",), "ours")
        document.remove(("servers", "new"))

    return edited(path, edited(path, before, add), remove)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("a.json", "{}\n"),
        ("a.json", '{"a":1}'),
        ("a.json", '\ufeff{\r\n\t"list": ["x",],\r\n\t"servers": {\r\n\t\t"old": 1 // why\r\n\t},\r\n}\r\n'),
        ("a.json", '{\n  "servers": {\n    // none yet\n  },\n  "list": [\n    {}\n  ]\n}\n'),
        ("a.toml", ""),
        ("a.toml", '# mine\r\nlist = ["x"]  # why\r\n\r\n[servers.old]\r\ncommand = "y"\r\n'),
    ],
)
def test_taking_out_what_was_added_restores_the_bytes(tmp_path, name, before):
    assert there_and_back(tmp_path / name, before) == before


def test_a_comment_after_a_removed_table_stays(tmp_path):
    before = "[servers.new]\na = 1\n\n[servers.new.env]\nb = 1\n\n# Mine\n[other]\nc = 1\n"
    after = edited(tmp_path / "a.toml", before, lambda document: document.remove(("servers", "new")))
    assert after.strip() == "# Mine\n[other]\nc = 1"


GAP = st.sampled_from(["", "", " ", "\n", "\r\n\t", '/* "a,] */', "// é,}\n"])


def spaced(items, brackets):
    member = st.tuples(GAP, items, GAP).map("".join)
    parts = st.tuples(st.lists(member, max_size=3), st.booleans(), GAP)
    return parts.map(lambda p: brackets[0] + ",".join(p[0]) + "," * bool(p[0] and p[1]) + p[2] + brackets[1])


def objects(values):
    names = st.sampled_from(['"a"', '"servers"', '"list"', '"new"', '"\\u0061"', '"//"'])
    return spaced(st.tuples(names, GAP, st.just(":"), GAP, values).map("".join), "{}")


JSONC = objects(
    st.recursive(
        st.sampled_from(["1", "-2E+3", "null", "true", '"/*"', '"\\""', '"\\ud800"', '"ours"']),
        lambda inner: spaced(inner, "[]") | objects(inner),
        max_leaves=6,
    )
)


@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")))
@given(JSONC, st.integers(0, 80), st.just("") | st.text('"\\/*,:[]{}\0\r\u2028e', max_size=2))
def test_any_jsonc_is_edited_or_refused_and_keeps_the_rest(tmp_path, text, at, damage):
    path = tmp_path / "a.json"
    path.write_bytes((before := text[:at] + damage + text[at:]).encode())
    try:
        document = Document.open(path)
        others = {name: value for name, value in document.data.items() if name not in ("servers", "list")}
        document.set(("servers", "mine"), 1)
        document.add(("list",), "mine")
    except OxError as error:
        assert error.fix
        return
    document.remove(("servers", "mine"))
    document.discard(("list",), "mine")
    assert "mine" not in document.text
    assert others.items() <= document.data.items()
    assert all(document.text.count(comment) == before.count(comment) for comment in ('/* "a,] */', "// é,}"))
