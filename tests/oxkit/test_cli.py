import json
import signal
import subprocess
import sys

import pytest

from oxkit.cli import run
from oxkit.durations import format_duration, parse_duration
from tests.oxkit.greeter import app


@pytest.fixture
def greeter(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *argv: (run(app, argv), *capsys.readouterr())


@pytest.mark.parametrize("argv", [("greet", "a", "-n", "2", "--json"), ("--json", "greet", "a", "-n2")])
def test_json_is_one_envelope_with_provenance(greeter, argv):
    assert greeter(*argv)[:2] == (
        0,
        '{"ok":true,"data":{"saidTo":["a"],"times":2},'
        '"meta":{"provenance":{"times":{"source":"flag","location":"--times"}}}}\n',
    )


def test_a_value_after_two_dashes_is_no_flag(greeter):
    assert greeter("greet", "--", "--json") == (0, "--json\n", "")


def test_control_characters_are_printed_as_escapes(greeter):
    name = "\x1b]52;c;x\x07\u202e\x9b[/x]"
    assert greeter("greet", name)[1] == "\\x1b]52;c;x\\x07\\u202e\\x9b[/x]\n"
    printed = greeter("greet", name, "--json")[1]
    assert printed.isascii()
    assert json.loads(printed)["data"]["saidTo"] == [name]


@pytest.mark.parametrize(
    "argv", [("greet", "-n", "0"), ("greet", "--tone", "x"), ("greet", "--nope"), ("door", "slam"), ("gret",)]
)
def test_a_wrong_command_line_exits_2_with_a_fix(greeter, argv):
    code, _, err = greeter(*argv)
    assert code == 2
    assert "\nfix: see `greeter" in err
    assert json.loads(greeter(*argv, "--json")[1])["error"]["code"] == 2


def test_a_bug_gives_an_error_not_a_traceback(greeter):
    code, _, err = greeter("door", "slam", "front")
    assert (code, err.splitlines()[0]) == (3, "error: KeyError: 'front'")


def test_a_failed_gate_keeps_its_data(greeter):
    code, out, _ = greeter("greet", "a", "--break", "--json")
    document = json.loads(out)
    assert (code, document["error"]["fix"], document["data"]["saidTo"]) == (1, "be kind", ["a"])


def test_a_flag_beats_the_environment_beats_the_config(greeter, tmp_path, monkeypatch):
    def explained(*more):
        return greeter("greet", "--explain", "times", *more)[1]

    assert explained() == "times = 1, from the default\n"
    (tmp_path / "greeter.json").write_text('{"times": 2}')
    assert explained() == "times = 2, from config greeter.json\n"
    monkeypatch.setenv("GREETER_TIMES", "3")
    assert explained() == "times = 3, from env GREETER_TIMES\n"
    assert explained("-n", "4") == "times = 4, from flag --times\n"
    monkeypatch.setenv("GREETER_TIMES", "many")
    assert greeter("greet")[0] == 3


def test_help_and_schema_come_from_the_declaration(greeter):
    text = greeter("greet", "--help")[1]
    assert all(part in text for part in ("Whom to greet.", "[default: 1]", "greeter greet you"))
    schema = json.loads(greeter("--schema")[1])
    assert [command["name"] for command in schema["commands"]] == ["greet", "door slam"]
    assert schema["commands"][0]["result"]["required"] == ["saidTo", "times"]
    assert list(schema["exitCodes"]) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("text", ["45s", "15m", "2h", "30d"])
def test_durations_read_back(text):
    assert format_duration(parse_duration(text)) == text


def test_unbuffered_output_is_whole_though_a_signal_interrupts_it():
    program = """
import signal
from oxkit import cli
signal.signal(signal.SIGUSR1, lambda *_: None)
cli.run = lambda *_: print("x" * 1_000_000)
cli.main(None)
"""
    with subprocess.Popen([sys.executable, "-u", "-c", program], stdout=subprocess.PIPE) as child:
        first = child.stdout.read(1)
        child.send_signal(signal.SIGUSR1)
        assert len(first + child.stdout.read()) == 1_000_001
