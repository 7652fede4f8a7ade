"""The installed command, in a real terminal."""

import re
import sys

from tests.support.gateway import OXWATCH, configure, marks, plain_agent, until, watching
from tests.support.programs import run
from tests.support.reports import write_report
from tests.support.terminal import terminal

ARMED = " A  approve once"


async def test_a_request_rings_once_and_is_approved_with_real_keys(clone):
    configure(clone)
    async with watching(clone) as watched, terminal(OXWATCH, clone) as console:
        await console.draws("No agent yet")
        async with plain_agent(clone) as claude:
            call = claude.call("toy_mark", name="\x1b]52;c;aGk=\x07")
            await console.draws("1 WAITING")
            await until(lambda: console.title == "(1) oxwatch clone")

            for keys in ("ayA\r", "\x1b[200~A\x1b[201~", "All of it"):
                console.type(keys)
                await console.draws(rf"(?s)\(A\) approve once.*{ARMED}|Not approved.*{ARMED}")
                assert [str(request.state) for request in await watched.control.requests()] == ["pending"]
            assert marks(clone) == []

            console.type("A")
            assert not (await call).get("isError")
            await console.draws("It ran once")
            assert len(marks(clone)) == 1
            await until(lambda: console.title == "oxwatch clone")

            console.type("q")
            assert await console.ends() == 0
            assert not (await claude.call("toy_echo")).get("isError")

    assert re.sub(rb"\x1b\][^\x07]*\x07", b"", console.output).count(b"\x07") == 1
    assert b"aGk=\x07" not in console.output
    assert console.title == "oxwatch clone"


async def test_without_colour_and_with_an_editor(clone, tmp_path):
    configure(clone, toy=None)
    write_report(clone, {"my sizes.py": 3})
    editor = f"{sys.executable} -c 'import sys; print(sys.argv[1:]); input()'"
    async with watching(clone), terminal(OXWATCH, clone, env={"NO_COLOR": "1", "EDITOR": editor}) as console:
        await console.draws("No agent yet")
        console.type("3")
        await console.draws("changed2x")
        console.type("je")
        await console.draws(re.escape(str(["+2", str(clone.resolve() / "my sizes.py")])))
        console.type("\n")
        await console.draws("Survivors")
        console.type("q")
        assert await console.ends() == 0

    codes = {
        int(code) for codes in re.findall(rb"\x1b\[([\d;]+)m", console.output) for code in codes.split(b";")
    }
    assert 7 in codes
    assert not codes & {*range(30, 39), *range(40, 49), *range(90, 108)}


def test_with_no_terminal_or_no_repository_it_says_what_to_do(clone, tmp_path):
    piped, outside = run("oxwatch", cwd=clone), run("oxwatch", cwd=tmp_path)
    assert (piped.returncode, outside.returncode) == (2, 3)
    assert "fix: run it in a terminal" in piped.stderr
    assert "fix: run this inside a repository" in outside.stderr
