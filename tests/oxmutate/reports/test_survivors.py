import json
import shutil

import pytest

from oxmutate.reports.hints import derive_hint
from tests.support.mutation import STRYKER, oxmutate, write
from tests.support.programs import run

AGE_REPORT = (STRYKER / "age.json").read_text()


def mutant(id_, line, status="Survived", **more):
    location = {"start": {"line": line, "column": 1}, "end": {"line": line, "column": 2}}
    return {"id": id_, "mutatorName": "M", "replacement": "y", "status": status, "location": location, **more}


def report(files, **more):
    entries = {path: {"language": "js", "source": "x\n" * 9, "mutants": ms} for path, ms in files.items()}
    return json.dumps({"schemaVersion": "1", "thresholds": {"high": 80, "low": 60}, "files": entries, **more})


def survivors(root, text, *flags, code=0):
    return oxmutate(write(root, {"r.json": text}), "survivors", "--report", "r.json", *flags, code=code)


def test_the_default_record_and_envelope_are_exact(tmp_path):
    shutil.copy(STRYKER / "age.json", tmp_path / "mutation.json")
    assert run("oxmutate", "survivors", "--report", "mutation.json", "--json", cwd=tmp_path).stdout == (
        '{"ok":true,"data":{"survivors":[{"id":"1","file":"src/age.ts","line":1,"column":50,'
        '"mutator":"EqualityOperator","replacement":"age > 18","status":"Survived","coveredBy":1,'
        '"flaky":false,'
        '"fix":"1 test(s) run this code, and all still pass when it becomes `age > 18` (EqualityOperator). '
        'fix: assert the behaviour this line decides."}]},'
        '"meta":{"provenance":{"report":{"source":"flag","location":"--report"}}}}\n'
    )


def test_detail_gives_the_code_the_tests_and_a_hint_for_another_tools_report(tmp_path):
    (record,) = survivors(tmp_path, "\ufeff" + AGE_REPORT, "--detail")["data"]["survivors"]
    line = "export const isAdult = (age: number): boolean => age >= 18 && age < 150;"
    assert (record["original"], record["hint"]) == ("age >= 18", "test age == 18")
    assert record["tests"] == ["tells adults from children"]
    assert record["context"] == {"firstLine": 1, "lines": [line], "mutated": [line.replace(">= 18", "> 18")]}


def test_strykers_own_output_is_scored_and_listed(tmp_path):
    flags = ("--report", STRYKER / "cart.json")
    assert oxmutate(tmp_path, "score", *flags)["data"]["score"] == 21.74
    listed = oxmutate(tmp_path, "survivors", "--detail", *flags)["data"]["survivors"]
    assert len(listed) == 18
    # These follow an emoji, which is two columns wide in a report.
    assert [each["original"] for each in listed[-2:]] == ["!n", "'free'"]


def test_only_no_coverage_is_covered_by_no_test(tmp_path):
    tests = {"t.js": {"tests": [{"id": "0", "name": "a"}, {"id": "1", "name": "b"}]}}
    files = {"a.js": [mutant("0", 1, static=True, coveredBy=[]), mutant("1", 2, "NoCoverage")]}
    at_import, unreached = survivors(tmp_path, report(files, testFiles=tests))["data"]["survivors"]
    assert (at_import["coveredBy"], unreached["coveredBy"]) == (2, 0)
    assert unreached["fix"].endswith("fix: add a test that runs a.js:2.")


def test_pages_follow_file_and_line_order_and_say_when_they_are_cut(tmp_path):
    text = report(
        {"b.js": [mutant("d", 1)], "a/[x].js": [mutant("b", 5), mutant("k", 3, "Killed"), mutant("a", 2)]}
    )

    def listed(*flags):
        envelope = survivors(tmp_path, text, *flags)
        return "".join(s["id"] for s in envelope["data"]["survivors"]), envelope["meta"].get("total")

    assert listed() == ("abd", None)
    assert listed("--offset", 1, "--limit", 1) == ("b", 3)
    assert listed("--file", "a/[x].js") == ("ab", None)
    assert listed("--id", "d", "--id", "k") == ("d", None)
    assert "no mutant z" in survivors(tmp_path, text, "--id", "z", code=2)["error"]["message"]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (AGE_REPORT[:500], "bad-report"),
        (b"\xff\x00\x80", "bad-report"),
        ("[" * 100_000, "bad-report"),
        ('{"name": "a package", "files": ["dist"]}', "bad-report"),
        ('{"meta": {}, "files": {"a.py": {"executed_lines": []}}}', "bad-report"),
        (report({"a.js": [None]}), "bad-report"),
        (report({"a.js": [mutant("0", "1")]}), "bad-report"),
        (report({"a.js": [mutant("0", 1, "Alive")]}), "bad-report"),
        (report({}, schemaVersion="3"), "newer-format"),
        (report({}, oxmutate={"version": 2}), "newer-format"),
    ],
    ids=range(10),
)
def test_a_report_that_cannot_be_read_says_what_to_do(tmp_path, text, kind):
    assert survivors(tmp_path, text, code=3)["error"]["kind"] == kind


def test_a_missing_report_says_how_to_get_one(tmp_path):
    done = run("oxmutate", "survivors", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        3,
        "error: no mutation report at reports/mutation/mutation.json\n"
        "fix: run `oxmutate run`, or pass --report\n",
    )


@pytest.mark.parametrize("command", [["survivors", "--detail"], ["score"]])
def test_a_reports_text_cannot_act_on_the_terminal(tmp_path, command):
    write(
        tmp_path,
        {"r.json": report({"\x1b]52;c;x\x07\u202e.js": [mutant("\x1b[2J", 1, replacement="\x9b0m")]})},
    )
    shown = run("oxmutate", *command, "--report", "r.json", cwd=tmp_path).stdout
    assert "\\x1b]52" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("mutator", "original", "replacement", "hint"),
    [
        ("EqualityOperator", "i < xs.length", "i <= xs.length", "test i == xs.length"),
        ("EqualityOperator", "f(a) === '<'", "f(a) !== '<'", "test f(a) == '<'"),
        ("LogicalOperator", "a && b", "a || b", "just one of `a` and `b`"),
        ("LogicalOperator", "a ?? b", "a && b", "`a` both missing and present"),
        ("ArithmeticOperator", "a * b", "a / b", "neither side 0 or 1"),
        ("ConditionalExpression", "a > 1", "true", "`a > 1` is false"),
        ("MethodExpression", "s.startsWith(p)", "s.endsWith(p)", "`startsWith` and `endsWith`"),
        ("StringLiteral", "'{oops}'", '""', "exact text '{oops}'"),
        ("Unheard", "a", "b", "`a` and `b` differ"),
    ],
)
def test_a_hint_names_the_missing_test(mutator, original, replacement, hint):
    assert hint in derive_hint(mutator, original, replacement)
